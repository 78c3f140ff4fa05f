"""Extremely randomised trees. They train on the CPU, whatever the device."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from aal_dash.core import progress
from aal_dash.core.settings import Blend, Forest
from aal_dash.core.streams import draw_seed
from aal_dash.core.task import Inputs
from aal_dash.core.types import Array, Rows

_CHUNK = 16_384
_GROUPS = 4  # one tree is always sure of its class, so a member is a quarter of the trees


class ForestLearner:
    def __init__(self, settings: Forest | Blend, inputs: Inputs, bagged: bool = False) -> None:
        self.trees, self.inputs, self.bagged = settings.trees, inputs, bagged

    def x(self, rows: Rows) -> Array:
        return np.ascontiguousarray(self.inputs.x[rows].reshape(len(rows), -1), np.float32)

    def fit(self, rows: Rows, labels: Array, rng: np.random.Generator) -> "Trees":
        progress.report("Training")
        x, options = self.x(rows), {"random_state": draw_seed(rng), "bootstrap": self.bagged}
        if self.inputs.classes:
            forest = ExtraTreesClassifier(self.trees, **options).fit(x, labels.astype(int))
        else:
            tried = min(-(-x.shape[1] // 3), 64)
            forest = ExtraTreesRegressor(self.trees, max_features=tried, **options).fit(x, labels)
        return Trees(self, forest, rows)


@dataclass
class Trees:
    learner: ForestLearner
    forest: Any
    rows: Rows

    @property
    def out_of_bag(self) -> Array:
        """For each training item, the mean of the trees that did not see it: (items, outputs)."""
        x, classes = self.learner.x(self.rows), self.learner.inputs.classes
        total, votes = np.zeros((len(x), classes or 1)), np.zeros((len(x), 1))
        for tree, bag in zip(self.forest.estimators_, self.forest.estimators_samples_, strict=True):
            weight = np.where(np.bincount(bag, minlength=len(x)) > 0, 1e-9, 1)[:, None]
            said = (tree.predict_proba if classes else tree.predict)(x, check_input=False)
            total[:, self.forest.classes_ if classes else [0]] += weight * said.reshape(len(x), -1)
            votes += weight
        return np.asarray(total / votes)

    def predict(self, rows: Rows) -> Array:
        trees, classes = self.forest.estimators_, self.learner.inputs.classes
        shape = (_GROUPS, classes) if classes else (len(trees),)
        samples = np.zeros((len(rows), *shape), np.float32 if classes else float)
        for start in progress.track(range(0, len(rows), _CHUNK), "Scoring"):
            x, out = self.learner.x(rows[start : start + _CHUNK]), samples[start : start + _CHUNK]
            for i in range(shape[0]):
                if classes:  # a class not yet seen keeps its column
                    votes = [tree.predict_proba(x, check_input=False) for tree in trees[i::_GROUPS]]
                    out[:, i, self.forest.classes_] = sum(votes) / len(votes)
                else:
                    out[:, i] = trees[i].predict(x, check_input=False)
        return samples

    def embed(self, rows: Rows) -> Array:
        return self.learner.x(rows)
