"""What a Gaussian process knows from which items were measured, whatever their labels were."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from aal_dash.core import progress
from aal_dash.learners.gp.inverse import Inverse
from aal_dash.learners.gp.kernel import Kernel

_BLOCK = 256


@dataclass(frozen=True)
class Belief:
    kernel: Kernel
    inverse: Inverse
    rows: Tensor  # the item in each of the inverse's slots
    live: Tensor  # whether that label still counts
    variance: Tensor  # of every item's true value
    steps: tuple[tuple[int, Tensor], ...] = ()  # that made it: a sign, and rows or slots

    @classmethod
    def prior(cls, kernel: Kernel) -> "Belief":
        none = kernel.x[:0, 0]
        variance = kernel.variance.expand(len(kernel.x))
        return cls(kernel, Inverse(none.double()), none, none.bool(), variance)

    def adding(self, rows: Tensor) -> "Belief":
        for some in progress.track(rows.split(_BLOCK) if len(rows) else [], "Training"):
            self = self.stepped(1, some)._spread()
        return self

    def removing(self, rows: Tensor) -> "Belief":
        slots = (torch.isin(self.rows, rows) & self.live).nonzero()[:, 0]
        for some in slots.split(_BLOCK) if len(slots) else []:
            self = self.stepped(-1, some)._spread()
        return self

    def stepped(self, sign: int, which: Tensor) -> "Belief":
        """The cheap half of a step, which leaves `variance` as it was."""
        steps = (*self.steps, (sign, which))
        if sign < 0:
            live = self.live.index_fill(0, which, False)
            return replace(self, inverse=self.inverse.removing(which), live=live, steps=steps)
        rows = torch.cat([self.rows, which])
        across, within = self.kernel.between(rows, which).split([len(self.rows), len(which)])
        within.diagonal().add_(self.kernel.noise)
        inverse = self.inverse.adding(across * self.live[:, None], within)
        live = torch.cat([self.live, torch.ones_like(which, dtype=torch.bool)])
        return replace(self, inverse=inverse, rows=rows, live=live, steps=steps)

    def _spread(self) -> "Belief":
        """The last step, carried to every item."""
        (sign, matrix), variance = self.inverse.blocks[-1], self.variance.clone()
        for items, product in self.kernel.times(self.rows, matrix.T):
            variance[items] -= sign * torch.linalg.vector_norm(product, dim=1).square()
        return replace(self, variance=variance)
