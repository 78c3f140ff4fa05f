"""A run's tables, as DataFrames."""

from bisect import bisect
from typing import Any

import numpy as np
import pandas as pd

from aal_dash.core.events import Told
from aal_dash.core.history import History, Move
from aal_dash.core.store import Log
from aal_dash.core.task import Pool, Task
from aal_dash.core.types import Array, Rows
from aal_dash.viz.files import Export


def rounds(log: Log) -> pd.DataFrame:
    table = pd.DataFrame([closed.columns() for closed in log.read().rounds], columns=log.columns)
    counts = {"round", "bought", "train", "hits"}
    return table.astype({name: int if name in counts else float for name in log.columns})


def picks(history: History, round: int | None = None) -> pd.DataFrame:
    """Every addition and deletion, or one round's, with the label as it is known now."""
    moves = history.moves if round is None else history.moves_of(round)
    table = Export(moves, columns=list(Move._fields)).astype({"round": int, "score": float})
    rows = table.pop("row").to_numpy(np.intp)
    table = table.assign(
        label=history.pool.spell(history.labels[rows]), **names(history.pool, rows)
    )
    first = ["round", "action", "id", "label", "reason", "score"]
    return table[first + [column for column in table if column not in first]]


def batch(history: History, task: Task, rows: list[int]) -> pd.DataFrame:
    """For a campaign it is a sheet to fill in and tell."""
    table = Export(names(history.pool, np.array(rows, np.intp)))
    if wells := {row: history.wells[row] for row in rows if row in history.wells}:
        table["plate"] = pd.array(
            [wells[row][0] if row in wells else None for row in rows], "Int64"
        )
        table["well"] = [wells[row][1] if row in wells else "" for row in rows]
    if history.pool.campaign:
        shown = items(task, rows)
        table = table.assign(**shown.filter(["smiles"]), label=None, status=None, note=None)
    return table


def items(task: Task, rows: list[int]) -> pd.DataFrame:
    """What a person or a function may look at to label some items."""
    table = pd.DataFrame(names(task.pool, np.array(rows, np.intp)))
    if task.pool.pairs is not None:
        drugs, targets = task.pool.pairs[rows].T
        for name, texts, which in (
            ("smiles", task.smiles, drugs),
            ("sequence", task.sequences, targets),
        ):
            if any(texts):
                table[name] = [texts[i] for i in which]
    if task.details is not None and task.details.shape[1]:
        details = task.details.iloc[rows].reset_index(drop=True)
        table = table.join(details.drop(columns="id", errors="ignore"))
    return table


def labels(log: Log) -> pd.DataFrame:
    history = log.read()
    pool, fits = history.pool, [closed.position for closed in history.rounds]
    told = [
        (bisect(fits, position), time, *answer)
        for position, (event, time) in enumerate(zip(log.events(), log.times(), strict=False))
        if isinstance(event, Told) and position < history.position
        for answer in event.answers
    ]
    table = Export(told, columns=["round", "time", "row", "outcome", "label", "bound", "note"])
    rows = table.pop("row").to_numpy(np.intp)
    table = table.assign(**names(pool, rows), current=pool.spell(history.labels[rows]))
    if pool.unit:  # as learnt, where a bound may point the other way
        bounds = [history.bounds.get(row, "") for row in rows.tolist()]
        table[pool.quantity], table[f"{pool.quantity} bound"] = history.labels[rows], bounds
    first = ["id", "label", "bound", "outcome", "round", "time", "note", "current"]
    return table[first + [column for column in table if column not in first]]


def predictions(history: History, samples: Array) -> pd.DataFrame:
    pool, mean, extra = history.pool, samples.mean(axis=1, dtype=float), dict[str, Any]()
    classes = np.array([*pool.classes, None], object)
    if pool.classes:
        uncertainty = rank = (1 - mean.max(axis=1)).clip(0)
        prediction = classes[np.where(np.isnan(rank), -1, mean.argmax(axis=1))]
        label = classes[np.nan_to_num(history.labels, nan=-1).astype(int)]
    else:
        rank, prediction, label = mean, pool.scale.decode(mean), pool.scale.decode(history.labels)
        uncertainty = samples.std(axis=1, ddof=1) if samples.shape[1] > 1 else np.nan * mean
        extra = {pool.quantity: mean} if pool.unit else {}
    order = np.argsort(-rank, kind="stable")
    columns = {"prediction": prediction, "uncertainty": uncertainty, "label": label, **extra}
    named = names(pool, order)
    ranked = {name: column[order] for name, column in columns.items()}
    return Export({"id": named.pop("id"), **ranked, **named})


def names(pool: Pool, rows: Rows) -> dict[str, Any]:
    columns = {"id": pool.ids[rows]}
    if pool.pairs is not None:
        drugs, targets = np.array(pool.drugs, object), np.array(pool.targets, object)
        columns |= {"drug": drugs[pool.pairs[rows, 0]], "target": targets[pool.pairs[rows, 1]]}
    return columns
