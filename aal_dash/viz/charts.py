"""The explorer's small charts. Their ranges follow the data until the user zooms.

They are plain Bokeh: through HoloViews, these three took nearly all of a round's redraw.
"""

from typing import Any

import numpy as np
import pandas as pd
from bokeh.models import ColumnDataSource, HoverTool, Legend, NumeralTickFormatter
from bokeh.plotting import figure

from aal_dash.core.types import Array
from aal_dash.viz import frames, look
from aal_dash.viz.words import literal

MAX_POINTS = 400  # of a line, which is sent whole each round


def _figure(name: str, across: str, up: str, **options: Any) -> Any:
    labels = {"x_axis_label": literal(across), "y_axis_label": literal(up)}
    tools = {"tools": "pan,box_zoom,reset", "toolbar_inner": True, "min_border_right": 14}
    return figure(name=name, sizing_mode="stretch_both", **labels, **tools, **options)


class Lines:
    """Lines over the rounds: solid up to the shown round, pale after it, and a dot between."""

    def __init__(self, name: str, across: str, up: str, colours: dict[str, str]) -> None:
        self.figure = plot = _figure(name, across, up)
        plot.x_range.range_padding, plot.xaxis.ticker.min_interval = 0.06, 1
        plot.xaxis.formatter, plot.xaxis.ticker.desired_num_ticks = (
            NumeralTickFormatter(format="0,0"),
            4,
        )
        columns = ["x", *(f"y{i}" for i in range(len(colours)))]
        self._parts = before, now, after = [
            ColumnDataSource({column: [] for column in columns}) for _ in range(3)
        ]
        items = []
        for y, (label, colour) in zip(columns[1:], colours.items(), strict=True):
            plot.line("x", y, source=after, color=colour, line_width=1.5, alpha=0.25)
            items.append((label, [plot.line("x", y, source=before, color=colour, line_width=2)]))
            plot.scatter("x", y, source=now, size=8, color=colour, line_color="white")
        if len(items) > 1:
            plot.add_layout(Legend(items=items, orientation="horizontal", location="left"), "above")
        look.style(plot)

    def show(self, table: Array, round: int) -> None:
        """`table` has a row a round: x, then each line's y."""
        spaced = np.linspace(0, len(table) - 1, min(len(table), MAX_POINTS)).astype(int)
        kept = np.union1d(spaced, [round])
        parts = kept[kept <= round], np.array([round]), kept[kept >= round]
        for source, rows in zip(self._parts, parts, strict=True):
            source.data = dict(zip(source.data, table[rows].T.astype(np.float32, "C"), strict=True))


class Bars:
    """Each group's share of the training set, against its share of the pool."""

    def __init__(self, groups: frames.Groups, distribution: pd.DataFrame) -> None:
        names = [literal(name) for name in groups.names]
        self.figure = plot = _figure("bars", groups.title, "Share", x_range=names)
        plot.y_range.start, plot.yaxis.formatter = 0, NumeralTickFormatter(format="0%")
        plot.xaxis.major_label_orientation = 0.8 if sum(map(len, names)) > 24 else 0
        plot.xaxis.formatter = look.short_names()
        fixed = {
            "group": names,
            "colour": groups.colours,
            "pool": distribution["pool_share"].to_numpy(),
        }
        self._source = ColumnDataSource(fixed | self._columns(distribution))
        bars = plot.vbar("group", 0.75, "share", source=self._source, color="colour")
        pool = plot.scatter("group", "pool", source=self._source, **look.POOL_MARK)
        tips = [("", "@group"), ("In training", "@count"), ("Share", "@share{0.0%}")]
        plot.add_tools(HoverTool(renderers=[bars], tooltips=tips, visible=False))
        known = distribution["pool_share"].notna().any()
        item = ("the pool's share", [pool]) if known else ("The pool's shares are unknown", [])
        plot.add_layout(Legend(items=[item], location="left"), "above")
        look.style(plot)

    def show(self, distribution: pd.DataFrame) -> None:
        self._source.data.update(self._columns(distribution))

    @staticmethod
    def _columns(distribution: pd.DataFrame) -> dict[str, Any]:
        return {name: distribution[name].to_numpy(np.float32) for name in ("share", "count")}
