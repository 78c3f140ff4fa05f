"""Scores: plain functions of arrays that give one number an item.

Every measure of uncertainty is high where the model is unsure. `probabilities` is (items, classes)
and `samples` is (items, members, classes), or (items, members) for values.
"""

import numpy as np

from aal_dash.core.errors import Error
from aal_dash.core.types import Array
from aal_dash.loop.arrays import Held, beside, cast, host, namespace, two_highest

_CHUNK = 16_384


def entropy(probabilities: Held) -> Held:
    """In nats, with 0 log 0 taken as 0."""
    xp = namespace(probabilities)
    logs = xp.log(xp.where(probabilities == 0, 1, probabilities))
    return 0.0 - (probabilities * logs).sum(-1)


def least_confidence(probabilities: Held) -> Held:
    return 1 - namespace(probabilities).amax(probabilities, 1)


def smallest_margin(probabilities: Held) -> Held:
    """One minus the gap between the two likeliest classes."""
    one, other = two_highest(probabilities).T
    return 1 - abs(one - other)


def largest_margin(probabilities: Held) -> Held:
    """One minus the gap between the likeliest class and the least likely."""
    xp = namespace(probabilities)
    return 1 - (xp.amax(probabilities, 1) - xp.amin(probabilities, 1))


def mean(samples: Held) -> Held:
    return samples.mean(1)


def variance(samples: Held) -> Held:
    """Between members. For classes it is summed over the probabilities."""
    _need_committee(samples)
    return namespace(samples).var(samples, 1, correction=0).reshape(len(samples), -1).sum(1)


def disagreement(samples: Held) -> Held:
    """The Jensen-Shannon divergence: each member's KL divergence from their mean, averaged."""
    _need_committee(samples)
    return (entropy(mean(samples)) - entropy(samples).mean(1)).clip(0)


def cosine_distance(features: Held, train_features: Held) -> Held:
    """To the training set's mean feature. A zero vector is at distance 1 from everything."""
    xp, centre = namespace(features), train_features.mean(0)
    norms = xp.sqrt(xp.einsum("ij,ij->i", features, features)) * xp.linalg.norm(centre)
    return 1 - features @ centre / xp.where(norms == 0, 1, norms)


def centroid_distance(features: Held, train_features: Held, k: int, seed: int) -> Array:
    """Euclidean, to the nearest of the training set's k-means centroids."""
    from sklearn.cluster import KMeans
    from threadpoolctl import threadpool_limits

    xp, train, distances = namespace(features), host(train_features), np.full(len(features), np.nan)
    train = train[np.isfinite(train).all(axis=1)]
    if (k := min(k, len(np.unique(train, axis=0)))) == 0:
        return distances
    with threadpool_limits(1):  # threads would add up in any order, and a resumed run would differ
        centres = KMeans(k, n_init=1, random_state=seed).fit(train).cluster_centers_
    finite = np.flatnonzero(host(xp.isfinite(features).all(1)))
    for start in range(0, len(finite), _CHUNK):
        x = cast(features[rows := finite[start : start + _CHUNK]], "float64")
        there = beside(x, centres)
        nearest = xp.amin((there**2).sum(1) - 2 * (x @ there.T), 1)
        distances[rows] = host(xp.sqrt((xp.einsum("ij,ij->i", x, x) + nearest).clip(0)))
    return distances


def _need_committee(samples: Held) -> None:
    if samples.shape[1] < 2:
        raise Error("One member cannot disagree: this score needs a committee or MC dropout.")
