"""A table with a row an item: numbers, categories and molecules become features."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from aal_dash import molecules
from aal_dash.core import progress
from aal_dash.core.errors import Error, listed
from aal_dash.core.types import Array
from aal_dash.reading.items import Items, check_room, id_array
from aal_dash.reading.labels import spellings
from aal_dash.reading.numbers import read_numbers
from aal_dash.reading.roles import ROLES, Roles
from aal_dash.reading.sheets import UNNAMED, Sheet

CATEGORIES = 32  # the commonest of a column each get a feature, and the rest share one
SHOWN = 12  # columns kept for the Label page
Feature = dict[str, Any]  # how one column is encoded, as JSON


def read_table(
    sheet: Sheet, roles: Roles, features: list[Feature] | None = None, first: int = 0
) -> Items:
    """With the `features` of an earlier table, this one is encoded alike."""
    notes, smiles, label = list[str](), roles.column("smiles"), roles.column("label")
    if id := roles.column("id"):
        ids = sheet.keys(id)
        sheet.refuse(ids.duplicated().to_numpy(), id, "is the id of an earlier row too")
    else:
        ids = pd.Series(first + np.arange(len(sheet))).astype(str)
        notes.append(f"There is no id column, so the rows' ids count from {first}.")
    if features is None:
        taken = {*(roles.column(role) for role in ROLES), *roles.ignore, UNNAMED}
        columns = [column for column in sheet.columns if column not in taken]
        planned = [
            _plan(sheet, c, roles, notes) for c in progress.track(columns, "Reading columns")
        ]
        features = [feature for feature in planned if feature]
        notes[:0] = _described(
            features, smiles, [*roles.ignore, *filter(sheet.find, [UNNAMED])], id
        )
    if not (features or smiles):
        raise Error(f"{sheet.name} has no column to learn from. {' '.join(notes)}".strip())
    width = sum(map(_width, features)) + molecules.BITS * bool(smiles)
    kind = np.dtype(np.float32 if not smiles else np.float16 if features else np.uint8)
    check_room(len(sheet), width * kind.itemsize, "features", "Leave out columns with --ignore.")
    x, at = np.zeros((len(sheet), width), kind), 0
    for feature in progress.track(features, "Encoding columns"):
        _encode(sheet, feature, x[:, at : (at := at + _width(feature))])
    shown = {f["column"]: sheet.text(sheet.named(f["column"])) for f in features[:SHOWN]}
    if smiles:
        x[:, at:] = read_molecules(sheet, smiles, sheet.keys(smiles))
        shown = {"smiles": sheet.text(smiles)} | shown
    group = roles.column("group")
    return Items(
        id_array(ids),
        x,
        sheet if label else None,
        label or "label",
        groups=sheet.keys(group).to_numpy() if group else None,
        details=pd.DataFrame(shown).reset_index(drop=True),
        reading={"features": features},
        notes=notes,
    )


def read_molecules(sheet: Sheet, column: str, smiles: "pd.Series[str]") -> Array:
    """Fingerprints of some of a column's cells."""
    try:
        return molecules.fingerprints(smiles.tolist())
    except molecules.BadSmiles as error:
        sheet.refuse(sheet.cells.index.isin(smiles.index[error.positions]), column, str(error))
        raise


def _plan(sheet: Sheet, column: str, roles: Roles, notes: list[str]) -> Feature | None:
    if column not in roles.categorical:
        values, bad, *_ = read_numbers(sheet, column)
        seen = values[np.isfinite(values)]
        if len(seen) > 2 * bad.sum():
            sheet.refuse(
                bad, column, "is not a number; if the column holds names, use --categorical"
            )
            spread, gaps = float(seen.std()) or 1.0, len(seen) < len(values)
            return {"column": column, "mean": float(seen.mean()), "spread": spread, "gaps": gaps}
        if not bad.any():
            notes.append(f"The column {column!r} is empty, and is not used.")
            return None
    counts = sheet.text(column).value_counts()
    if len(counts) > max(CATEGORIES, len(sheet) / 2) and column not in roles.categorical:
        notes.append(f"The column {column!r} has another text in most rows, and is not used.")
        return None
    merged = Counter[str]()
    for name, usual in spellings(list(counts.index)).items():
        merged[usual] += counts[name]
    names = sorted(merged, key=lambda name: (-merged[name], name.casefold()))
    if len(names) > CATEGORIES:
        notes.append(f"The {len(names) - CATEGORIES:,} rarest names in {column!r} count as one.")
    return {"column": column, "names": names[:CATEGORIES]}


def _width(feature: Feature) -> int:
    return len(feature["names"]) if "names" in feature else 1 + feature["gaps"]


def _encode(sheet: Sheet, feature: Feature, out: Array) -> None:
    """A name is one-hot. A number is standardised, and a gap is the mean with a flag beside it."""
    column = sheet.named(feature["column"])
    if names := feature.get("names"):
        codes, distinct = sheet.text(column).factorize()
        usual = spellings([*names, *distinct])
        which = pd.Index(names).get_indexer(pd.Index([usual[name] for name in distinct]))[codes]
        out[which >= 0, which[which >= 0]] = 1
        return
    values, bad, *_ = read_numbers(sheet, column)
    sheet.refuse(bad, column, "is not a number")
    out[:, 0] = np.clip(np.nan_to_num((values - feature["mean"]) / feature["spread"]), -1e4, 1e4)
    out[:, 1:] = np.isnan(values)[:, None]


def _described(features: list[Feature], smiles: str | None, left: list[str], id: Any) -> list[str]:
    parts = {
        "Numbers": [f["column"] for f in features if "mean" in f],
        "With gaps, which are filled and flagged": [f["column"] for f in features if f.get("gaps")],
        "Categories": [f["column"] for f in features if "names" in f],
        "Molecules": [smiles] if smiles else [],
        "Not used": [column for column in left if column != id],
    }
    return [f"{what}: {listed(columns)}." for what, columns in parts.items() if columns]
