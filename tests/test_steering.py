"""Picks by hand, and what a run keeps of its models for the explorer."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from fixtures import kit

import aal_dash as ad
from aal_dash import housekeeping
from aal_dash.core import snapshots
from aal_dash.core.files import kept_rounds
from aal_dash.core.snapshots import Snapshot, load_spreads
from aal_dash.core.store import Log
from aal_dash.status import working


@pytest.fixture
def run(tmp_path):
    run = ad.Run(tmp_path / "run", kit.blobs(), kit.recipe(), seed=0)
    run.advance(rounds=2)
    return run


def unbought(run, count):
    return sorted({str(i) for i in range(200)} - set(run.picks.id))[:count]


def version(run):
    with closing(sqlite3.connect(run.folder / "run.sqlite")) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


def test_queued_items_are_the_next_batch_and_deleted_ones_leave(run):
    queued, gone = unbought(run, 5), kit.added(run, 1)[:3]
    for _ in range(2):  # it is safe to repeat
        run.steer(add=queued, delete=gone)
    before, shown = run.rounds.iloc[-1], run.step()
    assert (shown.added.id.tolist(), shown.deleted.id.tolist()) == (queued, gone)
    assert set(shown.added.reason) == {"by hand"}
    assert (shown.bought, shown.train) == (before.bought + 5, before.train + 2)
    assert len(run.step().added) == 8
    assert version(run) == 1


def test_an_item_deleted_by_hand_stays_out_until_it_is_queued(run):
    gone = kit.added(run, 1)
    run.steer(delete=gone)
    run.change(batch=200, delete=None)
    assert run.step().train == 200 - len(gone)
    run.steer(add=gone)
    assert len(Log(run.folder).read().train) == 200


def test_the_last_items_of_a_pool_can_be_queued(run):
    run.steer(add=unbought(run, 200))
    assert run.step().bought == 200


def test_no_policy_deletes_a_pinned_item(run, tmp_path):
    free = run.fork(tmp_path / "free")
    doomed = free.step().deleted.id.tolist()
    run.steer(pin=doomed)
    run.advance(rounds=6)
    assert not set(doomed) & set(run.picks.query("action == 'delete' and round > 1").id)
    assert (version(run), version(free), version(run.fork(tmp_path / "pinned"))) == (2, 1, 2)
    with pytest.raises(ad.Error, match="Pinned items cannot be deleted"):
        run.steer(delete=doomed)
    run.steer(unpin=doomed, delete=doomed)
    assert set(doomed) <= set(run.step().deleted.id)


def test_a_run_of_format_2_opens_whole_and_resumes(tmp_path):
    stored = kit.TESTS / "fixtures" / "format-2"
    run = ad.Run(shutil.copytree(stored, tmp_path / "run"))
    assert version(run) == 2
    assert (
        run.picks.to_csv(index=False).splitlines()
        == (stored / "picks.csv").read_text().splitlines()
    )
    assert len(Log(run.folder).read().pinned) == 18
    assert set(run.step().deleted.id).isdisjoint(kit.added(run, 0)[2:])


def test_what_cannot_be_done_is_refused_whole(run):
    run.advance(budget=40)
    position, train = Log(run.folder).read().position, run.picks.id.unique()
    for picks, cause in (
        ({"add": ["7", "nowhere"]}, "no item with the id 'nowhere'"),
        ({"add": unbought(run, 1), "pin": "7"}, "needs 1 labels, and the budget has 0"),
        ({"delete": train}, "fewer than 2"),
        ({"pin": ["7"], "delete": ["7"]}, "Opposite things are asked for 7"),
    ):
        with pytest.raises(ad.Error, match=cause):
            run.steer(**picks)
    assert Log(run.folder).read().position == position


def test_a_snapshot_is_what_predict_says(run, tmp_path):
    committee = {"name": "forest"}
    values = kit.recipe(learner=committee, add=ad.Top("variance", 4), delete=None)
    other = ad.Run(tmp_path / "values", kit.slope(), values, seed=0)
    other.advance(rounds=2)
    for each in (run, other):
        pool, predicted = Log(each.folder).pool, each.predict().set_index("id")
        kept, predicted = Snapshot.nearest(each.folder, 1, pool), predicted.loc[pool.ids]
        assert kept.round == 1
        assert kept.uncertainty == pytest.approx(predicted.uncertainty, abs=1e-3)
        assert kept.prediction == pytest.approx(predicted.prediction.astype(float), abs=2e-3)


def test_snapshots_are_thinned_evenly_and_can_be_worked_out_again(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_BYTES", 15_000)
    run = ad.Run(tmp_path, kit.blobs(), kit.recipe(add=ad.Top("entropy", 3)), seed=0)
    run.advance(rounds=6)
    pool = Log(tmp_path).pool
    first, scored = Snapshot.nearest(tmp_path, 5, pool), load_spreads(tmp_path, 5)
    run.advance(rounds=24)
    assert kept_rounds(tmp_path / "snapshots") == [0, 4, 8, 12, 16, 20, 22, 23]
    assert sum(file.stat().st_size for file in (tmp_path / "snapshots").iterdir()) <= 15_000
    assert Snapshot.nearest(tmp_path, 5, pool).round == 4

    shutil.rmtree(tmp_path / "scores")
    facts = kit.facts(run)
    run._recall(5)
    assert np.array_equal(Snapshot.nearest(tmp_path, 5, pool).uncertainty, first.uncertainty)
    np.testing.assert_equal(load_spreads(tmp_path, 5), scored)
    assert kit.facts(run) == facts


def test_the_spread_of_a_score_holds_the_picks(run):
    adding, deleting = load_spreads(run.folder, 1)
    assert (adding.counts.sum(), deleting.counts.sum()) == (180, 20)
    for spread in (adding, deleting):
        picks = run.picks.query(f"round == 1 and action == '{spread.action}'")
        assert (spread.score, spread.rows.astype(str).tolist()) == ("entropy", picks.id.tolist())
        assert spread.values == pytest.approx(picks.score)
    assert adding.values.max() == pytest.approx(adding.edges[-1])


@pytest.mark.parametrize("name", ["../out", "a/b", "..", "", "/tmp/x", "a\\b", "x" * 300, "other"])
def test_a_new_name_stays_in_the_runs_folder(run, tmp_path, name):
    (tmp_path / "other").mkdir()
    with pytest.raises(ad.Error, match=r"A name has|already something"):
        housekeeping.rename(tmp_path, run.folder, name)
    assert len(run.rounds) == 2


def test_removing_takes_only_an_idle_runs_own_files(run, tmp_path):
    (root := tmp_path / "runs").mkdir()
    (root / "link").symlink_to(run.folder)
    with pytest.raises(ad.Error, match="outside the runs folder"):
        housekeeping.remove(root, root / "link")
    with working(run.folder), pytest.raises(ad.Error, match="Pause it first"):
        housekeeping.remove(tmp_path, run.folder)
    (run.folder / "plate.csv").write_text("id,label")
    housekeeping.remove(tmp_path, run.folder)
    assert [file.name for file in run.folder.iterdir()] == ["plate.csv"]
