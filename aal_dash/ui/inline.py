"""A board in a notebook cell's output.

Its updates build on each other, so each must reach the page once and in order. Panel's notebook
channel does not promise that, and this mends it. tests/browser/test_jupyter.py shows if it holds.
"""

import asyncio
from collections import deque
from itertools import count
from typing import Any
from urllib.parse import quote

import panel as pn
from bokeh.models import CustomJS
from panel.io.notebook import block_comm, replace_inline_css

from aal_dash.ui.board import POLL_MS, Board

# The page sends every change back to the kernel, even those that came from there:
# streamed points would double, and the slider would jump back. A server's page drops these.
# It also counts off an update's parts blindly, so after missing one it would misread all that
# follow. Here a header starts it afresh. Each knock runs this, and its last line is the answer.
_MEND = """
const manager = cb_obj.document.roots().find((model) => model.type.endsWith("CommManager"))
const send = manager._document_changed.bind(manager)
manager._document_changed = (event) => event.sync && send(event)
const reader = manager._receiver, consume = reader.consume.bind(reader)
reader.consume = (part) => part.startsWith?.('{"msgid"') ? reader._HEADER(part) : consume(part)
cb_obj.name = "listening"
"""


class Inline(pn.Column):
    def __init__(self, board: Board) -> None:
        super().__init__(board.panel, sizing_mode="stretch_width")
        self._board, self._inbox = board, deque[Any]()
        self._knocks = count()
        self._loop = asyncio.get_running_loop()
        self._loop.call_later(POLL_MS / 1000, self._poll)

    def refresh(self) -> None:
        for root, _ in list(self._models.values()):
            if not all(comm._comm for comm, _ in self._comms.values()):
                return  # what is sent before the page has opened its end arrives in any order
            with block_comm():
                while self._inbox:
                    _apply(root.document, self._inbox.popleft())
                if root.name == "listening":
                    self._board.refresh()
                else:  # the page drops what comes before it has drawn, so knock until it answers
                    root.tags = [next(self._knocks)]
            _embed_styles(root.document)
            pn.io.push_notebook(self)
            if root.name != "listening":
                # A page that began to read in mid-knock is out of step. An empty part moves it on
                # by one, so that it hears one of the next two.
                for comm, _ in self._comms.values():
                    comm.send("{}")

    def _poll(self) -> None:
        if self._models:
            self._loop.call_later(POLL_MS / 1000, self._poll)
            self.refresh()
        else:  # the output has been cleared
            self._board.close()

    def _on_msg(self, _: str, manager: Any, message: Any) -> None:
        """JupyterLab delivers clicks on another thread, which must not draw while a cell does."""
        self._inbox.append(manager.assemble(message))
        self._loop.call_soon_threadsafe(self.refresh)

    def _get_model(self, *arguments: Any, **options: Any) -> Any:
        model = super()._get_model(*arguments, **options)
        model.js_on_change("tags", CustomJS(code=_MEND, module=False))
        return model


def _apply(document: Any, patch: Any) -> None:
    """Act on a message from the page. Panel would lift the document's hold, and lose changes."""
    patch.apply_to_document(document, "page")
    held = document.callbacks._held_events
    theirs = [event for event in held if event.setter == "page"]
    held[:] = [event for event in held if event.setter != "page"]
    for event in theirs:
        if event.callback_invoker:
            event.callback_invoker()


def _embed_styles(document: Any) -> None:
    """A pane that changes goes back to linked style sheets, which are on the web."""
    for sheet in pn.state._stylesheets.get(document, {}).values():
        if css := getattr(replace_inline_css(sheet), "css", None):
            sheet.url = f"data:text/css,{quote(css)}"
