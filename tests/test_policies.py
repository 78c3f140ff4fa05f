"""What each policy picks, and the laws that all of them obey when adding and when deleting."""

from collections import Counter

import numpy as np
import pytest
from fixtures import kit
from hypothesis import given, settings
from hypothesis import strategies as st

import aal_dash as ad
from aal_dash.loop.evidence import SCORES, Evidence


def choose(policy, size, seed=0):
    rows = np.arange(size)
    return policy.choose(Evidence(None, rows, 0, None), rows, np.random.default_rng(seed))


def chosen(policy, size, seed=0):
    return [row for row, _, _ in choose(policy, size, seed)]


def fixed(*values):
    return lambda evidence: np.array(values, float)


def every_policy(a, b, n):
    return {
        "random": ad.Random(n),
        "top": ad.Top(a, n),
        "bottom": ad.Bottom(a, n),
        "mix": ad.Mix(ad.Top(a, 1), ad.Bottom(b, 1), ad.Random(1), ad.RankSum({a: 1}, 1)).resized(
            n
        ),
        "rank-sum": ad.RankSum({a: 1, b: -2}, n),
        "draw": ad.Draw(ad.Top(a, n)),
        "mix of draws": ad.Mix(ad.Top(a, 1), ad.Draw(ad.Bottom(b, 1))).resized(n),
    }


NAMES = list(every_policy("entropy", "variance", 4))


def test_top_and_bottom_give_the_best_first_with_their_scores():
    score = fixed(3, 9, -1, 5)
    assert [(row, value) for row, _, value in choose(ad.Top(score, 2), 4)] == [(1, 9), (3, 5)]
    assert [(row, value) for row, _, value in choose(ad.Bottom(score, 2), 4)] == [(2, -1), (0, 3)]


def test_ties_break_at_random():
    firsts = Counter(chosen(ad.Top(fixed(7, 1, 7, 7), 1), 4, seed)[0] for seed in range(300))
    assert set(firsts) == {0, 2, 3}
    assert min(firsts.values()) > 70


def test_a_mix_fills_each_quota_from_what_is_left():
    mix = ad.Mix(ad.Top(fixed(9, 8, 0, 0, 0), 2), ad.Top(fixed(9, 8, 1, 3, 2), 2))
    assert chosen(mix, 5) == [0, 1, 3, 4]
    assert [part.n for part in mix.resized(7).parts] == [4, 3]


def test_a_rank_sum_weighs_ranks_and_not_values():
    a, b = fixed(1000, 2, 1, 3), fixed(0.1, 0.4, 0.2, 0.3)  # ranks 4 2 1 3, and 1 4 2 3
    picks = choose(ad.RankSum({a: 1, b: 2}, 4), 4)
    assert [(row, value) for row, _, value in picks] == [(1, 10), (3, 9), (0, 6), (2, 5)]
    assert chosen(ad.RankSum({a: 1, b: 1}, 2, lowest=True), 4) == [2, 0]


def test_a_draw_is_even_over_the_best_2n_and_takes_nothing_else():
    draw = ad.Draw(ad.Top(fixed(*range(10)), 2))
    counts = Counter(row for seed in range(200) for row in chosen(draw, 10, seed))
    assert set(counts) == {6, 7, 8, 9}
    assert min(counts.values()) > 75


@pytest.mark.parametrize("name", ["top", "bottom", "rank-sum", "draw"])
def test_nan_and_infinity_are_never_ranked_first(name):
    policy = every_policy(fixed(np.nan, 1, np.inf, 2, -np.inf), fixed(1, 2, 3, 4, 5), 2)[name]
    assert all(set(chosen(policy, 5, seed)) == {1, 3} for seed in range(10))


@pytest.mark.parametrize("name", NAMES)
@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.sampled_from([0, 1, -2.5, np.nan]), min_size=1, max_size=12), st.integers(1, 15))
def test_laws(name, values, n):
    policy = every_policy(fixed(*values), fixed(*values[::-1]), n)[name]
    rows = chosen(policy, len(values))
    assert len(set(rows)) == len(rows) == min(n, len(values))
    assert set(rows) <= set(range(len(values)))
    assert chosen(policy, len(values)) == rows


@pytest.mark.parametrize("name", NAMES)
def test_every_policy_adds_and_deletes_among_only_four_distinct_vectors(tmp_path, name):
    y = np.arange(60) % 4
    task = ad.Arrays(np.eye(4)[y], y % 2, test=(np.eye(4), [0, 1, 0, 1]))
    add, delete = (every_policy("entropy", "centroid-distance", n)[name] for n in (16, 4))
    run = ad.Run(tmp_path, task, kit.recipe(add=add, delete=delete), seed=0)
    train = set(run.step().added.id)
    for _ in range(2):
        round = run.step()
        added, deleted = set(round.added.id), set(round.deleted.id)
        assert (len(added), len(deleted)) == (16, 4)
        assert not added & train
        assert deleted <= train
        train = (train | added) - deleted
        assert round.train == len(train)


@pytest.mark.parametrize("score", SCORES)
def test_every_score_adds_and_deletes_and_is_named_as_the_reason(tmp_path, score):
    task = kit.slope() if score == "mean" else kit.blobs()
    learner = {**kit.QUICK, "members": 2}
    recipe = kit.recipe(learner=learner, add=ad.Top(score, 5), delete=ad.Bottom(score, 3))
    run = ad.Run(tmp_path, task, recipe, seed=0)
    run.step()
    round = run.step()
    assert round.added.reason.tolist() == [f"{SCORES[score].high} (highest {score})"] * 5
    assert round.deleted.reason.tolist() == [f"{SCORES[score].low} (lowest {score})"] * 3
    assert round.added.score.is_monotonic_decreasing
    assert round.deleted.score.is_monotonic_increasing
    assert round.added.score.min() > round.deleted.score.max()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ad.Top("entropi", 4), "Did you mean 'entropy'"),
        (lambda: ad.Top("entropy", 0), "n: .*greater than 0"),
        (lambda: ad.Top("entropy"), "n: "),
        (lambda: ad.Mix(), "parts: .*at least 1"),
        (lambda: ad.RankSum({}, 3), "weights: .*at least 1"),
        (lambda: ad.Draw(ad.Random(2), 0), "factor: "),
    ],
)
def test_a_faulty_policy_is_refused_by_name(make, message):
    with pytest.raises(ad.Error, match=message):
        make()
