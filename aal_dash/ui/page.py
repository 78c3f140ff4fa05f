"""The served page: the run list and the form beside one run's board."""

import os
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import panel as pn
import panel_material_ui as mui
from panel.util import edit_readonly

from aal_dash.core.errors import Error
from aal_dash.core.store import read_header
from aal_dash.folder import find_runs
from aal_dash.launch import warm_up
from aal_dash.ui import guard, parts
from aal_dash.ui.board import POLL_MS, Board
from aal_dash.ui.launcher import Launcher
from aal_dash.viz import look, palette

_LIST_MS = 2000
_SLIM = {"& .MuiToolbar-root": {"minHeight": "46px !important"}, "& .title": {"fontSize": 19}}
_WELCOME = (
    '<div style="max-width:520px;margin:140px auto;font-size:15px;line-height:1.55">'
    '<h2 style="font-weight:500">No runs yet</h2>'
    "Press <b>Start</b> to watch a model choose which handwritten digits to label next, and which "
    "to delete from its training set. It needs no download."
    "<p>Runs that you start from a notebook or the command line appear here too.</p></div>"
)


def page(runs: Path | None = None) -> Any:
    """The page for one visitor."""
    if not guard.admits_visitor():
        return parts.html(parts.box(guard.REFUSAL, palette.DELETED))
    warm_up()
    if pn.state.curdoc:
        pn.state.curdoc.theme = look.THEME
    root = Path(runs or os.environ.get("AAL_DASH_RUNS") or "runs").expanduser().absolute()
    return Workbench(root).page


def serve(runs: Path, port: int) -> None:
    origins = [f"{host}:{port}" for host in ("localhost", "127.0.0.1")]
    warm_up()
    apps = {"explorer": lambda: page(runs)}
    pn.serve(apps, port, "127.0.0.1", origins, show=False, title="aal_dash")


class Workbench:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._board: Board | None = None
        self._created: dict[str, float] = {}
        self._runs = mui.Select(
            label="Run", options=[], size="small", sizing_mode="stretch_width", margin=(12, 5, 4, 5)
        )
        self._runs.param.watch(self._open, "value")
        self._main = pn.Column(parts.html(_WELCOME), sizing_mode="stretch_width", margin=(2, 6))
        heading = parts.html('<b style="font-size:14px">New run</b>', margin=(10, 7, 4, 7))
        self.page = mui.Page(
            title="aal_dash",
            sidebar=[self._runs, heading, Launcher(root, self._started).panel],
            main=[self._main],
            sidebar_width=272,
            theme_config=parts.THEME,
            sx=_SLIM,
            theme_toggle=False,
            busy_indicator=None,
        )
        with edit_readonly(self.page):
            self.page.busy = False  # or it would tell the browser of every poll
        self._list()
        pn.state.onload(self._poll)

    def _poll(self) -> None:
        pn.state.add_periodic_callback(self._refresh, POLL_MS)
        pn.state.add_periodic_callback(self._list, _LIST_MS)

    def _refresh(self) -> None:
        if self._board:
            self._board.refresh()

    def _list(self) -> None:
        """Newest first. What is on screen stays there when another run appears."""
        found = {path.relative_to(self._root).as_posix(): path for path in find_runs(self._root)}
        self._created = {n: self._created.get(n) or _created(path) for n, path in found.items()}
        names = sorted(found, key=lambda name: self._created[name], reverse=True)
        value = self._runs.value if self._runs.value in names else next(iter(names), None)
        self._runs.param.update(options=names, value=value)

    def _started(self, folder: Path) -> None:
        self._list()
        self._runs.value = folder.name

    def _open(self, _: Any) -> None:
        if self._board:
            self._board.close()
        name = self._runs.value
        self._board = Board(self._root / name) if name in self._created else None
        self._main[:] = [self._board.panel if self._board else parts.html(_WELCOME)]


def _created(folder: Path) -> float:
    with suppress(Error):
        return datetime.fromisoformat(read_header(folder).created).timestamp()
    with suppress(OSError):  # not made yet, or damaged
        return folder.stat().st_mtime
    return 0
