"""The dashboard for one run, for a notebook or a Panel app of your own."""

import weakref
from typing import Any

import panel as pn

from aal_dash.run import Run
from aal_dash.ui import guard, parts
from aal_dash.ui.board import POLL_MS, Board
from aal_dash.ui.notebook import in_notebook, load_extension
from aal_dash.viz import palette


class Explorer(pn.viewable.Viewer):
    """Display it in one cell, and it follows the run from any other cell or process."""

    def __init__(self, run: Run) -> None:
        load_extension()
        super().__init__()
        self._run = run
        self._board: Board | None = None
        self._timer: Any = None

    def __panel__(self) -> Any:
        if not guard.admits_visitor():
            return parts.html(parts.box(guard.REFUSAL, palette.DELETED))
        if not in_notebook():  # each visitor gets a board, which ends with the visit
            board = Board(self._run.folder, self._run._runner.device)
            if pn.state.curdoc and pn.state.curdoc.session_context:
                pn.state.onload(lambda: pn.state.add_periodic_callback(board.refresh, POLL_MS))
            return board.panel
        if self._board is None:
            self._board = Board(self._run.folder, self._run._runner.device)
            # A cell that steps keeps the timer from firing, so the run calls too.
            self._run._runner.watchers.append(weakref.WeakMethod(self._refresh))
            self._timer = pn.state.add_periodic_callback(self._refresh, POLL_MS)
        return self._board.panel

    def _refresh(self) -> None:
        if self._board:
            self._board.refresh()
            pn.io.push_notebook(self._board.panel)
