"""The views as HoloViews objects, to display, restyle and compose."""

from typing import Any

import holoviews as hv
import holoviews.plotting.bokeh
import numpy as np
import pandas as pd
from bokeh.models import NumeralTickFormatter

from aal_dash.core.history import History
from aal_dash.viz import frames, look, palette
from aal_dash.viz.words import literal, metric_label, plain

MAX_POINTS = 400  # of a line, which is sent whole each round


def finish(plot: Any, _: Any) -> None:
    look.style(plot.state)
    plot.state.output_backend = "canvas"  # WebGL is slow without a graphics card


def styled(view: Any, **options: Any) -> Any:
    shared = {"hooks": [finish], "shared_axes": False, "show_grid": True, "active_tools": []}
    return view.opts(backend="bokeh", **shared, **options)


def curve(history: History, round: int, metric: str | None = None, x: str = "bought") -> Any:
    metric = metric or history.pool.metrics[0]
    table = pd.DataFrame([closed.columns() for closed in history.rounds])
    across = hv.Dimension("x", label=literal(plain(x)))
    up = hv.Dimension("y", label=literal(metric_label(history.pool, metric)))
    layers = _line(table[x], table[metric], round, across, up, palette.ACCENT)
    return styled(hv.Overlay(layers), xformatter=NumeralTickFormatter(format="0,0"))


def shift(history: History, groups: frames.Groups, round: int) -> Any:
    table, layers = frames.shift(history, groups), []
    across, up = hv.Dimension("round", label="Round"), hv.Dimension("kl", label="KL shift (nats)")
    for column, label, colour in (
        ("from_start", "from round 0", palette.ACCENT),
        ("from_pool", "from the pool", palette.SERIES[4]),
    ):
        layers += _line(table["round"], table[column], round, across, up, colour, label)
    return styled(hv.Overlay(layers), legend_position="top", xformatter="%d")


def bars(history: History, groups: frames.Groups, round: int) -> Any:
    table = frames.distribution(history, groups, round)
    table = table.assign(group=table["group"].map(literal), colour=groups.colours)
    across = hv.Dimension("group", label=literal(groups.title))
    up = hv.Dimension("share", label="Share")
    train = hv.Bars(table, across, [up, "count", "colour"]).opts(
        backend="bokeh",
        color="colour",
        line_color=None,
        bar_width=0.75,
        tools=["hover"],
        hover_tooltips=[("", "@group"), ("In training", "@count"), ("Share", "@share{0.0%}")],
    )
    pool = hv.Scatter((table["group"], table["pool_share"]), across, up, label="the pool's share")
    pool = pool.opts(
        backend="bokeh", marker="diamond", size=10, color="white", line_color=palette.INK
    )
    return styled(
        train * pool,
        legend_position="top",
        xrotation=45 if sum(map(len, groups.names)) > 24 else 0,
        yformatter=NumeralTickFormatter(format="0%"),
    )


def _line(
    x: pd.Series, y: pd.Series, round: int, across: Any, up: Any, colour: str, label: str = ""
) -> list[Any]:
    """Solid up to the round, pale after it, and a dot where they meet."""
    points = np.column_stack([x, y.astype(float)]).astype(np.float32)
    last = len(points) - 1
    kept = np.union1d(np.linspace(0, last, min(last + 1, MAX_POINTS)).astype(int), [round])
    shared = {"backend": "bokeh", "color": colour}
    return [
        hv.Curve(points[kept[kept >= round]], across, up).opts(
            alpha=0.25, line_width=1.5, **shared
        ),
        hv.Curve(points[kept[kept <= round]], across, up, label=label).opts(line_width=2, **shared),
        hv.Scatter(points[[round]], across, up).opts(size=8, line_color="white", **shared),
    ]
