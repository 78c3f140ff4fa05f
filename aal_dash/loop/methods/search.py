"""Batches for a search. Each pick counts as measured for the next, so a batch does not repeat."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

from aal_dash.core.events import Pick
from aal_dash.core.protocols import Posterior
from aal_dash.core.types import Array, Rows
from aal_dash.loop.arrays import cast, host, namespace
from aal_dash.loop.evidence import Evidence

Worth = Callable[[Array, Array], Array]  # of items with this mean and spread
_OPTIMISM = 5  # standard deviations. The best values lie far out in a tail, so this is high


class _Belief:
    """A Bayesian model's own, or else the normal distribution that fits a committee."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, model = evidence, evidence._fit.model
        pool = np.arange(evidence._fit.inputs.pool_size)
        if isinstance(model, Posterior):
            (mean, variance), self.noise = model.moments(pool), model.noise
        else:
            xp = namespace(samples := evidence._pool())
            samples = cast(xp.nan_to_num(samples), "float64")
            mean, variance = host(samples.mean(1)), host(xp.var(samples, 1, correction=0))
            self.noise = variance.mean() + 1e-30
        self.pool = mean, np.sqrt(variance + 1e-30)
        self.mean, self.spread = (each[evidence._rows] for each in self.pool)
        self.k = min(evidence._fit.inputs.top_k or -(-len(pool) // 100), len(pool) - 0.5)
        self.likely = np.quantile(mean, 1 - self.k / len(pool))  # to be in the top k, from here up

    def covariance(self, some: Rows) -> Callable[[Rows], Array]:
        model, rows = self.evidence._fit.model, self.evidence._rows[some]
        if isinstance(model, Posterior):
            return model.covariance(rows)
        apart = np.nan_to_num(self.evidence._fit.samples[rows]) - self.mean[some, None]
        return lambda which: apart @ apart[which].T / apart.shape[1]

    def shortlist(self, worth: Array, n: int, most: int, rng: np.random.Generator) -> Rows:
        """An exact covariance costs the square of the labels for each item, so few get one."""
        size = max(2 * n, int(np.clip(1e10 / len(self.evidence._fit.rows) ** 2, 512, most)))
        order = rng.permutation(len(worth))
        return order[np.argpartition(-worth[order], min(size, len(worth)) - 1)[:size]]

    def pick(self, i: int, score: float) -> Pick:
        return int(i), "greedy" if self.mean[i] >= self.likely else "uncertain", float(score)

    def batch(self, worth: Worth, n: int, rng: np.random.Generator) -> list[Pick]:
        some = self.shortlist(worth(self.mean, self.spread), n, 4096, rng)
        mean, variance, columns = self.mean[some], self.spread[some] ** 2, self.covariance(some)
        factors, left, picks = np.zeros((n, len(some))), np.ones(len(some), bool), []
        known: dict[int, Array] = {}
        for step in range(n):
            scores = np.where(left, worth(mean, np.sqrt(variance)), -np.inf)
            left[i := int(scores.argmax())] = False
            picks.append(self.pick(some[i], scores[i]))
            if i not in known:  # the runners-up cost little more, and are often wanted next
                wanted = np.r_[i, np.argsort(-scores)[:31]]
                known.update(zip(wanted.tolist(), columns(wanted).T, strict=True))
            column = known[i] - factors[:step, i] @ factors[:step]
            factors[step] = column / np.sqrt(variance[i] + self.noise)
            variance = np.maximum(variance - factors[step] ** 2, 1e-6 * self.noise)
        return picks


def ucb(evidence: Evidence, n: int, rng: np.random.Generator) -> list[Pick]:
    return _Belief(evidence).batch(lambda mean, spread: mean + _OPTIMISM * spread, n, rng)


def expected_improvement(evidence: Evidence, n: int, rng: np.random.Generator) -> list[Pick]:
    best = evidence.train_labels.max()

    def gain(mean: Array, spread: Array) -> Array:
        z = (mean - best) / spread
        return np.asarray(spread * (z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)))

    return _Belief(evidence).batch(gain, n, rng)


def top_k_chance(evidence: Evidence, n: int, rng: np.random.Generator) -> list[Pick]:
    """The cut is the value that k items of the pool are expected to pass."""
    belief = _Belief(evidence)
    means, spreads = belief.pool
    reach = 10 * spreads.max() + np.ptp(means) + 1e-9 * (1 + abs(belief.likely))
    ends = belief.likely - reach, belief.likely + reach
    cut = brentq(lambda at: ndtr((means - at) / spreads).sum() - belief.k, *ends, xtol=reach / 1e6)
    return belief.batch(lambda mean, spread: ndtr((mean - cut) / spread), n, rng)


def thompson(evidence: Evidence, n: int, rng: np.random.Generator) -> list[Pick]:
    """Each pick is the best of its own joint draw."""
    belief = _Belief(evidence)
    lucky = belief.mean + belief.spread * rng.standard_normal(len(evidence))
    some = belief.shortlist(lucky, n, 1024, rng)
    sizes, axes = np.linalg.eigh(belief.covariance(some)(np.arange(len(some))))
    draws = (
        belief.mean[some] + rng.standard_normal((n, len(some))) @ (axes * sizes.clip(0) ** 0.5).T
    )
    picks = []
    for draw in draws:
        i = int(draw.argmax())
        picks.append(belief.pick(some[i], draw[i]))
        draws[:, i] = -np.inf
    return picks
