"""The paper's KIBA learner: a committee trained from scratch, each member stopping on its own."""

from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from aal_dash.core import crew, progress
from aal_dash.core.errors import Error
from aal_dash.core.settings import TwoTower
from aal_dash.core.task import Inputs
from aal_dash.core.types import Array, Rows
from aal_dash.learners.device import TorchModel, in_chunks, one_thread, resident, within_memory
from aal_dash.learners.towers import Descent, Towers

# Rescaled labels get this mean and a spread of 1. The towers start near zero, where a product has
# almost no gradient; a large mean is what pulls them out and lets each drug and target matter.
_LEVEL = 10.0


class TwoTowerLearner:
    def __init__(self, settings: TwoTower, inputs: Inputs, device: torch.device) -> None:
        assert inputs.pairs is not None
        self.settings, self.device = settings, device
        self.drugs, self.targets = inputs.pairs
        self.pairs = resident(inputs.x + np.array([0, self.drugs]), device)

    @one_thread()
    @within_memory("training", "Lower learner.members or learner.width")
    def fit(self, rows: Rows, labels: Array, rng: np.random.Generator) -> "Committee":
        s, device = self.settings, self.device
        scale = float(labels.std() or 1) if s.rescale else 1.0
        shift = float(labels.mean()) - _LEVEL * scale if s.rescale else 0.0
        y = torch.as_tensor((labels - shift) / scale, dtype=torch.float32, device=device)
        start = Towers.random(s.members, self.drugs, self.targets, s.width, rng).to(device)
        held, train = np.split(rng.permutation(len(y)), [int(len(y) * s.validation)])
        job = _Job(
            start, self.pairs[rows], y, train, held if len(held) else train, rng.spawn(s.members)
        )
        kind = s.model_dump_json(), self.drugs, self.targets, device
        if (towers := crew.together(kind, job, partial(train_all, s))) is None:
            raise Error(
                "The two-tower learner diverged in its first epoch. "
                "Lower learner.rate, or set learner.rescale=true."
            )
        return Committee(self, towers, shift, scale)


class _Job(NamedTuple):
    """A committee to train. `train` and `held` are positions in its pairs and labels."""

    start: Towers
    pairs: Tensor
    labels: Tensor
    train: Rows
    held: Rows
    shuffles: list[np.random.Generator]


def train_all(s: TwoTower, jobs: list[_Job]) -> list[Towers | None]:
    """As one batch, each member to its own best epoch. None for a committee that diverged."""
    towers, device = Towers.joined([job.start for job in jobs]), jobs[0].labels.device
    # Only the rows that the labels reach can change, so training works on a table of those.
    seen, pairs = torch.cat([job.pairs for job in jobs]).unique(return_inverse=True)
    best = Towers(towers.table[:, seen], towers.layers, towers.biases)
    y, firsts = torch.cat([j.labels for j in jobs]), np.cumsum([0, *(len(j.labels) for j in jobs)])
    each = [
        (job, first) for job, first in zip(jobs, firsts, strict=False) for _ in range(s.members)
    ]
    trains = [job.train + first for job, first in each]
    held, sizes = _padded([job.held + first for job, first in each], device)
    shares = torch.as_tensor((np.arange(sizes.max()) < sizes[:, None]) / sizes[:, None]).to(y)
    shuffles = deepcopy([rng for job in jobs for rng in job.shuffles])  # it may be started again

    descent, members = Descent(best, s.rate, s.momentum), np.arange(len(each))
    lowest, best_epoch = np.full(len(each), np.inf), np.zeros(len(each), int)
    for epoch in range(s.epochs):
        progress.report("Training", epoch)
        order, counts = _padded([shuffles[m].permutation(trains[m]) for m in members], device)
        descent.epoch(pairs[order], y[order], s.batch, counts)
        now = descent.towers()
        loss = ((now.each(pairs[held]) - y[held]).square() * shares).sum(1).cpu().numpy()
        better = np.flatnonzero(loss < lowest[members])
        lowest[members[better]], best_epoch[members[better]] = loss[better], epoch
        at, to = (torch.as_tensor(which, device=device) for which in (better, members[better]))
        best.table[to] = now.table[at]
        best.layers[:, to], best.biases[:, to] = now.layers[:, at], now.biases[:, at]
        going = np.flatnonzero(epoch - best_epoch[members] < s.patience)
        if len(going) == 0:
            break
        if len(going) < len(members):
            descent.keep(at := torch.as_tensor(going, device=device))
            members, held, shares = members[going], held[at], shares[at]

    towers.table[:, seen] = best.table
    parts = (
        towers.table.split(s.members),
        *(t.split(s.members, 1) for t in (best.layers, best.biases)),
    )
    sound = np.isfinite(lowest).reshape(len(jobs), -1).all(axis=1)
    return [Towers(*own) if ok else None for *own, ok in zip(*parts, sound, strict=True)]


def _padded(rows: list[Rows], device: torch.device) -> tuple[Tensor, Array]:
    """One matrix, and how much of each line counts."""
    counts = np.array([len(line) for line in rows])
    return torch.as_tensor(
        np.stack([np.resize(r, counts.max()) for r in rows]), device=device
    ), counts


@dataclass
class Committee(TorchModel):
    learner: TwoTowerLearner
    towers: Towers
    shift: float
    scale: float

    @one_thread()
    def outputs(self, rows: Rows) -> Tensor:
        def values(chunk: Tensor) -> Tensor:
            return self.towers.predict(self.learner.pairs[chunk]).T

        return in_chunks(values, rows, 2**17, self.learner.device) * self.scale + self.shift

    @one_thread()
    def features(self, rows: Rows) -> Tensor:
        """The first member's products, which add up to its prediction. Members share no basis."""
        all = self.towers
        first = Towers(all.table[:1], all.layers[:, :1], all.biases[:, :1])

        def products(chunk: Tensor) -> Tensor:
            drugs, targets = self.learner.pairs[chunk].T
            return (first.drug_vectors(drugs) * first.target_vectors(targets))[0]

        return in_chunks(products, rows, 2**14, self.learner.device)
