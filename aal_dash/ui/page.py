"""The served page: a list and a form, beside one run's board or the Compare page."""

import os
from pathlib import Path
from typing import Any

import panel as pn
import panel_material_ui as mui
from panel.util import edit_readonly

from aal_dash.launch import warm_up
from aal_dash.ui import guard, parts
from aal_dash.ui.board import POLL_MS, Board
from aal_dash.ui.compare import CompareBoard
from aal_dash.ui.launcher import Launcher
from aal_dash.ui.listing import Listing
from aal_dash.ui.study_form import StudyForm
from aal_dash.ui.upload import Upload
from aal_dash.viz import look, palette

_LIST_MS = 2000
_MODES = ["One run", "Your data", "Compare"]
_SLIM = {"& .MuiToolbar-root": {"minHeight": "46px !important"}, "& .title": {"fontSize": 19}}
_WELCOME = (
    '<div style="max-width:520px;margin:140px auto;font-size:15px;line-height:1.55">'
    '<h2 style="font-weight:500">No runs yet</h2>'
    "Press <b>Start</b> to watch a model choose which handwritten digits to label next, and which "
    "to delete from its training set. It needs no download."
    "<p>To use files of your own, choose <b>Your data</b>.</p>"
    "<p>Runs that you start from a notebook or the command line appear here too.</p></div>"
)
_NO_STUDY = (
    '<div style="max-width:520px;margin:140px auto;font-size:15px;line-height:1.55">'
    '<h2 style="font-weight:500">Is it better than random?</h2>'
    "Press <b>Start study</b> to run each recipe with several seeds. The curves, the differences "
    "and a verdict appear here while it runs.</div>"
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
        self._board: Board | CompareBoard | None = None
        self._listing = Listing(root)
        self._upload: Upload | None = None
        self._mode = parts.toggles(_MODES, _MODES[0])
        self._mode.param.update(sizing_mode="stretch_width", margin=(10, 5, 2, 5), height=28)
        self._mode.param.watch(self._switch, "value")
        field = {"size": "small", "sizing_mode": "stretch_width", "margin": (12, 5, 4, 5)}
        self._run = mui.Select(label="Run", options=[], **field)
        self._group = mui.Select(label="Study", options=[], **field)
        self._forms = {
            _MODES[0]: [self._run, _heading("New run"), Launcher(root, self._started).panel]
        }
        self._side = pn.Column(*self._forms[_MODES[0]], sizing_mode="stretch_width")
        self._main = pn.Column(parts.html(_WELCOME), sizing_mode="stretch_width", margin=(2, 6))
        self.page = mui.Page(
            title="aal_dash",
            sidebar=[self._mode, self._side],
            main=[self._main],
            sidebar_width=272,
            theme_config=parts.THEME,
            sx=_SLIM,
            theme_toggle=False,
            busy_indicator=None,
        )
        with edit_readonly(self.page):
            self.page.busy = False  # or it would tell the browser of every poll
        self._run.param.watch(
            lambda _: self._open() if self._mode.value == _MODES[0] else None, "value"
        )
        self._group.param.watch(lambda _: self._open() if self._comparing else None, "value")
        self._list()
        pn.state.onload(self._poll)

    @property
    def _comparing(self) -> bool:
        return bool(self._mode.value == "Compare")

    def _poll(self) -> None:
        pn.state.add_periodic_callback(self._refresh, POLL_MS)
        pn.state.add_periodic_callback(self._list, _LIST_MS)

    def _refresh(self) -> None:
        if self._board:
            self._board.refresh()

    def _list(self) -> None:
        """What is on screen stays there when another run appears."""
        self._listing.refresh()
        for select, names in ((self._run, self._listing.runs), (self._group, self._listing.groups)):
            parts.offer(select, list(names))
            select.visible = bool(names)

    def _started(self, folder: Path) -> None:
        self._list()
        (self._group if self._comparing else self._run).value = folder.name
        if self._mode.value == "Your data":
            self._mode.value = _MODES[0]

    def _switch(self, _: Any) -> None:
        if self._mode.value == "Your data" and not self._upload:
            self._upload = Upload(self._root, self._started)
            self._forms["Your data"] = [self._upload.form]
        if self._mode.value not in self._forms:  # built late, to keep the first visit quick
            form = StudyForm(self._root, self._started).panel
            self._forms[self._mode.value] = [self._group, _heading("New study"), form]
        self._side[:] = self._forms[self._mode.value]
        self._open()

    def _open(self) -> None:
        if self._board:
            self._board.close()
        self._board = None
        if self._upload and self._mode.value == "Your data":
            self._main[:] = [self._upload.panel]
            return
        listing, name = self._listing, (self._group if self._comparing else self._run).value
        if self._comparing and name in listing.groups:
            self._board = CompareBoard(name, listing)
        elif not self._comparing and name in listing.runs:
            self._board = Board(listing.runs[name])
        welcome = _NO_STUDY if self._comparing else _WELCOME
        self._main[:] = [self._board.panel if self._board else parts.html(welcome)]


def _heading(text: str) -> Any:
    return parts.html(f'<b style="font-size:14px">{text}</b>', margin=(10, 7, 4, 7))
