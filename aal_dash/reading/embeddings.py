"""Features that were computed elsewhere: a .npy file, or a .npz file with labels and ids."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from aal_dash.core.errors import Error, blaming, listed
from aal_dash.reading.items import MAX_BYTES, Items, check_room, column_sheet, id_array
from aal_dash.reading.roles import Roles

_KEYS = {
    "x": ("x", "embeddings", "embedding", "features"),
    "label": ("y", "labels", "label"),
    "id": ("ids", "id", "names"),
}


def read_embeddings(path: Path, roles: Roles, first: int = 0) -> Items:
    with blaming(f"Reading {path.name}"):
        size = path.stat().st_size
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                size = sum(entry.file_size for entry in archive.infolist())
        if size > 2 * MAX_BYTES:
            raise Error(f"{path.name} is larger than the limit of {2 * MAX_BYTES // 2**30} GiB.")
        with path.open("rb") as file:
            loaded = np.load(file)  # this refuses pickles
            arrays = {"x": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)

    def take(role: str) -> Any:
        said = getattr(roles, role, None)
        if said and said not in (*arrays, "none"):
            raise Error(f"{path.name} has no array {said!r}, but {listed(list(arrays))}.")
        usual = (name for name in arrays if name.lower() in _KEYS.get(role, ()))
        return arrays.pop(said or next(usual, ""), None)

    labels, ids, groups, x = map(take, ("label", "id", "group", "x"))
    if x is None and len(tables := [name for name in arrays if arrays[name].ndim == 2]) == 1:
        x = arrays.pop(tables[0])
    if x is None or x.ndim != 2 or x.dtype.kind not in "biuf" or not x.size:
        raise Error(f"{path.name} needs one array x of numbers, with a row for each item.")
    for name, array in (("labels", labels), ("ids", ids), ("groups", groups)):
        if array is not None and array.shape != (len(x),):
            raise Error(f"{path.name} has {len(x):,} rows, but {name} of shape {array.shape}.")
    check_room(len(x), 4 * x.shape[1], "features", "Use fewer items or dimensions.")
    x = x.astype(np.float32, copy=False)
    if len(bad := np.flatnonzero(~np.isfinite(x).all(axis=1))):
        raise Error(
            f"{path.name} has a missing or infinite number in row {bad[0]}, counted from 0."
        )
    names = column_sheet(path.name, "id", first + np.arange(len(x)) if ids is None else _text(ids))
    names.refuse(names.keys("id").duplicated().to_numpy(), "id", "is the id of an earlier row too")
    notes = [f"Each item has {x.shape[1]:,} features."]
    notes += [f"Not used: {listed(list(arrays))}."] if arrays else []
    cells = None if labels is None else column_sheet(path.name, "label", _text(labels))
    reading = {"width": x.shape[1]}
    return Items(id_array(names.text("id")), x, cells, groups=groups, reading=reading, notes=notes)


def _text(array: Any) -> Any:
    return np.strings.decode(array) if array.dtype.kind == "S" else array
