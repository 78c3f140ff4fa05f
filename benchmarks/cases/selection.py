"""100 picks from 50,000 by 384, against scikit-activeml. The features are MNIST's, projected."""

from collections.abc import Callable
from typing import Any

import numpy as np
from skactiveml import pool
from skactiveml.base import SkactivemlClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.preprocessing import normalize

from aal_dash.core.task import Inputs
from aal_dash.core.types import Array, Rows
from aal_dash.loop.evidence import Evidence, Fit
from aal_dash.loop.methods import load
from aal_dash.tasks import load_task
from benchmarks.cases import Result, timed

CANDIDATES, WIDTH, LABELS, PICKS = 50_000, 384, 100, 100


class _Problem(SkactivemlClassifier):
    """Features and a fitted head, as both libraries want them. The labelled items come first."""

    def __init__(self, seed: int, candidates: int = CANDIDATES) -> None:
        task, rng = load_task("mnist-official"), np.random.default_rng(seed)
        rows = rng.permutation(len(task.pool))[: LABELS + candidates]
        pixels = task.x[rows].reshape(len(rows), -1).astype(np.float32)
        x = (pixels @ rng.standard_normal((784, WIDTH), np.float32)).clip(0)
        self.seed, self.x, self.y = seed, normalize(x - x.mean(axis=0)), task.pool.truth[rows]
        self.y[LABELS:] = np.nan
        self.head = LogisticRegression(C=100).fit(self.x[:LABELS], self.y[:LABELS])
        self.missing_label, self.classes, self.classes_ = np.nan, np.arange(10), np.arange(10)

    def fit(self, *_: Any) -> "_Problem":
        return self

    def predict_proba(self, x: Array) -> Array:
        return np.asarray(self.head.predict_proba(x))

    def predict(self, rows: Rows) -> Array:
        return self.predict_proba(self.x[rows])[:, None]

    def embed(self, rows: Rows) -> Array:
        return np.asarray(self.x[rows])

    def apart(self, picks: Rows) -> Array:
        """Each item's distance to the nearest one that is labelled or picked."""
        return np.asarray(pairwise_distances_argmin_min(self.x, self.x[np.r_[:LABELS, picks]])[1])

    def race(self, name: str, peer: Any, judge: Callable[[Rows], Any], **given: Any) -> Any:
        def ours() -> Rows:
            inputs = Inputs(self.x, len(self.x), 10)
            fit = Fit(0, self, inputs, np.arange(LABELS), self.y[:LABELS])
            evidence = Evidence(fit, np.arange(LABELS, len(self.x)), self.seed, lambda: self.y)
            picks = method(evidence, PICKS, np.random.default_rng(self.seed))
            return np.array([LABELS + pick[0] for pick in picks])

        method = load(name)
        mine = timed(ours, judge, 3)
        return mine, timed(lambda: peer.query(self.x, self.y, batch_size=PICKS, **given), judge)


def badge(seed: int) -> Result:
    """Both draw at random, so they are held to the same size of gradient within a tenth."""
    problem = _Problem(seed)

    def gradient(picks: Rows) -> Any:
        error = problem.predict_proba(problem.x[picks])
        error[np.arange(PICKS), error.argmax(axis=1)] -= 1
        return np.linalg.norm(error, axis=1).mean()  # the features have length 1

    peer = pool.Badge(random_state=seed)
    mine, theirs = problem.race("badge", peer, gradient, clf=problem, fit_clf=False)
    return mine, theirs, "mean gradient", mine.quality >= 0.9 * theirs.quality


def coreset(seed: int) -> Result:
    problem, peer = _Problem(seed), pool.CoreSet(random_state=seed)
    mine, theirs = problem.race("coreset", peer, lambda picks: problem.apart(picks).max())
    return mine, theirs, "covering radius", mine.quality <= 1.001 * theirs.quality


def typiclust(seed: int) -> Result:
    peer = pool.TypiClust(random_state=seed, cluster_algo_dict={"random_state": seed})
    return _covering("typiclust", _Problem(seed), peer)


def maxherding(seed: int) -> Result:
    """The peer holds the whole kernel matrix, which at full size would take 20 GB."""
    return _covering("maxherding", _Problem(seed, 10_000), pool.MaxHerding(random_state=seed))


def _covering(name: str, problem: _Problem, peer: Any) -> Result:
    """Ours compares a sample of the candidates, and both are judged on all of them."""
    mine, theirs = problem.race(name, peer, lambda picks: problem.apart(picks).mean())
    return mine, theirs, "mean distance to a label", mine.quality <= 1.02 * theirs.quality
