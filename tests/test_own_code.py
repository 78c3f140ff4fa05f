"""What a notebook's user brings: models, scores, metrics, changes of mind, and Ctrl-C."""

import copy

import numpy as np
import pytest
import torch
from fixtures import kit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score
from sklearn.multiclass import OutputCodeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from torch import nn

import aal_dash as ad
from aal_dash.core import store
from aal_dash.core.events import Changed
from aal_dash.core.history import History
from aal_dash.core.store import Log


def start(folder, task=None, metrics=None, **fields):
    return ad.Run(folder, task or kit.blobs(), kit.recipe(**fields), seed=0, metrics=metrics)


def changes(run):
    return [
        event for event in Log(run.folder).events() if isinstance(event, Changed) and event.recipe
    ]


MODELS = {
    "probabilities": RandomForestClassifier(10),
    "margins": LinearSVC(),
    "only predictions": OutputCodeClassifier(LinearSVC(), code_size=4),
    "a pipeline": make_pipeline(StandardScaler(), RandomForestClassifier(10)),
    "a class": LogisticRegression,
    "a module": {"model": kit.small_network(), "rate": 0.02, "min_steps": 40},
    "a factory": {"model": kit.small_network, "rate": 0.02, "min_steps": 40},
    "a lazy module": {"model": nn.LazyLinear(3), "rate": 0.05, "min_steps": 40},
}


@pytest.mark.parametrize("name", MODELS)
def test_a_users_model_learns_and_repeats(tmp_path, name):
    whole, resumed = (start(tmp_path / folder, learner=MODELS[name]) for folder in "ab")
    whole.advance(rounds=3)
    resumed.advance(rounds=2)
    start(resumed.folder, learner=MODELS[name]).step()
    assert whole.rounds.accuracy.iloc[-1] > 0.75
    assert kit.facts(resumed) == kit.facts(whole)


@pytest.mark.parametrize("model", [Ridge(), nn.Linear(4, 1)], ids=str)
def test_a_committee_of_a_users_regressor(tmp_path, model):
    learner = {"model": model, "members": 3} | ({"rate": 0.05} if callable(model) else {})
    run = start(tmp_path, kit.slope(), learner=learner, add=ad.Top("variance", 8), delete=None)
    run.step()
    round = run.step()
    assert round.added.score.min() > 0
    assert round.metrics["rmse"] < 2


def test_a_plain_estimator_is_stored_by_its_class_and_parameters(tmp_path):
    start(tmp_path, learner=LogisticRegression(C=0.5)).step()
    run = ad.Run(tmp_path)
    assert run.recipe.learner.model.endswith(":LogisticRegression")
    assert run.recipe.learner.params["C"] == 0.5
    assert run.step().round == 1


def test_params_reach_a_pipeline_and_leave_the_users_own_alone(tmp_path):
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    learner = {"model": pipeline, "params": {"logisticregression__C": 1e-9}}
    run = start(tmp_path, learner=learner)
    run.advance(rounds=2)
    assert run.picks.score.dropna().std() < 1e-6  # so penalised that all items look alike
    assert pipeline[1].C == 1
    assert not hasattr(pipeline[1], "coef_")


def test_frozen_layers_stay_and_the_users_module_is_untouched(tmp_path):
    network = kit.small_network()
    network[0].requires_grad_(False)
    before, seen = copy.deepcopy(network.state_dict()), []

    def spy(evidence):
        seen.append((evidence.inputs, evidence.features))
        return np.zeros(len(evidence))

    start(tmp_path, learner={"model": network, "min_steps": 9}, add=ad.Top(spy, 4)).advance(
        rounds=2
    )
    ((inputs, features),) = seen
    np.testing.assert_allclose(features, network[:2](torch.tensor(inputs)), atol=1e-5)
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (Ridge(), "needs a classifier"),
        ({"name": "estimator", "model": "sklearn.svm:SVC", "params": {"D": 1}}, "SVC failed.*'D'"),
        ({"name": "estimator", "model": "sklearn.svm:Nothing"}, "Cannot import"),
        (nn.Linear(5, 3), r"batch of shape \(2, 6\), the module failed"),
        (nn.Linear(6, 2), "must return 3 logits"),
        (nn.GRU(6, 3), "the module failed.*tuple"),
        (nn.Linear(6, 3).requires_grad_(False), "no weight to train"),
        ({"model": nn.Linear(6, 3), "samples": 2}, "no dropout layer"),
        (nn.Linear, "Making the module Linear failed"),
        (dict, "must return a torch module"),
        (42, "neither a learner's name"),
    ],
)
def test_a_model_that_cannot_work_is_refused_before_a_label_is_bought(tmp_path, learner, message):
    with pytest.raises(ad.Error, match=message):
        start(tmp_path, learner=learner).step()
    assert not Log.exists(tmp_path) or ad.Run(tmp_path).picks.empty


def test_an_estimator_that_fails_later_is_named_and_can_be_mended(tmp_path):
    run = start(tmp_path, learner=KNeighborsClassifier(50))
    with pytest.raises(ad.Error, match=r"KNeighborsClassifier failed: ValueError.*n_neighbors"):
        run.step()
    run.change({"learner.params.n_neighbors": 3})
    assert run.step().bought == 20


def test_a_score_sees_its_candidates_and_decides_the_picks(tmp_path):
    task, seen = kit.blobs(), []

    def leftmost(evidence):
        seen.append(evidence)
        return -evidence.inputs[:, 0]

    run = start(tmp_path, task, add=ad.Top(leftmost, 8))
    first = np.sort(run.step().added.id.astype(int))
    round, (evidence,) = run.step(), seen
    others = np.setdiff1d(np.arange(200), first)
    assert round.added.id.astype(int).tolist() == others[task.x[others, 0].argsort()[:8]].tolist()
    assert set(round.added.reason) == {"custom (highest leftmost)"}
    assert (evidence.samples.shape, evidence.mean.shape) == ((180, 1, 3), (180, 3))
    assert (evidence.features.shape, evidence.train_features.shape) == ((180, 6), (20, 6))
    assert np.array_equal(evidence.train_labels, task.pool.truth[first])


@pytest.mark.parametrize(
    ("score", "message"),
    [
        (lambda evidence: evidence.mean, r"shape \(180, 3\) for 180 candidates"),
        (lambda evidence: None, r"shape \(\) for 180"),
        (lambda evidence: evidence.labels, "failed: AttributeError.*labels"),
    ],
)
def test_a_faulty_score_is_named_and_leaves_the_run_as_it_was(tmp_path, score, message):
    run = start(tmp_path, add=ad.Top(score, 8))
    run.step()
    with pytest.raises(ad.Error, match=message):
        run.step()
    run.change(add="entropy")
    assert run.step().bought == 28


def test_notebook_code_stays_in_its_process_and_is_passed_again(tmp_path):
    def mine(evidence):
        return evidence.mean[:, 0]

    run = start(tmp_path, add=ad.Top(mine, 8))
    run.step()
    with pytest.raises(ad.Error, match=r"worker cannot import 'mine'.*advance"):
        run.start(rounds=3)
    with pytest.raises(ad.Error, match=r"uses 'mine'.*Pass it to Run again"):
        ad.Run(tmp_path).step()
    assert start(tmp_path, add=ad.Top(mine, 8)).step().round == 1


def test_a_users_metric_is_a_column_and_a_goal(tmp_path):
    run = start(tmp_path, metrics={"brier": kit.brier})
    run.advance(brier=0.01)
    assert list(run.rounds)[-2:] == ["brier", "seconds"]
    assert run.status.message == "brier reached 0.01"
    assert 0 < ad.Run(tmp_path).step().metrics["brier"] < 0.5  # found again by its import path
    with pytest.raises(ad.Error, match=r"extra metrics \['brier'\]"):
        ad.Run(tmp_path, metrics={"other": kit.brier})


def test_a_faulty_metric_is_named(tmp_path):
    with pytest.raises(ad.Error, match="'accuracy' exists already"):
        start(tmp_path, metrics={"accuracy": kit.brier})
    with pytest.raises(ad.Error, match="The metric f1 failed"):
        start(tmp_path, metrics={"f1": f1_score}).step()
    assert start(tmp_path, metrics={"f1": lambda *_: np.nan}).step().metrics["f1"] is None


def test_a_change_is_logged_and_holds_from_the_next_round(tmp_path):
    run = start(tmp_path)
    run.advance(rounds=2)
    for _ in range(2):
        run.change(add=ad.Random(5), delete=None)
    assert len(changes(run)) == 1
    for again in (ad.Run(tmp_path), start(tmp_path)):  # the first cell can still be run again
        round = again.step()
        assert (round.added.reason.tolist(), len(round.deleted)) == (["random"] * 5, 0)
    assert set(run.picks.query("round == 1 and action == 'add'").reason) == {
        "uncertain (highest entropy)"
    }
    with pytest.raises(ad.Error, match="needs a committee"):
        run.change(add="variance")
    assert len(changes(run)) == 1


def test_a_function_that_replaces_its_namesake_is_used_and_logged(tmp_path):
    run = start(tmp_path, add=ad.Top(lambda evidence: np.full(len(evidence), 1), 4))
    run.advance(rounds=2)
    run.change(add=lambda evidence: np.full(len(evidence), 2))
    assert run.step().added.score.tolist() == [2] * 4
    assert len(changes(run)) == 1
    assert run.fork(tmp_path / "fork", 1).step().added.score.tolist() == [1] * 4


def test_a_change_of_learner_resumes_as_it_ran(tmp_path):
    whole, resumed = (start(tmp_path / name) for name in "ab")
    for run in (whole, resumed):
        run.advance(rounds=2)
        run.change(learner=kit.QUICK)
    whole.advance(rounds=4)
    for _ in range(2):
        ad.Run(resumed.folder).step()
    assert ad.Run(resumed.folder).recipe.learner.name == "dense"
    assert kit.facts(resumed) == kit.facts(whole)


@pytest.mark.parametrize("round", [0, 2, -1])
def test_a_fork_without_changes_goes_on_as_its_parent_did(tmp_path, round):
    run = start(tmp_path / "parent", learner=kit.QUICK)
    run.advance(rounds=5)
    fork = run.fork(tmp_path / "fork", round)
    assert len(fork.rounds) == round % 5 + 1
    ad.Run(fork.folder).advance()
    assert kit.facts(fork) == kit.facts(run)


def test_a_fork_tries_another_policy_and_leaves_its_parent(tmp_path):
    run = start(tmp_path / "parent", add=ad.Top(lambda evidence: evidence.mean[:, 0], 8))
    run.advance(rounds=3)
    run.change(batch=4)
    before = kit.facts(run)
    fork = run.fork(tmp_path / "fork", 1, delete="random")
    assert fork.step().deleted.reason.tolist() == ["random"] * 2
    assert kit.added(fork, 2) == kit.added(run, 2)  # by the notebook's own score, and the old batch
    assert kit.facts(run) == before
    assert Log(fork.folder).header.forked == ("parent", 1)
    assert len(run.fork(fork.folder, 1, delete="random").rounds) == 3

    for folder, round, message in [
        (fork.folder, 1, "holds another run"),
        (run.folder, 1, "holds another run"),
        (tmp_path / "new", 3, "no round 3: this run has 0 to 2"),
    ]:
        with pytest.raises(ad.Error, match=message):
            run.fork(folder, round, delete=None)


@pytest.mark.parametrize("calls", [1, 2, 3])  # at the round's picks, its labels and its fit
@pytest.mark.parametrize(("owner", "name"), [(store, "_insert"), (History, "apply")])
def test_ctrl_c_in_the_middle_of_storing_leaves_a_valid_run(tmp_path, owner, name, calls):
    whole, run = start(tmp_path / "whole"), start(tmp_path / "run")
    whole.advance(rounds=3)
    run.step()
    real, count = getattr(owner, name), iter(range(1, 99))

    def interrupt(*arguments):
        real(*arguments)
        if next(count) == calls:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, interrupt)
        with pytest.raises(KeyboardInterrupt):
            run.step()
    assert run.status.state == "paused"
    run.advance(rounds=3)
    assert kit.facts(run) == kit.facts(whole)
