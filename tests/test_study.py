"""Studies, with real worker processes and a real Dask cluster on loopback."""

import io
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from functools import partial

import numpy as np
import pandas as pd
import psutil
import pytest
from fixtures import kit
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from sklearn.datasets import load_wine
from sklearn.naive_bayes import GaussianNB

import aal_dash as ad
from aal_dash.studies.executors import share

QUICK = {"learner": "dense", "learner.epochs": 2, "learner.min_steps": 20}
SCORES = """
import os, pathlib, time

def broken(evidence):
    raise RuntimeError("the score is broken")

def fatal(evidence):
    os._exit(7)

def gated(evidence):
    # Holds a run in its third round for as long as the gate file exists.
    gate = pathlib.Path(__file__).with_name("gate")
    while gate.exists() and len(evidence.train_labels) > 40:
        gate.with_name(f"held-{os.getpid()}").touch()
        time.sleep(0.05)
    return -evidence.mean.max(axis=1)
"""


@pytest.fixture
def scores(tmp_path, monkeypatch):
    (folder := tmp_path / "code").mkdir()
    (folder / "study_scores.py").write_text(SCORES)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    yield folder
    sys.modules.pop("study_scores", None)


def until(condition):
    for _ in range(2400):
        if found := condition():
            return found
        time.sleep(0.05)
    pytest.fail("It never happened.")


def held(scores):
    return [int(path.name[5:]) for path in scores.glob("held-*")]


def history(study):
    keys = study.status[["recipe", "seed"]].to_numpy()
    picks = pd.concat([study[recipe, seed].picks for recipe, seed in keys], ignore_index=True)
    return study.rounds.drop(columns="seconds"), picks


def alone(folder, recipes, seeds, rounds):
    """The same study, each run advanced here and unbroken."""
    study = ad.Study(folder, "digits", recipes, seeds, set=QUICK)
    for recipe, seed in study.status[["recipe", "seed"]].to_numpy():
        study[recipe, seed].advance(rounds=rounds)
    return study


def assert_same(study, other):
    for ours, theirs in zip(history(study), history(other), strict=True):
        assert_frame_equal(ours, theirs)


def gated():
    add = ad.Top("study_scores:gated", 12)
    return {"gated": ad.Recipe(learner="dense", start=24, add=add), "random": "random"}


def test_a_study_runs_grows_and_equals_its_runs_alone(tmp_path, command):
    folder, quick = tmp_path / "study", [f"--set={key}={value}" for key, value in QUICK.items()]
    first = ["study", folder, "--recipe=auto", "--recipe=random", "--seeds=2", "--seed=10", *quick]
    assert "auto" in command(*first, "--rounds=3").stderr
    study = ad.Study(folder)
    before = study.rounds
    command("study", folder, "--seeds=3", "--recipe=paper-aal", *quick)  # it knows its goal

    assert set(study.status["seed"]) == {10, 11, 12}
    assert study.status[["rounds", "state"]].drop_duplicates().to_numpy().tolist() == [
        [3, "finished"]
    ]
    old = study.rounds.query("seed < 12 and recipe != 'paper-aal'").reset_index(drop=True)
    assert_frame_equal(old, before)  # even the seconds: nothing was run again
    assert_same(study, alone(tmp_path / "alone", ["auto", "random", "paper-aal"], [10, 11, 12], 3))

    def start(recipe, seed):
        return set(study[recipe, seed].picks.query("round == 0")["id"])

    assert start("auto", 10) == start("random", 10)
    assert start("auto", 10) != start("auto", 11)
    assert set(study["random", 10].picks["reason"]) == {"start", "random"}
    assert study["random", 12].recipe.learner == study["auto", 10].recipe.learner
    printed = pd.read_csv(io.StringIO(command("rounds", folder).stdout))
    assert_frame_equal(printed, study.rounds)
    assert "holds a study" in command("run", folder, ok=False).stderr


def test_failed_runs_do_not_end_the_rest(tmp_path, scores):
    recipes = {
        name: ad.Recipe(learner="dense", start=20, add=ad.Top(f"study_scores:{name}", 5))
        for name in ("fatal", "broken")
    }
    study = ad.Study(tmp_path / "s", "digits", recipes | {"auto": "auto"}, 1, set=QUICK, workers=1)
    with pytest.raises(ad.Error, match=r"2 of 3 runs failed.*score is broken.*exit code 7"):
        study.advance(rounds=3)
    status = study.status.set_index("recipe")
    assert status["state"].to_dict() == {"fatal": "failed", "broken": "failed", "auto": "finished"}
    assert status["bought"].to_dict() == {"fatal": 20, "broken": 20, "auto": 44}
    assert "2 runs are unfinished" in study.compare().verdict


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=["killed", "interrupted"])
def test_a_study_resumes_where_it_stopped(tmp_path, scores, how):
    study = ad.Study(tmp_path / "study", "digits", gated(), 2, set=QUICK, workers=1)
    (scores / "gate").touch()
    line = [sys.executable, "-m", "aal_dash", "study", study.folder, "--rounds=5", "--workers=1"]
    # A shell starts background jobs deaf to Ctrl-C, and their children inherit that.
    hear = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True, preexec_fn=hear) as process:
        try:
            worker = psutil.Process(until(lambda: held(scores))[0])
            process.send_signal(how)
            until(lambda: process.poll() is not None or (study.folder / "pause").exists())
        finally:
            (scores / "gate").unlink()
        assert "Traceback" not in process.communicate()[1]
    until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    assert study.status["rounds"].tolist() == [3, 0, 0, 0]  # its worker did not go on alone

    study.advance()
    assert_same(study, alone(tmp_path / "alone", gated(), 2, 5))


def test_a_started_study_can_be_paused_and_admits_no_second(tmp_path, scores):
    study = ad.Study(tmp_path / "study", "digits", gated(), 1, set=QUICK, workers=1)
    (scores / "gate").touch()
    study.start(rounds=5)
    try:
        until(lambda: held(scores))
        with pytest.raises(ad.Error, match="Another worker"):
            study.advance()
    finally:
        study.pause()
        (scores / "gate").unlink()
    study.wait(120)
    assert study.status["state"].tolist() == ["paused", "paused"]


@contextmanager
def cluster(folder):
    """A real `dask scheduler` and two `dask worker` processes."""
    dask, file = [sys.executable, "-m", "dask"], folder / "scheduler.json"
    quiet = ["--no-dashboard", "--dashboard-address=127.0.0.1:0", "--host=127.0.0.1"]
    with ExitStack() as stack:

        def start(*arguments):
            process = psutil.Popen([*dask, *arguments, *quiet], cwd=folder)
            stack.callback(lambda: process.poll() is None and (process.kill(), process.wait()))
            return process

        start("scheduler", "--port=0", f"--scheduler-file={file}")
        address = json.loads(until(lambda: file.exists() and file.read_text()))["address"]
        workers = [start("worker", address, "--nthreads=1", "--no-nanny") for _ in range(2)]
        yield address, workers


def test_dask_gives_the_local_results_though_a_worker_is_killed(tmp_path, scores):
    from distributed import Client

    local = ad.Study(tmp_path / "local", "digits", gated(), 2, set=QUICK)
    local.advance(rounds=5)
    study = ad.Study(tmp_path / "dask", "digits", gated(), 2, set=QUICK)
    (scores / "gate").touch()
    with cluster(tmp_path) as (address, workers), Client(address) as client:
        client.wait_for_workers(2, timeout=120)
        line = [sys.executable, "-m", "aal_dash", "study", study.folder, "--rounds=4"]
        with subprocess.Popen([*line, "--scheduler", address]) as process:
            try:
                busy = psutil.Process(until(lambda: held(scores))[0])
                (victim,) = (worker for worker in workers if worker.pid == busy.ppid())
                victim.kill()
                busy.kill()  # as when the machine goes down
            finally:
                (scores / "gate").unlink()
        assert process.returncode == 0
        assert set(study.status["rounds"]) == {4}
        assert client.scheduler_info()["n_workers"] == 1

        ad.Study(study.folder, scheduler=client).advance(rounds=5)
        assert client.status == "running"  # still its owner's
    assert_same(study, local)


def test_notebook_objects_run_in_this_process(tmp_path):
    x, y = load_wine(return_X_y=True)
    doubt = ad.Top(lambda evidence: -evidence.mean.max(axis=1), 4)
    recipes = {"mine": ad.Recipe(learner=GaussianNB(), start=9, add=doubt), "random": "random"}
    study = ad.Study(tmp_path, ad.Arrays(x, y), recipes, 2, device="cpu")
    study.advance(budget=21)
    assert study.status["bought"].tolist() == [21] * 4
    assert len({path.stat().st_ino for path in tmp_path.glob("*/*/task.npz")}) == 1
    with pytest.raises(ad.Error, match="mine uses code that exists only in this process"):
        study.start()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"recipes": ["paper-al", "paper-greedy"]}, "this task has classes"),
        ({"recipes": ["paper-all"]}, "Did you mean 'paper-al'"),
        ({"recipes": ["paper-al", "paper-al"]}, "Two recipes have the name"),
        ({"recipes": {"../out": "auto"}}, "cannot name a recipe's folder"),
        ({"recipes": {"AUTO": "auto"}}, "letter case"),
        ({"recipes": ["auto"], "set": {"start": 30}}, "differs from this one in start"),
        ({"set": {"start": 30}}, "Name the recipes"),
        ({"task": "toy-affinity"}, "other data"),
        ({"seeds": 0}, "at least one seed"),
        ({"seeds": [-1]}, "seeds"),
        ({"seeds": 10**9}, "at most 10,000 runs"),
        ({"workers": 0}, "from 1 up"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(tmp_path, options, cause):
    ad.Study(tmp_path, "digits", ["auto"], 1)["auto", 0].ask()
    before = sorted(tmp_path.rglob("*")), (tmp_path / "study.json").read_text()
    with pytest.raises(ad.Error, match=cause):
        ad.Study(tmp_path, **options)
    assert (sorted(tmp_path.rglob("*")), (tmp_path / "study.json").read_text()) == before


def test_format_1_opens_and_a_newer_or_damaged_plan_is_refused(tmp_path):
    ad.Study(tmp_path, "digits", ["auto"], [4])
    plan = tmp_path / "study.json"
    goal = '{"rounds": 2, "budget": null, "until": {}}'
    plan.write_text(f'{{"format": 1, "recipes": ["auto"], "seeds": [4], "goal": {goal}}}')
    assert ad.Study(tmp_path).status[["recipe", "seed"]].to_numpy().tolist() == [["auto", 4]]
    for text, cause in (('{"format": 2}', "Upgrade"), ("{", "damaged")):
        plan.write_text(text)
        with pytest.raises(ad.Error, match=cause):
            ad.Study(tmp_path)


@settings(derandomize=True)
@given(st.integers(1, 99), st.integers(1, 64), st.integers(0, 8))
def test_default_workers_never_oversubscribe(runs, cores, gpus):
    workers = share(runs, None, cores, [f"cuda:{i}" for i in range(gpus)] or ["cpu"])
    threads, devices = zip(*workers, strict=True)
    assert len(workers) == min(runs, cores, gpus or cores)
    assert cores - len(workers) < np.sum(threads) <= cores
    assert len(set(devices)) == (len(workers) if gpus else 1)


def test_runs_that_train_together_pick_as_they_do_alone(command, tmp_path):
    options = ["--task=toy-affinity", "--recipe=paper-al", "--recipe=paper-aal", "--seeds=2"]
    command(
        "study",
        tmp_path / "study",
        *options,
        "--together=4",
        "--rounds=3",
        "--set=learner.members=2",
    )
    study = ad.Study(tmp_path / "study")
    assert len(list(study.folder.glob("*/*/worker.log"))) == 1
    for key in (("paper-al", 0), ("paper-aal", 1)):
        alone = study[key].fork(tmp_path / key[0], 0)
        alone.advance(rounds=3)
        assert kit.facts(alone) == kit.facts(study[key])
