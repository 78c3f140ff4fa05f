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
        self._newest: Snapshot | None = None

    def fitted(self, fit: Fit) -> None:
        """Where only the explorer needs the pool scored, and that is slow, it gets the rounds
        1, 2, 4, 8 and so on."""
        if not fit.scored:
            if self._cost > _CHEAP and fit.round & (fit.round - 1):
                return
            began = perf_counter()
            _ = fit.samples
            self._cost = perf_counter() - began
        self._keep(fit)

    def asked(self, loop: Loop, round: int, moves: list[Move]) -> None:
        picks = {
            a: np.array([m.row for m in moves if m.action == a], int) for a in ("add", "delete")
        }
        scored, seen = loop.scored, self._newest
        if not any(action == "add" for action, _ in scored) and any(m.score for m in moves):
            # A method has no score for each item, so its picks are set against the predictions.
            if seen is None or seen.round != round - 1:
                seen = Snapshot.nearest(self._log.folder, round - 1, self._log.history.pool)
            if seen and seen.round == round - 1:
                candidates = np.ones(len(seen.prediction), bool)
                candidates[loop.newest.rows], candidates[picks["add"]] = False, True
                rows, shown = np.flatnonzero(candidates), {"uncertainty": seen.uncertainty}
                shown |= {} if seen.classes else {"prediction": seen.prediction}
                scored = {("add", name): (rows, v[rows]) for name, v in shown.items()} | scored
        spreads = [Spread.of(*key, *each, picks[key[0]]) for key, each in scored.items()]
        keep_spreads(self._log.folder, round, spreads)

    def recall(self, loop: Loop, round: int) -> None:
        """Work out again what is not kept of a round: why it picked, and what it then believed."""
        log, history = self._log, self._log.history
        if round:
            before = History(log.pool, log.header.recipe)
            for event in log.events_through(round - 1):
                before.apply(event)
            self._keep(loop.recall(history, round - 1))
            loop.scored = {}
            if before.pool.kind == history.pool.kind and len(before.pool) == len(history.pool):
                recipe = Recipe(**log.recipe_after(log.events_through(round)))
                loop.ask(before, recipe, unbought_of(before), len(before.pool))
            self.asked(loop, round, history.moves_of(round))
        self._keep(loop.recall(history, round))

    def _keep(self, fit: Fit) -> None:
        self._newest = Snapshot.of(fit.round, fit.samples)
        self._newest.keep(self._log.folder)
