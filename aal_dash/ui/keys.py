"""Key presses on the page, outside any field."""

from collections.abc import Callable
from typing import Any

from panel.custom import JSComponent


class Keys(JSComponent):
    _esm = """
    export function render({model}) {
      const mark = document.createElement("span")
      const listen = event => {
        if (!mark.isConnected) return  // another page is shown
        const typing = event.composedPath()[0].matches?.("input, textarea, select")
        if (!(typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey))
          model.send_msg(event.key.toLowerCase())
      }
      document.addEventListener("keydown", listen)
      model.on("remove", () => document.removeEventListener("keydown", listen))
      return mark
    }
    """

    def __init__(self, pressed: Callable[[str], None]) -> None:
        super().__init__(width=0, height=0, margin=0)
        self._pressed = pressed

    def _handle_msg(self, key: Any) -> None:
        self._pressed(str(key))
