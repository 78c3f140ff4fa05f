"""The dashboard for one run, for a notebook or a Panel app of your own."""

import weakref
from typing import Any

import panel as pn

from aal_dash.run import Run
from aal_dash.ui import guard, parts
from aal_dash.ui.board import POLL_MS, Board
from aal_dash.ui.inline import Inline
from aal_dash.ui.notebook import in_notebook, load_extension
from aal_dash.viz import palette


class Explorer(pn.viewable.Viewer):
    """Display it in one cell, and it follows the run from any other cell or process."""

    def __init__(self, run: Run) -> None:
        load_extension()
        super().__init__()
        self._run = run

    def __panel__(self) -> Any:
        """Each display and each visitor gets a board, since a figure can be on only one page."""
        if not guard.admits_visitor():
            return parts.html(parts.box(guard.REFUSAL, palette.DELETED))
        board = Board(self._run.folder, self._run._runner.device)
        if in_notebook():
            inline = Inline(board)
            # A cell that steps keeps the timer from firing, so the run calls too.
            self._run._runner.watchers.append(weakref.WeakMethod(inline.refresh))
            return inline
        if pn.state.curdoc and pn.state.curdoc.session_context:
            pn.state.onload(lambda: pn.state.add_periodic_callback(board.refresh, POLL_MS))
        return board.panel
