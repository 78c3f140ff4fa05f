"""A run as one HTML page that needs no server.

The explorer's own views are shown at each round, and what changes in them is recorded.
"""

import json
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
from bokeh.core.serialization import Serializer
from bokeh.document import Document
from bokeh.models import HoverTool
from bokeh.resources import Resources

from aal_dash.core import progress
from aal_dash.core.layout import Layout
from aal_dash.viz import look, palette
from aal_dash.viz.live.charts import Bars, Curve, Shift
from aal_dash.viz.live.grid import Trajectory
from aal_dash.viz.live.map import Map
from aal_dash.viz.live.network import Network
from aal_dash.viz.live.view import View
from aal_dash.viz.scene import Scene, Story
from aal_dash.viz.words import headline, number

MAX_FRAMES = 400


def page(story: Story, layout: Layout, about: str, recipe: str) -> str:
    (chart := Map(story)).place(layout)
    grid = [] if story.pool.pairs is None else [Trajectory(story)]
    views: list[View] = [chart, *grid, Curve(story), Bars(story), Shift(story), Network()]
    document = Document()
    for view in views:
        view.show(Scene(story, story.rounds - 1))
        document.add_root(view.figure)
    for plane in (chart, *grid):
        _name_picks(plane, story)
    rounds = np.unique(np.linspace(0, story.rounds - 1, MAX_FRAMES).astype(int)).tolist()
    frames, changes = _record(document, views, story, rounds)
    text = files(__package__).joinpath("replay.html").read_text(encoding="utf-8")
    jinja = jinja2.Environment(autoescape=True)
    jinja.policies["json.dumps_kwargs"] = {}  # unsorted, since a model is defined where first met
    return jinja.from_string(text).render(
        name=story.folder.name,
        about=about,
        recipe=recipe,
        views=views,
        frames=frames,
        changes=changes,
        page=document.to_json(deferred=False),
        bokeh=Resources(mode="inline", components=["bokeh"]).render_js(),
        palette=palette,
        font=look.FONT,
    )


def _record(
    document: Any, views: list[View], story: Story, rounds: list[int]
) -> tuple[list[Any], list[Any]]:
    """Each round's state, as positions in a list of changes that any round can be reached by."""
    changed: dict[tuple[Any, str], None] = {}
    document.on_change(lambda event: changed.setdefault((event.model, event.attr)))
    for round in progress.track(rounds, "Finding what changes"):
        for view in views:
            view.show(Scene(story, round))
    known, frames = set(document.models), list[Any]()
    changes: dict[str, int] = {}
    for round in progress.track(rounds, "Recording"):
        notes, state = [view.show(Scene(story, round)) for view in views], []
        for model, name in list(changed):
            new = Serializer(references=known, deferred=False).encode(
                model.lookup(name).get_value(model)
            )
            change = {"kind": "ModelChanged", "model": model.ref, "attr": name, "new": new}
            state.append(changes.setdefault(json.dumps(change), len(changes)))
        figures = list(headline(story.history, round).items())
        frames.append({"figures": figures, "notes": notes, "state": state})
    return frames, [json.loads(change) for change in changes]


def _name_picks(plane: Any, story: Story) -> None:
    """With no server to ask, the picks carry their own tooltips."""
    row, *_, reason = story.stays
    labels = [x if isinstance(x, str) else number(x) for x in story.pool.spell(story.labels[row])]
    plane.stays.data.update(id=story.pool.ids[row].tolist(), label=labels, reason=list(reason))
    tips = [("", "@id"), ("Label", "@label"), ("Added", "in round @since: @reason")]
    layers = [getattr(plane, "train", plane.added), plane.deleted]
    plane.figure.add_tools(HoverTool(renderers=layers, tooltips=tips, visible=False, limit=3))
