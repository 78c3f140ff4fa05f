"""The contract that every way of picking a batch keeps, and what each is known for."""

import tracemalloc
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from fixtures import far, kit
from scipy.spatial.distance import cdist

import aal_dash as ad
from aal_dash.core.task import Inputs
from aal_dash.loop.evidence import Evidence, Fit
from aal_dash.loop.methods import METHODS, load

ADDS = [name for name, method in METHODS.items() if method.action == "add"]
CASES = [
    (name, kind)
    for name in ADDS
    for kind in ("classes", "values", "search")
    if kind != "classes" or METHODS[name].needs is None
]
FOREST = {"name": "forest", "trees": 12}
LEARNERS = {"classes": "linear", "values": FOREST, "search": "gp"}


def task_of(kind, x):
    if kind == "classes":
        y = np.arange(len(x)) % 3
        return ad.Arrays(x, y, test=(x[:6], y[:6]))
    y = x[:, 0] + np.arange(len(x)) % 3 / 10
    return ad.Arrays(x, y, top=3) if kind == "search" else ad.Arrays(x, y, test=(x[:6], y[:6]))


def points(size, width=5):
    return np.random.default_rng(0).normal(size=(size, width))


def evidence_of(x, labelled):
    """Of a model whose features are `x`, and which is equally unsure of everything."""
    model = SimpleNamespace(
        embed=x.__getitem__, predict=lambda rows: np.full((len(rows), 1, 2), 0.5)
    )
    fit = Fit(0, model, Inputs(x, len(x), 2), np.arange(labelled), np.zeros(labelled))
    return Evidence(fit, np.arange(labelled, len(x)), 0, None)


def test_coreset_is_the_plain_greedy_choice():
    x, chosen = points(3000, 3), [0, 1]
    for _ in range(60):
        chosen.append(cdist(x, x[chosen]).min(axis=1).argmax())
    picks = load("coreset")(evidence_of(x, 2), 60, np.random.default_rng(0))
    assert [2 + i for i, *_ in picks] == chosen[2:]


def test_badge_draws_by_the_law_of_k_means_plus_plus():
    x, rng = np.array([[0.0], [10], [0], [1], [2], [6]]), np.random.default_rng(0)
    drawn = Counter(
        tuple(i for i, *_ in load("badge")(evidence_of(x, 1), 3, rng)) for _ in range(1500)
    )
    apart = cdist(x[1:], x[1:]) ** 2
    second, third = apart[0] / apart[0].sum(), np.minimum(apart[0], apart)
    for (_, a, b), count in drawn.items():
        assert count / 1500 == pytest.approx(second[a] * third[a, b] / third[a].sum(), abs=0.035)


def run_of(folder, task, learner, add, start=9, seed=0):
    return ad.Run(folder, task, ad.Recipe(learner=learner, start=start, add=add), seed)


@pytest.mark.parametrize(("name", "kind"), CASES)
def test_batches_are_full_new_explained_and_repeatable_until_the_pool_ends(tmp_path, name, kind):
    x = points(40)
    x[20:] = x[20]  # half of the pool is one item, and a feature is constant
    x[:, -1] = 7
    setting = task_of(kind, x), LEARNERS[kind], ad.Batch(name, 12)
    run = run_of(tmp_path / "whole", *setting)
    run.advance(rounds=9)
    assert run.rounds.bought.tolist() == [9, 21, 33, 40]
    assert run.picks.id.is_unique
    picks = run.picks.query("round > 0")
    assert picks.reason.str.contains(name).all()
    assert np.isfinite(picks.score).all()

    run_of(tmp_path / "broken", *setting).advance(rounds=2)
    resumed = ad.Run(tmp_path / "broken")
    resumed.advance(rounds=9)
    assert kit.facts(resumed) == kit.facts(run)


@pytest.mark.parametrize("name", ADDS)
def test_no_method_sees_an_unbought_label(tmp_path, name):
    x = points(80)
    first = run_of(tmp_path / "a", ad.Arrays(x, x[:, 0], top=5), FOREST, ad.Batch(name, 6))
    first.advance(rounds=2)
    y, known = -x[:, 1], np.array(kit.added(first, 0), int)
    y[known] = x[known, 0]
    second = run_of(tmp_path / "b", ad.Arrays(x, y, top=5), FOREST, ad.Batch(name, 6))
    second.advance(rounds=2)
    assert kit.added(second, 1) == kit.added(first, 1)


@pytest.mark.parametrize("name", ADDS)
def test_no_method_holds_a_matrix_of_the_pool_by_itself(tmp_path, name):
    size, kind = 30_000, "values" if METHODS[name].needs else "classes"
    run = run_of(tmp_path, task_of(kind, points(size)), LEARNERS[kind], ad.Batch(name, 4))
    run.step()
    tracemalloc.start()
    try:
        assert run.step().bought == 13
        assert tracemalloc.get_traced_memory()[1] < size**2 / 4  # bytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["coreset", "typiclust", "maxherding", "narrowing"])
def test_a_covering_batch_reaches_every_cluster(tmp_path, name):
    cluster = np.arange(400) % 8
    x = 9 * np.eye(8)[cluster] + points(400, 8) / 3
    run = run_of(tmp_path, ad.Arrays(x, cluster), "linear", ad.Batch(name, 7), start=3)
    run.advance(rounds=2)
    assert len(kit.added(run, 1)) == 7
    assert set(run.picks.id.astype(int) % 8) == set(range(8))


@pytest.mark.parametrize("name", ["bald", "badge", "bait"])
def test_an_informative_batch_lies_near_the_boundary(tmp_path, name):
    x = points(1500, 2)
    run = run_of(tmp_path, ad.Arrays(x, x[:, 0] > 0), "linear", ad.Batch(name, 20), start=80)
    run.advance(rounds=2)
    assert abs(x[np.array(kit.added(run, 1), int), 0]).mean() < abs(x[:, 0]).mean() / 2


@pytest.mark.parametrize("name", ["ucb", "thompson", "expected-improvement", "top-k-chance"])
def test_a_search_finds_far_more_hits_than_chance(tmp_path, name):
    run = run_of(tmp_path, "toy-affinity", "gp", ad.Batch(name, 40), start=40)
    run.advance(budget=400)
    pool = run._log.pool
    assert run.rounds.hits.iloc[-1] > 3 * 400 * pool.top_k / len(pool)


def test_a_search_does_not_spend_a_batch_on_copies_of_one_item(tmp_path):
    x = np.repeat(points(60), 20, axis=0)
    run = run_of(tmp_path, ad.Arrays(x, x[:, 0], top=20), "gp", ad.Batch("ucb", 10))
    run.advance(rounds=2)
    assert len({int(row) // 20 for row in kit.added(run, 1)}) >= 8


def test_a_method_in_the_wrong_place_is_refused_by_name(tmp_path):
    for changes, message in (
        ({"add": "suspect"}, "suspect can only delete"),
        ({"delete": "badge"}, "badge can only add"),
        ({"add": "ucb"}, "ucb needs values"),
        ({"add": "badger"}, "Did you mean 'badge'"),
    ):
        with pytest.raises(ad.Error, match=message):
            ad.Run(tmp_path, kit.blobs(), set=changes)


def wide_run(folder, add):
    task = task_of("classes", points(4000, 400))
    run = ad.Run(folder, task, kit.recipe(learner="linear", add=add), 0)
    run.advance(rounds=2)
    return run


@pytest.mark.parametrize("add", [ad.Batch("badge", 9), ad.Top("cosine-distance", 9)], ids=str)
def test_the_pools_features_stay_on_the_device(tmp_path, monkeypatch, add):
    far.send_away(monkeypatch)
    run, far.Far.copied = wide_run(tmp_path, add), 0
    run.step()
    assert 0 < far.Far.copied < 4000 * 10


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(lambda x, axis: x.mean(axis), "differs"), (lambda x, _: x.numpy(), "mixes the host")],
)
def test_a_device_that_scores_wrongly_hands_over_to_the_host(tmp_path, monkeypatch, fault, cause):
    wanted = wide_run(tmp_path / "host", ad.Top("entropy", 9))
    far.send_away(monkeypatch)
    monkeypatch.setattr(far.Far, "sum", fault)
    with pytest.warns(UserWarning, match=f"entropy is worked out on the CPU: .*{cause}"):
        found = wide_run(tmp_path / "device", ad.Top("entropy", 9))
    assert kit.facts(found) == kit.facts(wanted)
