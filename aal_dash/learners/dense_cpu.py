"""Adam for a dense classifier of bytes that are mostly zero, compiled for the CPU.

The first layer holds most weights, and with Adam's averages they outgrow a core's cache. So a step
visits each input's row of weights once: it sums the row's gradient over the items that have that
input, moves the row, and adds it to those items of the next batch that have it.
"""

from collections.abc import Iterable

import numpy as np
import torch
from torch import nn

from aal_dash.core.settings import Dense
from aal_dash.core.types import Array, Rows
from aal_dash.learners.compiled import ZERO, add, compiled, one_blas_thread

# Each is (3, inputs + 1, outputs): the weights with the bias last, then Adam's two averages.
Layers = tuple[Array, ...]
_ONE, _BYTE = np.float32(1), np.float32(1 / 255)
_FADED = np.float32(1e-30)  # what is smaller moves nothing, and as a subnormal it would be slow


@torch.no_grad()
def train(
    network: nn.Module,
    s: Dense,
    x: Array,
    rows: Rows,
    y: Array,
    ends: Array,
    orders: Iterable[Rows],
) -> None:
    """An epoch for each order of the labels. A batch runs from one of `ends` to the next."""
    linear = [layer for layer in network.children() if isinstance(layer, nn.Linear)]
    starts = (torch.cat([layer.weight.T, layer.bias[None]]) for layer in linear)
    states = [torch.stack([start, 0 * start, 0 * start]) for start in starts]
    layers, steps = tuple(state.numpy() for state in states), len(ends) - 1
    with one_blas_thread():
        for done, order in enumerate(orders):
            _epoch(
                layers, x, rows[order], y[order], ends, done * steps, s.rate, float(s.weight_decay)
            )
    for layer, state in zip(linear, states, strict=True):
        layer.weight.copy_(state[0, :-1].T)
        layer.bias.copy_(state[0, -1])


@compiled
def _epoch(
    layers: Layers,
    x: Array,
    rows: Array,
    y: Array,
    ends: Array,
    taken: int,
    rate: float,
    decay: float,
) -> None:
    """Step 0 has no gradient yet, and the last has no batch to prepare."""
    first, size = layers[0], np.diff(ends).max()
    shape = 2, x.shape[1] + 1, size + 4
    items, values = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    counts, slope = np.zeros(shape[:2], np.int32), np.zeros(first.shape[2], np.float32)
    errors = np.zeros((0, len(slope)), np.float32)
    for step in range(len(ends)):
        now, batch = step % 2, rows[ends[step] : ends[min(step + 1, len(ends) - 1)]]
        _listed(x, batch, items[now], values[now], counts[now])
        hidden = np.zeros((len(batch), len(slope)), np.float32)
        pace = _pace(taken + step, rate, decay)
        for i in range(first.shape[1]):
            if step:
                _gather(slope, errors, items[1 - now, i], values[1 - now, i], counts[1 - now, i])
                _adam(first[0, i], first[1, i], first[2, i], slope, pace)
            for k in range(counts[now, i]):
                add(hidden[items[now, i, k]], values[now, i, k], first[0, i])
        if len(batch):
            pace = _pace(taken + step + 1, rate, decay)
            errors = _rest(layers, hidden, y[ends[step] : ends[step + 1]], pace)


@compiled
def _listed(x: Array, batch: Array, items: Array, values: Array, counts: Array) -> None:
    """For each input, the items in which it is not zero. The last input is the bias's."""
    counts[:], values[:] = 0, 0
    for item, row in enumerate(batch):
        pixels = x[row]
        for i in range(len(pixels)):
            if pixels[i]:
                k = np.uint32(counts[i])
                items[i, k], values[i, k], counts[i] = item, pixels[i] * _BYTE, k + 1
        items[-1, item], values[-1, item], counts[-1] = item, 1, item + 1


@compiled
def _gather(slope: Array, errors: Array, items: Array, values: Array, count: int) -> None:
    """Four items at a time, since the stores are what costs. Values past `count` are zero."""
    slope[:] = 0
    for k in range(0, count, 4):
        last = count - 1
        a, b = errors[items[k]], errors[items[min(k + 1, last)]]
        c, d = errors[items[min(k + 2, last)]], errors[items[min(k + 3, last)]]
        p, q, r, s = values[k], values[k + 1], values[k + 2], values[k + 3]
        for j in range(len(slope)):
            slope[j] += p * a[j] + q * b[j] + r * c[j] + s * d[j]


@compiled
def _rest(layers: Layers, hidden: Array, y: Array, pace: Array) -> Array:
    """The later layers' step. It gives the gradient at the first layer's output."""
    given = [hidden]
    for layer in layers[1:]:
        flat = given[-1].ravel()
        for j in range(len(flat)):
            flat[j] = max(flat[j], ZERO)
        given.append(given[-1] @ layer[0, :-1])
        for item in range(len(y)):
            add(given[-1][item], _ONE, layer[0, -1])
    errors = given[-1]
    for item in range(len(y)):
        logits, total = errors[item], ZERO
        highest = logits.max()
        for j in range(len(logits)):
            logits[j] = ZERO if logits[j] < highest - 30 else np.exp(logits[j] - highest)
            total += logits[j]
        for j in range(len(logits)):
            logits[j] = (logits[j] / total - (j == y[item])) / len(y)
    for k in range(len(layers) - 1, 0, -1):
        layer, slopes = layers[k], np.empty(layers[k].shape[1:], np.float32)
        np.dot(given[k - 1].T, errors, slopes[:-1])
        slopes[-1] = 0
        for item in range(len(y)):
            add(slopes[-1], _ONE, errors[item])
        errors = errors @ layer[0, :-1].T
        flat, active = errors.ravel(), given[k - 1].ravel()
        for j in range(len(flat)):
            flat[j] *= np.float32(active[j] > 0)
        _adam(layer[0].ravel(), layer[1].ravel(), layer[2].ravel(), slopes.ravel(), pace)
    return errors


@compiled
def _pace(step: int, rate: float, decay: float) -> Array:
    step = max(step, 1)
    root = np.sqrt(1 - 0.999**step)
    return np.array([rate * root / (1 - 0.9**step), 1e-8 * root, 1 - rate * decay], np.float32)


@compiled
def _adam(weights: Array, means: Array, squares: Array, slope: Array, pace: Array) -> None:
    length, least, kept = pace[0], pace[1], pace[2]
    for j in range(len(weights)):
        mean = np.float32(0.9) * means[j] + np.float32(0.1) * slope[j]
        means[j] = mean = mean if not abs(mean) < _FADED else ZERO
        square = np.float32(0.999) * squares[j] + np.float32(0.001) * slope[j] * slope[j]
        squares[j] = square = max(square, _FADED)
        weights[j] = kept * weights[j] - length * mean / (np.sqrt(square) + least)
