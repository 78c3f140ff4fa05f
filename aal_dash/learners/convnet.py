"""A small convolutional network for small grey images. It trains on from round to round, on
images that are shifted, turned, sheared and scaled a little, which makes few labels go far."""

import copy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import affine_grid, cross_entropy, grid_sample, mse_loss

from aal_dash.core import progress
from aal_dash.core.protocols import Model
from aal_dash.core.settings import ConvNet
from aal_dash.core.streams import draw_seed
from aal_dash.core.task import Inputs
from aal_dash.core.types import Array, Rows
from aal_dash.learners.device import (
    TorchModel,
    in_chunks,
    one_thread,
    repeatable,
    resident,
    seeded,
    within_memory,
)
from aal_dash.learners.network import Adam

_SMOOTHING = 0.1  # or margins would all be 1 to the last digit, and a wrong label learnt by heart


class ConvNetLearner:
    def __init__(self, settings: ConvNet, inputs: Inputs, device: torch.device) -> None:
        self.settings, self.device, self.classes = settings, device, inputs.classes
        self.images = resident(inputs.x, device)

    def _network(self) -> nn.Sequential:
        width, (channels, *size), network = self.settings.width, self.images.shape[1:], []
        for wider, kernel, stride in ((1, 5, 2), (1, 3, 1), (2, 3, 2), (2, 3, 1), (4, 3, 2)):
            network += [
                nn.Conv2d(channels, wider * width, kernel, stride, kernel // 2, bias=False),
                nn.BatchNorm2d(channels := wider * width),
                nn.ReLU(inplace=True),
            ]
            size = [-(-each // stride) for each in size]
        body = nn.Sequential(*network, nn.Flatten(), nn.Linear(channels * size[0] * size[1], 128))
        head = nn.Sequential(nn.ReLU(), nn.Linear(128, self.classes or 1))
        return nn.Sequential(body, head).to(self.device)

    def fit(self, rows: Rows, labels: Array, rng: np.random.Generator) -> "Trained":
        with seeded(draw_seed(rng), self.device):
            return self._train(self._network(), rows, labels, 2 * self.settings.steps, rng)

    def refit(self, model: Model, rows: Rows, labels: Array, rng: np.random.Generator) -> "Trained":
        assert isinstance(model, Trained)
        return self._train(copy.deepcopy(model.network), rows, labels, self.settings.steps, rng)

    @one_thread()
    @repeatable()
    @within_memory("training", "Lower learner.batch or learner.width")
    def _train(
        self,
        network: nn.Sequential,
        rows: Rows,
        labels: Array,
        steps: int,
        rng: np.random.Generator,
    ) -> "Trained":
        s = self.settings
        shift, scale = (0.0, 1.0) if self.classes else (labels.mean(), labels.std() or 1.0)
        steps = max(steps, -(-steps * len(rows) // 2000))  # past that, as many passes each round
        passes = rng.permuted(
            np.tile(np.arange(len(rows)), (steps * s.batch // len(rows) + 1, 1)), axis=1
        )
        order = passes.ravel()[: steps * s.batch].reshape(steps, -1)
        batches = torch.as_tensor(rows[order], device=self.device)
        y = torch.as_tensor((labels[order] - shift) / scale, device=self.device)
        warps = torch.as_tensor(_warps(order.shape, s.warp, rng), device=self.device)
        descend = Adam(network.train(), s.rate, s.weight_decay)
        for step in progress.track(range(steps), "Training"):
            x = self.images[batches[step]] / 255
            grid = affine_grid(warps[step], list(x.shape), align_corners=False)
            output = network(_last(grid_sample(x, grid, "bilinear", "border", False)))
            if self.classes:
                loss = cross_entropy(output, y[step].long(), label_smoothing=_SMOOTHING)
            else:
                loss = mse_loss(output[:, 0], y[step].float())
            descend(loss, min((step + 1) / (0.1 * steps), (steps - step) / (0.9 * steps)))
        return Trained(self, network.eval(), float(shift), float(scale))

    def save(self, model: Model, path: Path) -> None:
        assert isinstance(model, Trained)
        torch.save((model.network.state_dict(), model.shift, model.scale), path)

    def load(self, path: Path) -> "Trained":
        weights, shift, scale = torch.load(path, self.device)
        with seeded(0, self.device):
            network = self._network()
        network.load_state_dict(weights)
        return Trained(self, network.eval(), shift, scale)


def _warps(shape: tuple[int, ...], strength: float, rng: np.random.Generator) -> Array:
    """Affine maps near the identity."""
    warps = np.eye(2, 3) + strength * rng.uniform(-0.15, 0.15, (*shape, 2, 3))
    turn = strength * rng.uniform(-0.15, 0.15, shape)
    warps[..., 0, 1] += turn
    warps[..., 1, 0] -= turn
    return np.asarray(warps, np.float32)


def _last(x: Tensor) -> Tensor:
    """Channels last, which is twice as quick. With one channel, only `to` sets the strides."""
    return x.to(memory_format=torch.channels_last)


@dataclass
class Trained(TorchModel):
    learner: ConvNetLearner
    network: nn.Sequential
    shift: float
    scale: float

    @cached_property
    def _fused(self) -> nn.Sequential:
        """With each normalisation folded into the convolution before it, which saves a pass."""
        body: list[Any] = []
        for layer in self.network.get_submodule("0").children():
            norm = isinstance(layer, nn.BatchNorm2d)
            body.append(nn.utils.fuse_conv_bn_eval(body.pop(), layer) if norm else layer)  # type: ignore[arg-type]
        fused = nn.Sequential(nn.Sequential(*body), self.network[1])
        return fused.to(memory_format=torch.channels_last)

    def outputs(self, rows: Rows) -> Tensor:
        output = self._apply(self._fused, rows)
        if self.learner.classes:
            return output.softmax(1)[:, None]
        return output * self.scale + self.shift

    def features(self, rows: Rows) -> Tensor:
        return self._apply(self._fused[0], rows)

    @one_thread()
    @repeatable()
    def _apply(self, network: nn.Module, rows: Rows) -> Tensor:
        images = self.learner.images
        size = 4096 if images.is_cuda else 128
        return in_chunks(lambda some: network(_last(images[some] / 255)), rows, size, images.device)
