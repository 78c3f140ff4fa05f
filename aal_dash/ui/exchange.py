"""A campaign's files: the next batch out, results in, and what there is to take home."""

import asyncio
import io
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import panel as pn

from aal_dash.campaigns import answers, results
from aal_dash.campaigns.plates import free_wells
from aal_dash.core.errors import Error
from aal_dash.core.store import Log
from aal_dash.launch import command, launch
from aal_dash.runner import Runner
from aal_dash.status import Status
from aal_dash.ui import parts
from aal_dash.ui.drop import Drop
from aal_dash.ui.launcher import read_number
from aal_dash.viz import palette, tables
from aal_dash.viz.files import to_csv, to_xlsx

_DIFFERING = {"Refuse a different value": "", "It is a correction": "correction"}
_DIFFERING["It is a paid replicate"] = "replicate"


class Exchange:
    def __init__(self, runner: Runner, changed: Callable[[], None], device: str | None) -> None:
        self._runner, self._changed, self._device = runner, changed, device
        self._log, name = runner.log, runner.log.folder.name
        self._uploaded = range(0)  # the log positions of this tab's last upload
        field = partial(parts.control, pn.widgets.TextInput, sizing_mode="stretch_width")
        self._size, self._controls = (
            field(placeholder="Batch size"),
            field(placeholder="Control wells: A1, H, 12"),
        )
        plates = {"No plate": 0, "96 wells": 96, "384 wells": 384}
        self._plate = parts.control(pn.widgets.Select, options=plates, width=95)
        self._next = parts.button("Next batch", self._ask)
        self._sheets = [
            parts.download(label, f"{name}-batch.{kind}", partial(self._batch, kind))
            for label, kind in (("Batch as Excel", "xlsx"), ("Batch as CSV", "csv"))
        ]
        self._drop = Drop("Upload the filled sheet", self._tell)
        self._differing = parts.control(
            pn.widgets.Select, options=_DIFFERING, sizing_mode="stretch_width"
        )
        self._predictions = parts.download("Predictions", f"{name}-predictions.csv", self._predict)
        labels = parts.download("Labels", f"{name}-labels.csv", self._labels)
        self._asked, self._told, self._taken = parts.html(), parts.html(), parts.html()
        self.panel = parts.card(
            "Batches",
            _line(self._size, self._plate),
            _line(self._controls, self._next),
            _line(*self._sheets),
            self._asked,
            _heading("Results", "A sheet with id and label. It is checked as a whole."),
            _line(self._differing),
            self._drop.panel,
            self._told,
            _heading("Take home", "The whole pool ranked, and every answer with its history."),
            _line(self._predictions, labels),
            self._taken,
        )

    def show(self, status: Status) -> None:
        history = self._log.history
        self._next.label = "One more batch" if history.pending else "Next batch"
        self._next.disabled = status.busy
        self._predictions.disabled = status.busy or not history.readings
        for sheet in self._sheets:
            sheet.disabled = not history.pending

    def took(self, row: int) -> bool:
        """Whether this tab's upload has answered an item."""
        return self._log.history.answered.get(row, -1) in self._uploaded

    def _ask(self, _: Any) -> None:
        try:
            ask = {"batch": read_number(self._size, name="The batch size"), "more": True}
            if self._plate.value:
                free_wells(self._plate.value, self._controls.value)
                ask |= {"plate": self._plate.value, "controls": self._controls.value}
            launch(self._log.folder, ask=ask, device=self._device)
            self._asked.object = ""
        except (Error, OSError) as error:
            self._asked.object = parts.box(str(error), palette.DELETED)
        self._changed()

    def _batch(self, kind: str) -> io.BytesIO:
        history = self._log.read()
        table = tables.batch(history, self._runner.task, list(history.pending))
        return io.BytesIO(to_xlsx(table) if kind == "xlsx" else to_csv(table).encode("utf-8-sig"))

    async def _tell(self, path: Path) -> None:
        def store() -> answers.Receipt:  # with a log of its own, since the page reads its one
            task = self._runner.first_task
            sheet = results.as_sheet(path, (), (), task)
            return answers.tell(Log(self._log.folder), sheet, task, self._differing.value or None)

        before = self._log.read().position
        try:
            text, colour = repr(await asyncio.to_thread(store)), palette.ACCENT
            self._uploaded = range(before, self._log.read().position)
            self._differing.value = ""
        except Error as error:
            text, colour = str(error), palette.DELETED
            text = text.replace("use --correct or --replicate", "say above what it is")
        self._told.object = parts.box(text, colour)
        self._drop.clear()
        self._changed()

    def _labels(self) -> io.BytesIO:
        return io.BytesIO(to_csv(tables.labels(self._log)).encode("utf-8-sig"))

    async def _predict(self) -> io.BytesIO:
        self._taken.object = parts.box("Predicting the pool.", palette.ACCENT)
        with tempfile.TemporaryDirectory() as scratch:
            out, device = (
                Path(scratch, "out.csv"),
                [f"--device={self._device}"] * bool(self._device),
            )
            line = "predict", f"--out={out}", *device, str(self._log.folder)
            error = await asyncio.to_thread(command, *line)
            self._taken.object = parts.box(error, palette.DELETED)
            return io.BytesIO(error.encode() if error else out.read_bytes())


def _line(*controls: Any) -> pn.Row:
    return pn.Row(*controls, margin=(3, 7), sizing_mode="stretch_width")


def _heading(title: str, help: str) -> Any:
    return parts.html(
        f'<b style="font-size:13px">{title}</b>{parts.small(help)}', margin=(16, 10, 3, 10)
    )
