"""How a campaign is going, in words, though there is no truth to measure it on."""

import numpy as np

from aal_dash.core.goal import LOWER_IS_BETTER
from aal_dash.core.history import History
from aal_dash.viz.words import metric_label, number

CAVEAT = (
    "This is estimated from the labels bought. They are not a random sample, so it may be too "
    "good or too bad for the rest of the pool."
)
PLATEAU = 4  # rounds, each with at least half a batch of new labels
_GAIN = 0.01  # of an accuracy; for other metrics, of the labels' standard deviation


def outlook(history: History, batch: int) -> list[str]:
    pool = history.pool
    if not (pool.campaign and history.rounds):
        return []
    known = {name: value for name, value in history.closed().metrics.items() if value is not None}
    figures = [f"{metric_label(pool, name)}: {number(value)}" for name, value in known.items()]
    lines = ["; ".join(figures[:2]) + "."] if figures else []
    lines += [CAVEAT] if any(name.startswith("cv_") for name in known) else []
    if since := plateau(history, batch):
        lines.append(f"The last {since:,} labels brought no gain. Consider stopping.")
    return lines


def plateau(history: History, batch: int) -> int:
    """How many labels were bought with no gain in the first metric, if that is many."""
    pool, metric = history.pool, history.pool.metrics[0]
    sign = -1 if metric in LOWER_IS_BETTER else 1
    gain = _GAIN * (1 if pool.classes else np.nanstd(history.labels))
    best, since, last, idle = -np.inf, 0, 0, 0
    # An estimate from a first handful of labels is often lucky, so the first round sets no record.
    for closed in history.rounds[metric != "best" :]:
        if (value := closed.metrics[metric]) is None:
            continue
        if sign * value > best + gain:
            best, since, last, idle = sign * value, closed.bought, closed.bought, 0
        elif 2 * (closed.bought - last) >= batch:
            last, idle = closed.bought, idle + 1
    return history.closed().bought - since if idle >= PLATEAU else 0
