"""What any reader finds in a source, before it is made a task."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from aal_dash.core.errors import Error
from aal_dash.core.types import Array
from aal_dash.reading.sheets import Sheet, read_sheet

MAX_ITEMS = 6_000_000
MAX_BYTES = 3 * 2**30  # of the inputs, and again of the ids


@dataclass
class Sides:
    """Drugs with their SMILES and targets with their sequences, in order; "" where not known."""

    drugs: dict[str, str] = field(default_factory=dict)
    targets: dict[str, str] = field(default_factory=dict)


@dataclass
class Items:
    ids: Array
    x: Array
    # Labels as cells, so that a bad one can be named. Several may be of one item.
    cells: Sheet | None = None
    label: str = "label"
    of: Array | None = None  # the item of each row of `cells`, if they are not one to one
    groups: Array | None = None
    details: Any = None
    sides: Sides | None = None
    reading: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def check_room(items: int, bytes_each: int, what: str, advice: str) -> None:
    if items > MAX_ITEMS:
        raise Error(f"That makes {items:,} items, and the limit is {MAX_ITEMS:,}.")
    if items * bytes_each > MAX_BYTES:
        raise Error(
            f"The {what} would take {items * bytes_each / 2**30:,.1f} GiB, and the limit is "
            f"{MAX_BYTES // 2**30} GiB. {advice}"
        )


def id_array(text: "pd.Series[str]") -> Array:
    longest = int(text.str.len().max()) if len(text) else 1
    check_room(len(text), 4 * longest, "ids", f"The longest has {longest:,} characters.")
    return np.asarray(text.to_numpy(object), f"U{max(longest, 1)}")


def column_sheet(name: str, column: str, cells: Any) -> Sheet:
    """For labels or ids that come from no table."""
    return replace(read_sheet(pd.DataFrame({column: cells})), name=name)
