"""A Gaussian process for searches. A round adds its labels to the last round's posterior."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from aal_dash.core import progress
from aal_dash.core.protocols import Model
from aal_dash.core.settings import GaussianProcess
from aal_dash.core.task import Inputs
from aal_dash.core.types import Array, Rows
from aal_dash.learners.device import TorchModel, one_thread, resident, within_memory
from aal_dash.learners.gp.belief import Belief
from aal_dash.learners.gp.kernel import Kernel
from aal_dash.learners.gp.sides import sides_of

# New weights mean starting over, so they are learnt only as the labels double, and only so far.
_FEWEST, _SETTLED, _SAMPLE = 32, 1024, 768
_SWEEPS = 24  # over the bounds, each round going on from the last


class GaussianProcessLearner:
    @one_thread()
    def __init__(self, settings: GaussianProcess, inputs: Inputs, device: torch.device) -> None:
        self.settings, self.device = settings, device
        x = inputs.x if inputs.pairs else np.arange(len(inputs.x))[:, None]
        sides = sides_of(inputs, settings.described, device)
        self.prior = Kernel.prior(sides, resident(x, device).long(), settings.noise)

    def tensor(self, array: Array) -> Tensor:
        return torch.tensor(array, device=self.device)

    def fit(self, rows: Rows, labels: Array, rng: np.random.Generator) -> "Fitted":
        return self.update(None, rows, labels, np.zeros(len(rows)), rng)

    def refit(self, model: Model, rows: Rows, labels: Array, rng: np.random.Generator) -> "Fitted":
        return self.update(model, rows, labels, np.zeros(len(rows)), rng)

    @one_thread()
    @within_memory("training", "Lower learner.limit")
    def update(
        self, model: Model | None, rows: Rows, labels: Array, open: Array, rng: np.random.Generator
    ) -> "Fitted":
        progress.report("Training")
        limits, sign = (np.zeros(len(self.prior.x)) for _ in range(2))
        limits[rows], sign[rows] = labels, open
        values, before = limits.copy(), model if isinstance(model, Fitted) else None
        if before:  # what was imputed for a bound is the best start, while it is still beyond it
            beyond = before.rows[sign[before.rows] * (before.values - limits[before.rows]) > 0]
            values[beyond] = before.values[np.isin(before.rows, beyond)]
        shift, scale = float(values[rows].mean()), float(values[rows].std() or 1)
        y = self.tensor((values - shift) / scale).float()
        belief, learnt = self._belief(before, rows, y, rng)
        if sign.any():
            edges = self.tensor((limits - shift) / scale).float()
            y[belief.rows[belief.live]] = _imputed(belief, y, edges, self.tensor(sign).float())
            values = np.where(sign == 0, values, y.cpu().numpy() * scale + shift)
        return Fitted(self, belief, rows, values[rows], shift, scale, learnt)

    def _belief(
        self, before: "Fitted | None", rows: Rows, y: Tensor, rng: np.random.Generator
    ) -> tuple[Belief, int]:
        """And from how many labels its kernel was learnt."""
        limit, learnt = self.settings.limit, before.learnt if before else 0
        kernel = before.belief.kernel if before else self.prior
        if learnt < _SETTLED and len(rows) >= max(_FEWEST, 2 * learnt):
            sample = self.tensor(rng.permutation(rows)[:_SAMPLE])
            kernel, learnt = self.prior.learnt(sample, y[sample]), len(rows)
        elif before:
            new, gone = _beyond(rows, before.rows), _beyond(before.rows, rows)
            if len(before.belief.rows) + len(new) <= limit:
                return before.belief.removing(self.tensor(gone)).adding(self.tensor(new)), learnt
        room = -(-limit * 4 // 5)
        if len(rows) > room:  # the best, which a search is about, and a sample
            ranked = rows[np.argsort(-y[rows].cpu().numpy(), kind="stable")]
            rows = np.r_[ranked[: room // 4], rng.permutation(ranked[room // 4 :])][:room]
        return Belief.prior(kernel).adding(self.tensor(rows)), learnt

    def save(self, model: Model, path: Path) -> None:
        """The inverse is left out: it is large, and quick to make again by the same steps."""
        assert isinstance(model, Fitted)
        belief = model.belief
        kept = belief.kernel.logs, belief.steps, belief.variance
        labels = torch.tensor(model.rows), torch.tensor(model.values)
        torch.save((*kept, *labels, model.shift, model.scale, model.learnt), path)

    @one_thread()
    def load(self, path: Path) -> "Fitted":
        logs, steps, variance, rows, values, *rest = torch.load(path, self.device)
        if (logs.shape, len(variance)) != (self.prior.logs.shape, len(self.prior.x)):
            raise ValueError("The checkpoint is of another kernel, or of a smaller pool.")
        belief = Belief.prior(replace(self.prior, logs=logs))
        for step in progress.track(steps, "Loading the model"):
            belief = belief.stepped(*step)
        belief = replace(belief, variance=variance)
        return Fitted(self, belief, rows.cpu().numpy(), values.cpu().numpy(), *rest)


def _beyond(rows: Rows, others: Rows) -> Rows:
    return np.sort(rows[~np.isin(rows, others, kind="table")])


def _imputed(belief: Belief, y: Tensor, edges: Tensor, sign: Tensor) -> Tensor:
    """A bound becomes the value that the other labels expect, given that it lies beyond it."""
    y, edges, sign = (each[belief.rows] * belief.live for each in (y, edges, sign))
    spread = belief.inverse.diagonal.float().clamp(min=1e-6).rsqrt()
    before = y
    for _ in range(_SWEEPS):
        expected = y - belief.inverse.times(y[:, None])[:, 0] * spread.square()
        z = sign * (edges - expected) / spread
        tail = expected + sign * spread * (2 / torch.pi) ** 0.5 / torch.special.erfcx(z / 2**0.5)
        # All move at once, so each goes half way. Neighbours hold each other back, hence momentum.
        moved = (y + tail) / 2 + 0.9 * (y - before)
        before, y = y, torch.where(sign == 0, y, edges + sign * (sign * (moved - edges)).relu())
    return y[belief.live]


@dataclass
class Fitted(TorchModel):
    learner: GaussianProcessLearner
    belief: Belief
    rows: Rows
    values: Array  # their labels, with bounds imputed
    shift: float
    scale: float
    learnt: int

    @cached_property
    @one_thread()
    def _solved(self) -> tuple[Tensor, Tensor]:
        """For each slot: its label, and its weight in the mean."""
        y, belief = np.zeros(len(self.belief.variance), np.float32), self.belief
        y[self.rows] = (self.values - self.shift) / self.scale
        slots = self.learner.tensor(y)[belief.rows] * belief.live
        return slots, belief.inverse.times(slots[:, None])[:, 0] * belief.live

    @cached_property
    @one_thread()
    def _mean(self) -> Tensor:
        mean = torch.empty_like(self.belief.variance)
        for items, part in self.belief.kernel.times(self.belief.rows, self._solved[1][:, None]):
            mean[items] = part[:, 0]
        return mean.double() * self.scale + self.shift

    @cached_property
    def _unit(self) -> float:
        """Of variances: such that each label, left out, misses by as much as the model expects."""
        live = self.belief.live
        misses = self._solved[1][live].square() / self.belief.inverse.diagonal[live]
        return self.scale**2 * (float(misses.sum()) + 10) / (len(misses) + 10)

    @property
    def noise(self) -> float:
        return float(self.belief.kernel.noise) * self._unit

    @property
    def _variance(self) -> Tensor:
        return self.belief.variance.clamp(min=1e-6).double() * self._unit

    @one_thread()
    def moments(self, rows: Rows) -> tuple[Array, Array]:
        return self._mean.cpu().numpy()[rows], self._variance.cpu().numpy()[rows]

    @one_thread()
    def covariance(self, rows: Rows) -> Callable[[Rows], Array]:
        belief, items = self.belief, self.learner.tensor(rows)
        across = belief.kernel.between(belief.rows, items).mul_(belief.live[:, None])
        half, signs = belief.inverse.halves(across)

        @one_thread()
        def columns(which: Rows) -> Array:
            left = belief.kernel.between(items[which], items) - (half[:, which] * signs).T @ half
            return np.asarray(left.T.double().cpu().numpy() * self._unit)

        return columns

    @one_thread()
    def expecting(self, rows: Rows) -> "Fitted":
        belief = self.belief.adding(self.learner.tensor(rows))
        values = np.r_[self.values, self.moments(rows)[0]]
        model = replace(self, belief=belief, rows=np.r_[self.rows, rows], values=values)
        model._mean, model._unit = self._mean, self._unit
        return model

    @one_thread()
    def outputs(self, rows: Rows) -> Tensor:
        return self._members(self._mean, self._variance + self.noise, rows)

    @one_thread()
    def left_out(self, rows: Rows) -> Array:
        mean, variance = self._mean.clone(), self._variance + self.noise
        parts = self.belief.rows, *self._solved, self.belief.inverse.diagonal
        own, y, weight, precision = (part[self.belief.live] for part in parts)
        mean[own] = (y - weight / precision) * self.scale + self.shift
        variance[own] = self._unit / precision
        return np.asarray(self._members(mean, variance, rows).cpu().numpy())

    def features(self, rows: Rows) -> Tensor:
        """How alike an item is to some fixed ones, side by side. Its own mark sets it apart."""
        kernel, rng, parts = self.belief.kernel, np.random.default_rng(0), []
        for side, at in zip(kernel.sides, kernel.x[rows].T, strict=True):
            things, copy_of = at.unique(return_inverse=True)
            landmarks = self.learner.tensor(rng.permutation(side.count)[:32])
            alike = torch.cat([side.alike(some, landmarks).mean(0) for some in things.split(2**14)])
            marks = self.learner.tensor(0.02 * rng.standard_normal((side.count, 8), np.float32))
            parts.append(torch.cat([alike, marks[things]], dim=1)[copy_of])
        return torch.cat(parts, dim=1)

    def _members(self, mean: Tensor, variance: Tensor, rows: Rows) -> Tensor:
        """Quantiles of what a measurement may give, with exactly its mean and its spread."""
        count, at = self.learner.settings.members, self.learner.tensor(rows)
        quantiles = ndtri((np.arange(count) + 0.5) / count)
        steps = self.learner.tensor(quantiles / quantiles.std(ddof=1)).float()
        mean, variance = (each.index_select(0, at).float()[:, None] for each in (mean, variance))
        return torch.addcmul(mean, variance.sqrt(), steps)
