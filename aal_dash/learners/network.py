"""Networks trained from scratch by Adam: alone, as an ensemble, or sampled by MC dropout."""

import copy
import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeGuard

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from aal_dash.core import progress, usercode
from aal_dash.core.errors import Error, blaming
from aal_dash.core.settings import Dense, Module
from aal_dash.core.streams import draw_seed
from aal_dash.core.task import Inputs
from aal_dash.core.types import Array, Rows
from aal_dash.learners.device import (
    COMPILED,
    TorchModel,
    batches,
    in_chunks,
    one_thread,
    repeatable,
    resident,
    seeded,
    standardise,
    within_memory,
)
from aal_dash.learners.graphs import Graphed, Step

_SPARSE = 0.3  # the share of inputs that are not zero, up to which skipping the others pays


class NetworkLearner:
    def __init__(self, settings: Dense | Module, inputs: Inputs, device: torch.device) -> None:
        self.settings, self.device, self.classes = settings, device, inputs.classes
        self.x = resident(inputs.x, device)
        self.x = self.x if inputs.images else self.x.float()  # fingerprints are kept in fewer bits
        dense = isinstance(settings, Dense)
        self.threads = one_thread if dense else nullcontext  # a user's module may be large
        if dense and not inputs.images:
            self.x = standardise(self.x, inputs.pool_size)
        if not dense:
            with seeded(0, device):
                self._network()  # a module that cannot work is refused before any label is bought
        # Dropout would fail a graph's check, and a user's module may do anything.
        self.fixed = isinstance(settings, Dense) and not settings.dropout
        sample = self.x[: inputs.pool_size : -(-inputs.pool_size // 1000)]
        self.sparse = self.x.dtype == torch.uint8 and (sample > 0).float().mean() < _SPARSE

    def batch(self, rows: Tensor) -> Tensor:
        x = self.x.index_select(0, rows)
        return x / 255 if x.dtype == torch.uint8 else x

    @within_memory("training", "Lower learner.batch or learner.members")
    def fit(self, rows: Rows, labels: Array, rng: np.random.Generator) -> "Ensemble":
        shift, scale = (0.0, 1.0) if self.classes else (labels.mean(), labels.std() or 1.0)
        dtype = torch.int64 if self.classes else torch.float32
        y = torch.as_tensor((labels - shift) / scale, dtype=dtype, device=self.device)
        on_device = torch.as_tensor(rows, device=self.device)
        with self.threads():
            members = [self._train(on_device, y, own) for own in rng.spawn(self.settings.members)]
        return Ensemble(self, members, float(shift), float(scale), draw_seed(rng))

    def _network(self) -> nn.Module:
        if isinstance(self.settings, Module):
            return self._own(self.settings)
        sizes = [self.x[0].numel(), *self.settings.hidden]
        network = nn.Sequential(nn.Flatten())
        for size, following in pairwise(sizes):
            network.extend([nn.Linear(size, following), nn.ReLU()])
            if self.settings.dropout:
                network.append(nn.Dropout(self.settings.dropout))
        return network.append(nn.Linear(sizes[-1], self.classes or 1))

    def _own(self, settings: Module) -> nn.Module:
        """The user's module, tried on two items, which also gives lazy layers their sizes."""
        x = self.batch(torch.zeros(2, dtype=torch.int64, device=self.device))
        given = f"Given a batch of shape {tuple(x.shape)}, the module"
        with blaming(f"Making the module {usercode.short_name(settings.model)}"):
            network = _fresh(usercode.load(settings.model), settings.reset).to(self.device)
        with blaming(given), torch.no_grad():
            shape = tuple(network.eval()(x).shape)
        if shape != (2, self.classes or 1) and (self.classes or shape != (2,)):
            wanted = f"{self.classes} logits" if self.classes else "one value"
            raise Error(f"{given} returned shape {shape}. It must return {wanted} an item.")
        if settings.samples > 1 and not _dropouts(network):
            raise Error("learner.samples is above 1, but the module has no dropout layer.")
        if not any(weight.requires_grad for weight in network.parameters()):
            raise Error("The module has no weight to train.")
        for weight in network.parameters():  # fused Adam reads weights and gradients as flat memory
            weight.data = weight.data.contiguous()
        return network

    def _train(self, rows: Tensor, y: Tensor, rng: np.random.Generator) -> nn.Module:
        s = self.settings
        steps = batches(len(rows), s.batch)
        epochs = progress.track(
            range(max(s.epochs, math.ceil(s.min_steps / len(steps)))), "Training"
        )
        orders = (rng.permutation(len(rows)) for _ in epochs)
        with seeded(draw_seed(rng), self.device), repeatable():
            network = self._network().to(self.device).train()
            if self._compiles(s):
                from aal_dash.learners import dense_cpu

                x, ends = self.x.flatten(1).numpy(), np.array([0, *(some.stop for some in steps)])
                dense_cpu.train(network, s, x, rows.numpy(), y.numpy(), ends, orders)
                return network.eval()
            step = self._step(network)
            for order in (torch.as_tensor(each, device=self.device) for each in orders):
                shuffled, labels = rows[order], y[order]
                for some in steps:
                    step(shuffled[some], labels[some])
        return network.eval()

    def _compiles(self, s: Dense | Module) -> TypeGuard[Dense]:
        suits = self.fixed and self.sparse and self.classes and self.x.is_cpu
        return bool(COMPILED and suits and isinstance(s, Dense) and s.hidden)

    def _step(self, network: nn.Module) -> Step:
        descend = Adam(network, self.settings.rate, self.settings.weight_decay)

        def plain(rows: Tensor, labels: Tensor) -> None:
            output = network(self.batch(rows))
            if self.classes:
                descend(nn.functional.cross_entropy(output, labels))
            else:
                descend(nn.functional.mse_loss(output.reshape(-1), labels))

        return Graphed("dense", plain, descend.state) if self.fixed else plain


def _fresh(model: Any, reset: bool) -> nn.Module:
    """A factory's new module, or a copy of a module with its trainable layers drawn again."""
    if not isinstance(model, nn.Module):
        if not isinstance(made := model(), nn.Module):
            raise Error(f"{usercode.short_name(model)}() must return a torch module.")
        return made
    network = copy.deepcopy(model).cpu()
    for layer in network.modules() if reset else []:
        redraw = getattr(layer, "reset_parameters", getattr(layer, "_reset_parameters", None))
        if redraw and any(weight.requires_grad for weight in layer.parameters(recurse=False)):
            redraw()
    return network


def _dropouts(network: nn.Module) -> list[nn.Module]:
    return [
        layer for layer in network.modules() if isinstance(layer, nn.modules.dropout._DropoutNd)
    ]


class Adam:
    """AdamW in its functional form. Torch's class imports its compiler, which takes seconds."""

    def __init__(self, network: nn.Module, rate: float, weight_decay: float) -> None:
        weights: list[Tensor] = [weight for weight in network.parameters() if weight.requires_grad]
        self._weights, self._rate, self._taken = weights, rate, 0
        self._means, self._squares = ([torch.zeros_like(w) for w in weights] for _ in range(2))
        self._steps = [torch.zeros((), device=weight.device) for weight in weights]
        self._fixed: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "fused": True}
        self._fixed |= {"weight_decay": weight_decay, "amsgrad": False, "maximize": False}

    def __call__(self, loss: Tensor, share: float = 1) -> None:
        found = torch.autograd.grad(loss, self._weights, materialize_grads=True)
        lists = self._weights, [each.contiguous() for each in found], self._means, self._squares
        with torch.no_grad():
            adamw(*lists, [], self._steps, lr=share * self._rate, **self._fixed)
        self._taken += 1
        if self._taken % 256 == 0:  # a dead unit's mean would turn subnormal, and slow each step
            for mean in self._means:
                torch.hardshrink(mean, 1e-25, out=mean)

    def state(self) -> list[Tensor]:
        return [*self._weights, *self._means, *self._squares, *self._steps]


@dataclass
class Ensemble(TorchModel):
    learner: NetworkLearner
    members: list[nn.Module]
    shift: float
    scale: float
    seed: int

    def outputs(self, rows: Rows) -> Tensor:
        learner, samples = self.learner, self.learner.settings.samples

        def says(chunk: Tensor) -> Tensor:
            x = learner.batch(chunk)
            output = torch.stack([net(x) for net in self.members for _ in range(samples)], dim=1)
            return output.softmax(2) if learner.classes else output.flatten(1)

        with seeded(self.seed, learner.device):
            return self._apply(says, rows, dropout=samples > 1) * self.scale + self.shift

    def features(self, rows: Rows) -> Tensor:
        """What the first member's last linear layer is given, or else its inputs."""
        network, seen = self.members[0], list[Tensor]()
        linear = [layer for layer in network.modules() if isinstance(layer, nn.Linear)]

        def last_inputs(chunk: Tensor) -> Tensor:
            seen[:] = [self.learner.batch(chunk)]
            network(seen[0])
            return seen[-1].flatten(1)

        last = linear[-1] if linear else network
        with last.register_forward_pre_hook(lambda _, given: seen.append(given[0])):
            return self._apply(last_inputs, rows, dropout=False)

    def _apply(self, compute: Callable[[Tensor], Tensor], rows: Rows, dropout: bool) -> Tensor:
        for layer in _dropouts(nn.ModuleList(self.members)):
            layer.train(dropout)
        with self.learner.threads(), repeatable():
            return in_chunks(compute, rows, 16 * self.learner.settings.batch, self.learner.device)
