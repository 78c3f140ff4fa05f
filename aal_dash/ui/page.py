"""The served page: a list and a form, beside one run's board or the Compare page."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import panel as pn
import panel_material_ui as mui
from panel.util import edit_readonly

from aal_dash.housekeeping import archived
from aal_dash.launch import warm_up
from aal_dash.ui import guard, parts
from aal_dash.ui.board import POLL_MS, Board
from aal_dash.ui.compare import CompareBoard
from aal_dash.ui.keys import Keys
from aal_dash.ui.launcher import Launcher
from aal_dash.ui.listing import Listing
from aal_dash.ui.manage import Manage
from aal_dash.ui.study_form import StudyForm
from aal_dash.ui.upload import Upload
from aal_dash.viz import look, palette

_LIST_MS = 2000
_ARCHIVED = "archived"
_MODES = ["One run", "Your data", "Compare"]
_STYLE = {"& .MuiToolbar-root": {"minHeight": "46px !important"}, "& .title": {"fontSize": 19}}
_STYLE["&.mui-dark"] = parts.DARK
_STYLE["&.mui-dark .MuiAppBar-root"] = {"background": "#0d3a56", "color": "white"}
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
        # Names in the address are only ever looked up in the listing, and never made into paths.
        asked = {k: v[0].decode(errors="replace") for k, v in pn.state.session_args.items()}
        self._place, self._address = asked, ""
        self._board: Board | CompareBoard | None = None
        self._listing = Listing(root)
        self._upload: Upload | None = None
        self._mode = parts.toggles(_MODES, _MODES[0])
        self._mode.param.update(sizing_mode="stretch_width", margin=(10, 5, 2, 5), height=28)
        self._mode.param.watch(self._switch, "value")
        field = {"size": "small", "sizing_mode": "stretch_width", "margin": (12, 5, 4, 5)}
        self._run = mui.Select(label="Run", options=[], **field)
        self._group = mui.Select(label="Study", options=[], **field)
        self._all = parts.toggles([_ARCHIVED], [])
        self._manage = Manage(root, self._moved, self._all)
        self._all.param.watch(lambda _: self._list(), "value")
        form = Launcher(root, self._started).panel
        self._forms = {_MODES[0]: [self._run, self._manage.panel, _heading("New run"), form]}
        self._side = pn.Column(*self._forms[_MODES[0]], sizing_mode="stretch_width")
        self._main = pn.Column(parts.html(_WELCOME), sizing_mode="stretch_width", margin=(2, 6))
        self._alert = parts.html()
        self.page = mui.Page(
            title="aal_dash",
            sidebar=[self._mode, self._side, Keys(self._press)],
            main=[pn.Column(self._alert, self._main, sizing_mode="stretch_width")],
            sidebar_width=272,
            theme_config=parts.THEME,
            sx=_STYLE,
            dark_theme=asked.get("theme") == "dark",
            busy_indicator=None,
        )
        with edit_readonly(self.page):
            self.page.busy = False  # or it would tell the browser of every poll
        self._list(asked.get("run"), asked.get("study"))
        if self._run.value != asked.get("run", self._run.value):
            self._place = {}
            self._alert.object = parts.box(
                f"There is no run called {asked['run']}.", palette.DELETED
            )
        if "study" in asked:
            self._mode.value = "Compare"
        else:
            self._open()
        self._run.param.watch(
            lambda _: self._open_soon() if self._mode.value == _MODES[0] else None, "value"
        )
        self._group.param.watch(lambda _: self._open() if self._comparing else None, "value")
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
        self._write_address()

    def _write_address(self) -> None:
        where = {}
        if self._board:
            where = {"study": self._group.value} if self._comparing else {"run": self._run.value}
            where |= self._board.place
        address = urlencode(where | ({"theme": "dark"} if self.page.dark_theme else {}))
        if address != self._address and pn.state.location:
            self._address, pn.state.location.search = address, f"?{address}" * bool(address)

    def _press(self, key: str) -> None:
        if self._board:
            self._board.press(key)

    def _list(self, run: str | None = None, group: str | None = None) -> None:
        """Unless others are named, what is on screen stays there when another run appears."""
        listing = self._listing
        listing.refresh()
        if run in listing.archived:
            self._all.value = [_ARCHIVED]
        runs = [name for name in listing.runs if self._all.value or name not in listing.archived]
        self._all.visible = bool(listing.archived)
        for select, names, wanted in ((self._run, runs, run), (self._group, listing.groups, group)):
            parts.offer(select, list(names), wanted=wanted)
            select.visible = bool(names)

    def _started(self, folder: Path) -> None:
        self._list(**{"group" if self._comparing else "run": folder.name})
        if self._mode.value == "Your data":
            self._mode.value = _MODES[0]

    def _moved(self, folder: Path | None) -> None:
        hidden = not folder or (archived(folder) and not self._all.value)
        self._list(None if hidden or not folder else self._listing.name(folder))
        self._manage.show(self._listing.runs.get(self._run.value))

    def _forked(self, *branches: Path) -> None:
        """Open the two side by side."""
        self._list()
        listing = self._listing
        self._list(group=next(n for n, g in listing.groups.items() if branches[1] in g.runs))
        self._place = {"view": "Side by side"}
        self._mode.value = "Compare"
        assert isinstance(self._board, CompareBoard)
        self._board.pair(*map(listing.name, branches))

    def _switch(self, _: Any) -> None:
        if self._mode.value == "Your data" and not self._upload:
            self._upload = Upload(self._root, self._started)
            self._forms["Your data"] = [self._upload.form]
        if self._mode.value not in self._forms:  # built late, to keep the first visit quick
            form = StudyForm(self._root, self._started).panel
            self._forms[self._mode.value] = [self._group, _heading("New study"), form]
        self._side[:] = self._forms[self._mode.value]
        self._open()

    def _open_soon(self) -> None:
        """A large run takes seconds, so the page first says that it is coming."""
        self._main[:] = [parts.html(parts.progress("Opening"), styles={"padding": "160px 30%"})]
        pn.state.execute(self._open, schedule=True)

    def _open(self) -> None:
        if self._board:
            self._board.close()
            self._alert.object = ""
        self._board, place, self._place = None, self._place, {}
        self._manage.show(self._listing.runs.get(self._run.value))
        if self._upload and self._mode.value == "Your data":
            self._main[:] = [self._upload.panel]
            return
        listing, name = self._listing, (self._group if self._comparing else self._run).value
        if self._comparing and name in listing.groups:
            self._board = CompareBoard(name, listing, place.get("view", ""))
        elif not self._comparing and name in listing.runs:
            self._board = Board(listing.runs[name], None, place, self._root, self._forked)
        welcome = _NO_STUDY if self._comparing else _WELCOME
        self._main[:] = [self._board.panel if self._board else parts.html(welcome)]


def _heading(text: str) -> Any:
    return parts.html(f'<b style="font-size:14px">{text}</b>', margin=(10, 7, 4, 7))
