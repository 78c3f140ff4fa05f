"""The Gaussian process: its sums, its intervals, and what a real screen throws at it."""

import numpy as np
import pandas as pd
import pytest
import torch
from fixtures import kit

import aal_dash as ad
from aal_dash import tasks
from aal_dash.core.settings import GaussianProcess
from aal_dash.core.task import Inputs
from aal_dash.learners.gp import GaussianProcessLearner

CPU = torch.device("cpu")


def test_it_has_the_posterior_of_the_textbook_after_adding_and_removing():
    pairs = np.stack(np.divmod(np.arange(35), 5), axis=1)
    inputs = Inputs(pairs, 35, 0, pairs=(7, 5))
    learner, rng = GaussianProcessLearner(GaussianProcess(), inputs, CPU), np.random.default_rng(0)
    y, model = rng.normal(5, 2, 35), None
    drug, target = (side[:, None] == side for side in pairs.T)
    kernel = 0.5 + 0.3 * drug + 0.2 * target + 0.4 * (drug & target)
    for _ in range(8):
        rows = np.sort(rng.permutation(35)[: rng.integers(3, 25)])
        model = learner.refit(model, rows, y[rows], rng)
        inverse = np.linalg.inv(kernel[np.ix_(rows, rows)] + 0.12 * np.eye(len(rows)))
        centred, gain = y[rows] - y[rows].mean(), kernel[:, rows] @ inverse
        mean, variance = model.moments(np.arange(35))
        assert np.allclose(mean, y[rows].mean() + gain @ centred, atol=2e-3)
        exact = (kernel - gain @ kernel[rows]) * model.noise / 0.12
        assert np.allclose(variance, np.diag(exact), rtol=0.01)
        assert np.allclose(model.covariance(np.arange(35))(np.arange(35)), exact, atol=0.01)
        unseen = y[rows] - inverse @ centred / np.diag(inverse)
        assert np.allclose(model.left_out(rows).mean(axis=1), unseen, atol=2e-3)


def test_its_intervals_hold_what_they_claim_on_kiba(data):
    task, rng = tasks.as_task("kiba", None, None, None), np.random.default_rng(0)
    rows, rest = np.split(rng.permutation(len(task.pool))[:21_000], [1000])
    learner = GaussianProcessLearner(GaussianProcess(), task.inputs(), CPU)
    samples = learner.fit(rows, task.pool.truth[rows], rng).predict(rest)
    z = abs(task.pool.truth[rest] - samples.mean(axis=1)) / samples.std(axis=1, ddof=1)
    assert 0.92 < np.mean(z < 1.96) < 0.97


def test_auto_on_kiba_soon_passes_what_the_paper_has_at_6000_labels(tmp_path, data):
    run = ad.Run(tmp_path, "kiba", "auto", 0)
    run.advance(budget=1024, coverage=0.15)
    assert run.rounds.coverage.iloc[-1] >= 0.15


def screen(folder, size=600):
    x = np.random.default_rng(0).normal(size=(size, 3))
    table = pd.DataFrame(x, columns=list("abc")).assign(id=[f"m{i}" for i in range(size)])
    task = ad.Table(table, id="id", kind="values", top=10)
    return ad.Run(folder, task, seed=0), pd.Series(x @ [2, 1, 0], table.id)


def test_bounds_that_are_most_of_the_labels_are_taken_as_bounds(tmp_path):
    errors = {}
    for name, sign in (("bound", "<"), ("plain", "")):
        run, truth = screen(tmp_path / name)
        edge = truth.quantile(0.8)
        run.tell({k: str(v) if v > edge else f"{sign}{edge}" for k, v in truth[:150].items()})
        assert run.recipe.learner.name == "gp"
        predicted = run.predict().set_index("id").prediction
        errors[name] = (predicted - truth)[truth.index[150:]].abs().mean()
    assert errors["bound"] < 0.85 * errors["plain"]


def test_a_second_batch_looks_elsewhere_while_the_first_is_pending(tmp_path):
    x = np.repeat(np.random.default_rng(0).normal(size=(80, 4)), 5, axis=0)
    run = ad.Run(tmp_path, ad.Arrays(x, kind="values", top=10), seed=0)
    run.tell({str(row): x[row, 0] for row in range(0, 60, 5)})
    first, second = (set(run.ask(8, more=more).id.astype(int) // 5) for more in (False, True))
    assert len(first & second) <= 2


def test_a_single_target_is_a_screen_of_its_molecules(tmp_path):
    smiles = [f"{'C' * n}{end}" for n in range(1, 16) for end in ("O", "N", "Cl", "c1ccccc1")]
    drugs = pd.DataFrame({"drug": [f"d{i}" for i in range(60)], "smiles": smiles})
    run = ad.Run(tmp_path, ad.Pairs(drugs, ["T"]), seed=0)
    run.tell({f"d{i}/T": 5.5 + 3 * (i % 4 == 3) for i in range(8, 28)})
    best = run.predict().id[:10].str.extract(r"(\d+)")[0].astype(int)
    assert (best % 4 == 3).all()


@pytest.mark.parametrize("changes", [{}, {"learner.limit": 150}, {"delete": "random"}])
def test_it_resumes_exactly_with_or_without_its_checkpoints(tmp_path, changes):
    runs = [ad.Run(tmp_path / n, "toy-affinity", seed=1, set=changes, noise=0.1) for n in "abc"]
    for run in runs[1:]:
        run.advance(rounds=4)
    saved = list(runs[2].folder.rglob("*.pt"))
    assert saved
    for file in saved:
        file.unlink()
    runs[1:] = [ad.Run(run.folder) for run in runs[1:]]
    for run in runs:
        run.advance(rounds=7)
    assert kit.facts(runs[0]) == kit.facts(runs[1]) == kit.facts(runs[2])
