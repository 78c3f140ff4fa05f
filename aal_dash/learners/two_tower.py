"""The paper's KIBA learner: a committee trained from scratch, each member stopping on its own."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from aal_dash.core import progress
from aal_dash.core.errors import Error
from aal_dash.core.settings import TwoTower
from aal_dash.core.task import Inputs
from aal_dash.core.types import Array, Rows
from aal_dash.learners.device import in_chunks, one_thread, resident, within_memory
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
        towers = Towers.random(s.members, self.drugs, self.targets, s.width, rng).to(device)
        # Only the rows that the labels reach can change, so training works on a table of those.
        seen, pairs = self.pairs[rows].unique(return_inverse=True)
        reached = Towers(towers.table[:, seen], towers.layers, towers.biases)
        self._train(reached, pairs, y, rng)
        towers.table[:, seen] = reached.table
        return Committee(towers, self.pairs, shift, scale)

    def _train(self, best: Towers, pairs: Tensor, y: Tensor, rng: np.random.Generator) -> None:
        """Leave in `best` each member's weights from its best epoch."""
        s = self.settings
        held, train = np.split(rng.permutation(len(y)), [int(len(y) * s.validation)])
        held = held if len(held) else train
        held_pairs, held_y = pairs[held], y[held]
        shuffles = rng.spawn(s.members)
        descent, members = Descent(best, s.rate, s.momentum), np.arange(s.members)
        lowest, best_epoch = np.full(s.members, np.inf), np.zeros(s.members, int)
        for epoch in range(s.epochs):
            progress.report("Training", epoch)
            orders = np.stack([shuffles[member].permutation(train) for member in members])
            order = torch.as_tensor(orders, device=self.device)
            descent.epoch(pairs[order], y[order], s.batch)
            now = descent.towers()
            loss = (now.predict(held_pairs) - held_y).square().mean(1).cpu().numpy()
            for i in np.flatnonzero(loss < lowest[members]):
                member = members[i]
                lowest[member], best_epoch[member] = loss[i], epoch
                best.table[member] = now.table[i]
                best.layers[:, member], best.biases[:, member] = now.layers[:, i], now.biases[:, i]
            going = np.flatnonzero(epoch - best_epoch[members] < s.patience)
            if len(going) == 0:
                break
            if len(going) < len(members):
                descent.keep(torch.as_tensor(going, device=self.device))
                members = members[going]
        if np.isinf(lowest).any():
            raise Error(
                "The two-tower learner diverged in its first epoch. "
                "Lower learner.rate, or set learner.rescale=true."
            )


@dataclass
class Committee:
    towers: Towers
    pairs: Tensor
    shift: float
    scale: float

    @one_thread()
    def predict(self, rows: Rows) -> Array:
        def values(chunk: Tensor) -> Tensor:
            return self.towers.predict(self.pairs[chunk]).T

        return in_chunks(values, rows, 2**17, self.pairs.device) * self.scale + self.shift

    @one_thread()
    def embed(self, rows: Rows) -> Array:
        """The first member's products, which add up to its prediction. Members share no basis."""
        all = self.towers
        first = Towers(all.table[:1], all.layers[:, :1], all.biases[:, :1])

        def products(chunk: Tensor) -> Tensor:
            drugs, targets = self.pairs[chunk].T
            return (first.drug_vectors(drugs) * first.target_vectors(targets))[0]

        return in_chunks(products, rows, 2**14, self.pairs.device)
