"""Batches that cover the model's features. Those that compare candidates do so on a sample."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import euclidean_distances
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from aal_dash.core.events import Pick
from aal_dash.core.streams import draw_seed
from aal_dash.core.types import Rows
from aal_dash.loop import scores
from aal_dash.loop.arrays import Held, beside, cast, host, namespace
from aal_dash.loop.diverse import herd
from aal_dash.loop.evidence import Evidence

SAMPLE = 3000
_WIDE_SAMPLE = 100_000  # for methods whose work grows only in step with the candidates
_FARTHEST, _BLOCK = 1024, 256
_CLUSTERS, _NEIGHBOURS = 500, 20  # TypiClust's own
_NARROWING = 30  # labels a class, with which the share of the pool in play falls by a factor e


def sampled(
    evidence: Evidence, n: int, rng: np.random.Generator, size: int = _WIDE_SAMPLE
) -> tuple[Rows, Held, Held]:
    """Some candidates in random order, their features, and those of the training set."""
    some = rng.permutation(len(evidence))[: max(size, 2 * n)]
    both = evidence._of(some).features, evidence.train_features
    return some, _finite(both[0]), _finite(both[1])


def _finite(features: Held) -> Held:
    xp, x = namespace(features), cast(features, "float32")
    return x if xp.isfinite(x).all() else xp.nan_to_num(x, posinf=0, neginf=0)


def coreset(evidence: Evidence, n: int, rng: np.random.Generator) -> list[Pick]:
    """Sener and Savarese, 2018: k-centre greedy. Distances only fall, so it picks among the
    farthest few for as long as no other could be farther, and only then passes over them all."""
    some, x, train = sampled(evidence, n, rng)
    xp, picks = namespace(x), list[Pick]()
    squares = xp.einsum("ij,ij->i", x, x)

    def nearest(centres: Held) -> Held:
        products = (2 * centres) @ x.T
        products -= xp.einsum("ij,ij->i", centres, centres)[:, None]
        return (squares - xp.amax(products, 0)).clip(0)

    apart, fresh = beside(x, np.full(len(x), np.inf)), train
    while len(picks) < n:
        for first in range(0, len(fresh), _BLOCK):
            xp.minimum(apart, nearest(fresh[first : first + _BLOCK]), out=apart)
        few = np.argpartition(-host(apart), min(_FARTHEST, len(x)) - 1)[:_FARTHEST]
        theirs, own, left = (host(each[few]) for each in (x, squares, apart))
        floor, chosen = max(left.min(), 0), []
        while len(picks) < n and left[i := left.argmax()] >= floor:
            picks.append((int(some[few[i]]), "unusual", float(left[i]) ** 0.5))
            chosen.append(int(few[i]))
            left = np.minimum(left, (own + own[i] - 2 * (theirs @ theirs[i])).clip(0))
            left[i] = -1
        apart[chosen], fresh = -1, x[chosen]
    return picks


def typiclust(evidence: Evidence, n: int, rng: np.random.Generator) -> list[Pick]:
    """Hacohen and others, 2022: the densest item of each large cluster that has fewest labels."""
    some, x, train = sampled(evidence, n, rng, SAMPLE)
    train = rng.permutation(train)[:SAMPLE]
    points = normalize(np.r_[x, train])
    k = min(len(train) + n, _CLUSTERS)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):  # of equal items
        cluster = KMeans(k, n_init=1, max_iter=20, random_state=draw_seed(rng)).fit_predict(points)
    sizes, labelled = (np.bincount(each, minlength=k) for each in (cluster, cluster[len(x) :]))
    left, picks = cluster[: len(x)].copy(), list[Pick]()
    for _ in range(n):
        spent = np.bincount(left[left >= 0], minlength=k) == 0
        chosen = np.lexsort([-sizes, labelled, sizes <= 5, spent])[0]
        members, density = np.flatnonzero(left == chosen), np.zeros(1)
        if len(members) > 1:
            index = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(members) // 2))
            density = 1 / (index.fit(points[members]).kneighbors()[0].mean(axis=1) + 1e-5)
        left[i := members[density.argmax()]] = -1
        labelled[chosen] += 1
        picks.append((int(some[i]), "typical", float(density.max())))
    return picks


def maxherding(evidence: Evidence, n: int, rng: np.random.Generator) -> list[Pick]:
    """Bae and others, 2024: each pick adds most to a kernel's coverage of the pool."""
    some, x, train = sampled(evidence, n, rng, SAMPLE)
    picked = herd(x, train, n, np.ones(len(x)))
    return [(int(some[i]), "diverse", gain) for i, gain in picked]


def narrowing(evidence: Evidence, n: int, rng: np.random.Generator) -> list[Pick]:
    """Herding over the most uncertain share of the pool, which shrinks as the labels grow."""
    fit = evidence._fit
    share = np.exp(-len(fit.rows) / (_NARROWING * (fit.inputs.classes or 10)))
    if fit.inputs.classes:
        doubt = np.nan_to_num(host(scores.smallest_margin(evidence.mean)))
        share = min(share, 2 * np.mean(doubt > 0.5))  # a model that is soon sure narrows sooner
    else:
        doubt = np.nan_to_num(
            host(namespace(evidence.samples).std(evidence.samples, 1, correction=0))
        )
    order = rng.permutation(len(doubt))
    unsure = order[np.argsort(-doubt[order])[: max(10 * n, int(share * len(doubt)))]]
    some, x, train = sampled(evidence._of(unsure), n, rng, SAMPLE)
    weights = doubt[unsure[some]] / (doubt.max() or 1) + 1e-6
    picked = herd(x, train, n, weights)
    word = "diverse" if share > 0.25 else "uncertain"
    return [(int(unsure[some[i]]), word, float(doubt[unsure[some[i]]])) for i, _ in picked]


def redundant(evidence: Evidence, n: int, rng: np.random.Generator) -> list[Pick]:
    """Those nearest to another of the same label. Of two twins, one always stays."""
    fit, rows = evidence._fit, evidence._rows
    train = _finite(evidence.train_features)
    at = np.argsort(fit.rows)[np.searchsorted(np.sort(fit.rows), rows)]
    slack = 0 if fit.inputs.classes else fit.labels.std() / 4  # values this close count as the same
    twin, apart = np.zeros(len(at), int), np.zeros(len(at))
    for part in np.array_split(np.arange(len(at)), -(-len(at) // 256)):
        distances = euclidean_distances(train[at[part]], train)
        distances[abs(fit.labels[at[part], None] - fit.labels) > slack] = np.inf
        distances[np.arange(len(part)), at[part]] = np.inf
        twin[part], apart[part] = distances.argmin(axis=1), distances.min(axis=1)
    picks, settled = list[Pick](), set[int]()
    for i in np.lexsort([rng.random(len(at)), apart]):
        if len(picks) < n and np.isfinite(apart[i]) and not {at[i], twin[i]} & settled:
            picks.append((int(i), "redundant", float(apart[i])))
            settled |= {at[i], twin[i]}
    return picks
