"""Picks that spread over the inputs, for when the labels have nothing to teach yet."""

import numpy as np

from aal_dash.core.task import Inputs
from aal_dash.core.types import Array, Rows
from aal_dash.loop.arrays import Held, beside, cast, host, namespace

_CANDIDATES, _COVERED, _WIDTH = 3000, 2000, 256  # samples and a projection keep it quick
_ANGLES = 32  # from so many features up, direction says more than length


def diverse(
    inputs: Inputs, among: Rows, covered: Rows, n: int, rng: np.random.Generator
) -> list[int]:
    # At most half, or on a small pool every seed would give the same picks.
    among = rng.permutation(among)[: max(min(_CANDIDATES, len(among) // 2), 2 * n)]
    n = min(n, len(among))
    if inputs.pairs:
        return among[_least_tried(inputs.x[among], inputs.x[covered], n)].tolist()  # type: ignore[no-any-return]
    rows = np.r_[among, rng.permutation(covered)[:_COVERED]]
    x = inputs.x[rows].reshape(len(rows), -1)
    x = x - x.mean(axis=0, dtype=float)
    if inputs.x.dtype != np.uint8:
        x /= np.maximum(x.std(axis=0), 1e-12)
    if x.shape[1] > 4 * _WIDTH:
        x = x @ rng.standard_normal((x.shape[1], _WIDTH))
    picked = herd(x[: len(among)], x[len(among) :], n, np.ones(len(among)))
    return [int(among[i]) for i, _ in picked]


def herd(x: Held, covered: Held, n: int, weights: Array) -> list[tuple[int, float]]:
    """An item is covered by its likeness to the nearest label. Each pick is the one that adds most
    to the weighted sum of that, and comes with what it added."""
    xp = namespace(x)
    centre, size = x.mean(0), float(xp.sqrt(xp.var(x, 0, correction=0).sum())) or 1
    x, covered = (cast((each - centre) / size, "float32") for each in (x, covered))
    if x.shape[1] >= _ANGLES:
        x, covered = (e / xp.sqrt((e * e).sum(1))[:, None].clip(1e-9) for e in (x, covered))
    judges, shares = x[:_CANDIDATES], beside(x, weights[:_CANDIDATES])

    def likeness(some: Held) -> Held:
        apart = 2 * some @ judges.T - xp.square(judges).sum(1)
        apart -= xp.square(some).sum(1)[:, None]
        return xp.exp(apart / 2, out=apart) * shares

    cover, total = xp.zeros_like(shares), float(shares.sum())
    for start in range(0, len(covered), 1024):
        cover = xp.maximum(cover, xp.amax(likeness(covered[start : start + 1024]), 0))
    offers = likeness(x)
    # A gain can only fall, so an old one is a ceiling, and few need working out again.
    ceilings, picks = np.full(len(x), np.inf), list[tuple[int, float]]()
    while len(picks) < n:
        best = np.argpartition(-ceilings, min(64, len(x)) - 1)[:64]
        best = best[ceilings[best] >= 0]
        ceilings[best] = host((offers[best] - cover).clip(0).sum(1))
        if ceilings[i := int(best[ceilings[best].argmax()])] >= ceilings.max():
            picks.append((i, float(ceilings[i] / total)))
            cover, ceilings[i] = xp.maximum(cover, offers[i]), -1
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
