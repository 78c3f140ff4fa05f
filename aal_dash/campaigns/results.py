"""A sheet of results, line by line: which item, and what is said of it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from aal_dash.campaigns.names import rows_of
from aal_dash.core.errors import Error, listed, unknown
from aal_dash.core.history import History, Reading
from aal_dash.core.scale import MOLAR, UNKNOWN
from aal_dash.core.task import Pool, Task
from aal_dash.core.types import Array, Place
from aal_dash.reading import labels as columns
from aal_dash.reading.numbers import read_numbers
from aal_dash.reading.roles import NAMES
from aal_dash.reading.sheets import Sheet, read_sheet

Labels = Mapping[Any, Any] | pd.Series | pd.DataFrame | Place
_STATES: dict[str, str] = {
    **dict.fromkeys(["skip", "skipped", "later"], "skip"),
    **dict.fromkeys(["failed", "fail", "failure", "cannot be measured"], "failure"),
    **dict.fromkeys(["", "ok", "done", "measured", "pending"], ""),
}


class Line(NamedTuple):
    row: int
    state: str  # "skip", "failure" or ""
    reading: Reading | None
    note: str


def as_sheet(
    labels: Labels | None, skip: Iterable[Any], failed: Iterable[Any], task: Task
) -> Sheet:
    """Ids to skip or mark failed become rows too, so that all is stored as one."""
    if isinstance(labels, Mapping | pd.Series):
        given = pd.Series([_cell(label) for _, label in labels.items()], dtype=object)
        ids = [str(id) for id, _ in labels.items()]
        labels = pd.DataFrame({"id": pd.Series(ids, dtype=object), "label": given})
    marked = [
        {"id": str(id), "status": status}
        for status, ids in (("skip", skip), ("failed", failed))
        for id in ([ids] if isinstance(ids, str) else ids)
    ]
    if marked and labels is not None:
        raise Error("Give labels, or ids to skip or mark failed. A sheet can have a status column.")
    if labels is None:
        labels = pd.DataFrame(marked, columns=["id", "status"])
    if not isinstance(labels, pd.DataFrame | str | PathLike):
        raise Error("Labels are a file, a DataFrame, or a mapping from id to label.")
    roles = task.reading.get("roles", {})
    return read_sheet(labels, ["id", "label", "drug", *map(roles.get, ("id", "drug", "label"))])


def _cell(label: Any) -> str:
    whole = isinstance(label, float | np.floating) and float(label).is_integer()
    return "" if pd.isna(label) else str(int(label)) if whole and abs(label) < 1e15 else str(label)


def read_results(sheet: Sheet, history: History, task: Task) -> tuple[list[Line], str, str]:
    """The lines, whether their labels are classes or values, and the column that names them."""
    pool, roles = history.pool, task.reading.get("roles", {})
    rows, id = rows_of(sheet, history, roles)
    column, states = _label_column(sheet, roles), _states(sheet)
    notes = sheet.text(note) if (note := sheet.find("note", "notes", "comment")) else None
    if column is None:
        sheet = replace(sheet, cells=sheet.cells.assign(**{(column := "label"): ""}))
    sheet = columns.qualified(sheet, column)[0]
    text = sheet.text(column)
    if pool.kind == "values":  # no value is a word, so there a word can stand in the label's place
        words = text.str.lower().map(_STATES).fillna("").to_numpy(object)
        states = np.where((states == "") & (pool.expects != "either"), words, states)
    measured = sheet.rows(states == "")
    kind = _kind(measured, column, history)
    labels = _labels(measured, column, pool, kind)
    given: list[Any] = [None] * len(sheet)
    where = np.flatnonzero(states == "")
    for i in np.flatnonzero(labels.known).tolist():
        label = labels.given[i]
        given[where[i]] = (label if kind == "classes" else float(label), str(labels.bounds[i]))

    remarks = [""] * len(sheet) if notes is None else notes.tolist()
    for i in np.flatnonzero(states != "").tolist():
        if (written := text.iloc[i]).lower() not in _STATES:  # a value that was not trusted
            remarks[i] = f"{remarks[i]} ({written})".strip()
    return list(map(Line, rows.tolist(), states, given, remarks)), kind, id


def _label_column(sheet: Sheet, roles: Mapping[str, Any]) -> str | None:
    named = sheet.find("label", roles.get("label") or "label")
    # A lab may add a column of its own beside the blank one.
    usual = [*NAMES["label"] * bool(roles), *(c for c in sheet.columns if columns.is_potency(c))]
    others = [c for c in dict.fromkeys(map(sheet.find, usual)) if c and c != named]
    filled = [c for c in (named, *others) if c and (sheet.text(c) != "").any()]
    if not (named or others or sheet.find("status")):
        raise Error(f"Labels need the columns id and label, and have {sheet.columns}.")
    column = next(iter(filled), named)
    if column and column != named:
        if len(filled) > 1:
            raise Error(f"{sheet.name} has {listed(filled)}. Name one of these columns label.")
        sheet.notes.append(f"The labels were read from the column {column!r}.")
    return column


def _states(sheet: Sheet) -> Array:
    if not (column := sheet.find("status")):
        return np.full(len(sheet), "", object)
    states = sheet.text(column).str.lower().map(_STATES)
    sheet.refuse(states.isna().to_numpy(), column, "is not skip, failed, ok or blank")
    return states.to_numpy(object)


def _kind(sheet: Sheet, column: str, history: History) -> str:
    """Whole numbers that were taken for classes stay so only while they could be classes."""
    pool = history.pool
    if pool.expects != "either" or (history.readings and not pool.classes):
        return pool.kind
    if not pool.classes:
        return columns.guess_kind(sheet, column) or pool.kind
    before = pd.to_numeric(pd.Series(pool.classes), errors="coerce").to_numpy(float)
    now = read_numbers(sheet, column, measured=True)
    if np.isnan(before).any() or now.bad.any():
        return "classes"
    distinct = np.unique(np.r_[before, now.values[~np.isnan(now.values)]])
    return "classes" if columns.could_be_classes(distinct) and not now.bounds.any() else "values"


def _labels(sheet: Sheet, column: str, pool: Pool, kind: str) -> columns.Labels:
    if kind == "classes":
        labels = columns.read_classes(sheet, column, pool.classes)
        new = [name for name in dict.fromkeys(labels.given) if name and name not in pool.classes]
        if new and not pool.campaign:
            raise unknown("class", new[0], pool.classes)
        columns.ordered([*pool.classes, *new])
        return labels
    scale, written = pool.scale, columns.scale_of(column, None, None).unit
    if pool.unit and column.lower().startswith("p") and not written:
        raise Error(f"The column {column!r} is a logarithm, and this run takes concentrations.")
    if written in ("", UNKNOWN, pool.unit) or pool.unit in ("", UNKNOWN):
        return columns.read_values(sheet, column, scale)
    values, bounds = columns.read_values(sheet, column, scale._replace(unit=written))
    sheet.notes.append(f"The values were converted from {written} to {pool.unit}.")
    return columns.Labels(columns.tidy(values * MOLAR[written] / MOLAR[pool.unit]), bounds)
