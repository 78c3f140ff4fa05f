"""What every view can do, and what those that place items on a plane share."""

from typing import Any

import numpy as np
from bokeh.models import (
    ColumnDataSource,
    LinearColorMapper,
    Range1d,
    WheelZoomTool,
)
from bokeh.plotting import figure
from matplotlib.path import Path

from aal_dash.core.types import Array, Rows
from aal_dash.viz import look, palette
from aal_dash.viz.backdrop import PALE, PIXELS, POINTS, backdrop
from aal_dash.viz.scene import Scene, Selection
from aal_dash.viz.words import literal

Bounds = tuple[float, ...]  # left, bottom, right, top
Key = list[tuple[str, str, str]]  # a legend: each a mark, a colour and a name
REACH = 7  # pixels from the pointer


class View:
    title: str
    figure: Any
    key: Key = []

    def show(self, scene: Scene) -> str:
        """Returns a line on how to read it, or raises Empty."""
        raise NotImplementedError

    def item_at(self, scene: Scene, at: Array, pixel: Array) -> int | None:
        """`pixel` is how much one measures along each axis."""
        return None

    def selection_at(self, scene: Scene, at: Array, pixel: Array) -> Selection | None:
        return None


def chart(name: str, across: str = "", up: str = "", **options: Any) -> Any:
    """Its ranges follow the data until the user zooms."""
    wheel = WheelZoomTool(modifiers="ctrl")  # as a pinch does; the bare wheel scrolls the page
    options = {"tools": ["pan", wheel, "box_zoom", "reset"], "active_scroll": wheel, **options}
    options |= {"x_axis_label": literal(across) or None, "y_axis_label": literal(up) or None}
    options = {"toolbar_inner": True, "min_border": 4, "min_border_right": 14, **options}
    return figure(name=name, sizing_mode="stretch_both", toolbar_location="right", **options)


def source(*columns: str) -> Any:
    return ColumnDataSource({column: [] for column in columns})


def fill(source: Any, *columns: Any) -> None:
    """In the order of its columns. With none, it is emptied."""
    if columns or any(len(column) for column in source.data.values()):
        filled = [np.ascontiguousarray(c) if isinstance(c, np.ndarray) else c for c in columns]
        source.data = dict(zip(source.data, filled or [[] for _ in source.data], strict=True))


def nearest(xy: Array, at: Array, pixel: Array) -> int | None:
    close = np.flatnonzero(abs(xy[:, 0] - at[0]) <= REACH * abs(pixel[0]))
    apart = np.hypot(*((xy[close] - at) / pixel).T)
    return int(close[np.nanargmin(apart)]) if (apart <= REACH).any() else None


class Cloud:
    """Items as points, or as a picture where too many are in view."""

    opacity: float | None = 1

    def __init__(self, plot: Any, name: str, pixels: tuple[int, int]) -> None:
        self._picture, self._points = (
            source("image", "x", "y", "dw", "dh"),
            source("x", "y", "code"),
        )
        self._mapper, self._pixels = LinearColorMapper([palette.MUTED], low=-0.5, high=0.5), pixels
        self._drawn: Any = None
        plot.image_rgba("image", "x", "y", "dw", "dh", source=self._picture, name=f"{name} picture")
        colour = {"field": "code", "transform": self._mapper}
        self._dots = plot.scatter(
            "x", "y", source=self._points, fill_color=colour, line_color=None, name=name
        ).glyph

    def draw(self, xy: Array, codes: Array, colours: list[str], bounds: Bounds, pale: bool) -> None:
        """It sends nothing if nothing has changed."""
        bounds = bounds if len(xy) > POINTS else ()
        if self._drawn and self._drawn[:3] == (colours, bounds, pale):
            given = zip((xy, codes), self._drawn[3:], strict=True)
            if all(a is b or np.array_equal(a, b, equal_nan=True) for a, b in given):
                return
        self._drawn = colours, bounds, pale, xy, codes
        if bounds:
            (left, bottom, right, top), (x, y) = bounds, xy.T
            inside = (left <= x) & (x <= right) & (bottom <= y) & (y <= top)
            if np.count_nonzero(inside) > POINTS:
                image = backdrop(
                    xy, codes, colours, bounds, PALE if pale else self.opacity, self._pixels
                )
                place = [left], [bottom], [right - left], [top - bottom]
                fill(self._picture, [image.view(np.uint32)[..., 0]], *place)
                fill(self._points)
                return
            xy, codes = xy[inside], codes[inside]
        self._mapper.update(palette=[*colours, palette.MUTED], high=len(colours) + 0.5)
        size = 5 if pale else max(look.dot_size(len(xy)), 3.5)
        self._dots.update(size=size, fill_alpha=0.22 if pale else 1)
        fill(self._picture)
        fill(self._points, *xy.T, codes)


class Plane(View):
    """Each item has a place, in `xy`. Only the server knows them all, so it finds what is hit."""

    xy: Array = np.empty((0, 2))
    bounds: Bounds
    zoomed = False

    def __init__(self, plot: Any, bounds: Bounds, pixels: tuple[int, int] = PIXELS) -> None:
        self.figure, self._pixels = plot, pixels
        plot.update(x_range=Range1d(), y_range=Range1d())
        self.frame(bounds)

    def finish(self) -> None:
        """Add what lies on top of a view's own layers."""
        plot, self._ring = self.figure, source("x", "y")
        self.front = Cloud(plot, f"{plot.name} front", self._pixels)
        for colour, width in (("white", 5), (palette.INK, 2)):
            ring = {"size": 19, "fill_color": None, "line_color": colour, "line_width": width}
            plot.scatter("x", "y", source=self._ring, name=f"{plot.name} ring", **ring)
        look.style(plot)

    def frame(self, bounds: Bounds) -> None:
        self.bounds, self.zoomed = bounds, False
        for axis, start, end in zip("xy", bounds[:2], bounds[2:], strict=True):
            ends = {"start": start, "end": end, "reset_start": start, "reset_end": end}
            getattr(self.figure, f"{axis}_range").update(**ends)

    def zoom(self, bounds: Bounds) -> None:
        self.bounds, self.zoomed = bounds, True

    def ring(self, scene: Scene) -> None:
        fill(self._ring, *([] if scene.focus is None else self.xy[[scene.focus]].T))

    def marked(self, scene: Scene) -> list[Rows]:
        """The items that stand out, and so are hit before the rest."""
        return []

    def item_at(self, scene: Scene, at: Array, pixel: Array) -> int | None:
        selected = [scene.selection.rows] if scene.selection else []
        for rows in (*selected, *self.marked(scene)):
            if (hit := nearest(self.xy[rows], at, pixel)) is not None:
                return int(rows[hit])
        return nearest(self.xy, at, pixel)

    def inside(self, polygon: Array) -> Rows:
        low, high = polygon.min(axis=0), polygon.max(axis=0)
        boxed = np.flatnonzero(((low <= self.xy) & (self.xy <= high)).all(axis=1))
        return np.asarray(boxed[Path(polygon).contains_points(self.xy[boxed])])
