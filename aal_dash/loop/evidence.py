"""What a score may look at, and the built-in scores by name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from aal_dash.core import usercode
from aal_dash.core.errors import Error, blaming, unknown
from aal_dash.core.protocols import Model, Resident
from aal_dash.core.task import Inputs
from aal_dash.core.types import Array, Kind, Rows
from aal_dash.loop import scores
from aal_dash.loop.arrays import Held, host
from aal_dash.loop.offload import offloaded


@dataclass(eq=False)
class Fit:
    """A round's model. It scores the pool once, for the metrics and for every policy."""

    round: int
    model: Model
    inputs: Inputs
    rows: Rows
    labels: Array

    @cached_property
    def away(self) -> bool:
        return isinstance(self.model, Resident) and self.model.away

    @cached_property
    def held(self) -> Held:
        """The samples, where the model is."""
        model: Any = self.model
        return (model.outputs if self.away else model.predict)(np.arange(self.inputs.pool_size))

    @cached_property
    def samples(self) -> Array:
        samples = host(self.held)
        samples.flags.writeable = False
        return samples

    @cached_property
    def mean(self) -> Array:
        return host(scores.mean(self.held))

    @property
    def scored(self) -> bool:
        return "held" in vars(self)


class Evidence:
    """What a round's model makes of some candidates. Each array has one row a candidate."""

    def __init__(self, fit: Fit, rows: Rows, seed: int, suspicion: Callable[[], Array]) -> None:
        self._fit, self._rows, self._seed, self._suspicion = fit, rows, seed, suspicion
        self._notes: list[str] = []
        self._scores: dict[str, Array] = {}

    def _of(self, some: Rows) -> "Evidence":
        return type(self)(self._fit, self._rows[some], self._seed, self._suspicion)

    @cached_property
    def _there(self) -> "Evidence":
        return _OnDevice(self._fit, self._rows, self._seed, self._suspicion)

    def _pool(self) -> Held:
        return self._fit.samples

    def _embed(self, rows: Rows) -> Held:
        return self._fit.model.embed(rows)

    def __len__(self) -> int:
        return len(self._rows)

    @cached_property
    def samples(self) -> Held:
        """Each member's say: (candidates, members, classes), or (candidates, members)."""
        return self._pool()[self._rows]

    @cached_property
    def mean(self) -> Held:
        """The members' mean: class probabilities, or predicted values."""
        return scores.mean(self.samples)

    @cached_property
    def features(self) -> Held:
        """The model's own features."""
        return self._embed(self._rows)

    @cached_property
    def inputs(self) -> Array:
        return self._fit.inputs.x[self._rows]

    @cached_property
    def train_features(self) -> Held:
        """The features of the items that the model was trained on."""
        return self._embed(self._fit.rows)

    @property
    def train_labels(self) -> Array:
        """Their values, or their classes as positions along the last axis of `mean`."""
        return self._fit.labels.copy()


class _OnDevice(Evidence):
    """The model's part as tensors. A user's score is never given this."""

    def _pool(self) -> Held:
        return self._fit.held

    def _embed(self, rows: Rows) -> Held:
        assert isinstance(self._fit.model, Resident)
        return self._fit.model.features(rows)


@dataclass(frozen=True)
class Score:
    compute: Callable[[Evidence], Any]
    help: str
    high: str = "uncertain"  # what an item with a high score is, and with a low one
    low: str = "certain"
    needs: Kind | None = "classes"
    committee: bool = False


def _centroid_distance(evidence: Evidence) -> Held:
    k = evidence._fit.inputs.classes or 10
    return scores.centroid_distance(evidence.features, evidence.train_features, k, evidence._seed)


SCORES = {
    "entropy": Score(lambda e: scores.entropy(e.mean), "How evenly the classes share probability"),
    "least-confidence": Score(
        lambda e: scores.least_confidence(e.mean), "How far the likeliest class is from certain"
    ),
    "smallest-margin": Score(
        lambda e: scores.smallest_margin(e.mean), "How close the two likeliest classes are"
    ),
    "largest-margin": Score(
        lambda e: scores.largest_margin(e.mean), "How close the most and least likely classes are"
    ),
    "mean": Score(lambda e: e.mean, "The predicted value", "greedy", "weak", "values"),
    "variance": Score(
        lambda e: scores.variance(e.samples),
        "How much the committee's predictions vary",
        needs=None,
        committee=True,
    ),
    "disagreement": Score(
        lambda e: scores.disagreement(e.samples),
        "The committee's Jensen-Shannon divergence",
        committee=True,
    ),
    "cosine-distance": Score(
        lambda e: scores.cosine_distance(e.features, e.train_features),
        "The angle to the training set's mean feature",
        "unusual",
        "typical",
        None,
    ),
    "centroid-distance": Score(
        _centroid_distance,
        "The distance to the nearest k-means centroid",
        "unusual",
        "typical",
        None,
    ),
}


def score_name(score: Any) -> Any:
    """A built-in score's name in its usual spelling, or a user's function or import path."""
    if callable(score) or (isinstance(score, str) and ":" in score):
        return score
    name = str(score).lower().replace("_", "-")
    if name not in SCORES:
        raise unknown("score", score, SCORES)
    return name


def describe(score: Any) -> Score:
    """Imports nothing until the score is computed."""
    if isinstance(score, str) and score in SCORES:
        return SCORES[score]
    return Score(lambda evidence: usercode.load(score)(evidence), "", "custom", "custom", None)


def evaluate(score: Any, evidence: Evidence) -> Array:
    """One float a candidate, NaN wherever the score is not a finite number."""
    name = usercode.short_name(score)

    def compute(evidence: Evidence) -> Array:
        return host(describe(score).compute(evidence))

    with blaming(f"The score {name}"):
        if isinstance(score, str) and score in SCORES:
            values = offloaded(score, evidence, compute, compute).astype(float)
        else:
            values = np.asarray(describe(score).compute(evidence), dtype=float)
    if values.shape != (len(evidence),):
        raise Error(
            f"The score {name} gave an array of shape {values.shape} for {len(evidence)} "
            "candidates. It must give one number for each."
        )
    finite = np.isfinite(values)
    if not finite.all():
        evidence._notes.append(
            f"The score {name} was NaN or infinite for {np.sum(~finite)} of {len(values)} "
            "candidates, which were ranked last."
        )
    evidence._scores[name] = values = np.where(finite, values, np.nan)
    return values
