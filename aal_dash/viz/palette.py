"""One colour-blind-safe palette for screen and paper. Added and deleted also differ in shape."""

import numpy as np
from bokeh.palettes import Plasma256, Viridis256, interp_palette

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
ROUNDS = Plasma256[:225]  # without the yellows, which vanish on white
HEAT = interp_palette(("#f3f5f7", "#b4bcc4", "#27313b"), 255)


def groups(count: int, ordered: bool) -> list[str]:
    """Colours for classes, which repeat past ten, or for value bins."""
    if ordered:
        return [Viridis256[i] for i in np.linspace(240, 0, count).astype(int)]
    return [_CLASSES[i % len(_CLASSES)] for i in range(count)]


def rgb(colours: list[str]) -> np.ndarray:
    return np.array([list(bytes.fromhex(colour[1:7])) for colour in colours], float)
