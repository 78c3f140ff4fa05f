"""A run's folder loses nothing: not to a kill, a full disk, a second worker or a new release."""

import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress

import numpy as np
import pytest
from fixtures import kill, kit

import aal_dash as ad
from aal_dash.core.events import Asked, Changed, Fitted, Told
from aal_dash.core.store import Log
from aal_dash.tasks import load_task

posix = pytest.mark.skipif(sys.platform != "linux", reason="It forks, and limits files, on Linux.")
FORMAT_1 = kit.TESTS / "fixtures" / "format-1"


def sql(folder, statement):
    with closing(sqlite3.connect(folder / "run.sqlite")) as db, db:
        return db.execute(statement).fetchall()


def until(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def run(tmp_path):
    run = ad.Run(tmp_path / "run", kit.blobs(), kit.recipe(), seed=0)
    run.advance(rounds=3)
    return run


@posix
@pytest.mark.parametrize(("learner", "kills"), [("linear", 20), ("resnet", 6)])
def test_a_kill_at_any_line_resumes_to_the_same_history(tmp_path, learner, kills):
    kit.python("-m", "fixtures.kill", tmp_path, learner, kills)
    whole, states = kit.facts(ad.Run(tmp_path / "whole")), set()
    folders = list(tmp_path.glob("killed-*"))
    assert len(folders) == kills
    for folder in folders:
        states.add(len(Log(folder).events()) if Log.exists(folder) else None)
        assert kit.facts(kill.advance(folder, learner)) == whole
        assert not list(folder.glob("checkpoints/.*"))
    assert len(states) >= kills // 3  # the kills fell on many stages of the log


@posix
def test_a_command_that_is_rivalled_and_then_killed_from_outside(tmp_path):
    folder, changes = tmp_path / "killed", {"learner.epochs": 3, "learner.width": 16, "batch": 8}
    run = ad.Run(folder, "toy-affinity", "paper-aal", seed=0, set=changes)
    line = [sys.executable, "-m", "aal_dash", "run", folder, "--budget", "4000"]
    with subprocess.Popen(line, stderr=subprocess.DEVNULL) as worker:
        try:
            until(lambda: len(run.rounds) >= 3)
            # Halted, it keeps its lock however long this test takes.
            worker.send_signal(signal.SIGSTOP)
            with pytest.raises(ad.Error, match="Another worker is advancing"):
                run.step()
        finally:
            worker.kill()
    assert str(run.status).startswith("failed: The worker ended unexpectedly")

    whole = ad.Run(tmp_path / "whole", "toy-affinity", "paper-aal", seed=0, set=changes)
    rounds = len(run.rounds) + 2
    for each in (run, whole):
        each.advance(rounds=rounds)
    assert kit.facts(run) == kit.facts(whole)


def test_a_worker_pauses_and_a_failed_one_shows_its_error(tmp_path):
    recipe = kit.recipe(add=ad.Random(1), delete=None)
    run = ad.Run(tmp_path, kit.blobs(20_000), recipe, seed=0)
    run.start(rounds=10_000)
    try:
        with pytest.raises(ad.Error, match="already advancing"):
            run.start()
        until(lambda: len(run.rounds) >= 2)
    finally:
        run.pause()
        run.wait(240)
    assert run.status.state == "paused"

    (tmp_path / "task.npz").write_bytes(b"not a copy")
    run.start()
    with pytest.raises(ad.Error, match=r"task\.npz is missing or damaged"):
        run.wait(240)
    assert run.status.state == "failed"


def test_a_writer_that_is_behind_is_refused(run):
    first, second = Log(run.folder), Log(run.folder)
    second.read()
    first.append(Changed(goal={"rounds": 7}))
    with pytest.raises(ad.Error, match="Another process wrote"):
        second.append(Changed(goal={"rounds": 9}))
    assert second.read().goal == {"rounds": 7}


@contextmanager
def disk_of(size):
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@posix
@pytest.mark.parametrize("learner", ["linear", kit.NARROW], ids=["log", "checkpoint"])
def test_a_full_disk_loses_nothing(tmp_path, capsys, learner):  # capsys keeps output off the disk
    recipe = kit.recipe(learner=learner)
    whole, run = (ad.Run(tmp_path / name, kit.photos(), recipe, seed=0) for name in "ab")
    run.step()
    size = (run.folder / "run.sqlite").stat().st_size
    with pytest.raises(ad.Error, match="stored so far is safe"), disk_of(size):
        run.advance(rounds=8)
    assert run.status.state == "failed"
    assert 1 <= len(run.rounds) < 8
    for each in (whole, ad.Run(run.folder)):
        each.advance(rounds=8)
    assert kit.facts(run) == kit.facts(whole)


def test_the_log_is_append_only_with_a_rollback_journal(run):
    assert sql(run.folder, "PRAGMA journal_mode") == [("delete",)]
    assert sql(run.folder, "PRAGMA user_version") == [(1,)]
    kinds = [kind for (kind,) in sql(run.folder, "SELECT kind FROM events")]
    assert kinds == ["changed", *["asked", "told", "fitted"] * 3, "stopped"]
    for statement in ("DELETE FROM events", "UPDATE events SET body = '{}'"):
        with pytest.raises(sqlite3.IntegrityError, match="append only"):
            sql(run.folder, statement)


def test_a_newer_format_is_refused(run):
    sql(run.folder, "PRAGMA user_version = 3")
    with pytest.raises(ad.Error, match=r"has format 3.*Upgrade"):
        ad.Run(run.folder)


def test_changed_data_is_refused(tmp_path):
    x, y = np.eye(30), np.arange(30.0)
    ad.Run(tmp_path, ad.Arrays(x, y, top=5))
    for other in (
        ad.Arrays(2 * x, y, top=5),
        ad.Arrays(x, y[::-1], top=5),
        ad.Arrays(x, y, top=5, ids=y + 1),
        ad.Arrays(x, y, top=6),
        "digits",
    ):
        with pytest.raises(ad.Error, match="made on other data"):
            ad.Run(tmp_path, other)
    assert len(ad.Run(tmp_path, ad.Arrays(x, y, top=5)).ask()) == 8


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM header",
        "UPDATE header SET body = '{\"seed\": 1}'",
        "UPDATE header SET body = CAST(x'ff' AS TEXT)",
        "UPDATE arrays SET npz = substr(npz, 1, 300)",
        "INSERT INTO events (kind, body) VALUES ('asked', '{')",
        "INSERT INTO events (kind, body) VALUES ('shouted', '{}')",
        "INSERT INTO events (kind, body) VALUES ('changed', '{\"deleted\": [[999, \"\", 0]]}')",
    ],
)
def test_damaged_content_is_named(run, statement):
    sql(run.folder, statement)
    with pytest.raises(ad.Error, match=r"run\.sqlite"):
        _ = ad.Run(run.folder).rounds


def test_damaged_bytes_are_named_or_harmless(run):
    file, refused = run.folder / "run.sqlite", 0
    whole = file.read_bytes()
    for damaged in (b"", whole[:5000], b"a text file" * 200):
        file.write_bytes(damaged)
        with pytest.raises(ad.Error, match=r"run\.sqlite"):
            ad.Run(run.folder)
    for start in range(0, len(whole), 97):
        file.write_bytes(whole[:start] + b"\xa5" * 16 + whole[start + 16 :])
        refused += 1
        with suppress(ad.Error):
            kit.facts(ad.Run(run.folder))
            refused -= 1
    assert refused > 20


def test_viewing_never_imports_the_code_that_a_run_names(tmp_path, monkeypatch):
    (tmp_path / "their_code.py").write_text("from fixtures.kit import *")
    monkeypatch.syspath_prepend(tmp_path)
    learner = {**kit.QUICK, "name": "module", "model": "their_code:small_network"}
    del learner["hidden"]
    recipe = kit.recipe(learner=learner, add=ad.Top("their_code:first_input", 4))
    folder, metrics = tmp_path / "run", {"brier": "their_code:brier"}
    ad.Run(folder, kit.blobs(), recipe, seed=0, metrics=metrics).advance(rounds=2)
    del sys.modules["their_code"]

    run = ad.Run(folder)
    assert "first_input" in f"{run} {run.recipe} {kit.facts(run)}"
    assert "their_code" not in sys.modules
    run.step()
    assert sys.modules.pop("their_code")


def test_a_run_of_format_1_opens_whole_and_resumes(tmp_path):
    run = ad.Run(shutil.copytree(FORMAT_1, tmp_path / "run"))
    kinds = {kind for (kind,) in sql(run.folder, "SELECT kind FROM events")}
    assert kinds == {"asked", "told", "fitted", "changed", "stopped"}
    for table in ("rounds", "picks"):
        expected = (FORMAT_1 / f"{table}.csv").read_text().splitlines()
        assert getattr(run, table).to_csv(index=False).splitlines() == expected
    assert (run.seed, run.recipe.add.n, run.status.message) == (0, 16, "4 rounds are done")
    before = run.picks
    run.advance(rounds=5)
    assert run.picks.head(len(before)).equals(before)
    assert len(kit.added(run, 4)) == 16


class TestEventsForCampaigns:
    """Nothing writes most of these yet, but format 1 must already replay them."""

    @pytest.fixture
    def log(self, tmp_path):
        ad.Run(tmp_path, kit.slope(), kit.recipe(add=ad.Random(500), delete=None), seed=0)
        log = Log(tmp_path)
        log.append(Asked(added=[(row, "start", None) for row in range(4)]))
        return log

    def tell(self, log, row, outcome, value=None, bound="", note=""):
        log.append(Told(answers=[(row, outcome, value, bound, note)]))
        return Log(log.folder).read()

    def fit(self, log):
        log.append(Fitted(position=log.read().position, metrics={"rmse": None}, seconds=0))
        return Log(log.folder).read()

    def test_replicates_are_bought_and_averaged(self, log):
        self.tell(log, 0, "measurement", 6)
        history = self.tell(log, 0, "replicate", 8)
        assert (history.bought, history.labels[0], history.train.tolist()) == (2, 7, [0])

    def test_replicates_of_classes_vote(self, tmp_path):
        ad.Run(tmp_path, kit.blobs())
        log = Log(tmp_path)
        self.tell(log, 0, "measurement", "2")
        votes = [self.tell(log, 0, "replicate", name).labels[0] for name in ("1", "2", "new")]
        assert votes == [1, 2, 2]
        assert log.read().pool.classes == ("0", "1", "2", "new")

    def test_a_correction_is_free_and_old_rounds_replay_as_they_ran(self, log):
        self.tell(log, 1, "measurement", 900)
        self.fit(log)
        self.tell(log, 1, "correction", 9)
        history = self.fit(log)
        assert [history.training(round)[1].tolist() for round in (0, 1)] == [[900], [9]]
        assert history.bought == 1

    def test_a_failure_is_bought_and_never_asked_again_but_a_skip_is(self, log):
        self.tell(log, 0, "measurement", 1)
        self.tell(log, 1, "measurement", 2)
        self.tell(log, 2, "failure", note="insoluble")
        history = self.tell(log, 3, "skip")
        assert (history.bought, history.failed, history.pending) == (3, {2: "insoluble"}, {})
        assert history.train.tolist() == [0, 1]
        assert set(ad.Run(log.folder).ask().id) == set(history.pool.ids[3:])

    def test_a_bound_lasts_until_a_value_replaces_it(self, log):
        assert self.tell(log, 0, "measurement", 10_000, ">").bounds == {0: ">"}
        assert self.tell(log, 0, "correction", 12_000).bounds == {}

    def test_several_batches_wait_at_once_and_late_answers_join_a_later_round(self, log):
        log.append(Changed(added=[(9, "by hand", None)]))
        self.tell(log, 9, "measurement", 1)
        self.tell(log, 50, "measurement", 2)  # never asked for
        trained_from = log.read().position
        self.tell(log, 0, "measurement", 3)  # while the model trains
        log.append(Fitted(position=trained_from, metrics={"rmse": None}, seconds=0))
        history = self.fit(log)
        assert [history.training(round)[0].tolist() for round in (0, 1)] == [[9, 50], [0, 9, 50]]
        assert [closed.bought for closed in history.rounds] == [2, 3]
        assert list(history.pending) == [1, 2, 3]
        assert history.stays().reason.tolist() == ["by hand", "told", "start"]

    def test_a_pool_grows_and_old_rows_keep_their_places(self, tmp_path):
        run, before = ad.Run(tmp_path, "toy-affinity"), load_task("toy-affinity").pool
        log = Log(tmp_path)
        log.append(Changed(candidates={"id": ["new"], "drug": ["aspirin"], "target": ["T03"]}))
        log.append(Changed(added=[(len(before), "by hand", None)]))
        pool = self.tell(log, len(before), "measurement", 7.5).pool
        assert pool.ids[:-1].tolist() == before.ids.tolist()
        assert pool.pairs[-1].tolist() == [120, 3]
        shown = run.picks[["id", "label", "drug", "target"]]
        assert shown.to_numpy().tolist() == [["new", 7.5, "aspirin", "T03"]]
