"""Picks that spread over the inputs, for when the labels have nothing to teach yet."""

import numpy as np

from aal_dash.core.task import Inputs
from aal_dash.core.types import Array, Rows

_CANDIDATES, _COVERED, _WIDTH = 10_000, 2000, 64  # samples and a projection keep it quick


def diverse(
    inputs: Inputs, among: Rows, covered: Rows, n: int, rng: np.random.Generator
) -> list[int]:
    among = rng.permutation(among)[: max(_CANDIDATES, n)]
    n = min(n, len(among))
    if inputs.pairs:
        return among[_least_tried(inputs.x[among], inputs.x[covered], n)].tolist()  # type: ignore[no-any-return]
    rows = np.r_[among, rng.permutation(covered)[:_COVERED]]
    x = inputs.x[rows].reshape(len(rows), -1)
    if x.dtype != np.uint8:
        x = x / np.maximum(x.std(axis=0, dtype=float), 1e-12)
    if x.shape[1] > _WIDTH:
        x = x @ rng.standard_normal((x.shape[1], _WIDTH), np.float32)
    return among[_far_apart(x.astype(np.float32), len(among), n, rng)].tolist()  # type: ignore[no-any-return]


def _far_apart(x: Array, candidates: int, n: int, rng: np.random.Generator) -> list[int]:
    """As k-means++ begins: each is drawn by its squared distance from all that is covered."""
    distance, picks = np.full(candidates, np.inf), list[int]()
    for i in range(candidates - len(x), n):
        if i >= 0:
            weights = distance + 1e-12  # equal items still have a chance
            weights[picks] = 0
            picks.append(int(rng.choice(candidates, p=weights / weights.sum())))
        point = x[picks[-1] if picks else i]
        distance = np.minimum(distance, np.square(x[:candidates] - point).sum(axis=1))
    return picks


def _least_tried(pairs: Array, covered: Array, n: int) -> list[int]:
    """Each is the pair whose drug and target have been tried least."""
    tried, picks = np.zeros(len(pairs)), list[int]()
    for side, done in zip(pairs.T, covered.T, strict=True):
        tried += np.bincount(done, minlength=side.max() + 1)[side]
    for _ in range(n):
        picks.append(int(tried.argmin()))
        tried += (pairs == pairs[picks[-1]]).sum(axis=1)
        tried[picks[-1]] = np.inf
    return picks
