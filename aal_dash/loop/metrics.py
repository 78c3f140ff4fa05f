"""How good a round's model is. With the oracle, this is the only part that sees the truth."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from aal_dash.core import usercode
from aal_dash.core.errors import blaming
from aal_dash.core.task import Task
from aal_dash.core.types import Array
from aal_dash.loop.evidence import Fit
from aal_dash.loop.policies import best

Metric = Callable[[Array, Array], float]


def measure(
    task: Task, own: Mapping[str, Any], fit: Fit, bought: Array, rng: np.random.Generator
) -> dict[str, float | None]:
    """A search is scored over its whole pool, and any other task on its test set."""
    pool = task.pool
    if pool.top_k:
        truth, predicted = pool.truth, fit.samples.mean(axis=1)
        values = [pool.top[best(predicted, pool.top_k, rng)].mean(), pool.top[bought].sum()]
    else:
        truth, predicted = task.test_labels, fit.model.predict(task.test_rows).mean(axis=1)
        if pool.classes:
            right = (predicted.argmax(axis=1) == truth) & np.isfinite(predicted).all(axis=1)
            values = [right.mean(), np.mean([right[truth == c].mean() for c in np.unique(truth)])]
        else:
            values = [np.sqrt(np.mean((predicted - truth) ** 2))]
    metrics = dict(zip(pool.metrics, values, strict=True))
    truth = truth.astype(int if pool.classes else float)
    for name, metric in own.items():
        with blaming(f"The metric {name}"):
            metrics[name] = float(usercode.load(metric)(truth, predicted))
    return {name: float(value) if np.isfinite(value) else None for name, value in metrics.items()}
