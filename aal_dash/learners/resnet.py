"""The paper's CIFAR-10 learner: ResNet-18, trained on from the last round's weights.

The images stay on the device as uint8 and are flipped and normalised there. The host waits for the
device once an epoch, for the validation accuracy, and never within one.
"""

import copy
import io
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.models.resnet import BasicBlock

from aal_dash.core import progress
from aal_dash.core.protocols import Model
from aal_dash.core.settings import ResNet
from aal_dash.core.streams import draw_seed
from aal_dash.core.task import Inputs
from aal_dash.core.types import Array, Rows
from aal_dash.learners import device as devices
from aal_dash.learners.device import (
    TorchModel,
    batches,
    in_chunks,
    mixed_precision,
    resident,
    seeded,
)
from aal_dash.learners.graphs import Graphed

_TRAINING = devices.within_memory("training", "Lower learner.batch or learner.width")


def resnet18(channels: int, classes: int, width: int, variant: str) -> nn.Sequential:
    """`paper` has torchvision's stem and no strides after it; `cifar` has it the other way."""
    paper = variant == "paper"
    kernel, stride = (7, 2) if paper else (3, 1)
    stem = nn.Conv2d(channels, width, kernel, stride, kernel // 2, bias=False)
    layers: list[nn.Module] = [stem, nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
    layers += [nn.MaxPool2d(3, 2, 1)] if paper else []
    layers += [BasicBlock(width, width), BasicBlock(width, width)]
    for before in (width, 2 * width, 4 * width):
        after, stride = 2 * before, 1 if paper else 2
        skip = nn.Sequential(nn.Conv2d(before, after, 1, stride, bias=False), nn.BatchNorm2d(after))
        layers += [BasicBlock(before, after, stride, skip), BasicBlock(after, after)]
    network = nn.Sequential(
        nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten()), nn.Linear(8 * width, classes)
    )
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    return network


class ResNetLearner:
    def __init__(self, settings: ResNet, inputs: Inputs, device: torch.device) -> None:
        self.settings, self.inputs, self.device = settings, inputs, device
        self.images = resident(inputs.x, device)
        # The same tenth in every round. Were it drawn anew, the last round's weights would have
        # been trained on it, no epoch could beat them, and every round would be rolled back.
        self.set_aside = np.random.RandomState(0).permutation(inputs.pool_size) % 10 == 0
        sample = inputs.x[: inputs.pool_size : max(1, inputs.pool_size // 5000)]
        self.mean, self.spread = (
            torch.tensor(moment[:, None, None], dtype=torch.float32, device=device)
            for moment in (sample.mean((0, 2, 3)), np.maximum(sample.std((0, 2, 3)), 1))
        )

    def normalised(self, images: Tensor) -> Tensor:
        return ((images - self.mean) / self.spread).contiguous(memory_format=torch.channels_last)

    @_TRAINING
    def fit(self, rows: Rows, labels: Array, rng: np.random.Generator) -> "Trained":
        return self._train(self._network(draw_seed(rng)), None, rows, labels, rng)

    @_TRAINING
    def refit(self, model: Model, rows: Rows, labels: Array, rng: np.random.Generator) -> "Trained":
        assert isinstance(model, Trained)
        if not self.settings.warm:
            return self.fit(rows, labels, rng)
        return self._train(copy.deepcopy(model.network), model, rows, labels, rng)

    def save(self, model: Model, path: Path) -> None:
        assert isinstance(model, Trained)
        buffer = io.BytesIO()  # torch would turn a full disk into an error about its own state
        torch.save(model.network.state_dict(), buffer)
        path.write_bytes(buffer.getbuffer())

    def load(self, path: Path) -> "Trained":
        network = self._network(0)
        network.load_state_dict(torch.load(path, self.device, weights_only=True))
        return Trained(self, network)

    @_TRAINING
    def pace(self) -> tuple[float, float]:
        s, network = self.settings, self._network(0)
        rows = np.arange(min(s.batch, self.inputs.pool_size))
        trainer, model = _Trainer(self, network, rows, np.zeros(len(rows))), Trained(self, network)
        for _ in range(2):  # the first pass only warms up
            began = perf_counter()
            trainer.epoch(np.random.default_rng(0))
            devices.wait_for(self.device)
            trained = perf_counter()
            model.predict(rows)
        training, scoring = (trained - began) / len(rows), (perf_counter() - trained) / len(rows)
        free = len(self.inputs.validation[0]) if self.inputs.validation else 0
        return (len(self.images) + s.epochs * free) * scoring, s.epochs * training

    def _network(self, seed: int) -> nn.Sequential:
        s = self.settings
        with seeded(seed, self.device):
            network = resnet18(self.images.shape[1], self.inputs.classes, s.width, s.variant)
        return network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]

    def _train(
        self,
        network: nn.Sequential,
        last: "Trained | None",
        rows: Rows,
        labels: Array,
        rng: np.random.Generator,
    ) -> "Trained":
        s, now = self.settings, Trained(self, network)
        if self.inputs.validation:
            held_rows, held_labels = self.inputs.validation
        else:
            held = self.set_aside[rows]
            held, kept = (held, ~held) if 0 < held.sum() < len(rows) else (slice(None),) * 2
            held_rows, held_labels = rows[held], labels[held]
            rows, labels = rows[kept], labels[kept]

        def accuracy() -> float:
            return float(np.mean(now.predict(held_rows)[:, 0].argmax(axis=1) == held_labels))

        trainer = _Trainer(self, network, rows, labels)
        # Round 0 has no last round to return to, so it falls back on its best epoch.
        keep_best = s.rollback == "best-epoch" or last is None
        fallback, highest, stale = last, accuracy() if last else -1.0, 0
        for epoch in range(s.epochs):
            trainer.epoch(rng, f"Training, epoch {epoch + 1} of {s.epochs}")
            score = accuracy()
            stale = 0 if score > highest else stale + 1
            if score > highest:
                highest = score
                fallback = Trained(self, copy.deepcopy(network)) if keep_best else last
            if stale == s.patience:
                break
        return fallback if fallback and (stale == s.patience or s.rollback == "best-epoch") else now


class _Trainer:
    """One round's SGD. The momentum starts from rest each round."""

    def __init__(
        self, learner: ResNetLearner, network: nn.Module, rows: Rows, labels: Array
    ) -> None:
        s, device = learner.settings, learner.device
        self.learner, self.network = learner, network
        self.rows = torch.as_tensor(rows, device=device)
        self.labels = torch.as_tensor(labels.astype(np.int64), device=device)
        optimiser = torch.optim.SGD(
            network.parameters(),
            s.rate,
            s.momentum,
            weight_decay=s.weight_decay,
            fused=device.type == "cuda",  # which also lets the scaler skip a step without a wait
        )
        # Fused SGD would leave these unset if the scaler skipped the first step.
        for weight in network.parameters() if s.momentum else []:
            optimiser.state[weight]["momentum_buffer"] = torch.zeros_like(weight)
        # The usual first scale overflows, and a short round would lose most of its steps to that.
        scaler = torch.GradScaler(
            init_scale=1024, enabled=devices.half_type(device) == torch.float16
        )
        speeds = [state["momentum_buffer"] for state in optimiser.state.values()]
        plain = partial(_descend, learner, network, optimiser, scaler)
        graphed = Graphed("resnet", plain, lambda: [*network.state_dict().values(), *speeds])
        self._step = plain if scaler.is_enabled() else graphed

    def epoch(self, rng: np.random.Generator, stage: str = "Timing this device") -> None:
        learner, count = self.learner, len(self.rows)
        order = torch.as_tensor(rng.permutation(count), device=learner.device)
        flip = torch.as_tensor(rng.random((count, 1, 1, 1)) < 0.5, device=learner.device)
        images, labels = learner.images[self.rows[order]], self.labels[order]
        images = torch.where(flip, images.flip(3), images)
        self.network.train()
        with devices.repeatable():
            for some in progress.track(batches(count, learner.settings.batch), stage):
                self._step(images[some], labels[some])


def _descend(
    learner: ResNetLearner,
    network: nn.Module,
    optimiser: torch.optim.SGD,
    scaler: torch.GradScaler,
    images: Tensor,
    labels: Tensor,
) -> None:
    with mixed_precision(learner.device):
        loss = nn.functional.cross_entropy(network(learner.normalised(images)), labels)
    torch.autograd.backward(scaler.scale(loss))
    scaler.step(optimiser)
    scaler.update()
    optimiser.zero_grad()


@dataclass
class Trained(TorchModel):
    learner: ResNetLearner
    network: nn.Sequential

    def outputs(self, rows: Rows) -> Tensor:
        return self._apply(rows, classify=True)[:, None]

    def features(self, rows: Rows) -> Tensor:
        return self._apply(rows, classify=False)

    def _apply(self, rows: Rows, classify: bool) -> Tensor:
        learner, (body, head) = self.learner, self.network.eval()

        def says(chunk: Tensor) -> Tensor:
            with mixed_precision(learner.device):
                features: Tensor = body(learner.normalised(learner.images[chunk]))
            # The head runs in full precision, or many scores would tie.
            return torch.softmax(head(features.float()), 1) if classify else features

        chunk = learner.settings.batch * (16 if learner.device.type == "cuda" else 1)
        with devices.repeatable():
            return in_chunks(says, rows, chunk, learner.device)
