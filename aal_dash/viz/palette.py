"""One colour-blind-safe palette for screen and paper. Added and deleted also differ in shape."""

from collections.abc import Sequence

import numpy as np

from aal_dash.core.types import Array

INK = "#1f2933"
MUTED = "#66727f"
FAINT = "#e4e7eb"
ACCENT = "#0072b2"
ADDED = "#009e73"
DELETED = "#d55e00"

# Paul Tol's muted scheme, and a grey for a tenth class.
_CLASSES = (
    *("#332288", "#88ccee", "#44aa99", "#117733", "#999933"),
    *("#ddcc77", "#cc6677", "#882255", "#aa4499", "#777777"),
)
# Okabe and Ito's colours, for runs and recipes.
SERIES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")


def rgb(colours: Sequence[str]) -> Array:
    return np.array([list(bytes.fromhex(colour[1:7])) for colour in colours], float)


def _ramp(stops: Sequence[str], count: int) -> list[str]:
    """A worker loads this module, so it takes no colour map from a plotting library."""
    at = np.linspace(0, len(stops) - 1, count)
    channels = [np.interp(at, range(len(stops)), channel) for channel in rgb(stops).T]
    return [f"#{bytes(colour).hex()}" for colour in np.rint(channels).T.astype(np.uint8)]


# Plasma without its yellows, which vanish on white, and viridis from light to dark.
ROUNDS = _ramp(["#0C0786", "#5401A3", "#8C0AA4", "#BA3487", "#DC5E66", "#F58B46", "#FDC128"], 225)
HEAT = _ramp(["#f3f5f7", "#b4bcc4", "#27313b"], 255)
DENSITY = _ramp(["#e6f1f8", "#56b4e9", "#0072b2", "#0b2545"], 255)
HEAT_RANGE = (-1.5, 3.0)  # in standard deviations
_VALUES = ["#D7E219", "#70CE56", "#28AE7F", "#23898D", "#32628D", "#453681", "#440154"]


def groups(count: int, ordered: bool) -> list[str]:
    """Colours for classes, which repeat past ten, or for value bins."""
    if ordered:
        return _ramp(_VALUES, count)
    return [_CLASSES[i % len(_CLASSES)] for i in range(count)]
