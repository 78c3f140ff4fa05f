"""The state of a run, replayed from its events."""

from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from aal_dash.core.errors import Error
from aal_dash.core.events import Answer, Asked, Changed, Event, Fitted, Pick, Stopped, Told
from aal_dash.core.task import Pool
from aal_dash.core.types import Array, Rows

NEVER = 2**31 - 1


@dataclass(frozen=True)
class Closed:
    """A round that has been fitted."""

    round: int
    bought: int
    train: int
    metrics: dict[str, float | None]
    seconds: float  # of the whole run so far
    position: int

    def columns(self) -> dict[str, Any]:
        counts = {"round": self.round, "bought": self.bought, "train": self.train}
        return {**counts, **self.metrics, "seconds": round(self.seconds, 3)}


class Move(NamedTuple):
    round: int
    action: str
    row: int
    reason: str
    score: float | None


Reading = tuple[Any, str]  # a class name or a value as it was written, and its bound


class Stays(NamedTuple):
    """Each time that an item was in the training set: from round `since` up to, not in, `until`."""

    row: Rows
    since: Array
    until: Array
    reason: Array


class History:
    def __init__(self, pool: Pool, recipe: dict[str, Any]) -> None:
        self.pool = pool
        self.recipe = recipe
        self.changed = 0  # the first round that used this recipe
        self.goal: dict[str, Any] | None = None
        self.position = 0  # how many events have been applied
        self.rounds: list[Closed] = []
        self.moves: list[Move] = []
        self.notes: dict[int, list[str]] = {}
        self.asked = False  # whether the open round has made its picks
        self.stopped: str | None = None
        self.bought = 0
        self.labels = np.full(len(pool), np.nan)
        self.bounds: dict[int, str] = {}  # on the labels' scale
        self.failed: dict[int, str] = {}
        self.suspects: dict[int, float | None] = {}  # deleted as wrong: the chance that it is
        self.checked: set[int] = set()  # answered again while suspect, and trusted since
        self.pinned: set[int] = set()
        self.barred: set[int] = set()  # deleted by hand, so that no policy brings them back
        self.changes: list[tuple[int, Changed]] = []  # each with the first round that it bears on
        self.pending: dict[int, str] = {}  # row: the reason it was asked for
        self.skipped: set[int] = set()  # since the last batch
        self.wells: dict[int, tuple[int, str]] = {}  # a pending row: its plate and well
        self.plates = 0
        self.readings: dict[int, list[Reading]] = {}
        self.answered: dict[int, int] = {}  # row: the position of its last answer
        # A campaign has no truth to show, so its views use the newest predictions, where kept.
        self.predicted: Callable[[], Array | None] = lambda: None
        self._introduced: dict[int, int] = {}  # a class that no fit has seen: its first row
        self._undone: set[int] = set()  # paid for, so that answering again is free
        self._counts = [(0, 0)]  # (bought, train) at each position
        # Ledgers by log position, so that any earlier round can be read back.
        self._told_at, self._told_row, self._told_label = array("q"), array("q"), array("d")
        self._told_open = array("b")
        self._row, self._entered, self._left = array("q"), array("q"), array("q")
        self._reason: list[str] = []
        self._stay: dict[int, int] = {}  # row in training: its place in the ledger

    @property
    def train(self) -> Rows:
        return np.sort(np.fromiter(self._stay, np.intp, len(self._stay)))

    @property
    def unlearnt(self) -> bool:
        """Whether labels were told that the newest model has not seen."""
        fitted = self.rounds[-1].position if self.rounds else 0
        return bool(self._stay) and self._told_at[-1] >= fitted

    def closed(self, round: int | None = None) -> Closed:
        """A closed round, by default the newest. Negative numbers count from the end."""
        if not self.rounds:
            raise Error("This run has no finished round yet.")
        if round is not None and not -len(self.rounds) <= round < len(self.rounds):
            raise Error(f"There is no round {round}: this run has 0 to {len(self.rounds) - 1}.")
        return self.rounds[-1 if round is None else round]

    def moves_of(self, round: int) -> list[Move]:
        first, end = (bisect_left(self.moves, (r,)) for r in (round, round + 1))
        return self.moves[first:end]

    def training(self, round: int) -> tuple[Rows, Array]:
        """The rows and labels that a round's model was trained on."""
        position = self.rounds[round].position
        inside = (np.array(self._entered) < position) & (np.array(self._left) >= position)
        rows = np.sort(np.array(self._row, np.intp)[inside])
        return rows, self._as_told(self._told_label, rows, position)

    def open_ends(self, rows: Rows, round: int) -> Array:
        """At a round, closed or open: 1 where a value lies above its label, and -1 where below."""
        position = self.rounds[round].position if round < len(self.rounds) else self.position
        return self._as_told(self._told_open, rows, position)

    def _as_told(self, ledger: Any, rows: Rows, position: int) -> Array:
        told = np.array(self._told_at) < position
        newest_first = np.array(self._told_row)[told][::-1]
        known, newest = np.unique(newest_first, return_index=True)
        return np.array(ledger)[told][::-1][newest][np.searchsorted(known, rows)]

    def stays(self) -> Stays:
        """The stays that closed rounds have seen, oldest first. `until` is NEVER if it lasts."""
        fits = np.array([closed.position for closed in self.rounds])
        since = np.searchsorted(fits, np.array(self._entered), side="right")
        until = np.searchsorted(fits, np.array(self._left), side="right")
        until[until == len(fits)] = NEVER
        seen = (since < len(fits)) & (since < until)
        rows, reasons = np.array(self._row, np.intp), np.array(self._reason, object)
        return Stays(rows[seen], since[seen], until[seen], reasons[seen])

    def apply(self, event: Event) -> None:
        self.stopped = None
        match event:
            case Asked():
                self.asked = True
                self.wells = {row: at for row, at in self.wells.items() if row in self.pending}
                if event.added:
                    self.skipped = set()
                for row, plate, well in event.wells:
                    self.wells[row], self.plates = (plate, well), plate
                self.notes.setdefault(len(self.rounds), []).extend(event.notes)
                self._move(event.added, event.deleted)
            case Told():
                for answer in event.answers:
                    self._answer(answer)
            case Fitted():
                self._close(event)
            case Changed():
                self._change(event)
            case Stopped():
                self.stopped = event.reason
        self.position += 1
        self._counts.append((self.bought, len(self._stay)))

    def _move(self, added: list[Pick], deleted: list[Pick]) -> None:
        round = len(self.rounds)
        for row, reason, score in added:
            self.moves.append(Move(round, "add", row, reason, score))
            if row not in self.readings:
                self.pending[row] = reason
            elif row not in self._stay:  # bought before, so it returns for free
                self._enter(row, reason)
        for row, reason, score in deleted:
            self.moves.append(Move(round, "delete", row, reason, score))
            self._left[self._stay.pop(row)] = self.position
            if reason.startswith("suspect"):
                self.suspects[row] = score

    def _enter(self, row: int, reason: str) -> None:
        self.suspects.pop(row, None)
        self.barred.discard(row)
        self._stay[row] = len(self._row)
        self._row.append(row)
        self._entered.append(self.position)
        self._left.append(NEVER)
        self._reason.append(reason)

    def _answer(self, answer: Answer) -> None:
        row, outcome, value, bound, note = answer
        self.answered[row] = self.position
        if outcome == "undo":
            self._undo(row)
            return
        reason = self.pending.pop(row, "told")
        if outcome in ("measurement", "replicate", "failure"):
            self.bought += row not in self._undone
            self._undone.discard(row)
        if outcome == "skip":
            self.skipped.add(row)
        if outcome == "failure" and row not in self.readings:
            self.failed[row] = note
        if value is None:
            return
        if row not in self.readings:
            self.failed.pop(row, None)
            self._enter(row, reason)
        elif row in self.suspects:
            self.checked.add(row)
            self._enter(row, "checked")
        if isinstance(value, str) and value not in self.pool.classes:
            self._introduced[len(self.pool.classes)] = row
            self.pool = replace(self.pool, classes=(*self.pool.classes, value))
        earlier = self.readings.get(row, []) if outcome == "replicate" else []
        self.readings[row] = readings = [*earlier, (value, bound)]
        self.labels[row] = label = self._merge([value for value, _ in readings])
        if bound and all(bound == other for _, other in earlier):
            self.bounds[row] = self.pool.scale.flip(bound)
        else:
            self.bounds.pop(row, None)
        self._told_at.append(self.position)
        self._told_row.append(row)
        self._told_label.append(label)
        self._told_open.append({">": 1, "<": -1}.get(self.bounds.get(row, ""), 0))

    def _merge(self, values: list[Any]) -> float:
        """Replicates: the median of values, or the commonest class, the latest winning a tie."""
        if self.pool.classes:
            return self.pool.classes.index(Counter(reversed(values)).most_common(1)[0][0])
        return float(median(map(self.pool.scale.encode, values)))

    def _undo(self, row: int) -> None:
        """The item is pending again, as if it had never been answered."""
        if self.readings.pop(row, None) or self.failed.pop(row, None) is not None:
            self._undone.add(row)
        reason = "told"
        if (stay := self._stay.pop(row, None)) is not None:
            self._left[stay], reason = self.position, self._reason[stay]
        label, self.labels[row] = self.labels[row], np.nan
        newest = len(self.pool.classes) - 1
        if label == newest and self._introduced.get(newest) == row and newest not in self.labels:
            self.pool = replace(self.pool, classes=self.pool.classes[:-1])  # a slip of the hand
        self.bounds.pop(row, None)
        self.suspects.pop(row, None)
        self.skipped.discard(row)
        self.pending = {row: reason} | self.pending

    def _close(self, fit: Fitted) -> None:
        seconds = fit.seconds + (self.rounds[-1].seconds if self.rounds else 0)
        bought, train = self._counts[fit.position]
        self.rounds.append(
            Closed(len(self.rounds), bought, train, fit.metrics, seconds, fit.position)
        )
        self.asked, self._introduced = False, {}

    def _change(self, change: Changed) -> None:
        # An open round that has made its picks is past the reach of a new recipe.
        round = len(self.rounds) + (self.asked and change.recipe is not None)
        self.changes.append((round, change))
        self.pinned = self.pinned.union(change.pinned).difference(change.unpinned)
        if change.recipe is not None:
            self.recipe, self.changed = change.recipe, round
        if change.goal is not None:
            self.goal = change.goal
        if change.candidates is not None:
            self.pool = self.pool.grown(change.candidates)
            unknown = np.full(len(self.pool) - len(self.labels), np.nan)
            self.labels = np.concatenate([self.labels, unknown])
        if change.kind is not None:
            self._become_values()
        self._move(change.added, change.deleted)
        self.barred.update(row for row, *_ in change.deleted)

    def _become_values(self) -> None:
        values, self._introduced = np.array([*map(float, self.pool.classes), np.nan]), {}
        self.labels = values[np.nan_to_num(self.labels, nan=-1).astype(int)]
        self._told_label = array("d", values.take(np.array(self._told_label, int), mode="clip"))
        for row, readings in self.readings.items():
            self.readings[row] = [(float(value), bound) for value, bound in readings]
        self.pool = replace(self.pool, classes=(), expects="values")
        blank = dict.fromkeys(self.pool.metrics)
        self.rounds = [replace(closed, metrics=blank) for closed in self.rounds]
