"""Export a run as one HTML file."""

from pathlib import Path
from typing import Any

from aal_dash import layouts
from aal_dash.bars import stage_bars
from aal_dash.core.files import replacing
from aal_dash.core.store import Log
from aal_dash.core.types import Place
from aal_dash.loop.recipe import Recipe
from aal_dash.viz.replay import page
from aal_dash.viz.scene import Story
from aal_dash.viz.words import about_run


def replay(run: Any, file: Place) -> Path:
    """Write a Run, or the run in a folder, as a page that replays it offline with a slider."""
    log, path = Log(Path(getattr(run, "folder", run)).expanduser()), Path(file).expanduser()
    history = log.read()
    history.closed()
    about, recipe = about_run(history, log.header.seed), Recipe(**history.recipe)
    with stage_bars():
        text = page(Story(history, log.folder), layouts.ensure(log, "tsne"), about, str(recipe))
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
    return path
