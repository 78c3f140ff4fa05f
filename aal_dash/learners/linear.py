"""A quick head: logistic or ridge regression, solved by L-BFGS. It has one optimum and no dice."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from aal_dash.core.settings import Linear
from aal_dash.core.task import Inputs
from aal_dash.core.types import Array, Rows
from aal_dash.learners.device import TorchModel, in_chunks, one_thread, resident, standardise


class LinearLearner:
    def __init__(self, settings: Linear, inputs: Inputs, device: torch.device) -> None:
        self.settings, self.classes, self.device = settings, inputs.classes, device
        x = resident(inputs.x, device).flatten(1).float()
        # Rows of about unit length, so that one penalty suits any width of features.
        self.x = standardise(x, inputs.pool_size, each=not inputs.images).div_(x.shape[1] ** 0.5)

    @one_thread()
    def fit(self, rows: Rows, labels: Array, rng: np.random.Generator) -> "Head":
        # Items lie along the last axis: with few classes, that halves the time of a step.
        x, y = self.x[rows].T.contiguous(), self.x.new_tensor(labels)
        shift, scale = (0.0, 1.0) if self.classes else (labels.mean(), labels.std() or 1.0)
        weight = x.new_zeros(self.classes or 1, len(x), requires_grad=True)
        bias = x.new_zeros(self.classes or 1, requires_grad=True)
        solver = torch.optim.LBFGS(
            [weight, bias],
            max_iter=self.settings.steps,
            history_size=10,
            line_search_fn="strong_wolfe",
        )

        def loss() -> Tensor:
            solver.zero_grad()
            output = torch.addmm(bias[:, None], weight, x)
            if self.classes:
                error = nn.functional.cross_entropy(output[None], y.long()[None])
            else:
                error = nn.functional.mse_loss(output[0], (y - shift) / scale) / 2
            # The bias is held too, or that of a class not yet seen would fall for ever.
            size = weight.square().sum() + bias.square().sum()
            total = error + self.settings.penalty / 2 / len(y) * size
            torch.autograd.backward(total)
            return total.detach()

        solver.step(loss)
        return Head(self, weight.detach(), bias.detach(), float(shift), float(scale))


@dataclass
class Head(TorchModel):
    learner: LinearLearner
    weight: Tensor
    bias: Tensor
    shift: float
    scale: float

    @one_thread()
    def outputs(self, rows: Rows) -> Tensor:
        x = self.learner.x

        def says(chunk: Tensor) -> Tensor:
            output = nn.functional.linear(x.index_select(0, chunk), self.weight, self.bias)
            return output.softmax(1)[:, None] if self.learner.classes else output

        return in_chunks(says, rows, 2048, x.device) * self.scale + self.shift

    def features(self, rows: Rows) -> Tensor:
        return self.learner.x[rows]
