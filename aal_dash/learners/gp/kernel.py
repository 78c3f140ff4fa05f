"""The covariance of two items: a constant, an effect of each side, and one of the two together."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from aal_dash.learners.gp.sides import Side

CONSTANT = 0.5  # variances are in units of the labels' own
_LEAST_NOISE = 0.02  # which keeps single precision enough
_CELLS = 2**24  # of a scratch matrix
_SPARSE = 20  # cells of the grid to a pair of the pool, past which the grid is not worth filling


@dataclass(frozen=True)
class Kernel:
    sides: list[Side]
    x: Tensor  # (items, sides): positions in each side
    logs: Tensor  # of the weights: two for each side's each likeness, the product's, the noise's

    @classmethod
    def prior(cls, sides: list[Side], x: Tensor, noise: float) -> "Kernel":
        shares = (0.3, 0.2) if len(sides) == 2 else (0.9,)
        weights = [
            share / side.ways
            for side, share in zip(sides, shares, strict=True)
            for _ in range(2 * side.ways)
        ]
        return cls(sides, x, torch.tensor([*weights, 0.4, noise], device=x.device).log())

    @cached_property
    def weights(self) -> list[Tensor]:
        """For each side, (2, ways): in its own effect, and in the product."""
        parts = self.logs[:-2].split([2 * side.ways for side in self.sides])
        root = (self.logs[-2] / 2).exp() * (len(self.sides) - 1)
        halves = (part.chunk(2) for part in parts)
        return [torch.stack([own.exp(), joint.softmax(0) * root]) for own, joint in halves]

    @property
    def noise(self) -> Tensor:
        return _LEAST_NOISE + self.logs[-1].exp()

    @property
    def variance(self) -> Tensor:
        return self._joined([weights.sum(1) for weights in self.weights])

    def between(self, a: Tensor, b: Tensor) -> Tensor:
        each = range(len(self.sides))
        return self._joined([self._side(i, self.x[a, i], self.x[b, i]) for i in each])

    def times(self, rows: Tensor, columns: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """The kernel between all items and `rows`, times `columns`: some items at a time."""
        cells = np.prod([side.count for side in self.sides])
        if len(self.sides) == 2 and cells <= _SPARSE * len(self.x):
            yield from self._over_the_grid(rows, columns)
            return
        everything = torch.arange(len(self.x), device=rows.device)
        for items in everything.split(_CELLS // 4 // max(len(rows), 1024)):
            yield items, self.between(items, rows) @ columns

    def learnt(self, rows: Tensor, y: Tensor) -> "Kernel":
        """The likeliest weights, given these labels and a log-normal prior around this kernel's."""
        alike = [side.alike(at, at) for side, at in zip(self.sides, self.x[rows].T, strict=True)]
        identity = torch.eye(len(rows), device=y.device)

        def loss(moved: Any) -> tuple[float, Any]:
            step = y.new_tensor(moved).requires_grad_()
            kernel = replace(self, logs=self.logs + step)
            mixed = [torch.tensordot(*each, 1) for each in zip(kernel.weights, alike, strict=True)]
            matrix = self._joined(mixed) + kernel.noise * identity
            factor = torch.linalg.cholesky(matrix.detach().double())
            inverse = torch.cholesky_inverse(factor)
            solved = inverse @ y.double()
            (slope,) = torch.autograd.grad(matrix, step, (inverse - solved.outer(solved)).float())
            value = float(solved @ y.double() + 2 * factor.diagonal().log().sum())
            return value + moved @ moved, slope.cpu().numpy() + 2 * moved

        start, limits = np.zeros(len(self.logs)), [(-4, 3)] * len(self.logs)
        best = minimize(loss, start, jac=True, bounds=limits, options={"maxfun": 12})
        return replace(self, logs=self.logs + y.new_tensor(best.x))

    @cached_property
    def _whole(self) -> list[Tensor | None]:
        """Of each side that is small enough, all of `_side`."""
        pairs = zip(self.weights, (side.whole for side in self.sides), strict=True)
        return [None if whole is None else torch.tensordot(w, whole, 1) for w, whole in pairs]

    def _side(self, i: int, a: Tensor, b: Tensor | slice) -> Tensor:
        """(2, a, b): a side's own effect, and its factor of the product."""
        if (whole := self._whole[i]) is not None:
            if isinstance(b, slice):
                return whole[:, :, b].index_select(1, a)
            return self._side(i, b, a).mT if len(b) < len(a) else _taken(whole, a, b)
        b = torch.arange(self.sides[i].count)[b].to(a) if isinstance(b, slice) else b
        (left, rows), (right, columns) = (each.unique(return_inverse=True) for each in (a, b))
        mixed = torch.tensordot(self.weights[i], self.sides[i].alike(left, right), 1)
        return _taken(mixed, rows, columns)

    @staticmethod
    def _joined(sides: list[Tensor]) -> Tensor:
        if len(sides) == 1:
            return sides[0][0] + CONSTANT
        return (sides[0][0] + CONSTANT).add_(sides[1][0]).addcmul_(sides[0][1], sides[1][1])

    def _over_the_grid(self, rows: Tensor, columns: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """The product of two kernels is applied as one after the other, so the work grows with the
        pool times the shorter side, and not times the number of labels."""
        few, many = sorted((0, 1), key=lambda i: self.sides[i].count)
        order = self.x[rows, few].argsort(stable=True)
        labelled, columns = self.x[rows[order]], columns[order]
        groups, sizes = labelled[:, few].unique_consecutive(return_counts=True)
        parts = columns.split(sizes.tolist())
        own, joint = self._side(few, groups, slice(None)).mT
        effect = (own + CONSTANT) @ torch.stack([part.sum(0) for part in parts])
        step = max(1, _CELLS // max(len(joint) * columns.shape[1], 4 * len(rows)))
        for start in range(0, self.sides[many].count, step):
            theirs, shared = self._side(many, labelled[:, many], slice(start, start + step)).mT
            summed = columns.new_empty(len(groups), len(shared), columns.shape[1])
            lefts = shared.split(sizes.tolist(), 1)
            for out, left, right in zip(summed, lefts, parts, strict=True):
                torch.mm(left, right, out=out)
            grid = torch.tensordot(joint, summed, 1).add_(effect[:, None]).add_(theirs @ columns)
            at = self.x[:, many] - start
            items = ((at >= 0) & (at < step)).nonzero()[:, 0]
            yield items, grid.flatten(0, 1)[self.x[items, few] * len(shared) + at[items]]


def _taken(matrices: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    return matrices.index_select(1, rows).gather(2, columns.expand(len(matrices), len(rows), -1))
