"""Batches by what a label would teach the model's last layer."""

from typing import Any

import numpy as np
from sklearn.utils.extmath import randomized_svd

from aal_dash.core.events import Pick
from aal_dash.core.streams import draw_seed
from aal_dash.core.types import Array
from aal_dash.loop import scores
from aal_dash.loop.arrays import Held, beside, cast, host, namespace
from aal_dash.loop.evidence import Evidence
from aal_dash.loop.methods.covering import SAMPLE, sampled

_DRAWS, _AXES, _PROPOSALS = 16, 64, 256
_WEIGHTS, _LIKELIEST = 320, 4  # BAIT's last layer is cut to so many weights, and outcomes


def bald(evidence: Evidence, n: int, rng: np.random.Generator) -> list[Pick]:
    """Houlsby and others, 2011. A lone model gets members by a Laplace fit of its last layer."""
    some, x, train = sampled(evidence, n, rng)
    xp = namespace(x)
    samples = xp.nan_to_num(evidence.samples[some])
    if samples.shape[1] > 1:
        gain = scores.disagreement(samples) if samples.ndim == 3 else scores.variance(samples)
    else:
        x, train = _leading(x, train, _AXES, rng)
        gain = ((x @ beside(x, np.linalg.inv(host(train.T @ train) + np.eye(x.shape[1])))) * x).sum(
            1
        )
        if samples.ndim == 3:
            half = rng.standard_normal((_DRAWS // 2, samples.shape[2]), np.float32)
            draws = beside(gain, np.r_[half, -half])
            for part in (slice(first, first + 2048) for first in range(0, len(x), 2048)):
                logits = xp.log(samples[part] + 1e-12) + 2 * xp.sqrt(gain[part, None, None]) * draws
                odds = xp.exp(logits - xp.amax(logits, 2)[..., None])
                gain[part] = scores.disagreement(odds / odds.sum(2)[..., None])
    gain = host(gain)
    return [(int(some[i]), "uncertain", float(gain[i])) for i in np.argsort(-gain)[:n]]


def badge(evidence: Evidence, n: int, rng: np.random.Generator) -> list[Pick]:
    """Ash and others, 2020: k-means++ on gradients. One is an error times the features, and it is
    kept as those two factors. For values, the committee's spread stands for the error."""
    some, x, _ = sampled(evidence, n, rng)
    xp = namespace(x)
    samples = xp.nan_to_num(evidence.samples[some])
    if samples.ndim == 3:
        error = samples.mean(1)
        error[np.arange(len(x)), error.argmax(1)] -= 1
    else:
        error = (
            xp.std(samples, 1, correction=0)[:, None] if samples.shape[1] > 1 else samples * 0 + 1
        )
    squares = xp.einsum("ij,ij->i", x, x) * cast(xp.einsum("ij,ij->i", error, error), "float64")

    @np.errstate(invalid="ignore")  # all is finite, but OpenBLAS raises the flag on short rows
    def between(a: Any, b: list[int]) -> Array:
        products = (x[b] @ x[a].T) * (error[b] @ error[a].T)
        return host((squares[a] + xp.amin(squares[b][:, None] - 2 * products, 0)).clip(1e-30))

    # Distances only fall. So an item is drawn by its old one, and kept with the chance new over
    # old: the same law, with a pass over the pool only when many draws are turned down.
    apart, chosen, known = np.full(len(x), np.inf), [int(squares.argmax())], 0
    while len(chosen) < n:
        apart = np.minimum(apart, between(slice(None), chosen[known:]))
        apart[chosen], known = 0, len(chosen)
        for i in rng.choice(len(x), _PROPOSALS, p=apart / apart.sum()).tolist():
            if len(chosen) == n:
                break
            new = between([i], chosen[known:])[0] if chosen[known:] else apart[i]
            if i not in chosen[known:] and rng.random() * apart[i] < new:
                chosen.append(i)
    sizes = (host(squares[chosen]) ** 0.5).tolist()
    return [(int(some[i]), "uncertain", size) for i, size in zip(chosen, sizes, strict=True)]


def bait(evidence: Evidence, n: int, rng: np.random.Generator) -> list[Pick]:
    """Ash and others, 2021: lower tr(M⁻¹F), for the Fisher information M of the labels and F of
    the pool. It adds 2n greedily, then takes back the n that it misses least."""
    some, x, train = sampled(evidence, n, rng, SAMPLE // 2)
    fit = evidence._fit
    x, train = _leading(x, train, max(2, _WEIGHTS // max(fit.inputs.classes, 5)), rng)
    pool, known = _fisher(x, evidence.mean[some]), _fisher(train, fit.mean[fit.rows])
    flat, known = (each.reshape(-1, each.shape[2]) for each in (pool, known))
    wanted = flat.T @ flat / len(x)
    # `left` is the pool's factors times M⁻¹, and `right` is that times F. Both follow each step.
    left = pool @ np.linalg.inv(known.T @ known + np.eye(len(wanted)))
    right, identity = left @ wanted, np.eye(pool.shape[1])
    chosen, gains = np.zeros(len(x), bool), np.zeros(len(x))
    extra = min(n, len(x) - n)
    for sign in [1] * (n + extra) + [-1] * extra:
        among = np.flatnonzero(chosen == (sign < 0))
        at = slice(None) if sign > 0 else among
        inner = np.linalg.inv(sign * identity + left[at] @ pool[at].mT)
        gains[at] = np.einsum("ijk,ijk->i", inner, right[at] @ left[at].mT)
        chosen[i := among[gains[among].argmax()]] = sign > 0
        step = (flat @ left[i].T @ np.linalg.inv(sign * identity + left[i] @ pool[i].T)).reshape(
            len(x), len(identity), -1
        )
        left, right = left - step @ left[i], right - step @ right[i]
    picked = np.flatnonzero(chosen)
    order = picked[np.argsort(-abs(gains[picked]))]
    return [(int(some[i]), "informative", float(abs(gains[i]))) for i in order]


def _fisher(x: Array, p: Array) -> Array:
    """(items, outcomes, weights): V such that an item's information is VᵀV."""
    if p.ndim == 1:
        return x[:, None].astype(float)
    p = np.nan_to_num(p).astype(float)
    likeliest = np.argsort(-p, axis=1)[:, :_LIKELIEST]
    errors = (likeliest[:, :, None] == np.arange(p.shape[1])) - p[:, None]
    errors *= np.sqrt(np.take_along_axis(p, likeliest, axis=1))[:, :, None]
    return np.asarray(errors[..., None] * x[:, None, None]).reshape(*likeliest.shape, -1)


def _leading(x: Held, train: Held, axes: int, rng: np.random.Generator) -> tuple[Held, Held]:
    """Both along the candidates' main axes, with a mean square of 1, and a constant."""
    xp, centre = namespace(x), x[:SAMPLE].mean(0)
    basis = randomized_svd(host(x[:SAMPLE] - centre), axes - 1, random_state=draw_seed(rng))[2].T
    both = [(each - centre) @ beside(x, basis) for each in (x, train)]
    size = float(xp.sqrt((both[0] ** 2).mean())) or 1
    x, train = (xp.column_stack([each / size, xp.ones_like(each[:, 0])]) for each in both)
    return cast(x, "float64"), cast(train, "float64")
