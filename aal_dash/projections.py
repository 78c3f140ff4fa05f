"""From features to two dimensions. This is for display only, and no policy sees it."""

import numpy as np

from aal_dash.core import progress
from aal_dash.core.layout import Layout
from aal_dash.core.task import Pool, Task
from aal_dash.core.types import Array

LANDMARKS = 6000  # t-SNE is fitted on so many items, and the rest are placed among them
PERPLEXITY = 30
_COMPONENTS = 16  # kept of a PCA, to measure distances in
_SAMPLE = 5000
_CHUNK = 8192


def pca(features: Array, what: str) -> Layout:
    points = _reduce(features, _COMPONENTS)
    return Layout(points[:, :2], f"PCA of {what}", points[:, 2:] / (points[:, 0].std() or 1))


def tsne(features: Array, what: str) -> Layout:
    from openTSNE import TSNE

    points, rows = _reduce(features, 50), np.ascontiguousarray(features)
    # Equal items share a place. Given many of them, t-SNE would find no neighbours to scale by.
    whole = rows.view(f"V{rows[0].nbytes}").ravel()  # not `points`, where rounding parts them
    _, first, copy_of = np.unique(whole, return_index=True, return_inverse=True)
    if len(first) <= 10:
        return Layout(
            points[first[copy_of], :2], f"PCA of {what}: too few distinct items for t-SNE"
        )
    rng = np.random.default_rng(0)
    landmarks, others = np.split(rng.permutation(len(first)), [LANDMARKS])
    perplexity = min(PERPLEXITY, (len(landmarks) - 1) // 3)
    steps = iter(range(25, 10**6, 25))
    xy = np.empty((len(first), 2), np.float32)
    xy[landmarks] = TSNE(
        perplexity=perplexity,
        neighbors="exact",
        negative_gradient_method="bh",
        callbacks=lambda *_: progress.report("fitting", next(steps), 750),
        callbacks_every_iters=25,
        random_state=0,
    ).fit(points[first[landmarks]])
    caption = f"t-SNE (perplexity {perplexity}) of {what}"
    if len(others):
        xy[others] = _place(points[first[others]], points[first[landmarks]], xy[landmarks], rng)
        caption += f", fitted on {LANDMARKS:,} items"
    return Layout(xy[copy_of], caption)


def _place(points: Array, landmarks: Array, xy: Array, rng: np.random.Generator) -> Array:
    """Each point goes among its nearest landmarks, ignoring those across a gap in the map."""
    from sklearn.neighbors import NearestNeighbors

    index = NearestNeighbors(n_neighbors=5, algorithm="brute").fit(landmarks)
    spacing = NearestNeighbors(n_neighbors=4).fit(xy).kneighbors()[0][:, -1]
    placed = []
    for start in progress.track(range(0, len(points), _CHUNK), "placing items"):
        distance, near = index.kneighbors(points[start : start + _CHUNK])
        apart = np.linalg.norm(xy[near][:, :, None] - xy[near][:, None], axis=3)
        weight = 1 / (distance + 1e-9) ** 2
        each, medoid = np.arange(len(near)), np.einsum("nij,nj->ni", apart, weight).argmin(axis=1)
        weight *= apart[each, medoid] <= 6 * np.median(spacing)
        centre = np.einsum("nk,nkd->nd", weight / weight.sum(axis=1, keepdims=True), xy[near])
        placed.append(centre + rng.normal(0, 0.4 * np.median(spacing), centre.shape))
    return np.concatenate(placed)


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
