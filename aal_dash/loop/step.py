"""Algorithm 1 in two halves: `ask` picks by the last model, and `fit` closes the round."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from time import perf_counter

import numpy as np

from aal_dash.core.events import Asked, Fitted, Pick
from aal_dash.core.history import History
from aal_dash.core.protocols import (
    BoundLearner,
    Checkpoints,
    Learner,
    Model,
    Posterior,
    WarmLearner,
)
from aal_dash.core.streams import draw_seed, stream
from aal_dash.core.task import Inputs
from aal_dash.core.types import Array, Rows
from aal_dash.loop.diverse import diverse
from aal_dash.loop.evidence import Evidence, Fit
from aal_dash.loop.methods import METHODS
from aal_dash.loop.policies import Policy
from aal_dash.loop.recipe import Recipe

IDLE_ROUNDS = 20
KEEP = 2  # deletion leaves at least so many of each class, and of the whole training set


@dataclass
class Loop:
    """Turns a history into its next event. It holds no truth: only `measure` does."""

    inputs: Inputs
    learner: Learner
    seed: int
    measure: Callable[[Fit, Array, np.random.Generator], dict[str, float | None]]
    checkpoints: Checkpoints | None = None
    # What the last `ask` scored. By action and score: the candidates, and their values.
    scored: dict[tuple[str, str], tuple[Rows, Array]] = field(default_factory=dict)
    _fit: Fit | None = None
    _asking: float = 0

    def ask(self, history: History, recipe: Recipe, unbought: Array, affordable: int) -> Asked:
        """The picks of a round after the first: at most `affordable` of the `unbought`."""
        round, notes, campaign = len(history.rounds), list[str](), history.pool.campaign
        fit = expected = self.recall(history, round - 1)
        began, self.scored = perf_counter(), {}
        if np.ptp(fit.labels) == 0 and (recipe.add.scores() or recipe.add.methods()):
            return self._diverse(history, unbought, min(recipe.add.n, affordable))
        if history.pending:
            expected = self._believing(fit, np.fromiter(history.pending, np.intp))
        suspicion = cache(lambda: self._suspicion(history, fit))

        def choose(policy: Policy, candidates: Array, purpose: str) -> list[Pick]:
            rows, rng = np.flatnonzero(candidates), stream(self.seed, round, purpose)
            if len(rows) == 0:
                return []
            evidence = Evidence(
                expected if purpose == "add" else fit, rows, draw_seed(rng), suspicion
            )
            picks = policy.choose(evidence, np.arange(len(rows)), rng)
            notes.extend(evidence._notes)
            self.scored |= {(purpose, name): (rows, v) for name, v in evidence._scores.items()}
            return [(int(rows[i]), reason, score) for i, reason, score in picks]

        returnable = ~np.isnan(history.labels) & recipe.readd
        returnable[history.train] = returnable[list(history.barred)] = False
        if recipe._doubting:
            returnable[list(history.suspects)] = False
        added = choose(recipe.add, unbought | returnable, "add")
        free = [pick for pick in added if not unbought[pick[0]]]
        if len(added) - len(free) > affordable or (campaign and free):  # a plate is always full
            policy = recipe.add.resized(min(recipe.add.n, affordable))
            added = choose(policy, unbought, "add") + (free if campaign else [])
        deleted = []
        if recipe.delete and not history.asked:
            picks = choose(recipe.delete, _deletable(history, fit.rows, recipe), "delete")
            deleted = _sparing(history, picks)
            if recipe._doubting and recipe.readd and history.suspects:
                added += _cleared(history, suspicion())
        self._asking = perf_counter() - began
        return Asked(added=added, deleted=deleted, notes=list(dict.fromkeys(notes)))

    def _suspicion(self, history: History, fit: Fit) -> Array:
        """Each item's chance of a wrong label. A bound is spared, and so is a checked label."""
        from aal_dash.loop.methods.suspicion import chance_wrong

        judged = np.zeros(len(history.labels), bool)
        judged[np.intersect1d(fit.rows, history.train, assume_unique=True)] = True
        judged[list(history.suspects)], judged[list(history.bounds)] = True, False
        rows = np.flatnonzero(judged)
        chance, rng = np.zeros(len(history.labels)), stream(self.seed, fit.round, "check")
        chance[rows] = chance_wrong(fit, self.learner, rows, history.labels[rows], rng)
        chance[list(history.checked)] = 0
        return chance

    def _diverse(self, history: History, unbought: Array, n: int) -> Asked:
        covered = np.r_[history.train, np.fromiter(history.pending, np.intp)]
        rng = stream(self.seed, len(history.rounds), "add")
        rows = diverse(self.inputs, np.flatnonzero(unbought), covered, n, rng)
        what = "class" if history.pool.classes else "value"
        note = f"All labels so far are of one {what}, so this batch is chosen to be diverse."
        return Asked(added=[(row, "diverse", None) for row in rows], notes=[note])

    def _believing(self, fit: Fit, pending: Rows) -> Fit:
        """The model as if the pending items had come back as predicted: it looks elsewhere."""
        pending = np.setdiff1d(pending, fit.rows)
        mean = np.nan_to_num(fit.model.predict(pending).mean(axis=1))
        rows = np.r_[fit.rows, pending]
        labels = np.r_[fit.labels, mean.argmax(axis=1) if mean.ndim == 2 else mean]
        if isinstance(fit.model, Posterior):
            model = fit.model.expecting(pending)
        else:
            model = self._model(rows, labels, fit.model, stream(self.seed, fit.round, "fit"))
        return Fit(fit.round, model, self.inputs, rows, labels)

    def fit(self, history: History, recipe: Recipe) -> Fitted:
        round, rows = len(history.rounds), history.train
        warm = round > 0 and isinstance(self.learner, WarmLearner)
        before = self.recall(history, round - 1).model if warm else None
        began = perf_counter()
        fit = self._train(history, round, rows, history.labels[rows], before)
        metrics = self.measure(fit, history.labels, stream(self.seed, round, "measure"))
        if recipe.add.scores() or any(METHODS[name].predicts for name in recipe.add.methods()):
            _ = fit.samples  # the next picks will need them, and the explorer shows them meanwhile
        seconds, self._asking, self._fit = self._asking + perf_counter() - began, 0, fit
        return Fitted(position=history.position, metrics=metrics, seconds=seconds)

    @property
    def newest(self) -> Fit:
        assert self._fit is not None
        return self._fit

    def recall(self, history: History, round: int) -> Fit:
        """A closed round's model: from memory, from a checkpoint, or trained again from the log."""
        rows, labels = history.training(round)
        last = self._fit
        if last and last.round == round and _same(last, rows, labels):
            return last
        first, model = round, None  # the first round to train again, and the model before it
        if self.checkpoints:
            first += 1
            while first > 0 and (model := self.checkpoints.get(first - 1)) is None:
                first -= 1
        for replayed in range(first, round + 1):
            model = self._train(history, replayed, *history.training(replayed), model).model
        assert model is not None
        self._fit = Fit(round, model, self.inputs, rows, labels)
        return self._fit

    def _train(
        self, history: History, round: int, rows: Rows, labels: Array, before: Model | None
    ) -> Fit:
        rng = stream(self.seed, round, "fit")
        if isinstance(self.learner, BoundLearner):
            model = self.learner.update(before, rows, labels, history.open_ends(rows, round), rng)
        else:
            model = self._model(rows, labels, before, rng)
        if self.checkpoints:
            self.checkpoints.put(round, model)
        return Fit(round, model, self.inputs, rows, labels)

    def _model(
        self, rows: Rows, labels: Array, before: Model | None, rng: np.random.Generator
    ) -> Model:
        if before is not None and isinstance(self.learner, WarmLearner):
            return self.learner.refit(before, rows, labels, rng)
        return self.learner.fit(rows, labels, rng)


def start(unbought: Array, n: int, seed: int) -> Asked:
    """Round 0's picks. One order serves all recipes, so a smaller start is part of a larger one."""
    order = stream(seed, 0, "start").permutation(len(unbought))
    return Asked(added=[(row, "start", None) for row in order[unbought[order]][:n].tolist()])


def exhausted(history: History) -> str | None:
    """Why there is no point in another round, whatever the goal."""
    if history.pending and not history.pool.campaign:  # queued by hand
        return None
    if not unbought_of(history).any():
        return "the pool is used up"
    recent = history.rounds[-IDLE_ROUNDS - 1 :]
    idle = len(recent) > IDLE_ROUNDS and recent[0].bought == history.bought
    if idle and history.changed <= recent[0].round + 1:
        return f"the last {IDLE_ROUNDS} rounds bought nothing"
    return None


def _same(fit: Fit, rows: Rows, labels: Array) -> bool:
    return np.array_equal(fit.rows, rows) and np.array_equal(fit.labels, labels)


def unbought_of(history: History) -> Array:
    unbought: Array = np.isnan(history.labels)
    unbought[[*history.pending, *history.failed]] = False
    return unbought


def _deletable(history: History, seen: Rows, recipe: Recipe) -> Array:
    """Only what the scoring model was trained on: it knows nothing yet of this round's items."""
    labels, pool = history.labels, history.pool
    rows = np.intersect1d(seen, history.train, assume_unique=True)
    if pool.classes:
        classes = labels[rows].astype(int)
        rows = rows[np.bincount(classes)[classes] > KEEP]
    if pool.top_k and recipe.keep_hits:
        # Until k labels are bought any of them may be a hit, so early on the better half is kept.
        bought = np.sort(labels[~np.isnan(labels)])
        rows = rows[labels[rows] < bought[-min(pool.top_k, (len(bought) + 1) // 2)]]
    deletable = np.zeros(len(labels), bool)
    deletable[rows] = True
    deletable[list(history.pinned)] = False
    return deletable


def _cleared(history: History, chance: Array) -> list[Pick]:
    from aal_dash.loop.methods.suspicion import CLEARED

    return [
        (row, "cleared", float(chance[row])) for row in history.suspects if chance[row] < CLEARED
    ]


def _sparing(history: History, picks: list[Pick]) -> list[Pick]:
    """The picks, less those that would take the last items of a class or of the training set."""
    group = history.labels if history.pool.classes else np.zeros(len(history.labels))
    left, kept = Counter(group[history.train].tolist()), []
    for pick in picks:
        if left[group[pick[0]]] > KEEP:
            left[group[pick[0]]] -= 1
            kept.append(pick)
    return kept
