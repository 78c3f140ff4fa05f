"""Find the items that a sheet names, though a spreadsheet may have respelt them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from aal_dash.core.errors import Error, listed
from aal_dash.core.history import History
from aal_dash.core.task import Task
from aal_dash.core.types import Array, Rows
from aal_dash.reading.roles import NAMES
from aal_dash.reading.sheets import Sheet, read_sheet

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?")


def loose(name: str) -> str | float:
    """What is left of a name after a spreadsheet: 007 comes back as 7, and =A as '=A."""
    name = normalize("NFC", name).removeprefix("'")
    return float(name.replace(",", ".")) if _NUMBER.fullmatch(name) else name.casefold()


def positions(known: Mapping[str, int], names: list[str]) -> Rows:
    """-1 for a name that fits none of the known ones, or several."""
    found = np.array(
        [known.get(name, known.get(name.removeprefix("'"), -1)) for name in names], int
    )
    if len(missing := np.flatnonzero(found < 0)):
        wanted, fits = {loose(names[i]) for i in missing}, defaultdict(list)
        for name, position in known.items():
            if (key := loose(name)) in wanted:
                fits[key].append(position)
        for i in missing:
            found[i] = fit[0] if len(fit := fits[loose(names[i])]) == 1 else -1
    return found


def column_of(sheet: Sheet, role: str, roles: Mapping[str, Any]) -> str | None:
    """By the name that `ask` gave it, the one that it had in the pool's file, or a usual one."""
    return sheet.find(role, roles.get(role) or role, *NAMES[role][: 3 if role == "id" else None])


def rows_of(sheet: Sheet, history: History, roles: Mapping[str, Any]) -> tuple[Rows, str]:
    """Each line's item, and the column that names it."""
    pool, column = history.pool, column_of(sheet, "id", roles)
    drug, target = (column_of(sheet, role, roles) for role in ("drug", "target"))
    if pool.pairs is not None and drug and target and column in (None, drug):
        column = drug
        ids = (sheet.keys(drug).str.removeprefix("'") + "/" + sheet.keys(target)).tolist()
        ids = _respelt_pairs(ids, sheet.text(drug), sheet.text(target), history)
    elif column := column or (drug if pool.pairs is None else None):
        ids = sheet.keys(column).tolist()
    else:
        other = ", or drug, target and label" * (pool.pairs is not None)
        raise Error(f"Labels need the columns id and label{other}, and have {sheet.columns}.")
    rows = positions(pool.rows, ids)
    if len(lost := np.flatnonzero(rows < 0)):
        sheet.refuse(rows < 0, column, f"is unknown: there is no item with the id {ids[lost[0]]!r}")
    # With both 007 and 7 in the pool, a sheet that lost its zeros would name the wrong one.
    times = Counter(rows.tolist())
    absent = {
        loose(id): id for id in pool.ids[[row for row in history.pending if row not in times]]
    }
    for i, row in enumerate(rows.tolist() if absent else ()):
        twin = absent.get(loose(ids[i]))
        if twin and (times[row] > 1 or not (row in history.pending or row in history.answered)):
            why = f"may be the pending {str(twin)!r}, respelt: ask for the sheet as .xlsx"
            sheet.refuse(np.arange(len(rows)) == i, column, why)
    return rows, column


def _respelt_pairs(ids: list[str], drugs: Any, targets: Any, history: History) -> list[str]:
    pool = history.pool
    drug, target = (
        positions({name: i for i, name in enumerate(known)}, names.tolist())
        for known, names in ((pool.drugs, drugs), (pool.targets, targets))
    )
    found = zip(ids, drug, target, strict=True)
    return [id if min(d, t) < 0 else f"{pool.drugs[d]}/{pool.targets[t]}" for id, d, t in found]


def in_stock(stock: Any, task: Task) -> tuple[Array, list[str]]:
    """Which items a list of ids, or for pairs of drugs, allows; and the names that are neither."""
    pool, roles = task.pool, task.reading.get("roles", {})
    if isinstance(stock, str | PathLike | pd.DataFrame):
        sheet = read_sheet(stock, ["id", "drug", roles.get("id"), roles.get("drug")])
        column = column_of(sheet, "id", roles) or column_of(sheet, "drug", roles)
        if not column:
            raise Error(f"{sheet.name} needs a column id or drug, and has {listed(sheet.columns)}.")
        stock = sheet.text(column)
    names = [text for name in stock if (text := str(name).strip())]
    allowed, unknown = np.zeros(len(pool), bool), np.ones(len(names), bool)
    if pool.pairs is not None:
        drugs = positions({name: i for i, name in enumerate(pool.drugs)}, names)
        allowed, unknown = np.isin(pool.pairs[:, 0], drugs), drugs < 0
    names = [name for name, lost in zip(names, unknown, strict=True) if lost]
    rows = positions(pool.rows, names) if names else np.arange(0)
    allowed[rows[rows >= 0]] = True
    return allowed, [name for name, row in zip(names, rows, strict=True) if row < 0]


def of_targets(targets: Iterable[str], task: Task) -> Array:
    pool, names = task.pool, [targets] if isinstance(targets, str) else list(map(str, targets))
    assert pool.pairs is not None
    found = positions({name: i for i, name in enumerate(pool.targets)}, names)
    if (found < 0).any():
        raise Error(f"There is no target {names[found.argmin()]!r}, but {listed(pool.targets)}.")
    return np.isin(pool.pairs[:, 1], found)
