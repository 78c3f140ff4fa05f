"""What the loop needs of a learner."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from aal_dash.core.types import Array, Rows


class Model(Protocol):
    def predict(self, rows: Rows) -> Array:
        """Probabilities as (items, members, classes), or values as (items, members)."""

    def embed(self, rows: Rows) -> Array:
        """The model's own features, as (items, width)."""


@runtime_checkable
class Resident(Model, Protocol):
    """A model that can leave its results on its device, as tensors."""

    @property
    def away(self) -> bool:
        """Whether that device is other than the host."""

    def outputs(self, rows: Rows) -> Any:
        """As `predict`."""

    def features(self, rows: Rows) -> Any:
        """As `embed`."""


@runtime_checkable
class LeavesOut(Model, Protocol):
    def left_out(self, rows: Rows) -> Array:
        """As `predict`, but each item as if its own label had not been learnt."""


@runtime_checkable
class Posterior(Model, Protocol):
    """A model of values that knows how they vary together."""

    @property
    def noise(self) -> float:
        """The variance of a measurement around the true value."""

    def moments(self, rows: Rows) -> tuple[Array, Array]:
        """The mean and the variance of the true values."""

    def covariance(self, rows: Rows) -> Callable[[Rows], Array]:
        """Among these items, as a function that gives some of its columns."""

    def expecting(self, rows: Rows) -> Model:
        """As if these items had been measured, and had come out as predicted."""


class Learner(Protocol):
    def fit(self, rows: Rows, labels: Array, rng: np.random.Generator) -> Model:
        """Train from scratch. All randomness comes from `rng`."""


@runtime_checkable
class WarmLearner(Learner, Protocol):
    """A learner whose rounds build on each other, and which therefore needs checkpoints."""

    def refit(self, model: Model, rows: Rows, labels: Array, rng: np.random.Generator) -> Model:
        """Train on from `model`, which stays as it is."""

    def save(self, model: Model, path: Path) -> None: ...

    def load(self, path: Path) -> Model: ...


@runtime_checkable
class BoundLearner(WarmLearner, Protocol):
    """A learner that takes a bound for what it is. Others learn it at its limit."""

    def update(
        self, model: Model | None, rows: Rows, labels: Array, open: Array, rng: np.random.Generator
    ) -> Model:
        """`open` is 1 where the value lies above its label, -1 where below, and else 0."""


@runtime_checkable
class SlowLearner(Learner, Protocol):
    """A learner whose runs can take hours, and which can time itself before one begins."""

    def pace(self) -> tuple[float, float]:
        """A round's seconds on this device: a fixed part, and a part for each training item."""


class Checkpoints(Protocol):
    """A cache of models by round. Anything may be missing."""

    def get(self, round: int) -> Model | None: ...

    def put(self, round: int, model: Model) -> None: ...
