"""Lay a batch out on microplates."""

import re
from collections.abc import Iterable
from string import ascii_uppercase

from aal_dash.core.errors import Error
from aal_dash.core.events import Well

PLATES = {96: (8, 12), 384: (16, 24)}


def free_wells(plate: int, controls: str | Iterable[str | int]) -> list[str]:
    """Down each column, as a multichannel pipette goes. A control is a well, a row or a column."""
    if plate not in PLATES:
        raise Error(f"A plate has 96 or 384 wells, not {plate}.")
    rows, columns = PLATES[plate]
    wells = [(row, column + 1) for column in range(columns) for row in ascii_uppercase[:rows]]
    kept = set()
    for control in re.findall(r"[^,;\s]+", controls) if isinstance(controls, str) else controls:
        match = re.fullmatch(r"(?=.)([A-Z]?)(\d*)", str(control).strip().upper())
        row, column = match.groups() if match else ("?", "")
        these = {w for w in wells if row in ("", w[0]) and (not column or int(column) == w[1])}
        if not these:
            raise Error(
                f"A {plate}-well plate has no {control!r}. A control is a well such as A1, a "
                "column such as 12, or a row such as H."
            )
        kept |= these
    if len(kept) == plate:
        raise Error("The controls take up the whole plate.")
    return [f"{row}{column:02}" for row, column in wells if (row, column) not in kept]


def lay_out(rows: list[int], wells: list[str], plates: int) -> list[Well]:
    """On new plates, numbered on from the `plates` that there are."""
    return [
        (row, plates + 1 + i // len(wells), wells[i % len(wells)]) for i, row in enumerate(rows)
    ]
