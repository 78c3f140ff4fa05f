"""Each score against values worked out by hand or by SciPy."""

from math import log, sqrt

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial import distance

import aal_dash as ad
from aal_dash.core.task import Inputs
from aal_dash.loop import scores
from aal_dash.loop.evidence import SCORES, Evidence, Fit, evaluate

# Three items, two members, three classes. The members' means are (.5 .5 0), (.6 .3 .1), (0 0 1).
SAMPLES = np.array([[[1, 0, 0], [0, 1, 0]], [[0.6, 0.3, 0.1]] * 2, [[0, 0, 1]] * 2])
# Three candidates, then a training set of three tight pairs whose mean lies along the first axis.
FEATURES = np.array(
    [[3.0, 4], [0, 0], [-2, 0], [9, 0], [11, 0], [0, 8], [0, 10], [0, -8], [0, -10]]
)
WORKED = {
    "entropy": [log(2), -(0.6 * log(0.6) + 0.3 * log(0.3) + 0.1 * log(0.1)), 0],
    "least-confidence": [0.5, 0.4, 0],
    "smallest-margin": [1, 0.7, 0],
    "largest-margin": [0.5, 0.5, 0],
    "variance": [0.5, 0, 0],
    "disagreement": [log(2), 0, 0],
    "cosine-distance": [0.4, 1, 2],
    "centroid-distance": [sqrt(34), 9, sqrt(85)],
}


class Fixed:
    def __init__(self, samples):
        self.predict = lambda rows: samples.astype(float)[rows]
        self.embed = lambda rows: FEATURES[rows]


def evidence(samples):
    fit = Fit(0, Fixed(samples), Inputs(FEATURES, 3, 3), np.arange(3, 9), np.zeros(6))
    return Evidence(fit, np.arange(3), seed=0, suspicion=None)


def test_every_score_has_worked_values():
    assert {*WORKED, "mean"} == set(SCORES)


@pytest.mark.parametrize("name", WORKED)
def test_scores_of_classes(name):
    assert evaluate(name, evidence(SAMPLES)) == pytest.approx(WORKED[name])


def test_scores_of_values():
    values = evidence(np.array([[1, 2, 6], [5, 5, 5], [-3, 0, 0]]))
    assert evaluate("mean", values) == pytest.approx([3, 5, -1])
    assert evaluate("variance", values) == pytest.approx([14 / 3, 0, 2])


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 2**32), st.integers(2, 6), st.sampled_from([0.05, 1, 20]))
def test_scores_agree_with_scipy(seed, classes, evenness):
    rng = np.random.default_rng(seed)
    samples = rng.dirichlet([evenness] * classes, (7, 2))
    first, second = samples[:, 0], samples[:, 1]
    assert scores.entropy(first) == pytest.approx(stats.entropy(first, axis=1))
    divergence = stats.entropy([first, second], (first + second) / 2, axis=2).mean(axis=0)
    assert scores.disagreement(samples) == pytest.approx(divergence, abs=1e-9)
    cosines = distance.cdist(first, second.mean(axis=0)[None], "cosine")[:, 0]
    assert scores.cosine_distance(first, second) == pytest.approx(cosines, abs=1e-9)


@pytest.mark.parametrize("score", [scores.variance, scores.disagreement])
def test_one_member_cannot_disagree(score):
    with pytest.raises(ad.Error, match="One member cannot disagree"):
        score(SAMPLES[:, :1])


def test_centroids_of_few_distinct_or_broken_features():
    train = np.array([[0.0, 0], [0, 0], [np.nan, 1]])
    found = scores.centroid_distance(np.array([[3.0, 4], [np.inf, 0]]), train, k=10, seed=0)
    np.testing.assert_allclose(found, [5, np.nan])


@pytest.mark.parametrize("name", [name for name in WORKED if "distance" not in name])
def test_a_nan_prediction_is_a_nan_score_and_is_reported(name):
    broken = SAMPLES.copy()
    broken[1, 0, 0] = np.nan
    found = evidence(broken)
    assert np.isnan(evaluate(name, found)).tolist() == [False, True, False]
    assert "1 of 3" in found._notes[0]
