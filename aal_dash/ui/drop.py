"""A button to upload one file. The browser chooses its name and size, so neither is trusted."""

import re
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import panel as pn
import panel_material_ui as mui

from aal_dash.ui import parts
from aal_dash.viz import palette

MAX_BYTES = 256 * 2**20


class Drop:
    def __init__(self, label: str, received: Callable[[Path], Awaitable[None]]) -> None:
        self._label, self._received = label, received
        self._scratch = tempfile.TemporaryDirectory(prefix="aal-dash-")  # goes with this object
        self._alert = parts.html(margin=0)
        self.path: Path | None = None
        self.panel = pn.Column(sizing_mode="stretch_width", margin=(3, 5))
        self.clear()

    def clear(self) -> None:
        """With a new widget, since the old one would ignore the same file chosen again."""
        self.path = None
        self._input = mui.FileInput(
            label=self._label,
            max_file_size=MAX_BYTES,
            variant="outlined",
            size="small",
            sizing_mode="stretch_width",
            margin=(3, 5),
        )
        self._input.param.watch(self._take, "value")
        self.panel[:] = [self._input, self._alert]

    async def _take(self, event: Any) -> None:
        if not event.new:
            return
        if len(event.new) > MAX_BYTES:
            text = f"An upload is at most {MAX_BYTES // 2**20} MiB. Use the command line."
            self._alert.object = parts.box(text, palette.DELETED)
            return
        if self.path:
            self.path.unlink(missing_ok=True)
        name = re.sub(r"[^\w .()+-]", "_", str(event.obj.filename))[-80:].strip(" .") or "upload"
        self._alert.object, self.path = "", Path(self._scratch.name, name)
        self.path.write_bytes(event.new)
        await self._received(self.path)
