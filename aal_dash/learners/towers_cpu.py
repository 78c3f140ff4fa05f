"""An epoch of `Descent` for one member, compiled for the CPU.

Torch's step waits on memory: it passes some thirty times over all members' tensors. One member's
fit in a core's own cache, and here each pass between two matrix products is a single loop.
"""

import numpy as np

from aal_dash.core.types import Array
from aal_dash.learners.compiled import SMALL_IN_PLACE, ZERO, add, compiled

# A batch goes through in blocks of so many items. A product in place is twice as quick as one that
# copies both matrices first, and needs the second one untransposed. Elsewhere, larger blocks copy
# the weights less often.
BLOCK = 32 if SMALL_IN_PLACE else 64


@compiled
def epoch(
    rest: Array,
    push: Array,
    weights: tuple[Array, ...],
    speeds: tuple[Array, ...],
    pairs: Array,
    labels: Array,
    scratch: tuple[Array, Array, Array, Array],
    rate: float,
    momentum: float,
) -> None:
    """`weights` and `speeds` hold the two layers, then the four biases."""
    found, slopes, sums, work = scratch
    (batch, width), block, decay = found.shape[1:], work.shape[1], 1.0
    for first in range(0, len(labels), batch):
        rows, y = pairs[first : first + batch], labels[first : first + batch]
        lag = np.float32(rate * momentum / (1 - momentum) * decay)
        for i in range(len(y)):
            for side in range(2):
                row, out, bias = rows[i, side], found[side, i], weights[2 + 3 * side][0]
                resting, pushed = rest[row], push[row]
                for j in range(width):
                    out[j] = resting[j] + lag * pushed[j] + bias[j]
        sums[:] = 0
        for start in range(0, len(y), block):
            end, into = min(start + block, len(y)), slopes[min(start, 1)]
            h1, target = found[0, start:end], found[1, start:end]
            _block(h1, target, y[start:end], np.float32(2 / len(y)), weights, into, sums, work)
            if start:
                add(slopes[0].ravel(), np.float32(1), into.ravel())
        for k in range(6):
            _descend(weights[k], speeds[k], slopes[0, k] if k < 2 else sums[k - 2], rate, momentum)

        if momentum:
            decay *= momentum
            if decay < 1e-12:
                _fade(push, decay)
                for speed in speeds:
                    _fade(speed, 1.0)
                decay = 1.0
        for i in range(len(y)):
            for side in range(2):
                add(rest[rows[i, side]], np.float32(-rate / (1 - momentum)), found[side, i])
                if momentum:
                    add(push[rows[i, side]], np.float32(1 / decay), found[side, i])
    if momentum:
        _fade(push, decay)
        for speed in speeds:
            _fade(speed, 1.0)


@compiled
def _block(
    h1: Array,
    target: Array,
    y: Array,
    scale: np.float32,
    weights: tuple[Array, ...],
    slopes: Array,
    sums: Array,
    work: Array,
) -> None:
    """Forward and back. The looked-up rows `h1` and `target` are replaced by their gradients."""
    (w2, w3, _, b2, b3, _), (n, width) = weights, h1.shape
    h2, drug, g = work[0, :n], work[1, :n], work[2, :n]
    turned, back = work[3, :n].reshape(width, n), work[4, :n].reshape(width, n)
    for i in range(n):
        for j in range(width):
            h1[i, j] = max(h1[i, j], ZERO)
    np.dot(h1, w2, h2)
    for i in range(n):
        for j in range(width):
            h2[i, j] = max(h2[i, j] + b2[0, j], ZERO)
    np.dot(h2, w3, drug)
    for i in range(n):
        predicted = ZERO
        for j in range(width):
            predicted += (drug[i, j] + b3[0, j]) * target[i, j]
        error = (predicted - y[i]) * scale
        for j in range(width):
            g[i, j] = target[i, j] * error
        for j in range(width):
            target[i, j] = (drug[i, j] + b3[0, j]) * error
    for layer, given, w, out in ((1, h2, w3, g), (0, h1, w2, h1)):
        np.dot(given.T, g, slopes[layer])
        for i in range(n):
            add(sums[layer + 1, 0], np.float32(1), g[i])
        _turn(g, turned)
        _turn(np.dot(w, turned, back), drug)
        for i in range(n):
            for j in range(width):
                out[i, j] = drug[i, j] * np.float32(given[i, j] > 0)
    for i in range(n):
        add(sums[0, 0], np.float32(1), h1[i])
        add(sums[3, 0], np.float32(1), target[i])


@compiled
def _turn(matrix: Array, out: Array) -> None:
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = matrix[j, i]


@compiled
def _descend(weights: Array, speeds: Array, slope: Array, rate: float, momentum: float) -> None:
    w, v, g = weights.ravel(), speeds.ravel(), slope.ravel()
    for i in range(len(w)):
        v[i] = speed = np.float32(momentum) * v[i] + g[i]
        w[i] -= np.float32(rate) * speed


@compiled
def _fade(speeds: Array, factor: float) -> None:
    flat, least = speeds.ravel(), np.float32(1e-20 / factor)
    for i in range(len(flat)):
        flat[i] = (flat[i] if abs(flat[i]) > least else ZERO) * np.float32(factor)
