"""The Compare page's charts, as Bokeh figures that are updated in place."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from bokeh.models import (
    ColorBar,
    ColumnDataSource,
    FactorRange,
    HoverTool,
    LinearColorMapper,
    NumeralTickFormatter,
    Range1d,
    Span,
)
from bokeh.plotting import figure

from aal_dash.core.types import Array
from aal_dash.viz import look, palette
from aal_dash.viz.live.charts import MAX_POINTS
from aal_dash.viz.words import literal

Line = tuple[str, str, Array, Array]  # name, colour, x, y


def _figure(name: str, **options: Any) -> Any:
    shared = {"tools": "pan,box_zoom,reset", "toolbar_inner": True, "min_border_right": 16}
    return figure(name=name, sizing_mode="stretch_both", **shared, **options)


def _source(*columns: str) -> Any:
    return ColumnDataSource({column: [] for column in columns})


def _thin(values: Array) -> Array:
    kept = np.linspace(0, len(values) - 1, min(len(values), MAX_POINTS)).astype(int)
    return np.asarray(values[kept], np.float32)


class Curves:
    """Means with their bands, and single runs as thin lines."""

    def __init__(self, name: str, **options: Any) -> None:
        self.figure = plot = _figure(name, **options)
        plot.x_range.range_padding = 0.03
        plot.xaxis.formatter = NumeralTickFormatter(format="0,0.[00]")
        plot.xaxis.ticker.desired_num_ticks = 5
        self._bands, self._means, self._runs = (_source("name", "colour", "x", "y") for _ in "123")
        plot.patches("x", "y", source=self._bands, color="colour", fill_alpha=0.16, line_width=0)
        lines = [
            plot.multi_line("x", "y", source=source, color="colour", name=layer, **style)
            for layer, source, style in (
                ("runs", self._runs, {"line_width": 1, "alpha": 0.6}),
                ("means", self._means, {"line_width": 2}),
            )
        ]
        plot.add_tools(HoverTool(renderers=lines, tooltips="@name", visible=False))
        self._target = Span(dimension="width", line_color=palette.MUTED, line_dash="dotted")
        plot.add_layout(self._target)
        look.style(plot)

    def label(self, across: str, up: str, target: float) -> None:
        self.figure.xaxis.axis_label, self.figure.yaxis.axis_label = literal(across), literal(up)
        self._target.location = target if np.isfinite(target) else None

    def show(self, runs: Sequence[Line], means: Sequence[tuple[Line, Array]] = ()) -> None:
        """A mean comes with its standard deviation."""
        bands = []
        for (name, colour, x, y), spread in means:
            x, y, spread = _thin(x), _thin(y), np.nan_to_num(_thin(spread))
            bands.append((name, colour, np.r_[x, x[::-1]], np.r_[y + spread, (y - spread)[::-1]]))
        for source, lines in (
            (self._runs, [(n, c, _thin(x), _thin(y)) for n, c, x, y in runs]),
            (self._means, [(n, c, _thin(x), _thin(y)) for (n, c, x, y), _ in means]),
            (self._bands, bands),
        ):
            source.data = {key: [line[i] for line in lines] for i, key in enumerate(source.data)}


class Forest:
    """Paired differences and their intervals. A filled dot's interval is clear of zero."""

    def __init__(self, name: str) -> None:
        self.figure = plot = _figure(name, y_range=FactorRange("none"))
        self._source = source = _source("pair", "difference", "low", "high", "fill")
        plot.vspan([0], line_color=palette.MUTED)
        plot.segment("low", "pair", "high", "pair", source=source, line_width=2)
        plot.renderers[-1].glyph.line_color = palette.ACCENT
        style = {"fill_color": "fill", "line_color": palette.ACCENT, "line_width": 1.5}
        plot.scatter("difference", "pair", source=source, size=8, name="differences", **style)
        plot.xaxis.formatter = NumeralTickFormatter(format="0,0.[00000]")
        plot.xaxis.ticker.desired_num_ticks = 4
        look.style(plot)

    def show(self, table: pd.DataFrame, across: str) -> None:
        pairs = [literal(pair) for pair in table["recipe"] + " − " + table["against"]]
        self.figure.y_range.factors = pairs[::-1] or [""]
        self.figure.xaxis.axis_label = literal(across)
        fills = [palette.ACCENT if better else "white" for better in table["better"]]
        numbers = {name: table[name].to_numpy(float) for name in ("difference", "low", "high")}
        self._source.data = {"pair": pairs, "fill": fills, **numbers}


class Tiles:
    """Small pictures of the grid or the map that share one zoom and one colour scale."""

    def __init__(self, name: str, titles: Sequence[str], colours: Sequence[str], unit: str) -> None:
        self._colours = LinearColorMapper(list(colours), low=0, high=1, nan_color="white")
        ranges = {"x_range": Range1d(0, 1), "y_range": Range1d(0, 1)}
        self.figures, self._sources = [], {}
        for title in titles:
            plot = _figure(name, title=literal(title), **ranges)
            self._sources[title] = source = _source("image")
            plot.image("image", 0, 0, 1, 1, source=source, color_mapper=self._colours, name="tile")
            plot.axis.visible = plot.grid.visible = False
            self.figures.append(plot)
        self.figures[-1].add_layout(ColorBar(color_mapper=self._colours, title=unit), "right")
        for plot in self.figures:
            look.style(plot)
            plot.update(outline_line_color=palette.FAINT, min_border=4, min_border_right=4)

    def show(self, images: Mapping[str, Array], high: float) -> None:
        self._colours.high = high
        for title, image in images.items():
            source, image = self._sources[title], image.astype(np.float32)
            if not np.array_equal(source.data["image"], [image], equal_nan=True):
                source.data = {"image": [image]}
