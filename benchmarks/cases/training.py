"""Our learners against the same networks in plain PyTorch, with the data held in tensors."""

import tempfile
from typing import Any

import numpy as np
import torch
from skactiveml.base import SkactivemlClassifier
from skactiveml.pool import UncertaintySampling
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss

import aal_dash as ad
from aal_dash import learners
from aal_dash.core.settings import Dense, TwoTower
from aal_dash.core.types import Array
from aal_dash.tasks import load_task
from benchmarks.cases import Result, timed

LABELS, EPOCHS = 6000, 20  # about where the paper's early stopping ends at that size


class _Towers(nn.Module):
    def __init__(self, drugs: int, targets: int, width: int) -> None:
        super().__init__()
        first, second, third = (nn.Linear(size, width) for size in (drugs, width, width))
        self.drug = nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), third)
        self.target = nn.Linear(targets, width)

    def forward(self, drugs: Tensor, targets: Tensor) -> Tensor:
        return (self.drug(drugs) * self.target(targets)).sum(1)  # type: ignore[no-any-return]


def kiba_round(seed: int) -> Result:
    task, s = load_task("kiba"), TwoTower(epochs=EPOCHS, patience=EPOCHS)
    pool, truth = np.arange(len(task.pool)), task.pool.truth
    rows, sizes = np.random.default_rng(seed).permutation(pool)[:LABELS], task.inputs().pairs
    assert sizes
    learner = learners.build(s, task, "cpu")
    learner.fit(rows[:64], truth[rows[:64]], np.random.default_rng(0))  # loads the compiled step

    def ours() -> Array:
        return learner.fit(rows, truth[rows], np.random.default_rng(seed)).predict(pool)

    def peer() -> Array:
        torch.manual_seed(seed)
        pairs, y, units = (
            torch.as_tensor(task.x),
            torch.tensor(truth).float(),
            [torch.eye(n) for n in sizes],
        )

        def one_hot(some: Tensor) -> list[Tensor]:
            return [unit[side] for unit, side in zip(units, pairs[some].T, strict=True)]

        held, train = torch.as_tensor(rows).tensor_split([int(LABELS * s.validation)])
        members = [_Towers(*sizes, s.width) for _ in range(s.members)]
        for member in members:
            sgd, lowest = torch.optim.SGD(member.parameters(), s.rate, s.momentum), np.inf
            for _ in range(EPOCHS):
                for some in train[torch.randperm(len(train))].split(s.batch):
                    sgd.zero_grad()
                    mse_loss(member(*one_hot(some)), y[some]).backward()
                    sgd.step()
                with torch.no_grad():
                    if (loss := float(mse_loss(member(*one_hot(held)), y[held]))) < lowest:
                        lowest, best = loss, {k: v.clone() for k, v in member.state_dict().items()}
            member.load_state_dict(best)
        with torch.no_grad():
            chunks = map(one_hot, torch.as_tensor(pool).split(2048))
            return torch.cat([torch.stack([m(*x) for m in members], 1) for x in chunks]).numpy()

    def rmse(samples: Array) -> Any:
        return np.sqrt(np.mean((samples.mean(axis=1) - truth) ** 2))

    mine, theirs = timed(ours, rmse, 3), timed(peer, rmse)
    return mine, theirs, "pool RMSE", mine.quality <= 1.02 * theirs.quality


class _Classifier(SkactivemlClassifier):
    def __init__(self) -> None:
        self.missing_label, self.classes, self.classes_ = np.nan, np.arange(10), np.arange(10)

    def fit(self, x: Array, y: Array) -> "_Classifier":
        s, known = Dense(), ~np.isnan(y)
        inputs, labels = torch.as_tensor(x[known]), torch.as_tensor(y[known]).long()
        first, second = s.hidden
        layers = nn.Linear(784, first), nn.ReLU(), nn.Linear(first, second), nn.ReLU()
        self.network = nn.Sequential(*layers, nn.Linear(second, 10))
        adam = torch.optim.Adam(self.network.parameters(), s.rate)
        for _ in range(max(s.epochs, -(-s.min_steps // -(-len(labels) // s.batch)))):
            for some in torch.randperm(len(labels)).split(s.batch):
                adam.zero_grad()
                cross_entropy(self.network(inputs[some]), labels[some]).backward()
                adam.step()
        return self

    @torch.no_grad()
    def predict_proba(self, x: Array) -> Array:
        return np.asarray(self.network(torch.as_tensor(x).float()).softmax(1))


def mnist_loop(seed: int) -> Result:
    """From 1,000 labels to all 49,000, in batches of 2,000."""
    task = load_task("mnist")

    def ours() -> Any:
        with tempfile.TemporaryDirectory() as folder:
            run = ad.Run(folder, task, "article-al", seed, device="cpu")
            run.advance()
            return run.rounds.accuracy

    def peer() -> list[float]:
        torch.manual_seed(seed)
        pixels = task.x.reshape(len(task.x), -1).astype(np.float32) / 255
        x, y, truth = pixels[: len(task.pool)], np.full(len(task.pool), np.nan), task.pool.truth
        strategy = UncertaintySampling("least_confident", random_state=seed)
        picks, accuracies = np.random.default_rng(seed).permutation(len(y))[:1000], []
        while True:
            y[picks] = truth[picks]
            model = _Classifier().fit(x, y)
            predicted = model.predict_proba(pixels[task.test_rows]).argmax(axis=1)
            accuracies.append(float(np.mean(predicted == task.test_labels)))
            if not np.isnan(y).any():
                return accuracies
            picks = strategy.query(x, y, model, fit_clf=False, batch_size=2000)

    mine, theirs = timed(ours, np.mean), timed(peer, np.mean)
    return mine, theirs, "mean accuracy", mine.quality >= theirs.quality - 0.003
