"""The two-tower committee as one batched model, with its SGD step written out.

Every tensor's first axis is the member. A one-hot input times a matrix is a row of that matrix, so
the first drug layer and the protein layer are look-ups, and a step touches only its batch's rows.

Momentum would move every row at every step, but an idle row's path has a closed form. For each
row we keep `rest`, where it would come to rest with no more gradients, and `push`, its velocity
divided by `decay`, which is the momentum to the power of the steps taken. Then

    weight = rest + rate * momentum / (1 - momentum) * decay * push

and a gradient only adds to `rest` and `push` of its own row. This equals torch.optim.SGD.
"""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

COMPILED = bool(find_spec("numba"))  # an offline GPU machine may lack it, and does not need it
_relu_backward = torch.ops.aten.threshold_backward.grad_input


@dataclass
class Towers:
    table: Tensor  # (members, drugs + targets, width): the two look-up layers
    layers: Tensor  # (2, members, width, width): the second and third drug layers
    biases: Tensor  # (4, members, 1, width): the three drug layers', then the protein layer's

    @classmethod
    def random(
        cls, members: int, drugs: int, targets: int, width: int, rng: np.random.Generator
    ) -> Self:
        """Drawn as torch.nn.Linear draws, and on the host so that every device starts alike."""

        def uniform(fan_in: int, *shape: int) -> Tensor:
            return torch.from_numpy(rng.random(shape, np.float32)).sub_(0.5).mul_(2 * fan_in**-0.5)

        table = torch.cat([uniform(n, members, n, width) for n in (drugs, targets)], dim=1)
        biases = [uniform(n, members, 1, width) for n in (drugs, width, width, targets)]
        return cls(table, uniform(width, 2, members, width, width), torch.stack(biases))

    def to(self, device: torch.device) -> "Towers":
        return Towers(self.table.to(device), self.layers.to(device), self.biases.to(device))

    def drug_vectors(self, drugs: Tensor) -> Tensor:
        hidden = (self.table[:, drugs] + self.biases[0]).relu_()
        hidden = torch.baddbmm(self.biases[1], hidden, self.layers[0]).relu_()
        return torch.baddbmm(self.biases[2], hidden, self.layers[1])

    def target_vectors(self, targets: Tensor) -> Tensor:
        return self.table[:, targets] + self.biases[3]

    def predict(self, pairs: Tensor) -> Tensor:
        """(members, items) for (items, 2) rows of the table. Each drug is encoded once."""
        drugs, drug = pairs[:, 0].unique(return_inverse=True)
        targets, target = pairs[:, 1].unique(return_inverse=True)
        left, right = self.drug_vectors(drugs), self.target_vectors(targets)
        if len(drugs) * len(targets) < 32 * len(pairs):  # then the whole product is the cheaper way
            return (left @ right.mT)[:, drug, target]
        return (left[:, drug] * right[:, target]).sum(2)


class Descent:
    """SGD with momentum on the mean squared error, for all members at once."""

    def __init__(self, start: Towers, rate: float, momentum: float) -> None:
        self.rate, self.momentum, self.decay = rate, momentum, 1.0
        self.rest, self.push = start.table.clone(), torch.zeros_like(start.table)
        self.layers, self.biases = start.layers.clone(), start.biases.clone()
        self.layer_speeds = torch.zeros_like(self.layers)
        self.bias_speeds = torch.zeros_like(self.biases)

    @property
    def _lag(self) -> float:
        return self.rate * self.momentum / (1 - self.momentum) * self.decay

    def towers(self) -> Towers:
        return Towers(self.rest.add(self.push, alpha=self._lag), self.layers, self.biases)

    def keep(self, members: Tensor) -> None:
        """Go on with these members only."""
        self.rest, self.push = self.rest[members], self.push[members]
        for name in ("layers", "biases", "layer_speeds", "bias_speeds"):
            setattr(self, name, getattr(self, name)[:, members].contiguous())

    def epoch(self, pairs: Tensor, labels: Tensor, batch: int) -> None:
        """`pairs` is (members, items, 2) and `labels` (members, items), each in its own order."""
        if self.rest.is_cpu and self.rest.dtype == torch.float32 and COMPILED:
            self._compiled_epoch(pairs, labels, batch)
            return
        members, rows, _ = self.rest.shape
        first_rows = torch.arange(members, device=pairs.device)[:, None, None] * rows
        lookups, whole = pairs + first_rows, pairs.shape[1] // batch * batch
        for part, size in ((slice(whole), batch), (slice(whole, None), pairs.shape[1] - whole)):
            if labels[:, part].numel():
                index = lookups[:, part].unflatten(1, (-1, size)).permute(1, 3, 0, 2).flatten(1)
                self._steps(index, labels[:, part].unflatten(1, (-1, size, 1)).transpose(0, 1))

    def _compiled_epoch(self, pairs: Tensor, labels: Tensor, batch: int) -> None:
        from aal_dash.learners import towers_cpu

        width, start = self.rest.shape[2], self.decay
        shapes = (
            (2, batch, width),
            (2, 2, width, width),
            (4, 1, width),
            (5, towers_cpu.BLOCK, width),
        )
        scratch: Any = tuple(torch.empty(shape).numpy() for shape in shapes)  # torch aligns them
        groups = (self.layers, self.biases), (self.layer_speeds, self.bias_speeds)
        for member, own in enumerate(zip(self.rest, self.push, pairs, labels, strict=True)):
            rest, push, rows, y = (each.contiguous().numpy() for each in own)
            weights, speeds = ((*a.numpy()[:, member], *b.numpy()[:, member]) for a, b in groups)
            self.decay = towers_cpu.epoch(
                rest, push, weights, speeds, rows, y, scratch, self.rate, self.momentum, start
            )

    @torch.inference_mode()
    def _steps(self, lookups: Tensor, labels: Tensor) -> None:
        """The step is bound by memory, so every result overwrites one that is no longer needed."""
        _, members, size, _ = labels.shape
        width, rate, momentum = self.rest.shape[2], self.rate, self.momentum
        rest, push = self.rest.view(-1, width), self.push.view(-1, width)
        (w2, w3), (speed2, speed3), (b1, b2, b3, b4) = self.layers, self.layer_speeds, self.biases
        work = rest.new_empty(5, members, size, width)
        h1, target, h2, drug, spare = work
        found, pushed = work[:2].view(-1, width), work[2:4].view(-1, width)
        h1_t, h2_t, w2_t, w3_t = h1.mT, h2.mT, w2.mT, w3.mT
        sums = torch.empty_like(self.biases)
        sum1, sum2, sum3, sum4 = sums

        for index, y in zip(lookups, labels, strict=True):
            torch.index_select(rest, 0, index, out=found)
            if momentum:
                found.add_(torch.index_select(push, 0, index, out=pushed), alpha=self._lag)
            torch.bmm(h1.add_(b1).relu_(), w2, out=h2).add_(b2).relu_()
            torch.bmm(h2, w3, out=drug).add_(b3)
            error = torch.mul(drug, target.add_(b4), out=spare).sum(2, keepdim=True)
            error.sub_(y).mul_(2 / size)

            g3 = torch.mul(target, error, out=spare)  # gN is the gradient at layer N's output
            torch.sum(torch.mul(drug, error, out=target), 1, keepdim=True, out=sum4)
            torch.sum(g3, 1, keepdim=True, out=sum3)
            speed3.baddbmm_(h2_t, g3, beta=momentum)
            g2 = _relu_backward(torch.bmm(g3, w3_t, out=drug), h2, 0, grad_input=drug)
            w3.sub_(speed3, alpha=rate)
            torch.sum(g2, 1, keepdim=True, out=sum2)
            speed2.baddbmm_(h1_t, g2, beta=momentum)
            g1 = _relu_backward(torch.bmm(g2, w2_t, out=spare), h1, 0, grad_input=h1)
            w2.sub_(speed2, alpha=rate)
            torch.sum(g1, 1, keepdim=True, out=sum1)
            torch.add(sums, self.bias_speeds, alpha=momentum, out=self.bias_speeds)
            self.biases.sub_(self.bias_speeds, alpha=rate)

            # `found` now holds the gradients of the rows that were looked up.
            rest.index_add_(0, index, found.mul_(-rate / (1 - momentum)))
            if momentum:
                self._age()
                push.index_add_(0, index, found.mul_((momentum - 1) / rate / self.decay))

    def _age(self) -> None:
        self.decay *= self.momentum
        if self.decay < 1e-12:
            self.push.mul_(self.decay)
            self.decay = 1.0
            # What has faded this far moves nothing, and as a subnormal it would slow every step.
            for speeds in (self.push, self.layer_speeds, self.bias_speeds):
                torch.hardshrink(speeds, 1e-20, out=speeds)
