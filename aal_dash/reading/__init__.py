"""Tasks from users' own files. docs/data.md says what is accepted, and what is guessed."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aal_dash.bars import stage_bars
from aal_dash.core.errors import Error
from aal_dash.core.task import Task
from aal_dash.core.types import Kind, Place
from aal_dash.reading.assembly import assemble
from aal_dash.reading.embeddings import read_embeddings
from aal_dash.reading.images import has_test, read_images
from aal_dash.reading.items import Items, Sides
from aal_dash.reading.labels import qualified
from aal_dash.reading.pairs import read_pairs, read_targets
from aal_dash.reading.roles import NONE, ROLES, Roles, settle
from aal_dash.reading.sheets import Sheet, read_sheet
from aal_dash.reading.tables import read_table

Source = Place | pd.DataFrame


def Table(  # noqa: N802  (named as the kind of task that it makes)
    source: Source,
    *,
    id: str | None = None,
    label: str | None = None,
    smiles: str | None = None,
    ignore: Iterable[str] = (),
    categorical: Iterable[str] = (),
    kind: Kind | None = None,
    unit: str | None = None,
    minimize: bool | None = None,
    top: int | None = None,
    test: Source | None = None,
    group: str | None = None,
    campaign: bool | None = None,
    name: str | None = None,
) -> Task:
    """A row for each item: CSV, TSV, Excel, Parquet, a DataFrame, or embeddings as .npy or .npz.

    Columns that are not named are guessed. With any label missing it is a campaign, and else a
    simulation, unless `campaign` says which. Print the task to see what was read.
    """
    return read(**locals(), layout="table")


def Pairs(  # noqa: N802
    source: Source,
    targets: Source | Iterable[str] | None = None,
    *,
    drug: str | None = None,
    target: str | None = None,
    label: str | None = None,
    smiles: str | None = None,
    sequence: str | None = None,
    ignore: Iterable[str] = (),
    unit: str | None = None,
    minimize: bool | None = None,
    top: int | None = None,
    test: Source | None = None,
    group: str | None = None,
    campaign: bool | None = None,
    name: str | None = None,
) -> Task:
    """Drug-target pairs: a long table, a matrix, or a list of drugs to cross with `targets`."""
    return read(**locals(), layout="pairs")


def Images(  # noqa: N802
    source: Place,
    *,
    kind: Kind | None = None,
    test: Place | None = None,
    campaign: bool | None = None,
    name: str | None = None,
) -> Task:
    """A folder of images, or a zip file of one. A subfolder's name is its images' class."""
    return read(**locals())


def form_of(source: Any) -> str:
    if isinstance(source, pd.DataFrame | Sheet):
        return "sheet"
    if not isinstance(source, str | PathLike):
        raise Error(f"Data is a path or a DataFrame, not {type(source).__name__}.")
    if not (path := Path(source).expanduser()).exists():
        raise Error(f"There is no file or folder {path}.")
    if path.is_dir() or path.suffix.lower() == ".zip":
        return "images"
    return "embeddings" if path.suffix.lower() in (".npy", ".npz") else "sheet"


def read(source: Any, test: Any = None, targets: Any = None, **options: Any) -> Task:
    """Any source, by what it looks like. The options are the fields of Roles."""
    roles, form = Roles(**options), form_of(source)
    if test is not None and (roles.group or form_of(test) != form):
        raise Error("A test set is of the same kind as the pool, and takes the place of a group.")
    with stage_bars():
        if form == "sheet":
            sheet = read_sheet(source, roles.expected())
            name = "table" if sheet.name == "the table" else Path(sheet.name).stem
            items, roles = _of_sheet(sheet, roles, targets)
        else:
            name, path = Path(source).absolute().stem, Path(source).expanduser()
            if form == "embeddings":
                items = read_embeddings(path, roles)
            else:
                roles, split = roles.but(kind=roles.kind or "classes"), not test and has_test(path)
                items = read_images(path, part="train/" * split)
                if split:
                    held = read_images(path, items.reading["shape"], "test/")
                    return assemble(name, items, held, roles)
        held_out = None if test is None else _alike(test, roles, items.reading, items.sides)
        return assemble(name, items, held_out, roles)


def candidates(task: Task, source: Any, targets: Any) -> Items:
    """More items for a campaign, read as its first were."""
    pool, reading = task.pool, task.reading
    if not reading:
        raise Error("Only a campaign that was read from files or a DataFrame can grow.")
    roles = Roles(**reading["roles"]).but(campaign=True)
    if pool.pairs is None:
        if source is None or targets is not None:
            raise Error("This campaign has no targets. Give a source of items.")
        return _alike(source, roles, reading, None, len(pool))
    known = Sides(
        dict(zip(pool.drugs, task.smiles, strict=True)),
        dict(zip(pool.targets, task.sequences, strict=True)),
    )
    crossed = {} if targets is None else read_targets(targets, roles)
    old_drugs = pd.DataFrame({"drug": list(known.drugs)})
    sheet = _further(old_drugs if source is None else source, roles)
    said = _present(sheet, roles)
    found = settle(sheet, said.but(layout="pairs"), listed_targets=True)
    if found.column("target") is None:
        if any(column in known.targets for column in sheet.columns):
            found = settle(sheet, said.but(layout="matrix"))
        else:  # a list of drugs goes with the given targets, or else with all
            crossed = crossed or known.targets
    return read_pairs(sheet, found, crossed, known)


def _of_sheet(sheet: Sheet, said: Roles, targets: Any) -> tuple[Items, Roles]:
    if not len(sheet):
        raise Error(f"{sheet.name} has a header but no rows.")
    crossed = {} if targets is None else read_targets(targets, said)
    roles = settle(sheet, said, targets is not None)
    if label := roles.column("label"):
        sheet, unit = qualified(sheet, label)
        roles = roles.but(unit=roles.unit or unit or None)
    if roles.layout == "table":
        items = read_table(sheet, roles)
    else:
        if roles.campaign is None:
            roles = roles.but(campaign=_mostly_unmeasured(sheet, roles))
        items = read_pairs(sheet, roles, crossed)
    named = [f"{role} {column!r}" for role in ROLES if (column := roles.column(role))]
    notes = [f"Columns: {', '.join(named)}."] if named else []
    notes += ["Every other column is a target."] * (roles.layout == "matrix")
    return replace(items, notes=[*notes, *items.notes, *sheet.notes]), roles


def _mostly_unmeasured(sheet: Sheet, roles: Roles) -> bool:
    """A benchmark's matrix has gaps too. A long table's blank label is a pair to measure."""
    if roles.layout == "matrix":
        values = sheet.cells.drop(columns=[*filter(None, map(roles.column, ROLES)), *roles.ignore])
        return bool(
            np.mean([(sheet.text(column) != "").mean() for column in values.columns] or 0) < 0.1
        )
    label = roles.column("label")
    return not label or bool((sheet.text(label) == "").any())


def _further(source: Any, roles: Roles) -> Sheet:
    sheet = read_sheet(source, roles.expected())
    label = sheet.find(roles.column("label") or "label")
    return qualified(sheet, label)[0] if label else sheet


def _present(sheet: Sheet, roles: Roles) -> Roles:
    """The roles whose columns this further sheet has too. The rest are guessed again."""
    kept = {role: sheet.find(roles.column(role) or NONE) for role in ROLES}
    return roles.but(**kept | {"group": NONE}, ignore=[], categorical=[])


def _alike(
    source: Any, roles: Roles, reading: dict[str, Any], sides: Sides | None, first: int = 0
) -> Items:
    form = "images" if "shape" in reading else "embeddings" if "width" in reading else "sheet"
    if form_of(source) != form:
        raise Error(f"{source} is not of the kind that the pool was read from.")
    if form == "images":
        return read_images(Path(source).expanduser(), reading["shape"])
    if form == "embeddings":
        items = read_embeddings(Path(source).expanduser(), roles, first)
        if items.reading != {"width": reading["width"]}:
            raise Error(f"{source} needs the pool's {reading['width']:,} features for each item.")
        return items
    sheet = _further(source, roles)
    if sides:
        found = settle(sheet, _present(sheet, roles))
        return read_pairs(sheet, found.but(campaign=False), {}, sides)
    found = _present(sheet, roles)
    for role in ("smiles", *["id"] * bool(first)):
        if roles.column(role):
            sheet.named(roles.column(role))
    found = found.but(**{role: getattr(found, role) or NONE for role in ROLES})
    return read_table(sheet, found, reading["features"], first)
