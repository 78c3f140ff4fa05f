"""Comparisons: figures worked out by hand, and the verdict's error rate by simulation."""

import io

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import aal_dash as ad
from benchmarks.false_alarms import SCENARIOS, alarms, simulated

QUICK = {"learner": "dense", "learner.epochs": 2, "learner.min_steps": 20}


def table(curves, metric="accuracy"):
    """From {recipe: [each seed's values]}, with 10 labels a round."""
    rows = [
        (recipe, seed, round, 10 * (round + 1), 9 * (round + 1), value)
        for recipe, seeds in curves.items()
        for seed, values in enumerate(seeds)
        for round, value in enumerate(values)
    ]
    return pd.DataFrame(rows, columns=["recipe", "seed", "round", "bought", "train", metric])


@pytest.fixture
def compare(tmp_path):
    def from_csv(rounds, **options):
        rounds.to_csv(tmp_path / "rounds.csv", index=False)
        return ad.compare(tmp_path / "rounds.csv", **options)

    return from_csv


CURVES = {
    "mine": [[0.2, 0.6, 0.8, 0.9], [0.2, 0.8, 0.6, 0.9], [0.2, 0.4, 0.7]],
    "random": [[0.2, 0.3, 0.5, 0.7], [0.2, 0.4, 0.4, 0.6], [0.2, 0.2, 0.3, 0.4, 0.5]],
}


def test_the_summary_matches_sums_done_by_hand(compare):
    found = compare(table(CURVES), target=0.7, budgets=[25, 40])
    mine, random = found.summary.to_dict("records")
    assert (mine["reached"], mine["to_target_median"]) == (3, 30)
    assert mine["to_target"] == pytest.approx((30 + 20 + 30) / 3)
    # Two of random's runs never get there. They count, as what they had spent.
    assert (random["reached"], random["to_target_median"]) == (1, np.inf)
    assert random["to_target"] == pytest.approx((40 + 40 + 50) / 3)
    assert mine["saved"] == pytest.approx(1 - 80 / 130)
    assert (mine["at_25"], mine["at_25_sd"]) == pytest.approx((0.6, 0.2))  # no look ahead
    assert (mine["at_40"], mine["at_40_runs"]) == (0.9, 2)
    assert mine["area"] == pytest.approx((0.55 + 0.6 + 0.425) / 3)  # from 10 to 30 labels
    text = repr(found)
    for cell in ("1 of 3", "> 43.3", "> 38%", "0.900 ± 0.000 (2 runs)", "not reached"):
        assert cell in text


def test_a_mean_goes_only_as_far_as_all_its_runs(compare):
    curves = compare(table(CURVES), x="train").curves.set_index(["recipe", "train"])
    assert curves.loc["mine"].index.tolist() == [9, 18, 27]
    assert curves.loc["random"].index.max() == 36
    assert curves.loc["mine", 18].tolist() == pytest.approx([0.6, 0.2, 3])


def test_intervals_are_students_with_bonferronis_correction(compare):
    rng = np.random.default_rng(0)
    levels = rng.normal([[0.8], [0.7], [0.69]], 0.01, (3, 8)) + rng.normal(0, 0.2, 8)
    curves = {name: np.outer(row, np.ones(100)) for name, row in zip("abc", levels, strict=True)}
    found = compare(table(curves), baseline="c", target=9)
    area = found.differences.query("measure == 'area'").set_index(["recipe", "against"])
    assert area.index.tolist() == [("a", "c"), ("b", "c"), ("a", "b")]
    expected = stats.ttest_rel(levels[0], levels[2]).confidence_interval(1 - 0.05 / 6)
    assert area.loc["a", "c"][["low", "high"]].tolist() == pytest.approx(list(expected), abs=1e-6)
    assert found.verdict.startswith("a is better than c over 8 seeds: its mean accuracy is higher")
    assert found.differences.query("measure == 'to_target'")["difference"].isna().all()


def test_lower_is_better_for_errors(compare):
    rng = np.random.default_rng(1)
    falling = np.linspace(5, 1, 20) + rng.normal(0, 0.05, (2, 6, 20))
    curves = {"random": falling[0] + 1, "mine": falling[1]}
    for found in (compare(table(curves, "rmse")), compare(table(curves, "loss"), minimize=True)):
        assert found.verdict.startswith("mine is better than random")
        assert "is lower by" in found.verdict
        assert "fewer labels to reach" in found.verdict
    assert compare(table(curves, "gain")).verdict.startswith("random is better than mine")


def test_too_little_evidence_gives_no_winner(compare):
    one = compare(table({"a": [[0.1, 0.9]], "b": [[0.1, 0.2]]}))
    assert one.verdict.startswith("One seed cannot tell")
    assert "nothing to compare" in compare(table({"a": [[0.1, 0.9]] * 3})).verdict
    same = compare(table({"a": CURVES["random"], "b": CURVES["random"]}))
    assert same.verdict.startswith("No clear difference between b and a over 3 seeds")


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_equal_recipes_are_seldom_called_different(scenario):
    """At a level of 80%, so that few trials show a missing correction: it would give over 40%."""
    assert alarms(scenario, recipes=3, seeds=4, trials=150, level=0.8) <= 0.2 + 2 * 0.033


def test_a_real_gain_is_found(compare):
    rng = np.random.default_rng(0)
    rounds = simulated("smooth", 2, 10, rng)
    rounds.loc[rounds["recipe"] == "r1", "accuracy"] += 0.1
    assert compare(rounds).verdict.startswith("r1 is better than r0")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    recipes = {"paper-aal": "paper-aal", "chance": "paper-random", "luck": "paper-random"}
    study = ad.Study(tmp_path_factory.mktemp("study"), "digits", recipes, 3, set=QUICK)
    for recipe, seed in study.status[["recipe", "seed"]].to_numpy():
        study[recipe, seed].advance(rounds=11)
    return study


def test_a_study_its_csv_and_the_command_agree(study, command, tmp_path):
    found = study.compare()
    assert found.baseline == "chance"  # by its policy, not its name
    assert "No clear difference between luck and chance" in found.verdict
    done = command("compare", study.folder)
    assert found.verdict in done.stderr
    printed = pd.read_csv(io.StringIO(done.stdout))
    assert_frame_equal(printed.fillna({"verdict": ""}), found.summary, check_dtype=False)

    text = command("rounds", study.folder, "--counts").stdout
    (tmp_path / "a.csv").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n\r\n").encode())
    assert_frame_equal(ad.compare(tmp_path / "a.csv", baseline="chance").summary, found.summary)


def test_the_kl_shift_matches_the_picks(study):
    def shares(run, round):
        picks = run.picks.query("round <= @round")
        held = picks["action"].map({"add": 1, "delete": -1}).groupby(picks["label"]).sum()
        return held.reindex(list("0123456789"), fill_value=0) + 1

    runs = [study["paper-aal", seed] for seed in range(3)]
    summary = study.compare().summary.set_index("recipe").loc["paper-aal"]
    for column, later, earlier in (("shift_early", 1, 0), ("shift_late", 10, 1)):
        shifts = [stats.entropy(shares(run, later), shares(run, earlier)) for run in runs]
        assert summary[column] == pytest.approx(np.mean(shifts))


def test_loose_runs_are_grouped_by_recipe_and_told_apart(tmp_path):
    def run(name, seed, task="digits", **changes):
        made = ad.Run(tmp_path / name, task, "auto", seed, set=QUICK | changes)
        made.step()
        return made

    runs = [run("a", 0), run("b", 1)]
    assert ad.compare(runs).summary["runs"].tolist() == [2]
    assert ad.compare([*runs, run("c", 2, start=30)]).summary["recipe"].tolist() == ["a", "b", "c"]
    ad.Run(tmp_path / "d", "toy-affinity", seed=0).step()
    with pytest.raises(ad.Error, match="different data"):
        ad.compare(tmp_path)


def test_names_stay_text_in_a_notebook(compare):
    page = compare(table({"<b>$x$</b>": CURVES["mine"], "random": CURVES["random"]}))._repr_html_()
    assert "&lt;b&gt;$x$" in page
    assert "<b>$x$" not in page
    assert "data:image/png" in page


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"metric": "acuracy"}, "Did you mean 'accuracy'"),
        ({"x": "money"}, "Unknown cost"),
        ({"baseline": "nobody"}, "Unknown baseline"),
        ({"level": 95}, "such as 0.95"),
        ({"target": float("nan")}, "finite"),
    ],
)
def test_a_bad_option_is_named(compare, options, cause):
    with pytest.raises(ad.Error, match=cause):
        compare(table(CURVES), **options)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "Cannot read"),
        (b"recipe;seed;round;bought;train\n", "comma-separated"),
        (b"recipe,seed,round,bought,train,m\n\xe9,0,0,1,1,1\n", "UTF-8"),
        (b"recipe,seed,round,bought,train,m\na,0,0,1,1,1\na,0,1,2,2,high\n", "row 3"),
        (b"recipe,seed,round,bought,train,m\na,0,0,1,1,1\na,0,0,1,1,1\n", "row 3"),
    ],
)
def test_a_bad_csv_is_named(tmp_path, content, cause):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(ad.Error, match=cause):
        ad.compare(tmp_path / "a.csv")
