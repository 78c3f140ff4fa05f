"""The two-tower committee as one batched model, with its SGD step written out.

Every tensor's first axis is the member. A one-hot input times a matrix is a row of that matrix, so
the first drug layer and the protein layer are look-ups, and a step touches only its batch's rows.

Momentum would move every row at every step, but an idle row's path has a closed form. For each
row we keep `rest`, where it would come to rest with no more gradients, and `push`, its velocity
divided by `decay`, which is the momentum to the power of the steps taken. Then

    weight = rest + rate * momentum / (1 - momentum) * decay * push

and a gradient only adds to `rest` and `push` of its own row. This equals torch.optim.SGD.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from aal_dash.core.types import Array
from aal_dash.learners.device import COMPILED
from aal_dash.learners.graphs import Graphed

_relu_backward = torch.ops.aten.threshold_backward.default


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

    @classmethod
    def joined(cls, committees: "list[Towers]") -> Self:
        tables, layers, biases = zip(*(vars(each).values() for each in committees), strict=True)
        return cls(torch.cat(tables), torch.cat(layers, 1), torch.cat(biases, 1))

    def each(self, pairs: Tensor) -> Tensor:
        """(members, items) for (members, items, 2) rows of the table: each member has its own."""
        members = torch.arange(len(pairs), device=pairs.device)[:, None]
        drugs, targets = (self.table[members, side] for side in pairs.unbind(2))
        return (self._encoded(drugs) * (targets + self.biases[3])).sum(2)

    def drug_vectors(self, drugs: Tensor) -> Tensor:
        return self._encoded(self.table[:, drugs])

    def _encoded(self, drugs: Tensor) -> Tensor:
        hidden = (drugs + self.biases[0]).relu_()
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
        self.rate, self.momentum = rate, momentum
        self.rest, self.push = start.table.clone(), torch.zeros_like(start.table)
        self.layers, self.biases = start.layers.clone(), start.biases.clone()
        self.layer_speeds = torch.zeros_like(self.layers)
        self.bias_speeds = torch.zeros_like(self.biases)
        self.decay = self.rest.new_ones(len(self.rest), 1, 1)  # 1 between epochs
        self._lag = rate * momentum / (1 - momentum)
        self._graphed: Graphed | None = None

    def towers(self) -> Towers:
        return Towers(self.rest.add(self.push, alpha=self._lag), self.layers, self.biases)

    def keep(self, members: Tensor) -> None:
        """Go on with these members only."""
        self.rest, self.push, self.decay = (
            self.rest[members],
            self.push[members],
            self.decay[members],
        )
        for name in ("layers", "biases", "layer_speeds", "bias_speeds"):
            setattr(self, name, getattr(self, name)[:, members].contiguous())
        self._graphed = None

    def epoch(self, pairs: Tensor, labels: Tensor, batch: int, counts: Array | None = None) -> None:
        """`pairs` is (members, items, 2) and `labels` (members, items), each in its own order.

        With `counts`, a member has only so many items, and the rest of its row is padding.
        """
        counts = np.full(len(labels), labels.shape[1]) if counts is None else counts
        compiled = self.rest.is_cpu and self.rest.dtype == torch.float32 and COMPILED
        (self._in_turn if compiled else self._at_once)(pairs, labels, batch, counts)

    def _in_turn(self, pairs: Tensor, labels: Tensor, batch: int, counts: Array) -> None:
        from aal_dash.learners import towers_cpu
        from aal_dash.learners.compiled import one_blas_thread

        width, block = self.rest.shape[2], towers_cpu.BLOCK
        shapes = (2, batch, width), (2, 2, width, width), (4, 1, width), (5, block, width)
        scratch: Any = tuple(torch.empty(shape).numpy() for shape in shapes)  # torch aligns them
        groups = (self.layers, self.biases), (self.layer_speeds, self.bias_speeds)
        for member, count in enumerate(counts):
            own = (
                self.rest[member],
                self.push[member],
                pairs[member, :count],
                labels[member, :count],
            )
            rest, push, rows, y = (each.contiguous().numpy() for each in own)
            weights, speeds = ((*a.numpy()[:, member], *b.numpy()[:, member]) for a, b in groups)
            with one_blas_thread():
                towers_cpu.epoch(
                    rest, push, weights, speeds, rows, y, scratch, self.rate, self.momentum
                )

    @torch.no_grad()
    def _at_once(self, pairs: Tensor, labels: Tensor, batch: int, counts: Array) -> None:
        """Every step has one shape, so that one graph serves. Padding weighs nothing in it."""
        (members, rows, _), steps = self.rest.shape, -(-int(counts.max()) // batch)
        room = steps * batch - labels.shape[1]
        first_rows = torch.arange(members, device=pairs.device)[:, None, None] * rows
        lookups = pad(pairs, (0, 0, 0, room)) + first_rows
        lookups = lookups.unflatten(1, (steps, batch)).permute(1, 3, 0, 2).flatten(1)
        labels = pad(labels, (0, room)).unflatten(1, (steps, batch, 1)).transpose(0, 1)
        starts, places = (torch.arange(n, device=pairs.device) for n in (steps, batch))
        left = torch.as_tensor(counts, device=pairs.device) - batch * starts[:, None]
        sizes = left.clamp(0, batch)[..., None, None]
        weights = (places[:, None] < sizes).to(labels) * 2 / sizes.clamp(min=1)

        step = self._graphed = self._graphed or Graphed("two-tower", *self._step())
        span = max(1, int(np.log(1e-12) / np.log(self.momentum))) if self.momentum else steps
        for first in range(0, steps, span):
            some = slice(first, first + span)
            for inputs in zip(lookups[some], labels[some], weights[some], strict=True):
                step(*inputs)
            # What has faded this far moves nothing, and as a subnormal it would slow every step.
            self.push.mul_(self.decay)
            self.decay.fill_(1)
            for speeds in (self.push, self.layer_speeds, self.bias_speeds):
                torch.hardshrink(speeds, 1e-20, out=speeds)

    def _step(self) -> tuple[Callable[..., None], Callable[[], list[Tensor]]]:
        """And its state. It does not refer to `self`, since a cycle would hold on to the memory."""
        rate, momentum, lag, decay = self.rate, self.momentum, self._lag, self.decay
        (members, _, width), layers, biases = self.rest.shape, self.layers, self.biases
        rest, push = self.rest.view(-1, width), self.push.view(-1, width)
        speeds = self.layer_speeds, self.bias_speeds
        (w2, w3), (b1, b2, b3, b4) = layers, biases

        def step(index: Tensor, y: Tensor, weight: Tensor) -> None:
            found, pushed = (
                t.index_select(0, index).view(2, members, -1, width) for t in (rest, push)
            )
            h1, target = found.addcmul_(pushed, decay, value=lag)
            h2 = torch.baddbmm(b2, h1.add_(b1).relu_(), w2).relu_()
            drug = torch.baddbmm(b3, h2, w3)
            error = ((drug * target.add_(b4)).sum(2, keepdim=True) - y) * weight
            g3, g4 = target * error, drug * error  # gN is the gradient at layer N's output
            g2 = _relu_backward(g3 @ w3.mT, h2, 0)
            g1 = _relu_backward(g2 @ w2.mT, h1, 0)
            gradients = torch.stack([g1, g2, g3, g4])
            slopes = torch.stack([h1, h2]).mT @ gradients[1:3], gradients.sum(2, keepdim=True)

            moving = weight[:, :1].sign()  # a member whose epoch is over stands still
            kept = 1 + (momentum - 1) * moving
            for weights, speed, slope in zip((layers, biases), speeds, slopes, strict=True):
                torch.addcmul(slope, speed, kept, out=speed)
                weights.addcmul_(speed, moving, value=-rate)
            looked_up = gradients[::3]
            rest.index_add_(0, index, looked_up.reshape(-1, width), alpha=-rate / (1 - momentum))
            if momentum:
                push.index_add_(0, index, (looked_up / decay.mul_(kept)).reshape(-1, width))

        return step, lambda: [rest, push, decay, layers, biases, *speeds]
