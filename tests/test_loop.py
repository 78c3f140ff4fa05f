"""The loop, through `Run`: counting, stopping, repeating, and never peeking."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fixtures import kit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, balanced_accuracy_score, root_mean_squared_error

import aal_dash as ad
from aal_dash.core.store import Log
from aal_dash.tasks import load_task
from aal_dash.viz import frames

PRUNING = {"delete": "redundant"}
NO_PEEKING = {
    "two-tower": (lambda: load_task("toy-affinity"), "paper-aal", {"learner.epochs": 8}),
    "a search that keeps its hits": (lambda: load_task("toy-affinity", 600), "auto", PRUNING),
    "suspects": (lambda: load_task("digits", 600, 0.2), "auto", {"start": 150}),
    "convnet": (kit.photos, "auto", {"learner": {"name": "convnet", "steps": 5}, **PRUNING}),
    "dense": (lambda: load_task("digits"), "paper-aal", {"learner": kit.QUICK}),
    "resnet": (kit.photos, "paper-aal", {"learner": kit.NARROW, "start": 30, "batch": 8}),
    "linear": (kit.blobs, kit.recipe(), {}),
    "estimator": (kit.blobs, kit.recipe(learner=LogisticRegression()), {}),
    "values": (kit.slope, "auto", {"learner": kit.QUICK | {"members": 3}, **PRUNING}),
    "blend": (kit.blobs, "auto", {"learner.trees": 8, **PRUNING}),
}


@pytest.mark.parametrize("case", NO_PEEKING)
def test_scrambling_every_unbought_label_changes_no_pick(tmp_path, case):
    load, recipe, changes = NO_PEEKING[case]
    task = replace(load(), source=None)
    honest = ad.Run(tmp_path / "honest", task, recipe, seed=0, set=changes)
    honest.advance(rounds=4)

    rng, truth = np.random.default_rng(0), task.pool.truth.copy()
    unbought = ~np.isin(task.pool.ids, honest.picks.id)
    truth[unbought] = rng.choice(truth, unbought.sum())
    pool, test = replace(task.pool, truth=truth), rng.permutation(task.test_labels)
    scrambled = replace(task, pool=pool, test_labels=test)
    blind = ad.Run(tmp_path / "blind", scrambled, recipe, seed=0, set=changes)
    blind.advance(rounds=4)

    assert (honest.picks.action == "delete").any()
    assert blind.picks.equals(honest.picks)
    assert (blind._log.pool.truth != honest._log.pool.truth).any()  # it did reach the run


def test_ids_keep_their_labels_and_counts_add_up_over_30_rounds(tmp_path):
    x, y = kit.blob_arrays(400)
    ids = np.random.default_rng(1).permutation([f"S-{i:04}" for i in range(400)])
    labels = np.array(["benign", "NA", "épithélial"])[y]
    recipe = kit.recipe(add=ad.Random(6), delete=ad.Random(4))
    run = ad.Run(tmp_path, ad.Arrays(x, labels, ids=ids), recipe, seed=0)
    run.advance(rounds=30)
    picks, truth = run.picks, dict(zip(ids, labels, strict=True))
    assert picks.label.tolist() == [truth[id] for id in picks.id]

    history, train, bought = Log(tmp_path).read(), set(), set()
    for round, moves in picks.groupby("round"):
        added, deleted = (set(moves.id[moves.action == action]) for action in ("add", "delete"))
        assert deleted <= train  # so never in the round that adds it
        assert not added & train
        train, bought = (train | added) - deleted, bought | added
        assert run.rounds.loc[round, ["bought", "train"]].tolist() == [len(bought), len(train)]
        rows, codes = history.training(round)
        trained = dict(zip(history.pool.ids[rows], history.pool.spell(codes), strict=True))
        assert trained == {id: truth[id] for id in train}
    assert (picks.action == "add").sum() > len(bought)  # some came back, for free


def test_without_readd_a_deleted_item_never_returns(tmp_path):
    recipe = kit.recipe(add=ad.Random(10), delete=ad.Random(8), readd=False)
    run = ad.Run(tmp_path, kit.blobs(70), recipe, seed=0)
    run.advance()
    assert run.picks.query("action == 'add'").id.is_unique
    assert run.rounds.bought.tolist() == [20, 30, 40, 50, 60, 70]


@pytest.mark.parametrize("delete", [None, ad.Bottom("entropy", 3)])
def test_a_short_last_batch_then_the_pool_is_used_up(tmp_path, delete):
    recipe = kit.recipe(start=10, add=ad.Top("entropy", 25), delete=delete)
    run = ad.Run(tmp_path, kit.blobs(70), recipe, seed=0)
    run.advance(rounds=50)
    assert run.rounds.bought.tolist() == [10, 35, 60, 70]
    assert len(kit.added(run, 3)) < 25
    assert str(run.status) == "finished: the pool is used up"
    with pytest.warns(UserWarning, match="the pool is used up"):
        assert run.step() is None
    assert run.ask().empty


def test_the_budget_is_never_passed_and_can_be_raised(tmp_path):
    add = ad.Mix(ad.Top("entropy", 32), ad.Random(32))
    run = ad.Run(tmp_path, kit.blobs(900), kit.recipe(start=64, add=add), seed=0)
    run.advance(budget=500)
    assert run.rounds.bought.max() == 500
    assert ad.Run(tmp_path).status.message == "the budget of 500 labels is spent"
    with pytest.warns(UserWarning, match="budget"):
        assert run.step() is None
    before = run.rounds
    run.advance(budget=600)
    assert run.rounds.bought.max() == 600
    assert run.rounds.head(len(before)).equals(before)


def test_a_budget_below_the_start(tmp_path):
    run = ad.Run(tmp_path, kit.blobs(), kit.recipe(), seed=0)
    run.advance(budget=1)
    assert run.rounds.bought.tolist() == [1]


def test_rounds_are_a_total_and_a_step_goes_past_them(tmp_path):
    run = ad.Run(tmp_path, kit.blobs(), kit.recipe(goal={"rounds": 2}), seed=0)
    run.advance()
    assert str(run.status) == "finished: 2 rounds are done"
    for goal in ({"rounds": 4}, {"rounds": 4}, {}):
        run.advance(**goal)
        assert run.rounds["round"].tolist() == [0, 1, 2, 3]
    assert run.step().round == 4
    assert run.status.state == "paused"


@pytest.mark.parametrize(
    ("task", "column", "target"),
    [
        (kit.blobs, "accuracy", 0.85),
        (kit.blobs, "train", 30),
        (kit.slope, "rmse", 1),
        (lambda: kit.slope(top=20), "coverage", 0.9),
        (lambda: kit.slope(top=20), "hits", 3),
    ],
)
def test_a_target_stops_the_run_in_the_first_round_that_meets_it(tmp_path, task, column, target):
    run = ad.Run(tmp_path, task(), kit.recipe(start=2, add=ad.Random(3), delete=None), seed=0)
    run.advance(**{column: target})
    values = run.rounds[column]
    met = values <= target if column == "rmse" else values >= target
    assert len(met) > 1
    assert met.tolist() == [False] * (len(met) - 1) + [True]
    assert run.status.message == f"{column} reached {target:g}"


def test_a_run_that_only_cycles_its_items_stops_until_it_is_changed(tmp_path):
    cycle = kit.recipe(add=ad.Top(kit.first_input, 2), delete=ad.Top(kit.first_input, 2))
    run = ad.Run(tmp_path, kit.blobs(), cycle, seed=0)
    run.advance()
    assert run.status.message == "the last 20 rounds bought nothing"
    assert run.rounds.bought.value_counts().max() == 21
    bought = run.rounds.bought.max()
    run.change(add="random")
    assert run.step().bought > bought


def test_metrics_equal_scikit_learns(tmp_path):
    x, y = kit.blob_arrays(300)
    task = ad.Arrays(x, np.minimum(y, 1))  # two to one
    own = {
        "plain": lambda truth, p: accuracy_score(truth, p.argmax(axis=1)),
        "even": lambda truth, p: balanced_accuracy_score(truth, p.argmax(axis=1)),
    }
    found = ad.Run(tmp_path / "classes", task, kit.recipe(), seed=0, metrics=own).step().metrics
    assert found["accuracy"] == pytest.approx(found["plain"])
    assert found["balanced_accuracy"] == pytest.approx(found["even"])
    assert found["plain"] != found["even"]

    recipe, own = kit.recipe(add=ad.Random(4), delete=None), {"own": root_mean_squared_error}
    found = ad.Run(tmp_path / "values", kit.slope(), recipe, seed=0, metrics=own).step().metrics
    assert found["rmse"] == pytest.approx(found["own"])


def test_coverage_is_of_predictions_and_counts_ties_with_the_kth(tmp_path):
    # A line through these rises, so it predicts the last three. 8 ties for third; 0 is a miss.
    y = np.array([0, 0, 0, 0, 8, 8, 9, 8, 0, 10], float)
    task = ad.Arrays(np.arange(10)[:, None], y, top=3)
    run = ad.Run(tmp_path, task, kit.recipe(start=10, add=ad.Random(1), delete=None), seed=0)
    assert run.step().metrics == {"coverage": pytest.approx(2 / 3), "hits": 5}


@pytest.mark.parametrize("learner", ["linear", kit.QUICK, LogisticRegression()], ids=str)
def test_classes_that_arrive_late_keep_their_names(tmp_path, learner):
    names, y = np.array(["e", "d", "c", "b", "a"]), np.arange(150) % 5
    task = ad.Arrays(np.eye(5)[y], names[y], test=(np.eye(5), names))
    seen = []

    def spy(truth, probabilities):
        seen.append([task.pool.classes[code] for code in probabilities.argmax(axis=1)])
        return 0

    recipe = kit.recipe(learner=learner, start=1, add=ad.Random(1), delete=None)
    run = ad.Run(tmp_path, task, recipe, seed=0, metrics={"spy": spy})
    for round, present in enumerate([2, 2, 3, 3, 4, 4, 5]):
        rows = np.flatnonzero(y[: 20 * (round + 1)] < present)
        run.tell({row: names[y[row]] for row in rows})
        run.step()
        assert seen[-1][:present] == names[:present].tolist()
    history = Log(tmp_path).read()
    assert np.isfinite(frames.shift(history, frames.Groups.of(history))).all(axis=None)


def test_nan_scores_are_reported_and_picked_last(tmp_path):
    def patchy(evidence):
        return np.where(kit.first_input(evidence) > 0, np.nan, 1.0)

    task = kit.blobs()
    run = ad.Run(tmp_path, task, kit.recipe(add=ad.Top(patchy, 8)), seed=0)
    run.step()
    with pytest.warns(UserWarning, match=r"patchy was NaN or infinite for \d+ of 180"):
        round = run.step()
    assert (task.x[round.added.id.astype(int), 0] <= 0).all()
    assert "patchy was NaN" in Log(tmp_path).read().notes[1][0]


def test_heavy_deletion_with_wrong_labels_wipes_out_no_class(tmp_path):
    x, y = kit.blob_arrays(100)
    wrong = np.where(np.arange(100) % 5 == 0, (y + 1) % 3, y)
    wrong[:2] = 3
    task = ad.Arrays(x, wrong, test=(x + 0.01, y))
    recipe = kit.recipe(start=90, add=ad.Random(1), delete=ad.Top("entropy", 60), readd=False)
    tested = []
    spy = {"spy": lambda truth, _: tested.append(truth.tolist()) or 0}
    run = ad.Run(tmp_path, task, recipe, seed=0, metrics=spy)
    run.tell({0: 3, 1: 3})
    run.advance(rounds=6)
    history = Log(tmp_path).read()
    assert run.rounds.train.iloc[-1] < 12
    assert all(np.bincount(history.training(r)[1].astype(int)).min() == 2 for r in range(1, 6))
    assert tested == [y.tolist()] * 6


@pytest.mark.parametrize("keep", [True, False])
def test_a_search_keeps_its_hits_under_heavy_deletion(tmp_path, keep):
    task = kit.slope(top=10)
    recipe = kit.recipe(start=60, add=ad.Top("mean", 5), delete=ad.Random(30), keep_hits=keep)
    run = ad.Run(tmp_path, task, recipe, seed=0)
    run.advance(rounds=6)
    deleted = run.picks.query("action == 'delete'").id.astype(int)
    assert len(deleted) > 50
    assert task.pool.top[deleted].any() != keep


def test_half_a_million_rows_by_diversity_and_cancelled_midway(tmp_path):
    task = kit.blobs(500_000)
    recipe = kit.recipe(learner=kit.QUICK, start=1000, add=ad.Top("centroid-distance", 1000))
    run = ad.Run(tmp_path, task, recipe, seed=0)
    run.step()
    with kit.interrupted("Scoring", after=100):
        run.step()
    assert (run.status.state, len(run.rounds), len(run.picks)) == ("paused", 1, 1000)
    tracemalloc.start()
    try:
        assert run.step().bought == 2000
        assert tracemalloc.get_traced_memory()[1] < 500 * 2**20  # batch by pool would be 2 GB
    finally:
        tracemalloc.stop()


def test_recipes_with_one_seed_share_their_start(tmp_path):
    def start(recipe, seed):
        return ad.Run(tmp_path / f"{recipe}{seed}", "digits", recipe, seed).ask().id.tolist()

    first = start("paper-aal", 1)
    assert start("paper-random", 1) == first
    assert start("article-al", 1)[:128] == first
    assert len(set(start("paper-aal", 2)) & set(first)) < 40


def test_a_drawn_seed_is_recorded(tmp_path):
    first, second = (ad.Run(tmp_path / name, kit.blobs(), kit.recipe()) for name in "ab")
    again = ad.Run(tmp_path / "c", kit.blobs(), kit.recipe(), seed=ad.Run(tmp_path / "a").seed)
    for run in (first, again):
        run.advance(rounds=2)
    assert first.seed != second.seed
    assert kit.facts(first) == kit.facts(again)
    with pytest.raises(ad.Error, match=f"has the seed {first.seed}"):
        ad.Run(tmp_path / "a", seed=first.seed + 1)


def test_ask_and_tell_give_the_history_of_step(tmp_path):
    task = kit.blobs()
    truth = pd.Series(task.pool.spell(task.pool.truth), task.pool.ids)
    stepped = ad.Run(tmp_path / "stepped", task, kit.recipe(), seed=0)
    stepped.advance(rounds=3)

    ad.Run(tmp_path / "told", task, kit.recipe(), seed=0)
    for _ in range(3):
        ids = ad.Run(tmp_path / "told").ask().id.tolist()
        told = ad.Run(tmp_path / "told")
        told.tell(truth[ids[:3]])
        assert told.ask().id.tolist() == ids[3:]
        for _ in range(2):  # in another order, and the second time changes nothing
            told.tell(pd.DataFrame({"id": ids[::-1], "label": truth[ids[::-1]].tolist()}))
    told.step()
    assert kit.facts(told) == kit.facts(stepped)


def test_faulty_labels_are_refused_whole(tmp_path):
    run = ad.Run(tmp_path / "classes", kit.blobs(), kit.recipe(), seed=0)
    first, second, *_ = ids = run.ask().id.tolist()
    run.tell({first: 1.0, second: None})  # whole floats name classes, and a blank stays pending
    for labels, message in [
        ({second: 1, "nobody": 1}, "no item with the id 'nobody'"),
        ({second: 1, first: 2}, "already has the label '1'"),
        ({second: "cat"}, "Unknown class.*'cat'"),
        (pd.DataFrame({"id": [second], "value": [1]}), "columns id and label"),
    ]:
        with pytest.raises(ad.Error, match=message):
            run.tell(labels)
    assert run.ask().id.tolist() == ids[1:]

    run = ad.Run(tmp_path / "values", kit.slope(), seed=0)
    with pytest.raises(ad.Error, match="'high' is not a finite number"):
        run.tell({run.ask().id[0]: "high"})
