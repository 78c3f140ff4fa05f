"""Key presses on the page, outside any field."""

from collections.abc import Callable
from typing import Any

from panel.custom import JSComponent


class Keys(JSComponent):
    _esm = """
    export function render({model}) {
      const mark = document.createElement("span")
      const moves = ["ArrowLeft", "ArrowRight", "Home", "End", " "]
      let tabbed = false  // then the focused button keeps the space bar
      const listen = event => {
        tabbed ||= event.key == "Tab"
        if (!mark.isConnected) return  // another page is shown
        const target = event.composedPath()[0], moving = moves.includes(event.key)
        const own = "input, textarea, select, [role^=menu], [role=combobox]"
        if (target.matches?.(own) || event.ctrlKey || event.metaKey || event.altKey) return
        if (event.repeat && !event.key.startsWith("Arrow")) return
        if (event.key == " " ? tabbed : moving && target.role == "slider") return
        if (moving) event.preventDefault()
        model.send_msg(event.key.toLowerCase())
      }
      const untab = () => tabbed = false
      document.addEventListener("keydown", listen)
      document.addEventListener("pointerdown", untab)
      model.on("remove", () => {
        document.removeEventListener("keydown", listen)
        document.removeEventListener("pointerdown", untab)
      })
      return mark
    }
    """

    def __init__(self, pressed: Callable[[str], None]) -> None:
        super().__init__(width=0, height=0, margin=0)
        self._pressed = pressed

    def _handle_msg(self, key: Any) -> None:
        self._pressed(str(key))
