"""Rename, archive or remove the shown run. Each asks first."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import panel as pn

from aal_dash import housekeeping
from aal_dash.core.errors import Error
from aal_dash.core.store import Log
from aal_dash.ui import parts
from aal_dash.viz import palette

_WIDE = {"sizing_mode": "stretch_width"}


class Manage:
    def __init__(self, root: Path, changed: Callable[[Path | None], None], beside: Any) -> None:
        """`changed` is given where the run is now."""
        self._root, self._changed = root, changed
        self._folder: Path | None = None
        self._action, self._typed_name = "", False
        self._buttons = [
            parts.button(name, partial(self._ask, name), small=True)
            for name in ("Rename", "Archive", "Remove")
        ]
        self._question = parts.html(margin=(4, 3))
        self._name = parts.control(pn.widgets.TextInput, placeholder="Its name", **_WIDE)
        self._yes = parts.button("Yes", self._confirm, small=True)
        answers = pn.Row(self._yes, parts.button("Cancel", self._close, small=True), margin=(5, 0))
        self._dialog = pn.Column(self._question, self._name, answers, visible=False, **_WIDE)
        self.panel = pn.Column(
            pn.Row(*self._buttons, beside), self._dialog, margin=(2, 2, 0, 2), **_WIDE
        )

    def show(self, folder: Path | None) -> None:
        self._folder = folder
        for button in self._buttons:
            button.visible = folder is not None
        self._buttons[1].label = (
            "Restore" if folder and housekeeping.archived(folder) else "Archive"
        )
        self._close()

    def _ask(self, action: str, _: Any) -> None:
        assert self._folder
        name, labels = self._folder.name, _labels(self._folder) if action == "Remove" else 0
        self._action, self._typed_name = action, labels > 0
        if action == "Rename":
            text = f"A new name for {name}. Notebooks that open it need the new name too."
        elif action == "Remove":
            text = f"Remove {name} from the disk? That cannot be undone."
            if labels:
                text += f" It holds {labels:,} labels that were bought. To confirm, type its name."
        elif housekeeping.archived(self._folder):
            action, text = "Restore", f"Bring {name} back to the list?"
        else:
            text = f"Hide {name} from the list? Nothing is lost."
        self._question.object, self._yes.label = parts.small(text), f"Yes, {action.lower()}"
        value = name * (action == "Rename")
        self._name.param.update(value=value, value_input=value, visible=bool(value or labels))
        self._dialog.visible = True

    def _confirm(self, _: Any) -> None:
        folder, typed = self._folder, self._name.value_input
        if not (folder and self._dialog.visible):
            return None
        try:
            if self._action == "Rename":
                return self._changed(housekeeping.rename(self._root, folder, typed))
            if self._action == "Archive":
                housekeeping.archive(self._root, folder)
                return self._changed(folder)
            if self._typed_name and typed.strip() != folder.name:
                raise Error(f"To remove it and its labels, type {folder.name}.")
            housekeeping.remove(self._root, folder)
            return self._changed(None)
        except (Error, OSError) as error:
            self._question.object = parts.box(str(error), palette.DELETED)

    def _close(self, *_: Any) -> None:
        self._dialog.visible = False


def _labels(folder: Path) -> int:
    """A simulation's cost nothing."""
    with suppress(Error):
        history = Log(folder).read()
        return len(history.readings) * history.pool.campaign
    return 0
