"""How good a round's model is. With the oracle, this is the only part that sees the truth."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from aal_dash.core import progress, usercode
from aal_dash.core.errors import blaming
from aal_dash.core.protocols import Learner, LeavesOut, SlowLearner, WarmLearner
from aal_dash.core.task import Pool, Task
from aal_dash.core.types import Array
from aal_dash.loop.evidence import Fit
from aal_dash.loop.policies import best

Metric = Callable[[Array, Array], float]
FOLDS = 5
_FEWEST, _MOST = 10, 2000  # labels for a cross-validation


def measure(
    task: Task, own: Mapping[str, Any], fit: Fit, labels: Array, rng: np.random.Generator
) -> dict[str, float | None]:
    """A search is scored over its whole pool, and any other task on its test set."""
    pool, bought = task.pool, ~np.isnan(labels)
    if pool.top_k:
        truth, predicted = pool.truth, fit.mean
        values = [pool.top[best(predicted, pool.top_k, rng)].mean(), pool.top[bought].sum()]
    else:
        truth, predicted = task.test_labels, fit.model.predict(task.test_rows).mean(axis=1)
        values = _errors(pool, truth, predicted)
    if pool.noise:
        wrong, out = ~np.isclose(labels, pool.truth, 1e-9, 0) & bought, bought.copy()
        out[fit.rows] = False
        values += [
            (wrong & out).sum() / each.sum() if each.any() else np.nan for each in (out, wrong)
        ]
    return _named(pool, values, own, truth, predicted)


def estimate(
    pool: Pool, learner: Learner, own: Mapping[str, Any], fit: Fit, _: Any, rng: np.random.Generator
) -> dict[str, float | None]:
    """With no truth to measure on: cross-validation on the training labels."""
    values = [fit.labels.max()] if pool.top_k else []
    flat = np.ptp(fit.labels) == 0  # any model would seem perfect
    if len(fit.rows) < _FEWEST or flat or isinstance(learner, SlowLearner):
        known = dict(zip(pool.metrics, map(float, values), strict=False))
        return dict.fromkeys([*pool.metrics, *own]) | known
    truth, predicted = _held_out(learner, fit, rng)
    return _named(pool, values + _errors(pool, truth, predicted), own, truth, predicted)


def _held_out(learner: Learner, fit: Fit, rng: np.random.Generator) -> tuple[Array, Array]:
    if isinstance(fit.model, LeavesOut):
        return fit.labels, fit.model.left_out(fit.rows).mean(axis=1)
    order, parts = rng.permutation(len(fit.rows)), []
    costly = len(order) > _MOST or isinstance(learner, WarmLearner)
    folds = np.array_split(order, FOLDS)[: 1 if costly else FOLDS]
    for fold in progress.track(folds, "Cross-validating"):
        rest = np.setdiff1d(order, fold)
        model = learner.fit(fit.rows[rest], fit.labels[rest], rng)
        parts.append(model.predict(fit.rows[fold]).mean(axis=1))
    return fit.labels[np.concatenate(folds)], np.concatenate(parts)


def _errors(pool: Pool, truth: Array, predicted: Array) -> list[Any]:
    if not pool.classes:
        return [np.sqrt(np.mean((predicted - truth) ** 2))]
    right = (predicted.argmax(axis=1) == truth) & np.isfinite(predicted).all(axis=1)
    return [right.mean(), np.mean([right[truth == c].mean() for c in np.unique(truth)])]


def _named(
    pool: Pool, values: list[Any], own: Mapping[str, Any], truth: Array, predicted: Array
) -> dict[str, float | None]:
    metrics = dict(zip(pool.metrics, values, strict=True))
    if pool.classes:
        truth = truth.astype(int)
    else:
        truth, predicted = pool.scale.decode(truth.astype(float)), pool.scale.decode(predicted)
    for name, metric in own.items():
        with blaming(f"The metric {name}"):
            metrics[name] = float(usercode.load(metric)(truth, predicted))
    return {name: float(value) if np.isfinite(value) else None for name, value in metrics.items()}
