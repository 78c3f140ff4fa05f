"""A run of any size whose learner takes next to no time, so that all else shows."""

from pathlib import Path

import numpy as np
from sklearn.naive_bayes import GaussianNB

import aal_dash as ad


def quick_run(folder: Path, size: int, seed: int = 10, batch: int = 64) -> ad.Run:
    rng, y = np.random.default_rng(seed), np.arange(size + 2000) % 10
    x = (2 * rng.normal(size=(10, 8))[y] + rng.normal(size=(len(y), 8))).astype(np.float32)
    task = ad.Arrays(x[:size], y[:size], test=(x[size:], y[size:]))
    policies = {"add": ad.Top("entropy", batch), "delete": ad.Random(max(batch // 8, 1))}
    return ad.Run(folder, task, ad.Recipe(learner=GaussianNB(), start=64, **policies), seed)
