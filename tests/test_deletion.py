"""Wrong labels: the oracle that makes them, and the deletion that finds them."""

import numpy as np
import pandas as pd
import pytest
from fixtures import kit

import aal_dash as ad

SUSPECT = ad.Batch("suspect", 100)


def apart(size=300):
    y = np.arange(size) % 3
    return 4 * np.eye(3, 6)[y] + np.random.default_rng(0).normal(0, 0.6, (size, 6)), y


def deleted(run):
    return set(run.picks.query("action == 'delete'").id)


def campaign(folder, x, labels, learner="linear", **options):
    recipe = ad.Recipe(learner=learner, start=5, add=ad.Random(2), delete=SUSPECT)
    run = ad.Run(folder, ad.Arrays(x, **options), recipe, 0)
    run.tell(dict(enumerate(labels)))
    return run


def test_the_oracle_is_wrong_on_the_same_items_for_every_recipe(tmp_path):
    told = []
    for name, add in (("a", ad.Random(100)), ("b", ad.Top("entropy", 100))):
        run = ad.Run(tmp_path / name, kit.blobs(), kit.recipe(add=add, delete=None), 3, noise=0.2)
        run.advance(rounds=9)
        told.append(run.picks.set_index("id").label.astype(int).sort_index())
    assert told[0].equals(told[1])
    assert (told[0] != told[0].index.astype(int) % 3).sum() == 40
    with pytest.raises(ad.Error, match="20% wrong labels"):
        ad.Run(tmp_path / "a", noise=0.3)


@pytest.mark.parametrize("noise", [-0.1, 1, 20, float("nan")])
def test_noise_is_a_share(tmp_path, noise):
    with pytest.raises(ad.Error, match="Noise is a share"):
        ad.Run(tmp_path, kit.blobs(), noise=noise)


@pytest.mark.parametrize("learner", ["linear", "blend"])
def test_a_run_reports_how_many_deletions_were_right(tmp_path, learner):
    recipe = ad.Recipe(learner=learner, start=300, add=ad.Random(5), delete=SUSPECT)
    run = ad.Run(tmp_path, "digits", recipe, 0, noise=0.2)
    run.advance(rounds=2)
    labels = run.picks.query("action == 'add'").set_index("id").label.astype(str)
    pool = run._log.pool
    truth = pd.Series(pool.spell(pool.truth), pool.ids.astype(str))
    wrong, last = set(labels.index[labels != truth[labels.index]]), run.rounds.iloc[-1]
    assert last.deletion_precision == pytest.approx(len(wrong & deleted(run)) / len(deleted(run)))
    assert last.deletion_recall == pytest.approx(len(wrong & deleted(run)) / len(wrong))
    assert last.deletion_precision > 0.85
    assert last.deletion_recall > 0.5


def test_clean_labels_are_left_alone(tmp_path):
    run = ad.Run(tmp_path, "digits", seed=0, set={"start": 300})
    run.advance(rounds=3)
    assert len(deleted(run)) <= 3


@pytest.mark.parametrize("learner", ["gp", "blend"])
def test_a_wrong_value_is_found_and_a_top_hit_is_spared(tmp_path, learner):
    x = np.random.default_rng(0).normal(size=(200, 3))
    x[:3] = (1.2, -0.8, 0), (1.1, 0.8, 0), (-1.2, 0, 0)
    y = x[:120, 0] * 3 + np.random.default_rng(1).normal(0, 0.2, 120)
    y[:3] = -4, -4, 9
    run = campaign(tmp_path, x, y.tolist(), learner, kind="values", top=5)
    run.ask()
    assert {"0", "1"} <= deleted(run)
    assert "2" not in deleted(run)


def test_a_rare_class_is_spared_though_no_model_can_learn_it(tmp_path):
    x, y = apart()
    y[[3, 10, 20, 31]], y[[40, 50, 60]] = 3, (y[[40, 50, 60]] + 1) % 3
    run = campaign(tmp_path, x, [f"c{each}" for each in y[:150]], kind="classes")
    run.ask()
    assert deleted(run) == {"40", "50", "60"}


def test_a_suspect_returns_for_free_when_later_labels_bear_it_out(tmp_path):
    x, y = apart()
    island = np.r_[0:1, 200:240]
    x[island], y[island] = x[island] / 4 + [0, 6, 0, 0, 0, 2], 0  # beside class 1, but of class 0
    x[1:200, 5] = 0
    run = campaign(tmp_path, x, [f"c{each}" for each in y[:150]], kind="classes")
    run.tell({row: f"c{y[int(row)]}" for row in run.ask().id})
    assert deleted(run) == {"0"}
    run.tell(dict.fromkeys(island[1:], "c0"))
    assert "0" not in set(run.ask().id)
    assert run.picks.query("id == '0'").reason.iloc[-1] == "cleared"


def test_a_corrected_suspect_is_learnt_again_and_doubted_no_more(tmp_path):
    x, y = apart()
    labels = [f"c{each}" for each in y[:150]]
    labels[:2] = "c1", "c0"
    run = campaign(tmp_path, x, labels, kind="classes")
    batch = run.ask()
    assert deleted(run) == {"0", "1"}
    run.tell({row: f"c{y[int(row)]}" for row in batch.id} | {"0": "c2"}, correct=True)
    run.ask()
    assert run.rounds.train.iloc[-1] == 151
    assert len(run.picks.query("action == 'delete'")) == 2


def test_pruning_takes_one_of_two_twins_and_never_twins_that_disagree(tmp_path):
    x, y = kit.blob_arrays(60)
    x[[3, 4, 5]] = x[[0, 1, 8]] + 1e-4  # twins of one class
    x[7] = x[6]  # and of two
    recipe = ad.Recipe(learner="linear", start=5, add=ad.Random(1), delete=ad.Batch("redundant", 3))
    run = ad.Run(tmp_path, ad.Arrays(x, kind="classes"), recipe, 0)
    run.tell({row: f"c{y[row]}" for row in range(50)})
    run.ask()
    assert [len(deleted(run) & set(twins)) for twins in ("03", "14", "58")] == [1, 1, 1]


def test_the_command_line_takes_noise_and_suspect(tmp_path, command):
    options = "--noise", 0.2, "--delete", "suspect", "--set", "start=200", "--seed", 0
    command("run", tmp_path / "run", *options, "--rounds", 2)
    assert "deletion_precision,deletion_recall" in command("rounds", tmp_path / "run").stdout
    assert "suspect" in command("picks", tmp_path / "run").stdout
