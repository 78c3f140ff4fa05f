"""What the sources say of added and deleted items, as numbers."""

import numpy as np

from aal_dash.core.history import Stays
from aal_dash.core.task import Pool
from aal_dash.core.types import Array
from aal_dash.viz.frames import Groups


def remoteness(features: Array, labels: Array, groups: Groups) -> Array:
    """Each item's distance from its group's centroid, over the group's mean. NaN if unknown."""
    codes, size = groups.codes(labels), len(groups.names) + 1
    counts = np.maximum(np.bincount(codes, minlength=size), 1)
    squares = np.zeros(len(codes))
    for column in features.T:
        squares += (column - (np.bincount(codes, column, size) / counts)[codes]) ** 2
    means = np.bincount(codes, distances := np.sqrt(squares), size) / counts
    means[-1] = 0
    return np.asarray(distances / np.where(means > 0, means, np.nan)[codes])


def survival(since: Array, until: Array, round: int) -> Array:
    """Kaplan and Meier's share of stays that outlast each number of rounds. One that still lasts
    counts for as long as it has been seen."""
    ages = np.minimum(until, round) - since
    at_risk = np.bincount(ages)[::-1].cumsum()[::-1]
    return np.asarray(np.cumprod(1 - np.bincount(ages, until <= round) / at_risk))


def explored(pool: Pool, stays: Stays, rounds: int) -> Array:
    """(rounds, 2): how many distinct drugs and targets have been in training."""
    assert pool.pairs is not None
    firsts = (np.unique(side, return_index=True)[1] for side in pool.pairs[stays.row].T)
    return np.column_stack([np.bincount(stays.since[f], minlength=rounds).cumsum() for f in firsts])
