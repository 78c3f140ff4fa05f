"""What the loop needs of a learner."""

from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np

from aal_dash.core.types import Array, Rows


class Model(Protocol):
    def predict(self, rows: Rows) -> Array:
        """Probabilities as (items, members, classes), or values as (items, members)."""

    def embed(self, rows: Rows) -> Array:
        """The model's own features, as (items, width)."""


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
class SlowLearner(Learner, Protocol):
    """A learner whose runs can take hours, and which can time itself before one begins."""

    def pace(self) -> tuple[float, float]:
        """A round's seconds on this device: a fixed part, and a part for each training item."""


class Checkpoints(Protocol):
    """A cache of models by round. Anything may be missing."""

    def get(self, round: int) -> Model | None: ...

    def put(self, round: int, model: Model) -> None: ...
