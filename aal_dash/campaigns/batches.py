"""What a lab can measure next: how many, of what is in stock, on which plate."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from aal_dash.campaigns import names, plates
from aal_dash.core.errors import Error, listed
from aal_dash.core.events import Pick
from aal_dash.core.task import Pool, Task
from aal_dash.core.types import Array


@dataclass(frozen=True, eq=False)
class Order:
    """The limits on one batch. They are not stored, though its picks and wells are."""

    size: int | None = None
    allowed: Array | None = None
    targets: int | None = None  # at most so many, which the policy chooses
    wells: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def narrowed(self, pool: Pool, picks: list[Pick], candidates: Array) -> Array:
        """The candidates of the targets that the free picks favour."""
        assert pool.pairs is not None
        target = pool.pairs[:, 1]
        liked = Counter(target[[row for row, _, _ in picks]].tolist()).most_common(self.targets)
        return np.asarray(candidates & np.isin(target, [each for each, _ in liked]))


def order(
    task: Task,
    batch: int | None,
    stock: Any,
    targets: int | Iterable[str] | None,
    plate: int | None,
    controls: str | Iterable[str | int],
) -> Order:
    if controls and plate is None:
        raise Error("Controls need a plate of 96 or 384 wells.")
    if targets is not None and task.pool.pairs is None:
        raise Error("Only drug-target pairs can be limited to some targets.")
    for count in (batch, targets):
        if isinstance(count, int) and count < 1:
            raise Error(f"A batch holds at least 1 item and 1 target, not {count}.")
    wells = [] if plate is None else plates.free_wells(plate, controls)
    allowed, notes = None, []
    if stock is not None:
        allowed, unknown = names.in_stock(stock, task)
        notes += [f"In stock, but not in the pool: {listed(unknown)}."] * bool(unknown)
    if not isinstance(targets, int | None):
        allowed = names.of_targets(targets, task) & (True if allowed is None else allowed)
    most = targets if isinstance(targets, int) else None
    return Order(batch or len(wells) or None, allowed, most, wells, notes)
