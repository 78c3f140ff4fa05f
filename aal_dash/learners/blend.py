"""For tables: trees, a linear model and a kernel model, each weighted by how well it predicts
labels that it has not seen. None of the three is best on every table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import nnls
from scipy.special import softmax
from sklearn.kernel_approximation import Nystroem
from threadpoolctl import threadpool_limits

from aal_dash.core.settings import Blend
from aal_dash.core.streams import draw_seed
from aal_dash.core.task import Inputs
from aal_dash.core.types import Array, Rows
from aal_dash.learners.forest import ForestLearner, Trees

_LANDMARKS, _CHUNK = 400, 16_384
_PENALTIES, _SHARPNESS = np.geomspace(1e-3, 100, 11), np.geomspace(1, 30, 12)
_EVEN = 30  # labels, at which the fitted weights count as much as even ones


class BlendLearner:
    def __init__(self, settings: Blend, inputs: Inputs) -> None:
        self.forest, self.classes = ForestLearner(settings, inputs, bagged=True), inputs.classes
        sample = self.forest.x(np.arange(0, inputs.pool_size, -(-inputs.pool_size // 50_000)))
        spread = sample.std(axis=0, dtype=float)
        spread = np.sqrt(np.mean(spread**2)) if inputs.images else spread
        self.centre = sample.mean(axis=0, dtype=float)
        self.scale = np.where(spread > 0, spread, 1) * sample.shape[1] ** 0.5

    def x(self, rows: Rows) -> Array:
        """Rows of about unit length."""
        return np.asarray((self.forest.x(rows) - self.centre) / self.scale)

    def fit(self, rows: Rows, labels: Array, rng: np.random.Generator) -> "Blended":
        trees, x = self.forest.fit(rows, labels, rng), self.x(rows)
        shift = 0.0 if self.classes else float(labels.mean())
        y = np.eye(self.classes)[labels.astype(int)] if self.classes else labels[:, None] - shift
        with threadpool_limits(1):  # or the sums would depend on the number of cores
            size, seed = min(len(x), _LANDMARKS), draw_seed(rng)
            kernel = Nystroem(gamma=0.5, n_components=size, random_state=seed).fit(x)
            ridges = [_Ridge(lift, x, y) for lift in (np.asarray, kernel.transform)]
        unseen = np.stack([trees.out_of_bag - shift, *(ridge.unseen for ridge in ridges)], axis=2)
        fitted = nnls(unseen.reshape(-1, 3), y.ravel())[0] + 1e-9
        weights = (fitted / fitted.sum() * len(x) + _EVEN / 3) / (len(x) + _EVEN)
        return Blended(self, trees, ridges, weights, shift, rows, unseen @ weights + shift)


class _Ridge:
    """Its penalty is the one that does best with each label left out, which has a closed form."""

    def __init__(self, lift: Any, x: Array, y: Array) -> None:
        self.lift, self.sharpness = lift, 0.0
        u, sizes, axes = np.linalg.svd(self._features(x), full_matrices=False)
        along, tried = u.T @ y, []
        for penalty in _PENALTIES:
            kept = sizes**2 / (sizes**2 + penalty)
            tried.append(y - (y - u * kept @ along) / (1 - u**2 @ kept)[:, None])
        best = int(np.argmin([np.square(each - y).sum() for each in tried]))
        self.weights = axes.T * (sizes / (sizes**2 + _PENALTIES[best])) @ along
        if y.shape[1] > 1:
            right = [(softmax(tried[best] * each, axis=1) * y).sum(axis=1) for each in _SHARPNESS]
            self.sharpness = _SHARPNESS[np.log(np.add(right, 1e-3)).sum(axis=1).argmax()]
        self.unseen = self._linked(tried[best])

    def predict(self, x: Array) -> Array:
        return self._linked(self._features(x) @ self.weights)

    def _features(self, x: Array) -> Array:
        return np.column_stack([self.lift(x), np.ones(len(x))])

    def _linked(self, scores: Array) -> Array:
        return np.asarray(softmax(scores * self.sharpness, axis=1)) if self.sharpness else scores


@dataclass
class Blended:
    learner: BlendLearner
    trees: Trees
    ridges: list[_Ridge]
    weights: Array
    shift: float
    rows: Rows
    unseen: Array  # the blend's prediction for each of those, from the others

    def predict(self, rows: Rows) -> Array:
        """The members differ as the trees do."""
        samples = self.trees.predict(rows)
        for start in range(0, len(rows), _CHUNK):
            x, out = self.learner.x(rows[start : start + _CHUNK]), samples[start : start + _CHUNK]
            with threadpool_limits(1):
                both = np.stack([ridge.predict(x) + self.shift for ridge in self.ridges], axis=2)
                rest = both @ self.weights[1:]
            if self.learner.classes:
                out[:] = self.weights[0] * out + rest[:, None]
            else:
                out += rest - (1 - self.weights[0]) * out.mean(axis=1, keepdims=True)
        return samples

    def left_out(self, rows: Rows) -> Array:
        mean = self.predict(rows).mean(axis=1)
        _, here, there = np.intersect1d(rows, self.rows, return_indices=True)
        mean[here] = self.unseen[there].reshape(-1, *mean.shape[1:])
        return np.asarray(mean[:, None])

    def embed(self, rows: Rows) -> Array:
        return self.learner.x(rows).astype(np.float32)
