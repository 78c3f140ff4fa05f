"""scikit-activeml's strategies as scores, so that they run on the same features and head."""

from typing import Any

import numpy as np
from scipy.special import softmax
from skactiveml import pool
from skactiveml.base import SkactivemlClassifier

from aal_dash.core.types import Array
from aal_dash.loop.evidence import Evidence
from aal_dash.loop.methods.covering import SAMPLE

BATCH = 32


class _Head(SkactivemlClassifier):
    """The round's linear model, which is fitted already."""

    def __init__(self, head: Any) -> None:
        self.head, self.missing_label = head, np.nan
        self.classes = self.classes_ = np.arange(len(head.bias))

    def fit(self, *_: Any) -> "_Head":
        return self

    def predict_proba(self, x: Array) -> Array:
        weight, bias = self.head.weight.cpu().numpy(), self.head.bias.cpu().numpy()
        return np.asarray(softmax(x @ weight.T.astype(float) + bias, axis=1))

    def predict(self, x: Array) -> Array:
        return np.asarray(self.predict_proba(x).argmax(axis=1))


def _score(
    evidence: Evidence, strategy: Any, head: bool, size: int = SAMPLE, **fields: Any
) -> Array:
    """1 for the picks. Those that compare candidates get as large a sample as our own do."""
    seed = evidence._seed % 2**32
    some = np.random.default_rng(seed).permutation(len(evidence))[:size]
    x = np.r_[evidence._of(some).features, evidence.train_features]
    y = np.r_[np.full(len(some), np.nan), evidence.train_labels]
    model = {"clf": _Head(evidence._fit.model), "fit_clf": False} if head else {}
    picked = strategy(random_state=seed, **fields).query(x, y, batch_size=BATCH, **model)
    return np.isin(np.arange(len(evidence)), some[picked])


def margin(evidence: Evidence) -> Array:
    return _score(evidence, pool.UncertaintySampling, True, len(evidence), method="margin_sampling")


def badge(evidence: Evidence) -> Array:
    return _score(evidence, pool.Badge, True)


def typiclust(evidence: Evidence) -> Array:
    return _score(evidence, pool.TypiClust, False, cluster_algo_dict={"random_state": 0})


def dropquery(evidence: Evidence) -> Array:
    return _score(evidence, pool.DropQuery, True, cluster_algo_dict={"random_state": 0})


def maxherding(evidence: Evidence) -> Array:
    return _score(evidence, pool.MaxHerding, False)
