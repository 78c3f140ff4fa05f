"""One colour-blind-safe palette for screen and paper. Added and deleted also differ in shape."""

from collections.abc import Sequence

import numpy as np

from aal_dash.core.types import Array

INK = "#1f2933"
MUTED = "#66727f"
FAINT = "#e4e7eb"
GREY, FAINT_BAR = "#aeb6bf", "#ccd2d8"  # what is not selected
RIGHT = "#a9cfe8"
ACCENT = "#0072b2"
ADDED = "#009e73"
DELETED = "#d55e00"
PAPER, LIT, EDGE = "#ffffff", "#e0eef7", "#b9cfdd"  # a card; a control that is on; its edge
DARK = {INK: "#e4e8ec", MUTED: "#a2adb8", FAINT: "#363b41", GREY: "#6b747e", ACCENT: "#6dbcec"}
DARK |= {PAPER: "#1c1c1c", LIT: "#1d3a4d", EDGE: "#44586a"}
# A plot's dark theme turns its lightness round and keeps its hues, so white becomes PAPER.
DARK_FILTER = "invert(0.89) hue-rotate(180deg)"
FILTER = "var(--aal-filter,none)"

# Paul Tol's muted scheme, and a grey for a tenth class.
_CLASSES = (
    *("#332288", "#88ccee", "#44aa99", "#117733", "#999933"),
    *("#ddcc77", "#cc6677", "#882255", "#aa4499", "#777777"),
)
# Okabe and Ito's colours, for runs and recipes.
SERIES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")


def rgb(colours: Sequence[str]) -> Array:
    return np.array([list(bytes.fromhex(colour[1:7])) for colour in colours], float)


def ramp(stops: Sequence[str], count: int) -> list[str]:
    """A worker loads this module, so it takes no colour map from a plotting library."""
    at = np.linspace(0, len(stops) - 1, count)
    channels = [np.interp(at, range(len(stops)), channel) for channel in rgb(stops).T]
    return [f"#{bytes(colour).hex()}" for colour in np.rint(channels).T.astype(np.uint8)]


# Plasma without its yellows, which vanish on white, and viridis from light to dark.
ROUNDS = ramp(["#0C0786", "#5401A3", "#8C0AA4", "#BA3487", "#DC5E66", "#F58B46", "#FDC128"], 225)
HEAT = ramp(["#f3f5f7", "#b4bcc4", "#27313b"], 255)
DENSITY = ramp(["#e6f1f8", "#56b4e9", "#0072b2", "#0b2545"], 255)
DOUBT = ("#c6dbe9", "#f2c94c", "#e07b28", "#a3123a", "#3d0a3f")  # uncertainty and error
HEAT_RANGE = (-1.5, 3.0)  # in standard deviations
VALUES = ["#D7E219", "#70CE56", "#28AE7F", "#23898D", "#32628D", "#453681", "#440154"]


def groups(count: int, ordered: bool) -> list[str]:
    """Colours for classes, which repeat past ten, or for value bins."""
    if ordered:
        return ramp(VALUES, count)
    return [_CLASSES[i % len(_CLASSES)] for i in range(count)]


def themed(colour: str) -> str:
    """As CSS, which the dark theme replaces."""
    return f"var(--aal-{colour[1:]},{colour})" if colour in DARK else colour
