"""How likely each label is to be wrong, by models that did not learn from it.

Labels are taken for a mixture of right ones, which the model explains, and wrong ones, which it
does not. The share of wrong ones is fitted too, so clean labels raise few suspicions.
"""

import numpy as np
from scipy.special import softmax

from aal_dash.core import progress
from aal_dash.core.events import Pick
from aal_dash.core.protocols import Learner, LeavesOut, WarmLearner
from aal_dash.core.types import Array, Rows
from aal_dash.loop.evidence import Evidence, Fit
from aal_dash.loop.metrics import FOLDS

SUSPECT, CLEARED = 0.85, 0.5  # apart, so that a label does not go back and forth
_FEWEST = 40  # labels
_RARE = 8  # labels of a class, or else a quarter of an even share
_SHARES = np.r_[0, np.geomspace(0.005, 0.45, 24)]


def suspect(evidence: Evidence, n: int, _: np.random.Generator) -> list[Pick]:
    chance = evidence._suspicion()[evidence._rows]
    worst = np.argsort(-chance, kind="stable")[:n]
    return [(int(i), "suspect", float(chance[i])) for i in worst if chance[i] >= SUSPECT]


def chance_wrong(
    fit: Fit, learner: Learner, rows: Rows, labels: Array, rng: np.random.Generator
) -> Array:
    """For labels in the training set or outside it."""
    if len(rows) < _FEWEST or np.ptp(labels) == 0:
        return np.zeros(len(rows))
    samples = np.nan_to_num(_out_of_fold(fit, learner, rows, rng))
    if not fit.inputs.classes:
        return _posterior(*_values(samples, labels))
    classes = labels.astype(int)
    chance, counts = _posterior(*_classes(samples.mean(axis=1), classes)), np.bincount(classes)
    # A model knows too little of a rare class to judge it, or of one that it mostly rejects.
    rare = counts < max(_RARE, len(rows) / np.count_nonzero(counts) / 4)
    rejected = np.bincount(classes, chance >= CLEARED) > counts * 2 / 3
    return np.asarray(chance * ~(rare | rejected)[classes])


def _out_of_fold(fit: Fit, learner: Learner, rows: Rows, rng: np.random.Generator) -> Array:
    if isinstance(fit.model, LeavesOut):
        return fit.model.left_out(rows)
    count = 2 if isinstance(learner, WarmLearner) else FOLDS  # its first fit is a long one
    folds = np.array_split(rng.permutation(len(rows)), count)
    parts = []
    for fold in progress.track(folds, "Checking labels"):
        rest = ~np.isin(fit.rows, rows[fold])
        parts.append(learner.fit(fit.rows[rest], fit.labels[rest], rng).predict(rows[fold]))
    return np.concatenate(parts)[np.argsort(np.concatenate(folds))]


def _classes(probabilities: Array, labels: Array) -> tuple[Array, Array]:
    """Each label's likelihood if right and if wrong, under each of several temperatures."""
    logs, own = np.log(probabilities + 1e-9), (np.arange(len(labels)), labels)
    right = np.array([softmax(logs * each, axis=1)[own] for each in np.geomspace(0.2, 6, 20)])
    return right, (1 - right) / (probabilities.shape[1] - 1)


def _values(samples: Array, labels: Array) -> tuple[Array, Array]:
    """Under several scales. Right values miss with heavy tails, and a wrong one is any at all."""
    miss, variance = labels - samples.mean(axis=1), samples.var(axis=1)
    spread = np.sqrt(variance / variance.mean() + 0.1) if variance.any() else np.ones(len(miss))
    scales = np.geomspace(0.01, 1, 24)[:, None] * labels.std() * spread
    base = 1 + (miss / scales) ** 2 / 4
    right = 3 / 8 / (scales * base**2 * np.sqrt(base))  # Student's t, with 4 degrees of freedom
    wrong = np.exp(-((labels - labels.mean()) ** 2) / (2 * labels.var()))
    return right, np.broadcast_to(wrong / np.sqrt(2 * np.pi * labels.var()), right.shape)


def _posterior(right: Array, wrong: Array) -> Array:
    """At the likeliest share and setting."""
    fits = [np.log((1 - share) * right + share * wrong + 1e-300).sum(axis=1) for share in _SHARES]
    i, j = np.unravel_index(np.argmax(fits), (len(_SHARES), len(right)))
    weight = _SHARES[i] * wrong[j]
    return np.asarray(weight / (weight + (1 - _SHARES[i]) * right[j] + 1e-300))
