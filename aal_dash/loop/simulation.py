"""The oracle of a simulation: the stored truth, wrong on purpose where the task has noise."""

from typing import Any

import numpy as np

from aal_dash.core.events import Told
from aal_dash.core.streams import stream
from aal_dash.core.task import Pool


def simulate(pool: Pool, rows: list[int], seed: int) -> Told:
    """The seed alone decides which items are wrong and how, so all recipes meet the same ones."""
    labels, source = pool.truth[rows], np.array(rows)
    if pool.noise:
        rng = stream(seed, 0, "noise")
        wrong = rng.permutation(len(pool))[rows] < round(pool.noise * len(pool))
        if count := len(pool.classes):  # any other class
            labels = (labels + wrong * rng.integers(1, count, len(pool))[rows]) % count
        else:  # another item's value, as when two samples are mixed up
            source = (source + wrong * rng.integers(1, len(pool), len(pool))[rows]) % len(pool)
            labels = pool.truth[source]
    bounds: Any = [""] * len(rows) if pool.bounds is None else pool.bounds[source].tolist()
    told = zip(rows, pool.spell(labels), map(pool.scale.flip, bounds), strict=True)
    return Told(answers=[(row, "measurement", label, bound, "") for row, label, bound in told])
