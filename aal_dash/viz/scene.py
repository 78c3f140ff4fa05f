"""What all the explorer's views draw: a run at one round, with one selection."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from aal_dash.core.history import History
from aal_dash.core.snapshots import Snapshot, Spread, load_spreads
from aal_dash.core.types import Array, Rows
from aal_dash.viz import frames

STATES = ("in training", "deleted", "pinned", "pending", "in the pool")


class Empty(Exception):
    """Why a view has nothing to show."""


class Selection(NamedTuple):
    rows: Rows
    about: str


class Story:
    """A history up to its newest round, with what is the same whichever round is shown."""

    def __init__(self, history: History, folder: Path, groups: frames.Groups | None = None) -> None:
        self.history, self.folder, self.pool = history, folder, history.pool
        self.rounds, self.stays = len(history.rounds), history.stays()
        self.groups = groups or frames.Groups.of(history)

    @cached_property
    def labels(self) -> Array:
        return frames.known(self.history)

    @cached_property
    def codes(self) -> Array:
        return self.groups.codes(self.labels)

    @cached_property
    def origins(self) -> pd.DataFrame:
        return frames.origins(self.history, self.rounds - 1)

    @cached_property
    def shift(self) -> Array:
        return frames.shift(self.history, self.groups).to_numpy()


@dataclass(frozen=True, eq=False)
class Scene:
    story: Story
    round: int
    selection: Selection | None = None
    focus: int | None = None  # the item that was clicked

    def mask(self, rows: Rows) -> Array:
        mask = np.zeros(len(self.story.pool), bool)
        mask[rows] = True
        return mask

    @cached_property
    def chosen(self) -> Array:
        """With no selection, every item."""
        if self.selection is None:
            return np.ones(len(self.story.pool), bool)
        return self.mask(self.selection.rows)

    @cached_property
    def train(self) -> Rows:
        stays = self.story.stays
        return stays.row[(stays.since <= self.round) & (self.round < stays.until)]

    def added(self, first: int = 0) -> Rows:
        stays = self.story.stays
        return stays.row[(first <= stays.since) & (stays.since <= self.round)]

    def deleted(self, first: int = 0) -> Rows:
        stays = self.story.stays
        return stays.row[(first <= stays.until) & (stays.until <= self.round)]

    @cached_property
    def states(self) -> Array:
        """Positions in STATES. At the newest round, they include what was done since its fit."""
        history, states = self.story.history, np.full(len(self.story.pool), 4, np.uint8)
        if self.round < self.story.rounds - 1:
            states[self.deleted()], states[self.train] = 1, 0
            return states
        states[list(history.readings)], states[history.train] = 1, 0
        states[np.intersect1d(history.train, list(history.pinned)).astype(int)] = 2
        states[list(history.pending)] = 3
        return states

    def last(self, when: Array) -> Array:
        """For each item, the last round so far in `when`, which has one for each stay; or NaN."""
        rounds, so_far = np.full(len(self.story.pool), np.nan), when <= self.round
        np.fmax.at(rounds, self.story.stays.row[so_far], when[so_far])
        return rounds

    @cached_property
    def snapshot(self) -> Snapshot | None:
        return Snapshot.nearest(self.story.folder, self.round, self.story.pool)

    @cached_property
    def spreads(self) -> list[Spread] | None:
        return load_spreads(self.story.folder, self.round)

    def beliefs(self) -> tuple[Snapshot, str]:
        """The nearest snapshot, and a remark if it is another round's."""
        if self.snapshot is None:
            raise Empty("No predictions are kept for this run.")
        other = f" The predictions are round {self.snapshot.round}'s, the nearest that is kept."
        return self.snapshot, other * (self.snapshot.round != self.round)

    @property
    def lacking(self) -> bool:
        """Whether a view has asked for something of this round that is not kept."""
        asked = vars(self)
        inexact = "snapshot" in asked and getattr(self.snapshot, "round", None) != self.round
        return inexact or ("spreads" in asked and self.spreads is None and self.round > 0)
