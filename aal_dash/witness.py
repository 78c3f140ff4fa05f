"""Keep what a run's models made of the pool, for the explorer to show."""

from time import perf_counter

import numpy as np

from aal_dash.core.history import History, Move
from aal_dash.core.snapshots import Snapshot, Spread, keep_spreads
from aal_dash.core.store import Log
from aal_dash.loop.evidence import Fit
from aal_dash.loop.recipe import Recipe
from aal_dash.loop.step import Loop, unbought_of

_CHEAP = 0.05  # seconds


class Witness:
    def __init__(self, log: Log) -> None:
        self._log, self._cost = log, 0.0

    def fitted(self, fit: Fit) -> None:
        """Where only the explorer needs the pool scored, and that is slow, it gets the rounds
        1, 2, 4, 8 and so on."""
        if not fit.scored:
            if self._cost > _CHEAP and fit.round & (fit.round - 1):
                return
            began = perf_counter()
            _ = fit.samples
            self._cost = perf_counter() - began
        Snapshot.of(fit.round, fit.samples).keep(self._log.folder)

    def asked(self, loop: Loop, round: int, moves: list[Move]) -> None:
        spreads = [
            Spread.of(*key, *scored, np.array([m.row for m in moves if m.action == key[0]], int))
            for key, scored in loop.scored.items()
        ]
        keep_spreads(self._log.folder, round, spreads)

    def recall(self, loop: Loop, round: int) -> None:
        """Work out again what is not kept of a round: why it picked, and what it then believed."""
        log, history = self._log, self._log.history
        if round:
            before = History(log.pool, log.header.recipe)
            for event in log.events_through(round - 1):
                before.apply(event)
            Snapshot.of(round - 1, loop.recall(history, round - 1).samples).keep(log.folder)
            loop.scored = {}
            if before.pool.kind == history.pool.kind and len(before.pool) == len(history.pool):
                recipe = Recipe(**log.recipe_after(log.events_through(round)))
                loop.ask(before, recipe, unbought_of(before), len(before.pool))
            self.asked(loop, round, history.moves_of(round))
        Snapshot.of(round, loop.recall(history, round).samples).keep(log.folder)
