"""The facts that a run's log is made of. Their JSON is the stored format: see docs/format.md."""

from typing import Any, Literal

from aal_dash.core.record import Record

Outcome = Literal["measurement", "replicate", "correction", "failure", "skip", "undo"]

# Picks and answers are tuples because a round may hold thousands of them.
Pick = tuple[int, str, float | None]  # row, reason, score
Answer = tuple[int, Outcome, str | float | None, Literal["", "<", ">"], str]
# row, outcome, class name or value as it was written, bound, note
Well = tuple[int, int, str]  # row, plate, well


class Asked(Record):
    """Items to add and delete. An added item with no label is pending until it is told."""

    added: list[Pick]
    deleted: list[Pick] = []
    notes: list[str] = []
    wells: list[Well] = []


class Told(Record):
    answers: list[Answer]


class Fitted(Record):
    """Closes a round. The model was trained on what the first `position` events had told."""

    position: int
    metrics: dict[str, float | None]
    seconds: float


class Changed(Record):
    """What a person changed: the recipe, the goal, picks of their own, or the pool."""

    recipe: dict[str, Any] | None = None
    goal: dict[str, Any] | None = None
    added: list[Pick] = []
    deleted: list[Pick] = []
    pinned: list[int] = []  # rows that no policy may delete; these two need format 2
    unpinned: list[int] = []
    candidates: dict[str, list[str]] | None = None
    kind: Literal["values"] | None = None  # whole numbers were taken for classes, and are not


class Stopped(Record):
    reason: str


Event = Asked | Told | Fitted | Changed | Stopped
EVENTS: dict[str, type[Event]] = {
    kind.__name__.lower(): kind for kind in (Asked, Told, Fitted, Changed, Stopped)
}
