"""Many items as one picture, which costs the same to repaint however many they are."""

import numpy as np

from aal_dash.core.types import Array
from aal_dash.viz import palette

PIXELS = (440, 440)  # across and up
POINTS = 5000  # with no more items in view, they are drawn as points and not as a picture
PALE = 0.3


def backdrop(
    xy: Array,
    codes: Array,
    colours: list[str],
    bounds: tuple[float, ...],
    opacity: float | None = PALE,
    pixels: tuple[int, int] = PIXELS,
) -> Array:
    """RGBA as (rows, columns, 4), row 0 lowest, of the points inside (left, bottom, right, top).

    With no `opacity`, a pixel is as strong as its points are many.
    """
    (left, bottom, right, top), (across, up) = map(float, bounds), pixels
    x = (xy[:, 0] - left) * ((across - 1) / (right - left))
    y = (xy[:, 1] - bottom) * ((up - 1) / (top - bottom))
    inside = (x >= 0) & (x < across - 1) & (y >= 0) & (y < up - 1)
    cells, codes = y[inside].astype(int) * across + x[inside].astype(int), codes[inside]

    def summed(weights: Array | None) -> Array:
        """A point is two pixels wide."""
        sums = np.bincount(cells, weights, across * up).astype(np.float32).reshape(up, across)
        sums[1:] = sums[1:] + sums[:-1]
        sums[:, 1:] = sums[:, 1:] + sums[:, :-1]
        return sums

    image, count = np.empty((up, across, 4), np.uint8), summed(None)
    for channel, levels in enumerate(palette.rgb([*colours, palette.MUTED]).T):
        image[..., channel] = summed(levels[codes]) / np.maximum(count, 1)
    if opacity is None:
        image[..., 3] = (count > 0) * (70 + 185 * np.log1p(count) / np.log1p(max(count.max(), 1)))
    else:
        image[..., 3] = 255 * opacity * (1 - np.float32(0.6 - opacity / 2) ** count)
    return image
