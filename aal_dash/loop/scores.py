"""Scores: plain functions of arrays that give one number an item.

Every measure of uncertainty is high where the model is unsure. `probabilities` is (items, classes)
and `samples` is (items, members, classes), or (items, members) for values.
"""

import numpy as np

from aal_dash.core.errors import Error
from aal_dash.core.types import Array

_CHUNK = 16_384


def entropy(probabilities: Array) -> Array:
    """In nats, with 0 log 0 taken as 0."""
    logs = np.log(np.where(probabilities == 0, 1, probabilities))
    return np.asarray(0.0 - (probabilities * logs).sum(axis=-1))


def least_confidence(probabilities: Array) -> Array:
    return np.asarray(1 - probabilities.max(axis=1))


def smallest_margin(probabilities: Array) -> Array:
    """One minus the gap between the two likeliest classes."""
    second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
    return np.asarray(1 - (first - second))


def largest_margin(probabilities: Array) -> Array:
    """One minus the gap between the likeliest class and the least likely."""
    return np.asarray(1 - np.ptp(probabilities, axis=1))


def mean(samples: Array) -> Array:
    return np.asarray(samples.mean(axis=1))


def variance(samples: Array) -> Array:
    """Between members. For classes it is summed over the probabilities."""
    _need_committee(samples)
    return np.asarray(samples.var(axis=1).reshape(len(samples), -1).sum(axis=1))


def disagreement(samples: Array) -> Array:
    """The Jensen-Shannon divergence: each member's KL divergence from their mean, averaged."""
    _need_committee(samples)
    return np.asarray(np.maximum(entropy(mean(samples)) - entropy(samples).mean(axis=1), 0))


def cosine_distance(features: Array, train_features: Array) -> Array:
    """To the training set's mean feature. A zero vector is at distance 1 from everything."""
    centre = train_features.mean(axis=0)
    norms = np.sqrt(np.einsum("ij,ij->i", features, features)) * np.linalg.norm(centre)
    return np.asarray(1 - features @ centre / np.where(norms == 0, 1, norms))


def centroid_distance(features: Array, train_features: Array, k: int, seed: int) -> Array:
    """Euclidean, to the nearest of the training set's k-means centroids."""
    from sklearn.cluster import KMeans
    from threadpoolctl import threadpool_limits

    distances = np.full(len(features), np.nan)
    train_features = train_features[np.isfinite(train_features).all(axis=1)]
    k = min(k, len(np.unique(train_features, axis=0)))
    if k == 0:
        return distances
    with threadpool_limits(1):  # threads would add up in any order, and a resumed run would differ
        kmeans = KMeans(k, n_init=1, random_state=seed).fit(train_features)
    finite = np.flatnonzero(np.isfinite(features).all(axis=1))
    for start in range(0, len(finite), _CHUNK):
        rows = finite[start : start + _CHUNK]
        distances[rows] = kmeans.transform(features[rows]).min(axis=1)
    return distances


def _need_committee(samples: Array) -> None:
    if samples.shape[1] < 2:
        raise Error("One member cannot disagree: this score needs a committee or MC dropout.")
