"""A table as people save it: CSV, TSV, Excel, Parquet or a DataFrame, with its rows' numbers."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from aal_dash.core import progress
from aal_dash.core.errors import Error, blaming, unknown
from aal_dash.core.types import Array

MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 6_000_000, 10_000, 100_000_000
MAX_BYTES, MAX_EXCEL_BYTES = 2**30, 2**27
EXCEL = (".xlsx", ".xlsm", ".xls", ".ods")
UNNAMED = "(first column)"
_HEAD = 60  # the header is among so many lines


@dataclass
class Sheet:
    name: str
    cells: pd.DataFrame  # text without outer spaces, or numbers; indexed as a spreadsheet shows it
    decimal: str = ""  # "," where semicolons suggest a decimal comma
    notes: list[str] = field(default_factory=list)
    melted: bool = False  # a matrix as a row a cell, whose `target` is its column

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def columns(self) -> list[str]:
        return list(self.cells.columns)

    def find(self, *names: str) -> str | None:
        """The column of the first of these names that there is, in any case and spacing."""
        exact = {column: column for column in self.columns}
        loose = {plain(column): column for column in reversed(self.columns)}
        return next(filter(None, (exact.get(n) or loose.get(plain(n)) for n in names)), None)

    def named(self, name: Any) -> str:
        if column := self.find(str(name)):
            return column
        raise unknown(f"column, in {self.name},", name, self.columns[:30])

    def text(self, column: str) -> "pd.Series[str]":
        return as_text(self.cells[column])

    def keys(self, column: str) -> "pd.Series[str]":
        """A column that names things, and so has no blank."""
        text = self.text(column)
        self.refuse((text == "").to_numpy(), column, "is blank")
        return text

    def rows(self, which: Array) -> "Sheet":
        return replace(self, cells=self.cells[which])

    def refuse(self, bad: Array, column: str, why: str) -> None:
        """If any row is `bad`, name the first."""
        if not len(where := np.flatnonzero(bad)):
            return
        cell = as_text(self.cells[column].iloc[where[:1]]).iloc[0]
        rows = [str(row) for row in self.cells.index[where[:6]]]
        more = f" So too row{'s' * (len(rows) > 2)} {', '.join(rows[1:])}" if rows[1:] else ""
        more += f" and {len(where) - 6:,} more." if len(where) > 6 else "." * bool(more)
        column = self.cells["target"].iloc[where[0]] if self.melted else column
        what = repr(cell[:80]) if cell else "the cell"
        raise Error(f"{self.name}, row {rows[0]}, column {column!r}: {what} {why}.{more}")


def plain(name: str) -> str:
    return re.sub(r"[\s_.-]+", "", normalize("NFKC", name)).casefold()


def as_text(cells: "pd.Series[Any]") -> "pd.Series[str]":
    text = cells.astype("string[pyarrow]").fillna("").str.strip()
    # A column of whole numbers turns into floats as soon as one cell is blank.
    return text.str.removesuffix(".0") if cells.dtype.kind == "f" else text


def read_sheet(source: Any, expected: Iterable[Any] = ()) -> Sheet:
    """The header is the first full line, or one near it that has more of the `expected` names."""
    if isinstance(source, Sheet):
        return replace(source, notes=list(source.notes))
    if isinstance(source, pd.DataFrame):
        return _of_frame("the table", source)
    path = Path(source).expanduser()
    if not path.is_file():
        raise Error(f"There is no file {path}.")
    suffix = path.suffix.lower()
    if path.stat().st_size > (limit := MAX_EXCEL_BYTES if suffix in EXCEL else MAX_BYTES):
        raise Error(f"{path.name} is larger than the limit of {limit // 2**20:,} MiB.")
    progress.report(f"Reading {path.name}")
    with blaming(f"Reading {path.name}"):
        if suffix in (".parquet", ".pq"):
            return _parquet(path)
        sheet = _excel(path) if suffix in EXCEL else _delimited(path)
    return _below_header(sheet, {plain(str(name)) for name in expected if name})


def _check_size(name: str, rows: int, columns: int) -> None:
    limits = (rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns")
    for count, limit, what in (*limits, (rows * columns, MAX_CELLS, "cells")):
        if count > limit:
            raise Error(f"{name} has {count:,} {what}, and the limit is {limit:,}.")


def _parquet(path: Path) -> Sheet:
    from pyarrow import parquet

    about = parquet.read_metadata(path)
    _check_size(path.name, about.num_rows, about.num_columns)
    return _of_frame(path.name, pd.read_parquet(path))


def _of_frame(name: str, frame: pd.DataFrame) -> Sheet:
    _check_size(name, *frame.shape)
    if frame.index.name is not None or frame.index.dtype.kind not in "iu":  # it says something
        frame = frame.reset_index(names=[name or "" for name in frame.index.names])
    columns = [
        column if column.dtype.kind in "iuf" else as_text(column) for _, column in frame.items()
    ]
    if not columns:
        raise Error(f"{name} is empty.")
    cells = pd.concat(columns, axis=1).set_axis(range(1, len(frame) + 1))
    return _headed(Sheet(name, cells), [str(column).strip() for column in frame.columns])


def _excel(path: Path) -> Sheet:
    from python_calamine import CalamineWorkbook

    def text(cell: Any) -> str:
        if isinstance(cell, float):
            return str(int(cell)) if cell.is_integer() and abs(cell) < 1e16 else repr(cell)
        return str(cell).strip()

    with CalamineWorkbook.from_path(path) as book:
        filled = [name for name in book.sheet_names if book.get_sheet_by_name(name).height]
        if not filled:
            raise Error(f"{path.name} is empty.")
        page = book.get_sheet_by_name(filled[0])
        _check_size(path.name, page.total_height, page.total_width)
        rows = [list(map(text, row)) for row in page.to_python(skip_empty_area=False)]
    notes = [f"Only the sheet {filled[0]!r} of {path.name} was read."] if filled[1:] else []
    return Sheet(path.name, pd.DataFrame(rows, dtype="string[pyarrow]"), notes=notes)


def _delimited(path: Path) -> Sheet:
    from bs4.dammit import UnicodeDammit

    data = path.read_bytes()
    _check_size(path.name, lines := data.count(b"\n"), 1)
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if not (text := normalize("NFC", text)).strip():  # macOS stores accents apart
        raise Error(f"{path.name} is empty.")
    if "\0" in text or "\ufffd" in text:
        raise Error(f"{path.name} has bytes that are not text. Save it as UTF-8 CSV, or as Excel.")
    head = list(islice(io.StringIO(text[: 2**23], newline=None), _HEAD))
    delimiter, width = _dialect(head)
    _check_size(path.name, lines, width)
    data, text = text.encode(), ""
    chunks = pd.read_csv(
        io.BytesIO(data),
        sep=delimiter,
        names=range(width),
        dtype="string[pyarrow]",
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        chunksize=2_000_000 // width,
    )
    cells = pd.DataFrame(pd.concat(chunk.apply(as_text) for chunk in chunks))
    return Sheet(path.name, cells, "," if delimiter == ";" else "")


def _dialect(lines: list[str]) -> tuple[str, int]:
    """The delimiter that gives the most lines one width. A comma may also be a decimal mark."""
    found = []
    for delimiter in "\t;|,":
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        widths = [len(row) for row in rows if row]
        agreeing = max(Counter(width for width in widths if width > 1).values(), default=0)
        found.append((agreeing or delimiter == ",", delimiter, max(widths, default=1)))
    return max(found, key=lambda each: each[0])[1:]


def _below_header(sheet: Sheet, expected: set[str]) -> Sheet:
    cells = sheet.cells.set_axis(range(1, len(sheet) + 1))
    cells = cells[(cells != "").any(axis=1)]
    if cells.empty:
        raise Error(f"{sheet.name} is empty.")
    head = cells.head(_HEAD).to_numpy().tolist()
    filled = [sum(map(bool, row)) for row in head]
    full = [i for i, count in enumerate(filled) if 2 * (count + (not head[i][0])) > max(filled)]
    # "Plate,3" above the table is not its header, but the first column's name may be missing.
    whole = (i for i in full if filled[i] + (not head[i][0]) >= np.median(filled[i:]))
    at = next(whole, full[0])
    hits = [len(expected & set(map(plain, row))) for row in head[: at + 6]]
    at = int(np.argmax(hits)) if max(hits) > hits[at] else at
    if at:
        sheet.notes.append(f"The header of {sheet.name} is row {cells.index[at]}.")
    first = next(filter(None, cells.iloc[-1]))
    if len(cells) > at + 2 and plain(first).rstrip(":") in ("total", "totals", "sum", "average"):
        raise Error(f"{sheet.name}, row {cells.index[-1]}: remove this row of totals, {first!r}.")
    return _headed(replace(sheet, cells=cells.iloc[at + 1 :]), head[at])


def _headed(sheet: Sheet, header: list[str]) -> Sheet:
    columns = [column for _, column in sheet.cells.items()]
    kept: dict[str, Any] = {}
    for i, (name, column) in enumerate(zip(header, columns, strict=True)):
        if not name and len(used := np.flatnonzero(as_text(column) != "")) and kept:
            raise Error(
                f"{sheet.name}, row {column.index[used[0]]}: column {i + 1} has a cell but no "
                "name. Name the column, or quote cells that hold the separator."
            )
        if name in kept:
            raise Error(f"{sheet.name} has two columns named {name!r}.")
        if name or len(used):
            kept[name or UNNAMED] = column
    return replace(sheet, cells=pd.DataFrame(kept, copy=False))
