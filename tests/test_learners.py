"""The hand-written training against plain torch and scikit-learn, and laws for all learners."""

import copy
from contextlib import nullcontext, suppress
from dataclasses import replace

import numpy as np
import pytest
import torch
from fixtures import kit
from sklearn.linear_model import LogisticRegression, Ridge
from torch import nn

import aal_dash as ad
from aal_dash import learners
from aal_dash.core import crew
from aal_dash.learners import graphs, towers, two_tower
from aal_dash.learners.device import batches
from aal_dash.learners.towers import Descent, Towers
from aal_dash.tasks import load_task

PATIENT = {"name": "two-tower", "members": 2, "patience": 20}


def build(task, learner):
    return learners.build(kit.recipe(learner=learner).learner, task, "cpu")


def fit(task, learner, size=100, seed=0):
    rng = np.random.default_rng(seed)
    rows = np.random.default_rng(0).permutation(len(task.pool))[:size]
    return build(task, learner).fit(rows, task.pool.truth[rows], rng)


def linear(weight, bias):
    layer = nn.Linear(*weight.shape, dtype=weight.dtype)
    layer.load_state_dict({"weight": weight.T, "bias": bias[0]})
    return layer


@pytest.mark.parametrize("momentum", [0, 0.5, 0.9])
def test_the_batched_step_equals_plain_modules_under_torchs_sgd(momentum):
    rng, (members, drugs, targets, items) = np.random.default_rng(0), (2, 30, 5, 41)
    start = Towers(*(part.double() for part in vars(Towers.random(2, 30, 5, 8, rng)).values()))
    pairs = torch.tensor(rng.integers([0, drugs], [drugs, drugs + targets], (members, items, 2)))
    labels = torch.tensor(rng.normal(3, 1, (members, items)))
    descent = Descent(start, 0.01, momentum)
    for _ in range(26):  # enough steps for the momentum's decay to be folded in
        descent.epoch(pairs, labels, 4)
    grid = torch.cartesian_prod(torch.arange(drugs), drugs + torch.arange(targets))

    for member in range(members):
        table, layers, biases = (
            start.table[member],
            start.layers[:, member],
            start.biases[:, member],
        )
        first, second, third, protein = map(linear, [table[:drugs], *layers, table[drugs:]], biases)
        drug = nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), third)

        def plain(pairs, drug=drug, protein=protein):
            one_hot = nn.functional.one_hot(pairs, drugs + targets).sum(1).double()
            return (drug(one_hot[:, :drugs]) * protein(one_hot[:, drugs:])).sum(1)

        sgd = torch.optim.SGD([*drug.parameters(), *protein.parameters()], 0.01, momentum)
        for _ in range(26):
            for x, y in zip(pairs[member].split(4), labels[member].split(4), strict=True):
                sgd.zero_grad()
                nn.functional.mse_loss(plain(x), y).backward()
                sgd.step()
        torch.testing.assert_close(descent.towers().predict(grid)[member], plain(grid))


@pytest.mark.parametrize(("momentum", "batch"), [(0.0, 7), (0.9, 7), (0.5, 70)])
def test_the_compiled_step_equals_the_batched_one(momentum, batch):
    rng = np.random.default_rng(0)
    single = Towers.random(2, 30, 5, 8, rng)
    double = Towers(*(part.double() for part in vars(single).values()))  # which is not compiled
    pairs = torch.tensor(rng.integers([0, 30], [30, 35], (2, 150, 2)))
    labels = torch.tensor(rng.normal(3, 1, (2, 150)))
    compiled, batched = Descent(single, 0.003, momentum), Descent(double, 0.003, momentum)
    for _ in range(15):
        compiled.epoch(pairs, labels.float(), batch)
        batched.epoch(pairs, labels, batch)
    for name, weights in vars(batched.towers()).items():
        assert (weights - getattr(double, name)).abs().max() > 0.01
        torch.testing.assert_close(
            getattr(compiled.towers(), name), weights.float(), atol=1e-4, rtol=0
        )


@pytest.mark.parametrize("compiled", [True, False])
def test_committees_trained_as_one_batch_equal_those_trained_apart(compiled, monkeypatch):
    """They differ in labels, size, seed and the epoch at which each member stops."""
    task, batches = load_task("toy-affinity"), []
    settings = {"name": "two-tower", "members": 2, "width": 16, "batch": 16, "patience": 1}

    def predictions(size):
        return fit(task, settings, size, seed=size).predict(np.arange(len(task.pool)))

    monkeypatch.setattr(towers, "COMPILED", compiled)
    apart, train_all = [predictions(size) for size in (9, 70, 200)], two_tower.train_all
    monkeypatch.setattr(
        two_tower, "train_all", lambda s, jobs: batches.append(len(jobs)) or train_all(s, jobs)
    )
    np.testing.assert_allclose(crew.side_by_side(predictions, (9, 70, 200)), apart, atol=1e-3)
    assert batches == [3]


def test_a_crew_goes_on_when_the_run_that_does_its_work_is_interrupted():
    tried = []

    def work(jobs):
        tried.append(sorted(jobs))
        if len(tried) == 1:
            raise InterruptedError
        return [-job for job in jobs]

    def advance(job):
        with suppress(InterruptedError):
            return crew.together("same", job, work)

    results = crew.side_by_side(advance, [1, 2, 3])
    assert tried == [[1, 2, 3], [-result for result in results if result]]
    assert len(tried[1]) == 2


@pytest.mark.parametrize("fault", [None, "does nothing", "raises"])
@pytest.mark.parametrize("learner", ["two-tower", "dense", "resnet"])
def test_a_graph_is_checked_and_a_faulty_one_changes_nothing(learner, fault, monkeypatch):
    """A stand-in for CUDA's capture, which likewise sees only the tensors that it was given."""
    task, settings = {
        "two-tower": (load_task("toy-affinity"), {**PATIENT, "epochs": 2, "batch": 8}),
        "dense": (kit.blobs(), {**kit.QUICK, "batch": 8}),
        "resnet": (kit.photos(), {**kit.NARROW, "batch": 8}),
    }[learner]
    replays = []

    def capture(step, device):
        if fault == "raises":
            raise RuntimeError("operation not permitted when stream is capturing")
        return lambda: replays.append(fault or step())

    monkeypatch.setattr(towers, "COMPILED", False)
    plain = fit(task, settings, 60).predict(np.arange(50))
    for name, value in (("capturable", lambda _: True), ("capture", capture), ("_trusted", {})):
        monkeypatch.setattr(graphs, name, value)
    with pytest.warns(UserWarning, match="without CUDA graphs") if fault else nullcontext():
        assert np.array_equal(fit(task, settings, 60).predict(np.arange(50)), plain)
    assert (len(replays) > 5) == (fault is None)


def test_scattered_pairs_are_predicted_as_a_whole_grid_is():
    towers = Towers.random(2, 50, 50, 8, np.random.default_rng(0))
    grid = torch.cartesian_prod(torch.arange(50), 50 + torch.arange(50))
    torch.testing.assert_close(towers.predict(grid[::51]), towers.predict(grid)[:, ::51])


def test_the_committee_learns_and_its_features_add_up_to_a_prediction():
    task = load_task("toy-affinity")
    model, pool = fit(task, PATIENT, 1000), np.arange(len(task.pool))
    samples = model.predict(pool)
    assert np.corrcoef(samples.mean(axis=1), task.pool.truth)[0, 1] > 0.7
    assert samples.std(axis=1).min() > 0
    np.testing.assert_allclose(model.embed(pool).sum(axis=1), samples[:, 0], rtol=1e-4)


def test_labels_too_large_for_the_rate_are_named_and_can_be_rescaled():
    task = load_task("toy-affinity")
    task = replace(task, pool=replace(task.pool, truth=task.pool.truth * 1e6))
    with pytest.raises(ad.Error, match=r"diverged.*learner\.rescale"):
        fit(task, "two-tower", 500)
    samples = fit(task, PATIENT | {"rescale": True}, 500).predict(np.arange(4046))
    assert np.corrcoef(samples.mean(axis=1), task.pool.truth)[0, 1] > 0.5


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_a_module_is_trained_as_torchs_adamw_would(layout):
    task, rows = kit.photos(), np.arange(30)
    network = nn.Sequential(nn.Conv2d(3, 4, 3), nn.Flatten(), nn.Linear(144, 3))
    network = network.to(memory_format=layout)
    settings = {"model": network, "reset": False, "epochs": 5, "min_steps": 0, "weight_decay": 0.5}
    model = build(task, settings).fit(rows, task.pool.truth[rows], np.random.default_rng(0))

    plain, x = copy.deepcopy(network), torch.tensor(task.x[rows]) / 255
    adam = torch.optim.AdamW(plain.parameters(), 0.001, weight_decay=0.5)
    for _ in range(5):
        adam.zero_grad()
        nn.functional.cross_entropy(plain(x), torch.tensor(task.pool.truth[rows]).long()).backward()
        adam.step()
    np.testing.assert_allclose(model.predict(rows)[:, 0], plain(x).softmax(1).detach(), atol=1e-3)


@pytest.mark.parametrize("size", [1, 33, 70])
def test_the_compiled_dense_step_equals_torchs(monkeypatch, size):
    rng = np.random.default_rng(size)
    x = rng.integers(0, 256, (120, 9, 9), np.uint8) * (rng.random((120, 9, 9)) < 0.2)
    task = ad.Arrays(x[:100], np.arange(100) % 3, test=(x[100:], np.arange(20) % 3))
    settings = {"name": "dense", "hidden": [24, 12], "batch": 16, "min_steps": 30}
    settings |= {"rate": 0.01, "weight_decay": 0.3}

    def trained():
        return fit(task, settings, size).members[0].state_dict()

    with monkeypatch.context() as without:
        without.delattr("aal_dash.learners.network.Adam")
        found = trained()
    monkeypatch.setattr("aal_dash.learners.network.COMPILED", False)
    torch.testing.assert_close(found, trained(), atol=2e-4, rtol=0)


def test_the_articles_network_has_three_layers_and_learns_digits():
    task = load_task("digits")
    model = fit(task, "dense", 400)
    layers = [layer for layer in model.members[0] if isinstance(layer, nn.Linear)]
    assert [layer.out_features for layer in layers] == [256, 128, 10]
    assert np.mean(model.predict(task.test_rows)[:, 0].argmax(axis=1) == task.test_labels) > 0.9
    assert model.embed(np.arange(5)).shape == (5, 128)


def test_mc_dropout_samples_differ_and_repeat():
    model = fit(kit.blobs(), {**kit.QUICK, "dropout": 0.3, "samples": 4, "members": 2})
    rows = np.arange(50)
    samples, features = model.predict(rows), model.embed(rows)
    assert samples.shape == (50, 8, 3)
    assert len(np.unique(samples[:, :, 0].sum(axis=0))) == 8
    assert np.array_equal(model.predict(rows), samples)
    assert np.array_equal(model.embed(rows), features)  # with dropout off


@pytest.mark.parametrize("task", [kit.blobs, kit.slope])
def test_the_linear_head_equals_scikit_learns(task):
    task, rows = task(), np.arange(100)
    learner, y = (
        build(task, {"name": "linear", "penalty": 0.5, "steps": 200}),
        task.pool.truth[rows],
    )
    found = learner.fit(rows, y, None).predict(rows)[:, 0]
    x = task.x[: len(task.pool)].astype(float)
    x = (x - x.mean(axis=0)) / x.std(axis=0) / np.sqrt(x.shape[1])
    x = np.column_stack([x[rows], np.ones(100)])  # the bias is penalised too
    if task.pool.classes:
        expected = LogisticRegression(C=2, fit_intercept=False, tol=1e-8).fit(x, y).predict_proba(x)
    else:
        expected = Ridge(0.5, fit_intercept=False).fit(x, y - y.mean()).predict(x) + y.mean()
    np.testing.assert_allclose(found, expected, atol=2e-3, rtol=2e-4)


LEARNERS = {
    "two-tower": (lambda: load_task("toy-affinity"), {"name": "two-tower", "epochs": 3}, (5,)),
    "dense": (kit.blobs, kit.QUICK, (1, 3)),
    "dense values": (kit.slope, {**kit.QUICK, "members": 2}, (2,)),
    "linear": (kit.blobs, "linear", (1, 3)),
    "linear values": (kit.slope, "linear", (1,)),
    "resnet": (kit.photos, kit.NARROW, (1, 3)),
    "module": (kit.blobs, {"model": kit.small_network, "min_steps": 10}, (1, 3)),
    "estimator": (kit.blobs, {"model": LogisticRegression(), "members": 3}, (3, 3)),
}


@pytest.mark.parametrize("size", [1, 17])
@pytest.mark.parametrize("name", LEARNERS)
def test_laws(name, size):
    load, learner, shape = LEARNERS[name]
    task, rows, some = load(), np.arange(40), np.array([30, 2, 17])
    before = task.x.copy(), torch.get_rng_state(), torch.get_num_threads()
    model = fit(task, learner, size)
    samples = model.predict(rows)
    assert samples.shape == (40, *shape)
    assert np.isfinite(samples).all()
    assert np.isfinite(model.embed(rows)).all(axis=1).tolist() == [True] * 40
    if task.pool.classes:
        np.testing.assert_allclose(samples.sum(axis=2), 1, rtol=1e-5)
    np.testing.assert_allclose(model.predict(some), samples[some], rtol=1e-3, atol=1e-5)

    # The caller's data and generator are left alone, and have no say in the result.
    assert np.array_equal(task.x, before[0])
    assert torch.equal(torch.get_rng_state(), before[1])
    assert torch.get_num_threads() == before[2]
    torch.rand(1)
    assert np.array_equal(fit(task, learner, size).predict(rows), samples)


@pytest.mark.parametrize(("count", "sizes"), [(1, [1]), (8, [4, 4]), (9, [4, 5]), (10, [4, 4, 2])])
def test_no_item_is_dropped_from_the_last_batch(count, sizes):
    assert [len(range(count)[batch]) for batch in batches(count, 4)] == sizes


def test_out_of_memory_says_what_to_lower_and_the_run_can_be_mended(tmp_path):
    huge = kit.recipe(learner={**kit.QUICK, "hidden": [10**15]})
    run = ad.Run(tmp_path, kit.blobs(), huge, seed=0, device="cpu")
    with pytest.raises(ad.Error, match=r"ran out of memory while training\. Lower learner\.batch"):
        run.step()
    run.change({"learner.hidden": [8]})
    assert run.step().bought == 20


def test_a_device_that_is_not_there_is_named(tmp_path):
    with pytest.raises(ad.Error, match=r"no device 'cuda:99' here\. This machine has: cpu"):
        ad.Run(tmp_path, kit.blobs(), device="cuda:99").step()
