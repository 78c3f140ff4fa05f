"""A round of `auto` on KIBA, against GPyTorch with the same kernel and the same weights."""

import tempfile
from statistics import median
from typing import Any

import gpytorch
import numpy as np
import torch
from torch import Tensor

import aal_dash as ad
from aal_dash.core.types import Array
from benchmarks.cases import Result, Timed, timed

LABELS, ROUNDS = 3000, 3


class _Kernel(gpytorch.kernels.Kernel):
    """Looked up in tables of drugs and of targets, which the peer is given ready made."""

    def __init__(self, ours: Any) -> None:
        super().__init__()
        self.ours = ours

    def forward(self, a: Tensor, b: Tensor, diag: bool = False, **_: Any) -> Any:
        if diag:
            return self.ours.variance.expand(len(a))
        return self.ours.between(a[:, 0].long(), b[:, 0].long())


class _Exact(gpytorch.models.ExactGP):
    def __init__(self, x: Tensor, y: Tensor, kernel: Any) -> None:
        likelihood = gpytorch.likelihoods.GaussianLikelihood()
        likelihood.noise = kernel.noise
        super().__init__(x, y, likelihood)
        self.kernel = _Kernel(kernel)

    def forward(self, x: Tensor) -> Any:
        return gpytorch.distributions.MultivariateNormal(torch.zeros(len(x)), self.kernel(x))


def gp_round(seed: int) -> Result:
    """Ours also picks, checks the labels and writes the log. The peer only fits and predicts."""
    with tempfile.TemporaryDirectory() as folder:
        run = ad.Run(folder, "kiba", "auto", seed, device="cpu")
        run.advance(budget=LABELS // 64 * 64 - 64 * (ROUNDS - 1))
        run.advance(rounds=1)  # which lifts the budget
        seconds = median(timed(run.step, bool).seconds for _ in range(ROUNDS))
    fit, truth = run._runner.loop.newest, run._log.pool.truth
    model: Any = fit.model

    def peer() -> tuple[Array, Array]:
        x = torch.arange(len(truth))[:, None].float()
        y = torch.tensor((fit.labels - model.shift) / model.scale).float()
        exact, means, variances = _Exact(x[fit.rows], y, model.belief.kernel).eval(), [], []
        # Its quick variances, from a Cholesky factor: the default of rank 100 would be far off.
        quick = gpytorch.settings.fast_pred_var(), gpytorch.settings.max_cholesky_size(2 * LABELS)
        with torch.no_grad(), quick[0], quick[1]:
            for some in x.split(1024):
                posterior = exact(some)
                means.append(posterior.mean * model.scale + model.shift)
                variances.append(posterior.variance)
        return torch.cat(means).numpy(), torch.cat(variances).numpy()

    def rmse(found: tuple[Array, Array]) -> float:
        """Nothing, unless the variances agree too."""
        same = np.allclose(found[1], model.belief.variance, atol=2e-3)
        return float(np.sqrt(np.mean((found[0] - truth) ** 2))) if same else np.nan

    mine = Timed(seconds, rmse((fit.samples.mean(axis=1), model.belief.variance.numpy())))
    theirs = timed(peer, rmse)
    return mine, theirs, "pool RMSE", mine.quality <= 1.002 * theirs.quality
