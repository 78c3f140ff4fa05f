"""From features to two dimensions. This is for display only, and no policy sees it."""

from typing import Any

import numpy as np

from aal_dash.core import progress
from aal_dash.core.layout import Layout
from aal_dash.core.task import Pool, Task
from aal_dash.core.types import Array

NEIGHBOURS = 15  # that pull on an item, all equally
_COMPONENTS = 16  # kept of a PCA, to measure distances in
_STEPS = 100  # with the pull exaggerated, and as many without
_SAMPLE = 5000
_CHUNK = 8192


def pca(features: Array, what: str) -> Layout:
    points = _reduce(features, _COMPONENTS)
    return Layout(points[:, :2], f"PCA of {what}", points[:, 2:] / (points[:, 0].std() or 1))


def tsne(features: Array, what: str) -> Layout:
    from openTSNE import TSNEEmbedding, affinity, initialization

    points, rows = _reduce(features, 50), np.ascontiguousarray(features)
    # Equal items share a place. Given many of them, t-SNE would find no neighbours to scale by.
    whole = rows.view(f"V{rows[0].nbytes}").ravel()  # not `points`, where rounding parts them
    _, first, copy_of = np.unique(whole, return_index=True, return_inverse=True)
    if len(first) <= 10:
        return Layout(
            points[first[copy_of], :2], f"PCA of {what}: too few distinct items for t-SNE"
        )
    count = min(NEIGHBOURS, (len(first) - 1) // 3)
    graph = _neighbours(points[first], count)
    xy = TSNEEmbedding(
        initialization.jitter(
            initialization.rescale(points[first, :2].astype(float)), random_state=0
        ),
        affinity.PrecomputedAffinities(graph + graph.T),
        negative_gradient_method="bh" if len(first) < 2000 else "fft",
        random_state=0,
    )
    steps = iter(range(10, 10**6, 10))
    watched = {"callbacks": lambda *_: progress.report("fitting", next(steps), 2 * _STEPS)}
    for exaggeration in (12, 1):
        xy.optimize(
            _STEPS,
            exaggeration=exaggeration,
            momentum=0.8,
            inplace=True,
            callbacks_every_iters=10,
            **watched,
        )
    return Layout(np.asarray(xy, np.float32)[copy_of], f"t-SNE ({count} neighbours) of {what}")


def _neighbours(points: Array, count: int) -> Any:
    """A sparse matrix of each item's nearest. The space is cut into regions around some of the
    items, and they are sought among those that have its region as one of their nearest few."""
    from scipy.sparse import csr_matrix
    from sklearn.neighbors import NearestNeighbors

    def nearest(some: Array, among: Array, k: int) -> Array:
        index = NearestNeighbors(n_neighbors=min(k, len(among)), algorithm="brute").fit(among)
        return np.asarray(index.kneighbors(some, return_distance=False))

    cuts = 1 if len(points) < _SAMPLE else int(len(points) ** 0.5) // 2
    regions = nearest(points, points[np.random.default_rng(0).choice(len(points), cuts, False)], 4)
    near = np.empty((len(points), count), np.intp)
    for region in progress.track(np.unique(regions[:, 0]).tolist(), "finding neighbours"):
        own, around = (np.flatnonzero((r == region).any(axis=1)) for r in (regions[:, :1], regions))
        around = around if len(around) > count else np.arange(len(points))
        near[own] = around[nearest(points[own], points[around], count + 1)[:, 1:]]  # not itself
    starts = np.arange(0, near.size + 1, count)
    return csr_matrix((np.ones(near.size), near.ravel(), starts), (len(points),) * 2)


def own_features(task: Task) -> tuple[Array, str]:
    """The features that need no model, and their name for a caption."""
    if task.pool.pairs is not None and task.pool.campaign:
        return _descriptors(task)
    if task.pool.pairs is not None:
        return _profiles(task.pool), "drug and target affinity profiles"
    x = task.x[: len(task.pool)].reshape(len(task.pool), -1)
    if task.inputs().images:
        return x, "the photos' pixels" if task.shape.colour else "pixels"
    if task.reading and "features" in task.reading:  # these are scaled already
        return x, "fingerprints" if task.reading["roles"]["smiles"] != "none" else "the columns"
    spread = x[:: -(-len(x) // 100_000)].std(axis=0)
    return x / np.where(spread > 0, spread, 1), "standardised features"


def _descriptors(task: Task) -> tuple[Array, str]:
    """With no truth: a pair as its drug's structure and its target's sequence, where known."""
    from aal_dash import molecules

    assert task.pool.pairs is not None
    rng, columns = np.random.default_rng(0), []
    sides = molecules.drug_descriptors(task.smiles), molecules.target_descriptors(task.sequences)
    for described, which, weight in zip(sides, task.pool.pairs.T, (1, 0.5), strict=True):
        points = rng.normal(0, 0.01, (described.shape[0], 4))
        if described.shape[1]:
            sketch = described @ rng.standard_normal((described.shape[1], 128), np.float32)
            leading = _reduce(sketch, 4)
            points[:, : leading.shape[1]] += leading
        columns.append((weight * _standard(points)).astype(np.float32)[which])
    known = [
        name for name, side in zip(("structures", "sequences"), sides, strict=True) if side.nnz
    ]
    return np.hstack(columns), " and ".join(known) or "random places for each drug and target"


def _profiles(pool: Pool) -> Array:
    """A pair as its drug's mean, its target's mean and their leading factors in what is left."""
    from scipy.sparse import csr_array
    from sklearn.utils.extmath import randomized_svd

    assert pool.pairs is not None
    left, columns = pool.truth - pool.truth.mean(), []
    for side in pool.pairs.T:
        means = np.bincount(side, left) / np.maximum(np.bincount(side), 1)
        columns.append(2 * _standard(means[side, None]))
        left = left - means[side]
    drug, target = pool.pairs.T
    u, _, vt = randomized_svd(csr_array((left, (drug, target))), 6, random_state=0)
    return np.hstack([*columns, _standard(u[drug]) / 2, _standard(vt.T[target]) / 2])


def _standard(columns: Array) -> Array:
    """Unit spread, with outliers drawn in so that they do not take the whole map."""
    centred = columns - columns.mean(axis=0)
    return np.asarray(np.arcsinh(centred / np.maximum(centred.std(axis=0), 1e-12)))


def _reduce(features: Array, width: int) -> Array:
    """The leading principal components, found on a sample; at least two, padded with zeros."""
    from sklearn.utils.extmath import randomized_svd

    sample = features[np.random.default_rng(0).permutation(len(features))[:_SAMPLE]]
    centre = sample.mean(axis=0, dtype=np.float32)
    centred = sample.astype(np.float32) - centre
    axes = randomized_svd(centred, min(width, *centred.shape), random_state=0)[2]
    chunks = (features[i : i + _CHUNK] for i in range(0, len(features), _CHUNK))
    points = np.concatenate([(chunk.astype(np.float32) - centre) @ axes.T for chunk in chunks])
    return np.pad(points, ((0, 0), (0, max(0, 2 - len(axes)))))
