"""Any scikit-learn estimator as a learner. Several members are fitted to bootstrap samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier

from aal_dash.core import progress, usercode
from aal_dash.core.errors import Error, blaming
from aal_dash.core.settings import Estimator
from aal_dash.core.streams import draw_seed
from aal_dash.core.task import Inputs
from aal_dash.core.types import Array, Rows

_CHUNK = 16_384


class EstimatorLearner:
    def __init__(self, settings: Estimator, inputs: Inputs) -> None:
        model = usercode.load(settings.model)
        self.members, self.inputs = settings.members, inputs
        self.name = f"The estimator {usercode.short_name(settings.model)}"
        with blaming(self.name):
            self.template = (
                model(**settings.params)
                if callable(model)
                else clone(model).set_params(**settings.params)
            )
            classifies = is_classifier(self.template)
        if classifies != bool(inputs.classes):
            raise Error(
                f"This task has {'classes' if inputs.classes else 'values'}, so it needs a "
                f"{'classifier' if inputs.classes else 'regressor'}, not {self.template}."
            )

    def x(self, rows: Rows) -> Array:
        x = self.inputs.x[rows].reshape(len(rows), -1)
        return x / np.float32(255) if self.inputs.images else x.astype(np.float32, copy=False)

    def fit(self, rows: Rows, labels: Array, rng: np.random.Generator) -> "Bag":
        x, y, fitted = self.x(rows), labels.astype(int) if self.inputs.classes else labels, []
        for _ in progress.track(range(self.members), "Training"):
            sample = rng.integers(len(y), size=len(y)) if self.members > 1 else np.arange(len(y))
            one_class = self.inputs.classes and len(np.unique(y[sample])) == 1
            member = DummyClassifier() if one_class else clone(self.template)  # most refuse it
            dice = [
                name
                for name, value in member.get_params().items()
                if name.endswith("random_state") and value is None
            ]
            member.set_params(**{name: draw_seed(rng) for name in dice})
            with blaming(self.name):
                member.fit(x[sample], y[sample])
            fitted.append(member)
        return Bag(self, fitted)


@dataclass
class Bag:
    learner: EstimatorLearner
    members: list[Any]

    def predict(self, rows: Rows) -> Array:
        chunks = []
        for start in progress.track(range(0, len(rows), _CHUNK), "Scoring"):
            x = self.learner.x(rows[start : start + _CHUNK])
            with blaming(self.learner.name):
                chunks.append(np.stack([self._say(member, x) for member in self.members], axis=1))
        return np.concatenate(chunks)

    def embed(self, rows: Rows) -> Array:
        return self.learner.x(rows)

    def _say(self, member: Any, x: Array) -> Array:
        if not (classes := self.learner.inputs.classes):
            return np.asarray(member.predict(x), float).reshape(len(x))
        probabilities = np.zeros((len(x), classes))  # a class not yet seen keeps its column
        if hasattr(member, "predict_proba"):
            probabilities[:, member.classes_] = member.predict_proba(x)
        elif hasattr(member, "decision_function"):
            margins = member.decision_function(x)
            margins = np.column_stack([np.zeros(len(x)), margins]) if margins.ndim == 1 else margins
            probabilities[:, member.classes_] = softmax(margins, axis=1)
        else:
            probabilities[np.arange(len(x)), member.predict(x)] = 1
        return probabilities
