"""A whole pool as one pale picture, which costs the same to repaint at any size."""

import numpy as np

from aal_dash.core.types import Array
from aal_dash.viz import palette

PIXELS = 440
POINTS = 5000  # with no more of the pool in view, it is drawn as points and not as a picture


def backdrop(xy: Array, codes: Array, colours: list[str], bounds: tuple[float, ...]) -> Array:
    """RGBA as (rows, columns, 4), row 0 lowest, of the points inside (left, bottom, right, top)."""
    low, high = np.array(bounds[:2], float), np.array(bounds[2:], float)
    pixel = np.floor((xy - low) / (high - low) * (PIXELS - 1)).astype(int)
    inside = ((pixel >= 0) & (pixel < PIXELS - 1)).all(axis=1)
    corner = pixel[inside, 1] * PIXELS + pixel[inside, 0]
    cells = (corner[:, None] + [0, 1, PIXELS, PIXELS + 1]).ravel()  # a point is two pixels wide
    rgb = palette.rgb([*colours, palette.MUTED])[codes[inside]].repeat(4, axis=0)
    count = np.bincount(cells, minlength=PIXELS**2)
    mean = [np.bincount(cells, channel, PIXELS**2) / np.maximum(count, 1) for channel in rgb.T]
    alpha = 255 * 0.3 * (1 - 0.45**count)
    return np.stack([*mean, alpha], axis=1).astype(np.uint8).reshape(PIXELS, PIXELS, 4)
