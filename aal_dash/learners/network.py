"""Networks trained from scratch by Adam: alone, as an ensemble, or sampled by MC dropout."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from aal_dash.core import progress
from aal_dash.core.settings import Dense
from aal_dash.core.streams import draw_seed
from aal_dash.core.task import Inputs
from aal_dash.core.types import Array, Rows
from aal_dash.learners.device import in_chunks, one_thread, seeded

_CHUNK = 2048


class NetworkLearner:
    def __init__(self, settings: Dense, inputs: Inputs, device: torch.device) -> None:
        self.settings, self.device, self.classes = settings, device, inputs.classes
        self.x = torch.as_tensor(inputs.x, device=device)
        if not inputs.images:
            pool = inputs.x[: inputs.pool_size]
            mean, spread = pool.mean(axis=0, dtype=float), pool.std(axis=0, dtype=float)
            self.x = self.x - self.x.new_tensor(mean)
            self.x /= self.x.new_tensor(np.where(spread > 0, spread, 1))

    def batch(self, rows: Tensor) -> Tensor:
        x = self.x.index_select(0, rows)
        return x / 255 if x.dtype == torch.uint8 else x

    @one_thread()
    def fit(self, rows: Rows, labels: Array, rng: np.random.Generator) -> "Ensemble":
        shift, scale = (0.0, 1.0) if self.classes else (labels.mean(), labels.std() or 1.0)
        dtype = torch.int64 if self.classes else torch.float32
        y = torch.as_tensor((labels - shift) / scale, device=self.device).to(dtype)
        on_device = torch.as_tensor(rows, device=self.device)
        members = [self._train(on_device, y, own) for own in rng.spawn(self.settings.members)]
        return Ensemble(self, members, float(shift), float(scale), draw_seed(rng))

    def _network(self) -> nn.Module:
        sizes = [self.x[0].numel(), *self.settings.hidden]
        network = nn.Sequential(nn.Flatten())
        for size, following in pairwise(sizes):
            network.extend([nn.Linear(size, following), nn.ReLU()])
            if self.settings.dropout:
                network.append(nn.Dropout(self.settings.dropout))
        return network.append(nn.Linear(sizes[-1], self.classes or 1))

    def _train(self, rows: Tensor, y: Tensor, rng: np.random.Generator) -> nn.Module:
        s = self.settings
        epochs = max(s.epochs, math.ceil(s.min_steps / math.ceil(len(rows) / s.batch)))
        with seeded(draw_seed(rng), self.device):
            network = self._network().to(self.device).train()
            descend = _adam(network, s.rate, s.weight_decay)
            for _ in progress.track(range(epochs), "Training"):
                order = torch.as_tensor(rng.permutation(len(rows)), device=self.device)
                for some in order.split(s.batch):
                    output = network(self.batch(rows[some]))
                    if self.classes:
                        loss = nn.functional.cross_entropy(output, y[some])
                    else:
                        loss = nn.functional.mse_loss(output.reshape(-1), y[some])
                    descend(loss)
        return network.eval()


def _adam(network: nn.Module, rate: float, weight_decay: float) -> Callable[[Tensor], None]:
    """AdamW in its functional form. The class imports torch's compiler, which takes seconds."""
    weights: list[Tensor] = [weight for weight in network.parameters() if weight.requires_grad]
    means, squares = ([torch.zeros_like(weight) for weight in weights] for _ in range(2))
    steps = [torch.zeros((), device=weight.device) for weight in weights]
    fixed: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "fused": True}
    fixed |= {"lr": rate, "weight_decay": weight_decay, "amsgrad": False, "maximize": False}

    def descend(loss: Tensor) -> None:
        grads = torch.autograd.grad(loss, weights, materialize_grads=True)
        with torch.no_grad():
            adamw(
                weights, [grad.contiguous() for grad in grads], means, squares, [], steps, **fixed
            )

    return descend


@dataclass
class Ensemble:
    learner: NetworkLearner
    members: list[nn.Module]
    shift: float
    scale: float
    seed: int

    @one_thread()
    def predict(self, rows: Rows) -> Array:
        learner, samples = self.learner, self.learner.settings.samples

        def outputs(chunk: Tensor) -> Tensor:
            x = learner.batch(chunk)
            output = torch.stack([net(x) for net in self.members for _ in range(samples)], dim=1)
            return output.softmax(2) if learner.classes else output.flatten(1)

        self._dropout(samples > 1)
        with seeded(self.seed, learner.device):
            return in_chunks(outputs, rows, _CHUNK, learner.device) * self.scale + self.shift

    @one_thread()
    def embed(self, rows: Rows) -> Array:
        """What the first member's last linear layer is given."""
        network, seen = self.members[0], list[Tensor]()
        last = [layer for layer in network.modules() if isinstance(layer, nn.Linear)][-1]

        def features(chunk: Tensor) -> Tensor:
            network(self.learner.batch(chunk))
            return seen.pop().flatten(1)

        self._dropout(False)
        with last.register_forward_pre_hook(lambda _, given: seen.append(given[0])):
            return in_chunks(features, rows, _CHUNK, self.learner.device)

    def _dropout(self, on: bool) -> None:
        for layer in nn.ModuleList(self.members).modules():
            if isinstance(layer, nn.modules.dropout._DropoutNd):
                layer.train(on)
