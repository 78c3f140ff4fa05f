"""From what a reader found to a task: a simulation if the labels are there, else a campaign."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from aal_dash.core.errors import Error, listed
from aal_dash.core.events import Answer
from aal_dash.core.scale import Scale
from aal_dash.core.task import Pool, Task
from aal_dash.core.types import Array, Rows
from aal_dash.reading import labels as columns
from aal_dash.reading.items import Items
from aal_dash.reading.labels import Labels
from aal_dash.reading.roles import Roles
from aal_dash.tasks.arrays import hold_out


def assemble(name: str, items: Items, test: Items | None, roles: Roles) -> Task:
    pool = _empty_pool(name, items, test, roles)
    of, labels = read_labels(items, pool)
    held_of, held_labels = read_labels(test, pool) if test else (of[:0], None)
    if pool.kind == "classes":
        every = [*labels.given, *(held_labels.given if held_labels else ())]
        pool = replace(pool, classes=columns.ordered(every))
    truth, bounds, notes = _merged(pool, items.ids, of, labels)
    known = ~np.isnan(truth)
    campaign = not known.all() if roles.campaign is None else roles.campaign
    rows, held = np.arange(len(truth)), np.arange(0)
    if campaign and items.groups is not None:
        raise Error("A campaign has no labels to hold out by group. Give it a test set instead.")
    if not campaign:
        rows = np.flatnonzero(known)
        if len(np.unique(truth[rows])) < 2:
            found = "no label column: name it with --label" if not items.cells else "too few labels"
            raise Error(f"{name} has {found}. To buy labels, make a campaign with `aal-dash new`.")
        notes += [f"{np.sum(~known):,} items have no label, and are left out."] * (not known.all())
    search = pool.kind == "values" and not test and items.groups is None
    search &= bool(roles.top or items.sides or roles.column("smiles") or roles.minimize is not None)
    if roles.top and (not search or roles.top > len(rows)):
        raise Error(f"A search needs values, no test set or group, and top up to {len(rows):,}.")
    if not (campaign or search or test):
        rows, held = _hold_out(rows, items.groups)
    x, test_labels = (
        items.x if len(rows) == len(items.x) else items.x[np.r_[rows, held]],
        truth[held],
    )
    if test and held_labels:
        test_labels = _merged(pool, test.ids, held_of, held_labels)[0]
        if len(blank := test.ids[np.isnan(test_labels)]):
            raise Error(f"The test set has no label for {listed(blank.tolist())}.")
        x = np.concatenate([x, test.x])
    sides = test.sides if test else items.sides
    pool = replace(
        pool,
        ids=items.ids if len(rows) == len(items.ids) else items.ids[rows],
        truth=np.full(len(rows), np.nan) if campaign else truth[rows],
        bounds=bounds[rows] if bounds.any() and not campaign else None,
        top_k=(roles.top or min(max(len(rows) // 100, min(10, len(rows))), 1000)) if search else 0,
        campaign=campaign,
        estimated=campaign and not test,
        expects=pool.expects if campaign else "",
    )
    if sides:
        pairs = x[: len(rows)]
        pool = replace(pool, pairs=pairs, drugs=tuple(sides.drugs), targets=tuple(sides.targets))
    notes = [*_headline(pool, items, int(known.sum()), len(test_labels)), *items.notes, *notes]
    notes += [note for each in (items, test) if each and each.cells for note in each.cells.notes]
    return Task(
        pool,
        x,
        test_labels,
        smiles=tuple(sides.drugs.values()) if sides else (),
        sequences=tuple(sides.targets.values()) if sides else (),
        details=None if items.details is None else items.details.iloc[rows].reset_index(drop=True),
        reading=items.reading | {"roles": roles.dump()},
        start=answers(of, labels) if campaign else (),
        summary=tuple(dict.fromkeys(notes)),
    )


def read_labels(items: Items, pool: Pool) -> tuple[Rows, Labels]:
    """The labels that there are, and the item of each."""
    if items.cells is None:
        nothing = np.empty(0, object if pool.kind == "classes" else float)
        return np.arange(0), Labels(nothing, np.empty(0, "U1"))
    if pool.kind == "classes":
        labels = columns.read_classes(items.cells, items.label, pool.classes)
    else:
        labels = columns.read_values(items.cells, items.label, pool.scale)
    of, known = np.arange(len(items.ids)) if items.of is None else items.of, labels.known
    return of[known], Labels(labels.given[known], labels.bounds[known])


def answers(rows: Rows, labels: Labels) -> tuple[Answer, ...]:
    again = pd.Series(rows).duplicated().tolist()
    told = zip(rows.tolist(), again, labels.given.tolist(), labels.bounds.tolist(), strict=True)
    return tuple(
        (row, "replicate" if twice else "measurement", label, bound, "")
        for row, twice, label, bound in told
    )


def _empty_pool(name: str, items: Items, test: Items | None, roles: Roles) -> Pool:
    """With all that is needed to read labels."""
    scale = columns.scale_of(items.label, roles.unit, roles.minimize)
    kind: Any = roles.kind
    if kind is None and (scale != Scale() or roles.top or items.sides):
        kind = "values"
    guessed = kind is None
    for each in (items, test):
        if kind is None and each and each.cells:
            kind = columns.guess_kind(each.cells, each.label)
    if roles.column("smiles") and guessed and not _has_words(items):
        kind, guessed = "values", False
    if kind == "classes":
        if items.sides:
            raise Error("Drug-target pairs need values. Write two classes as 0 and 1.")
        scale = Scale()
    # Whole numbers may yet turn out to be values, once a campaign has more of them.
    either = kind is None or (guessed and kind == "classes" and not test)
    return Pool(
        roles.name or name,
        items.ids[:0],
        np.empty(0),
        classes=("",) if kind == "classes" else (),
        quantity=scale.name("value" if items.label.lower() == "label" else items.label),
        unit=scale.unit,
        minimize=scale.minimize,
        expects="either" if either else kind,
    )


def _has_words(items: Items) -> bool:
    if items.cells is None:
        return False
    text = items.cells.text(items.label)
    return bool(text.str.contains(r"\d").sum() < (text != "").sum() / 2)


def _merged(pool: Pool, ids: Array, of: Rows, labels: Labels) -> tuple[Array, Array, list[str]]:
    """Each item's label and bound, by the rule that a run's history has for replicates."""
    truth, bounds = np.full(len(ids), np.nan), np.full(len(ids), "", "U1")
    if pool.kind == "classes":
        truth[of] = pd.Index(pool.classes).get_indexer(pd.Index(labels.given))
        return truth, bounds, []
    truth[of] = encoded = pool.scale.encode(labels.given)
    signs = np.select([labels.bounds == ">", labels.bounds == "<"], [1, -1])
    signs *= -1 if pool.minimize else 1
    bounds[of], notes = np.array(["", ">", "<"])[signs], []
    if signs.any():
        notes.append(
            f"{np.count_nonzero(signs):,} values are bounds, and are learnt at their limit."
        )
    if (again := np.bincount(of)[of] > 1).any():
        by_item = pd.DataFrame({"label": encoded[again], "sign": signs[again]}).groupby(of[again])
        middle, spread = by_item["label"].median(), by_item["label"].max() - by_item["label"].min()
        truth[middle.index] = middle
        bounds[middle.index[by_item["sign"].nunique() > 1]] = ""
        notes.append(f"{len(middle):,} items have replicates, which merge to their median.")
        wide = spread.index[spread > (1 if pool.unit else encoded.std())]
        if len(wide):
            notes.append(columns.disagreeing(ids[wide].tolist(), pool.scale))
    return truth, bounds, notes


def _hold_out(rows: Rows, groups: Array | None) -> tuple[Rows, Rows]:
    if groups is None:
        kept, held = hold_out(len(rows))
        return rows[kept], rows[held]
    distinct, codes = np.unique(groups[rows].astype(str), return_inverse=True)
    if len(distinct) < 2:
        raise Error("All items are in one group, so none can be held out.")
    inside = np.isin(codes, hold_out(len(distinct))[0])
    return rows[inside], rows[~inside]


def _headline(pool: Pool, items: Items, labelled: int, tested: int) -> list[str]:
    size = f"{len(pool):,} items"
    if pool.pairs is not None:
        drugs, targets = (len(np.unique(side)) for side in pool.pairs.T)
        size = f"{len(pool):,} pairs of {drugs:,} drugs and {targets:,} targets"
    lines = [
        f"{pool.name}: a campaign on {size}, {labelled:,} of them labelled."
        if pool.campaign
        else f"{pool.name}: a simulation on {size} with known labels."
    ]
    if pool.kind == "classes":
        lines.append(f"The labels are classes: {listed(pool.classes) or 'none yet'}.")
    elif pool.expects == "either":
        lines.append("The first labels will tell whether they are classes or values.")
    else:
        unit = f" in {pool.unit}" if pool.unit not in ("", "unknown") else ""
        learnt = f", learnt as {pool.quantity}" if pool.unit else ""
        lines.append(f"The labels are values{unit}{learnt}.")
    if pool.top_k:
        lines.append(f"The goal is the {pool.top_k:,} {'lowest' if pool.minimize else 'highest'}.")
    if tested:
        whole = ", held out as whole groups" if items.groups is not None else ""
        lines.append(f"The test set has {tested:,} more items{whole}.")
    return lines
