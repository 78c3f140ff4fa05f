"""Numbers as people write them: decimal commas, grouped thousands, bounds and units."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from aal_dash.core.scale import MOLAR, UNKNOWN
from aal_dash.core.types import Array
from aal_dash.reading.sheets import Sheet

MISSING = ("", "na", "n/a", "nan", "null", "none", "#n/a", "-", "?", "nd", "n.d.")
_PLAIN = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
_EITHER = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"  # 1,234 is one and a bit, or over a thousand
_FORMS = {
    ".": rf"{_PLAIN}|[+-]?[1-9]\d{{0,2}}(,\d{{3}})+(\.\d*)?",
    ",": r"[+-]?(\d+,?\d*|,\d+)([eE][+-]?\d+)?|[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?",
}
_GROUPING = "(\\d)[ \u00a0\u202f'’](\\d{3})"


class Numbers(NamedTuple):
    values: Array  # NaN where the cell is missing or bad
    bad: Array
    bounds: Array  # "", "<" or ">"
    units: Array  # as written in the cell, in mol/L; NaN where there is none


def unit_of(text: str) -> str:
    """A concentration's unit in its usual spelling, or "" for any other text."""
    text = re.sub("[uμU]", "µ", text.strip()).lower()
    return next((unit for unit in MOLAR if unit.lower() == text and unit != UNKNOWN), "")


def read_numbers(sheet: Sheet, column: str, measured: bool = False) -> Numbers:
    """Only `measured` values may be bounds or carry a unit."""
    cells, none = sheet.cells[column], np.full(len(sheet), np.nan)
    bounds, units = np.full(len(sheet), "", "U1"), none
    if cells.dtype.kind in "iuf":
        values = cells.to_numpy(float, na_value=np.nan)
        return Numbers(values, np.isinf(values), bounds, units)
    missing = cells.str.lower().isin(MISSING).to_numpy()
    text = cells.mask(missing, "0")
    if not text.str.fullmatch(_PLAIN).all():
        text = text.str.replace("[−–]", "-", regex=True).str.replace(r"\s*%$", "", regex=True)
        for _ in range(2):  # matches may not overlap
            text = text.str.replace(_GROUPING, r"\1\2", regex=True)
        if measured:
            bounds[text.str.match("[<≤]").to_numpy(bool)] = "<"
            bounds[text.str.match("[>≥]").to_numpy(bool)] = ">"
            text = text.str.replace(r"^[<>≤≥]=?\s*", "", regex=True)
            text, units = _without_units(text)
    text = _with_points(sheet, column, text)
    good = text.str.fullmatch(_PLAIN).to_numpy(bool)
    values = text.where(good & ~missing).astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
    return Numbers(values, ~good | np.isinf(values), bounds, units)


def _without_units(text: "pd.Series[str]") -> tuple["pd.Series[str]", Array]:
    units = np.full(len(text), np.nan)
    for unit in MOLAR.keys() - {UNKNOWN}:
        ending = r"(\d)\s*" + unit.replace("µ", "[uµμ]") + "$"
        if (has := text.str.match(".*" + ending).to_numpy(bool)).any():
            units[has], text = MOLAR[unit], text.str.replace(ending, r"\1", regex=True)
    return text, units


def _with_points(sheet: Sheet, column: str, text: "pd.Series[str]") -> "pd.Series[str]":
    """Each cell with a decimal point and no grouping. The column's other cells settle 1,234."""
    either = text.str.fullmatch(_EITHER).to_numpy(bool)
    has_comma = text.str.contains(",", regex=False).to_numpy(bool)
    if not (has_comma.any() or (either.any() and sheet.decimal == ",")):
        return text
    point, comma = (text.str.fullmatch(_FORMS[mark]).to_numpy(bool) for mark in ".,")
    marks = _marks(point, comma) or _marks_elsewhere(sheet)
    if not marks and sheet.decimal == ",":  # between semicolons, a lone mark is the decimal one
        marks = {"," if each else "." for each in np.unique(has_comma[either])}
    if len(marks) != 1:
        unclear = either & (has_comma | (sheet.decimal == ","))
        sheet.refuse(unclear, column, "may be a decimal or a thousand: write it without grouping")
    as_comma = comma & (~point | (marks == {","}))
    swapped = text.str.replace(".", "", regex=False).str.replace(",", ".", regex=False)
    return text.mask(point, text.str.replace(",", "", regex=False)).mask(as_comma, swapped)


def _marks(point: Array, comma: Array) -> set[str]:
    return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}


def _marks_elsewhere(sheet: Sheet) -> set[str]:
    cells = sheet.cells.head(200).iloc[:, :200].select_dtypes(exclude="number")
    text = pd.Series(cells.to_numpy().ravel(), dtype="string[pyarrow]")
    return _marks(*(text.str.fullmatch(_FORMS[mark]).to_numpy(bool) for mark in ".,"))
