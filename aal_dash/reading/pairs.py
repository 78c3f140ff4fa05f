"""Drug-target data: a long table, a matrix, or two lists whose product is the pool."""

from collections.abc import Iterable
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from aal_dash.core.errors import Error, listed
from aal_dash.core.types import Array
from aal_dash.reading.items import Items, Sides, check_room, id_array
from aal_dash.reading.roles import NAMES, NONE, ROLES, Roles
from aal_dash.reading.sheets import Sheet, as_text, read_sheet
from aal_dash.reading.tables import read_molecules

MAX_TARGETS = 50_000


def read_targets(source: Any, said: Roles) -> dict[str, str]:
    """Names with their sequences, from a table or from a list of names."""
    if isinstance(source, Iterable) and not isinstance(source, str | PathLike | pd.DataFrame):
        source = pd.DataFrame({"target": list(source)})
    sheet = read_sheet(source, [said.target, said.sequence, "target", "sequence", "id"])
    sequence = sheet.find(said.sequence or "", *NAMES["sequence"])
    name = sheet.find(said.target or "", *NAMES["target"], *NAMES["id"])
    if not name and len(sheet.columns) == 1:
        raise Error(f"{sheet.name} needs the header target, and has {sheet.columns[0]!r}.")
    return _described(sheet, name or sheet.columns[0], sequence, _sequences)


def read_pairs(
    sheet: Sheet, roles: Roles, listed_targets: dict[str, str], known: Sides | None = None
) -> Items:
    """The pairs come sorted, so that all layouts of the same data give the same task.

    The `known` drugs and targets of an earlier source keep their positions.
    """
    drug, target, label = str(roles.drug), roles.column("target"), roles.column("label")
    drugs = _described(sheet, drug, roles.column("smiles"), _smiles)
    others = [c for c in sheet.columns if c not in (*map(roles.column, ROLES), *roles.ignore)]
    targets, cells, name = dict(listed_targets), None, label or "label"
    if roles.layout == "matrix":
        if not others:
            raise Error(f"{sheet.name} has neither a target column nor a column for each target.")
        cells, name, targets = _melted(sheet, drug, others), "value", dict.fromkeys(others, "")
        targets |= listed_targets
        drug, target, others = "drug", "target", []
    elif target:
        cells = sheet
        own = _described(sheet, target, roles.column("sequence"), _sequences)
        targets |= {name: sequence or targets.get(name, "") for name, sequence in own.items()}
    elif label:
        raise Error(f"{sheet.name} has the labels {label!r}, but no column says of which target.")
    if len(targets) > MAX_TARGETS:
        raise Error(f"There are {len(targets):,} targets, and the limit is {MAX_TARGETS:,}.")
    known = known or Sides()
    sides = Sides(_joined(known.drugs, drugs), _joined(known.targets, targets))
    width = len(sides.targets)

    def positions(names: dict[str, str], of: Any) -> Array:
        return np.asarray(pd.Index(list(names)).get_indexer(pd.Index(of)), np.int64)

    told = np.empty(0, np.int64)
    if cells is not None:
        told = positions(sides.drugs, cells.text(drug)) * width
        told += positions(sides.targets, cells.text(str(target)))
    # Rows without a label are the candidates. With no such rows, every combination is one.
    long = roles.layout == "pairs" and target and not listed_targets
    candidates = long and (not label or (sheet.text(label) == "").any())
    if candidates or (cells is not None and not roles.campaign):
        keys = np.unique(told)
    else:
        check_room(len(drugs) * len(targets), 0, "pairs", "")
        across = positions(sides.targets, list(targets))
        keys = np.sort((positions(sides.drugs, list(drugs))[:, None] * width + across).ravel())
    x = np.column_stack(np.divmod(keys, width)).astype(np.int32)
    labelled = cells is not None and (label is not None or roles.layout == "matrix")
    return Items(
        _ids(x, sides),
        x,
        cells if labelled else None,
        name,
        np.searchsorted(keys, told),
        _groups(sheet, roles, x, keys, told),
        sides=sides,
        notes=[f"Not used: {listed(unused)}."] if (unused := others + roles.ignore) else [],
    )


def _melted(sheet: Sheet, drug: str, targets: list[str]) -> Sheet:
    """A row for each filled cell, which still knows its row and column."""
    check_room(len(sheet) * len(targets) // 10, 0, "pairs", "")
    names, parts = sheet.text(drug), []
    for target in targets:
        values = as_text(sheet.cells[target])
        filled = values != ""
        parts.append(
            pd.DataFrame({"drug": names[filled], "target": target, "value": values[filled]})
        )
    cells = pd.concat(parts).sort_index(kind="stable")
    return Sheet(sheet.name, cells, sheet.decimal, sheet.notes, melted=True)


def _described(sheet: Sheet, name: str, about: str | None, check: Any) -> dict[str, str]:
    """Each name with its SMILES or sequence, which one of its rows is enough to give."""
    names = sheet.keys(name)
    found = dict.fromkeys(names.unique().tolist(), "")
    if about:
        rows = pd.DataFrame({"name": names, "text": sheet.text(about)})
        rows = rows[rows["text"] != ""].drop_duplicates()
        rows = rows.assign(text=check(sheet, about, rows["text"])).drop_duplicates()
        clash = sheet.cells.index.isin(rows.index[rows["name"].duplicated()])
        sheet.refuse(clash, about, f"differs from what an earlier row gives for this {name}")
        found |= dict(zip(rows["name"], rows["text"], strict=True))
    return found


def _smiles(sheet: Sheet, column: str, text: "pd.Series[str]") -> "pd.Series[str]":
    read_molecules(sheet, column, text)
    return text


def _sequences(sheet: Sheet, column: str, text: "pd.Series[str]") -> "pd.Series[str]":
    text = text.str.replace(r"\s", "", regex=True).str.upper()
    bad = text.index[~text.str.fullmatch(r"[A-Z]+\*?")]
    sheet.refuse(sheet.cells.index.isin(bad), column, "is not a sequence of one-letter residues")
    return text


def _joined(known: dict[str, str], new: dict[str, str]) -> dict[str, str]:
    return known | {name: new[name] for name in sorted(new) if name not in known}


def _ids(x: Array, sides: Sides) -> Array:
    drugs, targets = (id_array(pd.Series(list(s))) for s in (sides.drugs, sides.targets))
    check_room(len(x), drugs.itemsize + targets.itemsize, "ids", "Give the drugs shorter names.")
    ids = np.strings.add(np.strings.add(drugs, "/")[x[:, 0]], targets[x[:, 1]])
    if all(any("/" in name for name in side) for side in (sides.drugs, sides.targets)):
        distinct, counts = np.unique(ids, return_counts=True)
        if len(distinct) < len(ids):
            raise Error(f"Two pairs have the id {str(distinct[counts.argmax()])!r}. Rename one.")
    return np.asarray(ids)


def _groups(sheet: Sheet, roles: Roles, x: Array, keys: Array, told: Array) -> Array | None:
    if roles.group in (NONE, roles.drug, roles.target):
        return None if roles.group == NONE else x[:, int(roles.group != roles.drug)]
    if roles.layout == "matrix" or len(told) != len(sheet):
        raise Error("Only the drugs of a matrix can be held out as groups.")
    groups = np.empty(len(keys), object)
    groups[np.searchsorted(keys, told)] = sheet.keys(str(roles.group)).to_numpy()
    return groups
