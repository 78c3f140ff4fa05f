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
_REPLAY = "HTML replay"


class ExportButton:
    def __init__(
        self, name: str, arguments: Callable[[], list[str]], run: Path | None = None
    ) -> None:
        """`arguments` gives those of `aal-dash figures` for what is on screen."""
        self._name, self._arguments, self._run = name, arguments, run
        options = [*_FORMATS, *[_REPLAY] * bool(run)]
        self._format = parts.control(pn.widgets.Select, options=options, width=84)
        self.button = parts.download("Export", f"{name}-figures.zip", self._export, disabled=True)
        self.controls, self.alerts = [self.button, self._format], parts.html(margin=(0, 4))

    @property
    def format(self) -> str:
        """For a single figure."""
        return str(self._format.value[:3].lower()) if self._format.value in _FORMATS else "pdf"

    async def _export(self) -> io.BytesIO:
        text = "Drawing. The first export of a large pool also computes its t-SNE."
        self.alerts.object = parts.progress(text)
        if self._format.value == _REPLAY:
            content, error = await asyncio.to_thread(_replay, str(self._run))
            self.button.filename = "error.txt" if error else f"{self._name}.html"
        else:
            arguments = [*_FORMATS[self._format.value], *self._arguments()]
            content, error = await asyncio.to_thread(_draw, arguments)
            self.button.filename = f"{self._name}-figures.zip"
        self.alerts.object = parts.box(error, palette.DELETED)
        return io.BytesIO(content)


def _replay(run: str) -> tuple[bytes, str]:
    with tempfile.TemporaryDirectory() as scratch:
        error = command("replay", run, str(file := Path(scratch, "run.html")))
        return error.encode() if error else file.read_bytes(), error


def _draw(arguments: list[str]) -> tuple[bytes, str]:
    with tempfile.TemporaryDirectory() as scratch:
        (out := Path(scratch, "figures")).mkdir()
        if error := command("figures", *arguments, str(out)):
            (out / "error.txt").write_text(error, encoding="utf-8")
        return Path(shutil.make_archive(str(out), "zip", out)).read_bytes(), error
