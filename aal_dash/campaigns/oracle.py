"""A Python function as a campaign's oracle."""

import math
from collections.abc import Callable
from typing import Any

import pandas as pd

from aal_dash.campaigns.answers import Refused, tell
from aal_dash.campaigns.results import as_sheet
from aal_dash.core import progress
from aal_dash.core.errors import Error
from aal_dash.core.events import Told
from aal_dash.core.store import Log
from aal_dash.core.task import Task
from aal_dash.viz import tables

Oracle = Callable[[pd.Series], Any]
_IN_A_ROW = 5


def consult(oracle: Oracle, log: Log, task: Task) -> None:
    """Ask about each pending item, and store each answer as it comes.

    Failures wait for a success. An oracle that only fails is broken, and must not use up the pool.
    """
    rows, failed = list(log.history.pending), dict[int, str]()
    items = tables.items(task, rows)
    for i, row in enumerate(progress.track(rows, "Asking the oracle")):
        if trouble := _answer(oracle, items.iloc[i], row, log, task):
            failed[row] = trouble
        else:
            _fail(log, failed)
            failed = {}
        if len(failed) >= _IN_A_ROW or len(failed) == len(rows) > 1:
            raise Error(
                f"The oracle failed on {len(failed)} items in a row, which stay pending. "
                f"The last time: {trouble}"
            )
    _fail(log, failed)


def _answer(oracle: Oracle, item: "pd.Series[Any]", row: int, log: Log, task: Task) -> str:
    """Store what the oracle says, or return what went wrong."""
    try:
        label = oracle(item)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    label = label.item() if hasattr(label, "item") and math.prod(label.shape) == 1 else label
    if not pd.api.types.is_scalar(label):
        return f"It returned a {type(label).__name__}, not a class or a value."
    try:
        told = tell(log, as_sheet({item["id"]: label}, (), (), task), task, "replicate")
    except Refused as error:
        return f"It returned {label!r}. {error}"
    if not told.counts:  # NaN is how an oracle says that an item cannot be measured
        _fail(log, {row: f"The oracle returned {label!r}."})
    return ""


def _fail(log: Log, reasons: dict[int, str]) -> None:
    if reasons:
        told = Told(answers=[(row, "failure", None, "", why) for row, why in reasons.items()])
        log.append_from(lambda _: [told])
