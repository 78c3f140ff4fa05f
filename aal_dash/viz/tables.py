"""A run's tables, as DataFrames and as CSV."""

from typing import Any

import numpy as np
import pandas as pd

from aal_dash.core.history import History, Move
from aal_dash.core.store import Log
from aal_dash.core.task import Pool
from aal_dash.core.types import Rows


def rounds(log: Log) -> pd.DataFrame:
    table = pd.DataFrame([closed.columns() for closed in log.read().rounds], columns=log.columns)
    counts = {"round", "bought", "train", "hits"}
    return table.astype({name: int if name in counts else float for name in log.columns})


def picks(history: History, round: int | None = None) -> pd.DataFrame:
    """Every addition and deletion, or one round's, with the label as it is known now."""
    moves = [move for move in history.moves if round in (None, move.round)]
    table = pd.DataFrame(moves, columns=list(Move._fields)).astype({"round": int, "score": float})
    rows = table.pop("row").to_numpy(np.intp)
    table = table.assign(
        label=history.pool.spell(history.labels[rows]), **names(history.pool, rows)
    )
    first = ["round", "action", "id", "label", "reason", "score"]
    return table[first + [column for column in table if column not in first]]


def pending(history: History) -> pd.DataFrame:
    return pd.DataFrame(names(history.pool, np.fromiter(history.pending, np.intp)))


def names(pool: Pool, rows: Rows) -> dict[str, Any]:
    columns = {"id": pool.ids[rows]}
    if pool.pairs is not None:
        drugs, targets = pool.pairs[rows].T
        columns |= {"drug": np.array(pool.drugs)[drugs], "target": np.array(pool.targets)[targets]}
    return columns


def to_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.rename(columns=_inert)
    for column in safe.select_dtypes(exclude="number"):
        safe[column] = safe[column].map(_inert)
    return safe.to_csv(index=False, lineterminator="\n")


def _inert(cell: Any) -> Any:
    if isinstance(cell, str) and cell.lstrip(" ").startswith(tuple("=+-@\t\r")):
        return f"'{cell}" if pd.isna(pd.to_numeric(cell, errors="coerce")) else cell
    return cell
