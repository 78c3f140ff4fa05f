"""A task and its two halves: the pool that a run stores, and the inputs that it learns from."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from aal_dash.core.events import Answer
from aal_dash.core.scale import Scale
from aal_dash.core.types import Array, Kind, Rows


@dataclass(frozen=True, eq=False)
class Pool:
    """The items that can be bought. A label is a class's position in `classes`, or a value."""

    name: str
    ids: Array
    truth: Array  # NaN where nobody knows
    classes: tuple[str, ...] = ()
    quantity: str = "value"  # what the labels measure
    top_k: int = 0  # above 0, the task is a search for the k highest values
    pairs: Array | None = None  # (items, 2): positions in `drugs` and `targets`
    drugs: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    caveat: str = ""  # shown wherever the task is named, such as "synthetic"
    unit: str = ""  # these two make the scale
    minimize: bool = False
    bounds: Array | None = None  # "<" or ">" where the truth is only a bound
    campaign: bool = False  # the labels come from outside
    estimated: bool = False  # there is neither truth nor a test set to measure on
    expects: str = ""  # a campaign's "classes" or "values", or "either" if its labels are to tell
    noise: float = 0  # the share of items on which the simulated oracle is wrong

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def kind(self) -> Kind:
        return "classes" if self.classes or self.expects == "classes" else "values"

    @property
    def scale(self) -> Scale:
        return Scale(self.unit, self.minimize)

    @property
    def metrics(self) -> list[str]:
        """The built-in metrics, the headline first."""
        usual = ["accuracy", "balanced_accuracy"] if self.kind == "classes" else ["rmse"]
        if self.estimated:
            return ["best"] * bool(self.top_k) + [f"cv_{name}" for name in usual]
        deletions = ["deletion_precision", "deletion_recall"] if self.noise else []
        return (["coverage", "hits"] if self.top_k else usual) + deletions

    @property
    def title(self) -> str:
        return f"{self.name} ({self.caveat})" if self.caveat else self.name

    @cached_property
    def rows(self) -> dict[str, int]:
        return {id: row for row, id in enumerate(self.ids.tolist())}

    @cached_property
    def top(self) -> Array:
        """Which items are truly in the top k. All that tie with the k-th count."""
        return np.asarray(self.truth >= np.partition(self.truth, -self.top_k)[-self.top_k])

    def spell(self, labels: Array) -> list[Any]:
        """Labels as people know them: class names or values, and None where there is none."""
        name = (lambda label: self.classes[int(label)]) if self.classes else float
        return [None if np.isnan(label) else name(label) for label in self.scale.decode(labels)]

    def grown(self, columns: dict[str, list[str]]) -> "Pool":
        """This pool with candidates appended, given as `id` and, for pairs, `drug` and `target`."""
        pool = replace(
            self,
            ids=np.concatenate([self.ids, columns["id"]]),
            truth=np.concatenate([self.truth, np.full(len(columns["id"]), np.nan)]),
        )
        if self.pairs is None:
            return pool
        drugs, new_drugs = _positions(self.drugs, columns["drug"])
        targets, new_targets = _positions(self.targets, columns["target"])
        pairs = np.concatenate([self.pairs, np.column_stack([new_drugs, new_targets])])
        return replace(pool, pairs=pairs, drugs=drugs, targets=targets)


def _positions(known: tuple[str, ...], names: list[str]) -> tuple[tuple[str, ...], list[int]]:
    position = {name: i for i, name in enumerate(dict.fromkeys([*known, *names]))}
    return tuple(position), [position[name] for name in names]


@dataclass(frozen=True, eq=False)
class Inputs:
    """All that a learner may know of a task. It holds no label of the pool or of the test set.

    `x` has the pool's rows, then the test set's, then the validation set's. It is one of: float
    features; uint8 images as (items, channels, height, width); (drug, target) positions.
    """

    x: Array
    pool_size: int
    classes: int  # 0 for values
    pairs: tuple[int, int] | None = None  # how many drugs and targets there are
    validation: tuple[Rows, Array] | None = None  # free labels, for the recipes that ask for them
    smiles: tuple[str, ...] = ()  # of each drug, where known
    sequences: tuple[str, ...] = ()  # of each target
    molecules: bool = False  # the last columns of `x` are a fingerprint
    top_k: int = 0

    @property
    def images(self) -> bool:
        return self.x.dtype == np.uint8 and self.x.ndim == 4

    @property
    def colour(self) -> bool:
        return self.images and self.x.shape[1] == 3


@dataclass(frozen=True)
class Shape:
    """All that a named recipe depends on."""

    size: int
    classes: int = 0
    pairs: bool = False
    search: bool = False
    images: bool = False
    colour: bool = False
    wide: bool = False  # so many features that they are likely an embedding or a fingerprint
    campaign: bool = False
    pixels: int = 0  # along an image's longer side

    @property
    def kind(self) -> Kind:
        return "classes" if self.classes else "values"


@dataclass(frozen=True, eq=False, repr=False)
class Task:
    pool: Pool
    x: Array
    test_labels: Array = field(default_factory=lambda: np.empty(0))
    validation_labels: Array = field(default_factory=lambda: np.empty(0))
    source: dict[str, Any] | None = None  # how to load it again; without one, a run keeps a copy
    smiles: tuple[str, ...] = ()
    sequences: tuple[str, ...] = ()
    # The rest is for a task that was read from a user's files.
    details: Any = None  # a DataFrame of what to show of each of the pool's items
    reading: dict[str, Any] = field(default_factory=dict)  # how to read further candidates alike
    start: tuple[Answer, ...] = ()  # the labels that a campaign begins with
    summary: tuple[str, ...] = ()  # what was read, and what was not used

    def __repr__(self) -> str:
        return "\n".join(self.summary) or f"<Task {self.pool.title}: {len(self.pool):,} items>"

    @property
    def test_rows(self) -> Rows:
        return len(self.pool) + np.arange(len(self.test_labels))

    @property
    def shape(self) -> Shape:
        pool, inputs = self.pool, self.inputs()
        return Shape(
            len(pool),
            max(len(pool.classes), 2) if pool.kind == "classes" else 0,
            pool.pairs is not None,
            pool.top_k > 0,
            inputs.images,
            inputs.colour,
            self.x.ndim == 2 and self.x.shape[1] >= 256,
            pool.campaign,
            max(self.x.shape[2:]) if inputs.images else 0,
        )

    def inputs(self, free_validation: bool = False) -> Inputs:
        pool, labels = self.pool, self.validation_labels
        rows = np.arange(len(self.x) - len(labels), len(self.x))
        return Inputs(
            self.x,
            len(pool),
            len(pool.classes),
            None if pool.pairs is None else (len(pool.drugs), len(pool.targets)),
            (rows, labels) if free_validation and len(labels) else None,
            self.smiles,
            self.sequences,
            "features" in self.reading and self.reading["roles"]["smiles"] != "none",
            pool.top_k,
        )

    @cached_property
    def fingerprint(self) -> str:
        pool = self.pool
        digest = hashlib.sha256("\0".join([*pool.ids.tolist(), *pool.classes]).encode())
        for array in (self.x, pool.truth, self.test_labels, self.validation_labels):
            digest.update(np.ascontiguousarray(array).data)
        if self.reading:
            own = pool.scale, pool.expects, self.smiles, self.sequences, self.start
            digest.update(json.dumps(own).encode())
        if pool.noise:
            digest.update(repr(pool.noise).encode())
        return digest.hexdigest()
