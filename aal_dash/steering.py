"""A person's own picks, checked and turned into an event."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from aal_dash.core.errors import Error, listed
from aal_dash.core.events import Changed, Event
from aal_dash.core.goal import Goal
from aal_dash.core.history import History
from aal_dash.core.task import Pool
from aal_dash.loop.step import KEEP

REASON = "by hand"
MAX_ITEMS = 100_000


def rows_of(pool: Pool, ids: Iterable[Any]) -> list[int]:
    single = isinstance(ids, str) or not isinstance(ids, Iterable)
    names = list(dict.fromkeys(map(str, [ids] if single else ids)))
    if missing := [repr(name) for name in names if name not in pool.rows]:
        raise Error(f"The pool has no item with the id {listed(missing)}.")
    return [pool.rows[name] for name in names]


def steer(
    history: History,
    add: Iterable[int] = (),
    delete: Iterable[int] = (),
    pin: Iterable[int] = (),
    unpin: Iterable[int] = (),
) -> list[Event]:
    """Items that already are as asked are passed over, so that it is safe to repeat."""
    add, delete, pin, unpin = (list(rows) for rows in (add, delete, pin, unpin))
    train, ids = set(history.train.tolist()), history.pool.ids
    if both := sorted(set(add) & set(delete) | set(pin) & {*delete, *unpin}):
        raise Error(f"Opposite things are asked for {listed(ids[both].tolist())}.")
    settled = train | history.pending.keys() | history.failed.keys()
    change = Changed(
        added=[(row, REASON, None) for row in _few([r for r in add if r not in settled])],
        deleted=[(row, REASON, None) for row in _few([r for r in delete if r in train])],
        pinned=_few([row for row in pin if row not in history.pinned]),
        unpinned=[row for row in unpin if row in history.pinned],
    )
    deleted = [row for row, *_ in change.deleted]
    if held := sorted(set(deleted) & history.pinned - set(unpin)):
        raise Error(f"Pinned items cannot be deleted. Unpin {listed(ids[held].tolist())} first.")
    if deleted and len(train) - len(deleted) < KEEP:
        raise Error(f"That would leave fewer than {KEEP} items in the training set.")
    cost = int(np.isnan(history.labels[[row for row, *_ in change.added]]).sum())
    budget = Goal(**history.goal or history.recipe["goal"]).budget
    if cost and budget and cost > (left := budget - history.bought - len(history.pending)):
        raise Error(f"That needs {cost:,} labels, and the budget has {max(left, 0):,} left.")
    return [change] if change != Changed() else []


def _few(rows: list[int]) -> list[int]:
    if len(rows) > MAX_ITEMS:
        raise Error(f"At most {MAX_ITEMS:,} items can be steered at once, not {len(rows):,}.")
    return rows
