"""Extremely randomised trees. They train on the CPU, whatever the device."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from aal_dash.core import progress
from aal_dash.core.settings import Forest
from aal_dash.core.streams import draw_seed
from aal_dash.core.task import Inputs
from aal_dash.core.types import Array, Rows

_CHUNK = 16_384
_GROUPS = 4  # one tree is always sure of its class, so a member is a quarter of the trees


class ForestLearner:
    def __init__(self, settings: Forest, inputs: Inputs) -> None:
        self.trees, self.inputs = settings.trees, inputs

    def x(self, rows: Rows) -> Array:
        return np.ascontiguousarray(self.inputs.x[rows].reshape(len(rows), -1), np.float32)

    def fit(self, rows: Rows, labels: Array, rng: np.random.Generator) -> "Trees":
        progress.report("Training")
        x, seed = self.x(rows), draw_seed(rng)
        if self.inputs.classes:
            forest = ExtraTreesClassifier(self.trees, random_state=seed).fit(x, labels.astype(int))
        else:
            tried = min(-(-x.shape[1] // 3), 64)
            forest = ExtraTreesRegressor(self.trees, max_features=tried, random_state=seed)
            forest.fit(x, labels)
        return Trees(self, forest)


@dataclass
class Trees:
    learner: ForestLearner
    forest: Any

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
