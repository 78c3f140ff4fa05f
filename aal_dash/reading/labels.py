"""A column of labels: whether it holds classes or values, and on which scale."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

from aal_dash.core.errors import Error, listed, unknown
from aal_dash.core.scale import MOLAR, UNKNOWN, Scale
from aal_dash.core.types import Array, Kind
from aal_dash.reading.numbers import read_numbers, unit_of
from aal_dash.reading.sheets import Sheet, as_text

MAX_CLASSES = 1000
FEW = 20  # more distinct whole numbers than this are values
POTENCY = r"(K[di]|[IEAL]C[ _]?\d\d|GI[ _]?50|MIC)(?![a-z])"


class Labels(NamedTuple):
    """One a row. Classes are text, with "" for none; values are as written, with NaN for none."""

    given: Array
    bounds: Array

    @property
    def known(self) -> Array:
        return np.asarray(self.given != "" if self.given.dtype == object else ~np.isnan(self.given))


def scale_of(column: str, unit: str | None, minimize: bool | None) -> Scale:
    """A concentration is known by its column's name, such as `Kd (nM)`. Lower is then better."""
    if unit is None:
        column = normalize("NFKC", column)
        written = re.search(r"[\s_,/(\[]([mµμunp]M|M(?=[)\]]))[)\]]?$", column)
        potency = re.match(POTENCY, column, re.IGNORECASE)
        # Only after a name such as Kd is "nm" a concentration, and not a wavelength.
        written = written or (potency and re.search(r"(?i)[\s_,/(\[]([mµμunp]?M)[)\]]?$", column))
        logged = re.match(r"(?i)p(K[di]|[A-Z]C\d\d)|.*log", column)
        unit = "" if logged else unit_of(written[1]) if written else UNKNOWN if potency else ""
    elif unit.lower() != "none" and not unit_of(unit):
        raise unknown("unit", unit, ["M", "mM", "µM", "nM", "pM", "none"])
    else:
        unit = unit_of(unit)
    return Scale(unit, bool(unit) if minimize is None else minimize)


def qualified(sheet: Sheet, column: str) -> tuple[Sheet, str]:
    """With any columns of bounds and of units folded into the labels. Also the commonest unit."""
    cells, usual = sheet.cells, ""
    if (name := sheet.find("bound", "relation", "standard relation", "qualifier")) not in (
        None,
        column,
    ):
        signs = sheet.text(str(name)).str.strip("'")
        if signs.str.fullmatch("[<>≤≥]?=?").all():
            text = sheet.text(column)
            text = text.mask(text != "", signs.str.rstrip("=") + text)
            cells = cells.assign(**{column: text}).drop(columns=name)
    if (name := sheet.find("unit", "units", "standard units")) not in (None, column):
        written = sheet.text(str(name))
        units = written.map({each: unit_of(each) for each in written.unique()}).astype(
            written.dtype
        )
        if (known := (units != "").to_numpy()).any():
            text, usual = as_text(cells[column]), str(units[known].mode().iloc[0])
            sheet.refuse(~known & (text != "") & (written != ""), str(name), "is no concentration")
            text = text.mask(text.str.contains(r"\d$"), text + units)
            cells = cells.assign(**{column: text}).drop(columns=name)
    return replace(sheet, cells=cells), usual


def guess_kind(sheet: Sheet, column: str) -> Kind | None:
    """None if there is no label. Whole numbers are classes if they are few, and close or repeat."""
    filled = (sheet.text(column) != "").to_numpy()
    if not filled.any():
        return None
    numbers = read_numbers(sheet, column, measured=True)
    values = numbers.values[~np.isnan(numbers.values)]
    if len(values) <= numbers.bad.sum():
        return "classes"
    distinct = np.unique(values)
    if not could_be_classes(distinct) or numbers.bounds.any() or np.isfinite(numbers.units).any():
        return "values"
    return "classes" if 2 * len(distinct) <= len(values) or np.ptp(distinct) < FEW else "values"


def could_be_classes(distinct: Array) -> bool:
    return len(distinct) <= FEW and bool((distinct == np.round(distinct)).all())


def read_values(sheet: Sheet, column: str, scale: Scale) -> Labels:
    values, bad, bounds, units = read_numbers(sheet, column, measured=True)
    sheet.refuse(bad, column, "is not a finite number")
    own = ~np.isnan(units)
    if scale.unit in ("", UNKNOWN):
        sheet.refuse(own, column, "has a unit, but the labels have none: say which with --unit")
    elif own.any():
        values = values.copy()
        values[own] = tidy(values[own] * units[own] / MOLAR[scale.unit])
    if scale.unit:
        sheet.refuse(values <= 0, column, "is not above 0, as a concentration must be")
    if words := int((np.isnan(values) & (sheet.text(column) != "").to_numpy()).sum()):
        sheet.notes.append(f"{words:,} cells such as NA in {sheet.name} count as not measured.")
    return Labels(values, bounds)


def tidy(converted: Array) -> Array:
    """1.2 µM is 1200 nM, not 1199.9999999999998."""
    return np.array([float(f"{value:.12g}") for value in converted])


def disagreeing(ids: list[str], scale: Scale) -> str:
    apart = "tenfold" if scale.unit else "the labels' standard deviation"
    return f"Replicates differ by more than {apart} for {listed(ids)}."


def is_potency(column: str) -> bool:
    return bool(re.match(f"(?i)p?{POTENCY}", column))


def read_classes(sheet: Sheet, column: str, known: Iterable[str] = ()) -> Labels:
    """Only a blank means no label. `known` classes keep their spelling."""
    text = sheet.text(column)
    counts = text[text != ""].value_counts()
    if len(counts) > 4 * MAX_CLASSES:
        raise too_many(len(counts))
    known = list(known)
    usual = spellings([*known, *sorted(counts.index, key=lambda name: (-counts[name], name))])
    usual |= {name: name for name in known}
    for name in counts.index:
        if name.startswith("'") and usual[name] == name:  # as an export guards a formula
            usual[name] = re.sub(r"^'(?=[=+@-])", "", name)
        elif usual[name] != name and not name.startswith("'"):
            sheet.notes.append(f"{name!r} in {sheet.name} is read as the class {usual[name]!r}.")
    names = text.map(usual | {"": ""}).to_numpy(object)
    return Labels(names, np.full(len(names), "", "U1"))


def spellings(names: list[str]) -> dict[str, str]:
    """Each name's first spelling. Case tells short names apart, such as the genotypes Aa and AA."""

    def key(name: str) -> str:
        name = re.sub(r"^'(?=[=+@-])|(?<=\d)[.,]0+$", "", " ".join(name.split()))
        short = len(name) <= 2 and name.lower() != "no"
        return name if short else name.casefold()

    first: dict[str, str] = {}
    return {name: first.setdefault(key(name), name) for name in names}


def ordered(names: Iterable[str]) -> tuple[str, ...]:
    """3, 10 and 250 by size, and words by the alphabet."""
    distinct = pd.Series(sorted(set(names) - {""}), dtype=object)
    if len(distinct) > MAX_CLASSES:
        raise too_many(len(distinct))
    sizes = pd.to_numeric(distinct, errors="coerce").fillna(np.inf).to_numpy(float)
    return tuple(distinct[np.argsort(sizes, kind="stable")])


def too_many(count: int) -> Error:
    return Error(
        f"The labels would make {count:,} classes, and the limit is {MAX_CLASSES:,}. "
        "Is the right column the label?"
    )
