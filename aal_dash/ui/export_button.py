"""The Export button. Another process draws the figures, so that the page stays live."""

import asyncio
import io
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import panel as pn

from aal_dash.launch import command
from aal_dash.ui import parts
from aal_dash.viz import palette

_FORMATS = {"PDF": ["--format=pdf"], "SVG": ["--format=svg"], "PNG": ["--format=png"]}
_FORMATS["PNG and GIF"] = ["--format=png", "--gif"]


class ExportButton:
    def __init__(self, name: str, arguments: Callable[[], list[str]]) -> None:
        """`arguments` gives those of `aal-dash figures` for what is on screen."""
        self._arguments = arguments
        self._format = parts.control(pn.widgets.Select, options=list(_FORMATS), width=72)
        self.button = parts.download("Export", f"{name}-figures.zip", self._export, disabled=True)
        self.controls, self.alerts = [self.button, self._format], parts.html(margin=(0, 4))

    async def _export(self) -> io.BytesIO:
        text = "Drawing the figures. The first export of a large pool also computes its t-SNE."
        self.alerts.object = parts.box(text, palette.ACCENT)
        arguments = [*_FORMATS[self._format.value], *self._arguments()]
        archive, error = await asyncio.to_thread(_draw, arguments)
        self.alerts.object = parts.box(error, palette.DELETED)
        return io.BytesIO(archive)


def _draw(arguments: list[str]) -> tuple[bytes, str]:
    with tempfile.TemporaryDirectory() as scratch:
        (out := Path(scratch, "figures")).mkdir()
        if error := command("figures", *arguments, str(out)):
            (out / "error.txt").write_text(error, encoding="utf-8")
        return Path(shutil.make_archive(str(out), "zip", out)).read_bytes(), error
