"""The Your data page: upload a file, see how it is read, change that, and start."""

import asyncio
import shutil
from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import Any

import panel as pn
import panel_material_ui as mui

from aal_dash import reading
from aal_dash.core.errors import Error
from aal_dash.core.task import Task
from aal_dash.launch import launch
from aal_dash.reading.roles import NONE, ROLES, Roles, settle
from aal_dash.reading.sheets import Sheet, as_text, read_sheet
from aal_dash.ui import parts
from aal_dash.ui.drop import MAX_BYTES, Drop
from aal_dash.ui.launcher import FIELD, new_folder, read_number
from aal_dash.viz import cards, palette

_GUESS = "as guessed"
_COLUMNS, _ROWS, _PICTURES = 40, 8, 24  # of the preview
_FEATURE, _CATEGORY, _IGNORE = "feature", "category", "ignore"
_CHOICES: dict[str, tuple[str, dict[str, Any]]] = {
    "campaign": ("Labels come from", {"a lab or a person": True, "the file": False}),
    "layout": ("A row is", {"an item": "table", "a pair": "pairs", "a drug of a matrix": "matrix"}),
    "kind": ("Labels are", {"classes": "classes", "values": "values"}),
    "minimize": ("Search for", {"high values": False, "low values": True}),
    "unit": ("Concentration in", {unit: unit for unit in ("none", "M", "mM", "µM", "nM", "pM")}),
}
_INTRO = (
    '<div style="max-width:560px;margin:120px auto;font-size:15px;line-height:1.55">'
    '<h2 style="font-weight:500">Bring your own data</h2>A table as CSV, TSV, Excel or Parquet; '
    "drug-target pairs as a long table, a matrix or two lists; images as a zip file; or embeddings "
    f"as .npy or .npz. Up to {MAX_BYTES // 2**20} MiB.<p>With labels it is a simulation. With few "
    "or none it is a campaign, in which you or your lab give them. Nothing starts before you have "
    "seen how the file was read.</p></div>"
)


class Upload:
    def __init__(self, root: Path, started: Callable[[Path], None]) -> None:
        self._root, self._started = root, started
        self._sheet: Sheet | None = None
        self._roles: dict[str, Any] = {}  # a Select for each previewed column
        self._guessed, self._edited = Roles(), False
        self._ready: tuple[Task, dict[str, Any]] | None = None
        self._turn, self._filling = 0, False
        self._files = {
            "source": Drop("Choose your data", self._open),
            "targets": Drop("Targets to cross it with (optional)", self._read),
            "test": Drop("A test set (optional)", self._read),
        }
        self._choices = {
            name: mui.Select(label=label, options=[_GUESS, *options], value=_GUESS, **FIELD)
            for name, (label, options) in _CHOICES.items()
        }
        self._top, self._batch = (
            mui.TextInput(label=label, **FIELD) for label in ("Top k", "Batch")
        )
        for widget in (*self._choices.values(), self._top):
            widget.param.watch(self._read, "value")
        self._button = mui.Button(
            label="Start",
            on_click=self._launch,
            disabled=True,
            sizing_mode="stretch_width",
            margin=(8, 5),
        )
        self.form = pn.Column(
            *(drop.panel for drop in self._files.values()),
            pn.Spacer(height=8),
            *self._choices.values(),
            pn.Row(self._top, self._batch, sizing_mode="stretch_width"),
            self._button,
            sizing_mode="stretch_width",
            margin=(8, 0),
        )
        self._summary = parts.html(styles={"font-size": "14px", "line-height": "1.6"})
        self._preview = pn.Row(
            sizing_mode="stretch_width", margin=(0, 7), styles={"overflow-x": "auto"}
        )
        self.panel = pn.Column(parts.html(_INTRO), sizing_mode="stretch_width")

    async def _open(self, path: Path) -> None:
        if self._turn:  # they went with the last file
            for name in ("targets", "test"):
                self._files[name].clear()
        self._sheet, self._roles, self._edited, self._preview[:] = None, {}, False, []
        boxes = parts.card("What was read", self._summary), parts.card(path.name, self._preview)
        for box in boxes:
            box.param.update(sizing_mode="stretch_width", styles={**box.styles, "flex": "none"})
        self.panel[:] = boxes
        await self._read()

    async def _read(self, *_: Any) -> None:
        """In a thread, so that other tabs stay live. Only the newest reading is shown."""
        if self._filling or not (source := self._files["source"].path):
            return
        self._turn = turn = self._turn + 1
        self._ready, self._button.disabled = None, True
        self._summary.object = parts.small(f"Reading {source.name}.")
        try:
            if reading.form_of(source) == "sheet":
                sheet = self._sheet or await asyncio.to_thread(
                    read_sheet, source, Roles().expected()
                )
                if turn != self._turn:
                    return
                self._show_columns(sheet)
            options = self._options()
            task = await asyncio.to_thread(reading.read, self._sheet or source, **options)
        except Error as error:
            if turn == self._turn:
                self._summary.object = parts.box(str(error), palette.DELETED)
            return
        if turn != self._turn:
            return
        first, *rest = map(escape, task.summary)
        self._summary.object = f"<div data-summary><b>{first}</b><br>{'<br>'.join(rest)}</div>"
        self._ready, self._button.disabled = (task, options), False
        if not self._sheet:
            self._show_items(task)

    def _options(self) -> dict[str, Any]:
        options = {name: _CHOICES[name][1].get(c.value) for name, c in self._choices.items()}
        options |= {name: self._files[name].path for name in ("targets", "test")}
        options["top"] = read_number(self._top)
        if self._edited:
            chosen = {column: select.value for column, select in self._roles.items()}
            for role in ROLES:
                columns = [column for column in chosen if chosen[column] == role]
                if columns[1:]:
                    raise Error(f"Only one column can be the {role}, not {' and '.join(columns)}.")
                unseen = getattr(self._guessed, role)  # beyond the preview, the guess stands
                options[role] = next(iter(columns), NONE if unseen in chosen else unseen)
            options["ignore"] = [column for column in chosen if chosen[column] == _IGNORE]
            options["categorical"] = [column for column in chosen if chosen[column] == _CATEGORY]
            if options["drug"] == NONE:  # said, even as none, they would ask for pairs
                options |= {"drug": None, "target": None}
                options["layout"] = options["layout"] or "table"
        return {name: value for name, value in options.items() if value is not None}

    def _show_columns(self, sheet: Sheet) -> None:
        """Each column under its role, which is guessed until the user changes one."""
        if self._sheet is None:
            self._sheet, shown = sheet, sheet.columns[:_COLUMNS]
            roles = [_FEATURE, _CATEGORY, _IGNORE, *ROLES]
            self._roles = {
                c: parts.control(pn.widgets.Select, options=roles, width=116) for c in shown
            }
            for select in self._roles.values():
                select.param.watch(self._edit, "value")
            self._preview[:] = [
                _column(sheet, name, select) for name, select in self._roles.items()
            ]
            if more := len(sheet.columns) - len(shown):
                self._preview.append(
                    parts.html(parts.small(f"and {more:,} more"), width=90, sizing_mode=None)
                )
        if not self._edited:
            said = Roles(layout=_CHOICES["layout"][1].get(self._choices["layout"].value))
            self._guessed = settle(sheet, said, self._files["targets"].path is not None)
            by_column = {getattr(self._guessed, role): role for role in reversed(ROLES)}
            self._filling = True
            for column, select in self._roles.items():
                select.value = by_column.get(column, _FEATURE)
            self._filling = False

    def _edit(self, _: Any) -> None:
        if not self._filling:
            self._edited = True
            pn.state.execute(self._read)

    def _show_items(self, task: Task) -> None:
        rows = range(0, len(task.pool), -(-len(task.pool) // _PICTURES))
        tiles = (
            f'<div style="width:120px;font-size:11px;text-align:center;overflow-wrap:anywhere">'
            f"{cards.picture(task, row, 72)}{escape(str(task.pool.ids[row])[-40:])}</div>"
            for row in rows
        )
        self._preview[:] = [
            parts.html(f'<div style="display:flex;flex-wrap:wrap;gap:8px">{"".join(tiles)}</div>')
        ]

    def _launch(self, _: Any) -> None:
        if self._ready is None:
            return
        task, options = self._ready
        try:
            changes = {"batch": batch} if (batch := read_number(self._batch)) else {}
            folder = new_folder(self._root, task.pool.name.replace(" ", "-"))
            kept = {}  # the worker reads them again, and this page may be gone by then
            for name, drop in self._files.items():
                if drop.path:
                    (home := folder / "uploads" / name).mkdir(parents=True)
                    kept[name] = shutil.copy(drop.path, home)
            source, ask = kept.pop("source"), dict[str, Any]() if task.pool.campaign else None
            launch(folder, ask=ask, task=source, reading=options | kept, set=changes)
        except (Error, OSError) as error:
            self._summary.object = parts.box(str(error), palette.DELETED)
            return
        self._started(folder)


def _column(sheet: Sheet, name: str, select: Any) -> pn.Column:
    style = "white-space:nowrap;overflow:hidden;text-overflow:ellipsis;height:21px;font-size:12px"
    cells = as_text(sheet.cells[name].head(_ROWS))
    body = "".join(f'<div style="{style}">{escape(cell[:60])}</div>' for cell in cells)
    head = f'<div style="{style}" title="{escape(name)}"><b>{escape(name)}</b></div>'
    cut = {"width": 112, "sizing_mode": None, "margin": (3, 5)}
    select.param.update(align="start")
    return pn.Column(
        parts.html(head, **cut), select, parts.html(body, **cut), styles={"flex": "none"}
    )
