"""The views as HoloViews objects, to display, restyle and compose."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import holoviews as hv
import holoviews.plotting.bokeh  # registers the options used below
import numpy as np
import pandas as pd
from bokeh.models import BasicTicker, NumeralTickFormatter

from aal_dash.core.history import History
from aal_dash.core.layout import Layout
from aal_dash.viz import frames, look, palette
from aal_dash.viz.backdrop import POINTS, backdrop
from aal_dash.viz.words import literal, metric_label, plain


def scatter(history: History, layout: Layout, round: int, so_far: bool) -> Any:
    groups = frames.Groups.of(history)
    frame = frames.scatter(history, layout, round, so_far)
    codes = groups.codes(frames.known(history))
    frame["colour"] = np.array([*groups.colours, palette.MUTED])[codes]

    def points(which: Any, label: str, **style: Any) -> Any:
        element = hv.Points(
            frame[which], ["x", "y"], ["id", "group", "colour"], label=literal(label)
        )
        tips = {"tools": ["hover"], "hover_tooltips": [("id", "@id"), (groups.title, "@group")]}
        return _opts(element, show_legend=len(element) > 0, **tips, **style)

    low, high = layout.xy.min(axis=0), layout.xy.max(axis=0)
    margin = np.where(high > low, 0.03 * (high - low), 1)
    left, bottom, right, top = bounds = tuple(map(float, (*(low - margin), *(high + margin))))
    if len(frame) > POINTS:
        image = backdrop(layout.xy, codes, groups.colours, bounds)[::-1]
        layers = [hv.RGB(image, bounds=bounds)]
    else:
        pale = hv.Points(frame, ["x", "y"], ["colour"])
        layers = [
            _opts(pale, color="colour", alpha=0.22, size=5, line_color=None, show_legend=False)
        ]
    dot = {"size": look.dot_size(int(frame["train"].sum())), "line_color": None}
    if len(groups.names) > look.KEY_CLASSES:
        layers.append(points(frame["train"], "training set", color="colour", **dot))
    else:
        for code, (name, colour) in enumerate(zip(groups.names, groups.colours, strict=True)):
            layers.append(points(frame["train"] & (codes == code), name, color=colour, **dot))
    added, deleted = (1.5 * look.dot_size(int(frame[mark].sum())) for mark in ("added", "deleted"))
    outline = {"marker": "triangle", "fill_alpha": 0, "line_color": palette.INK}
    layers.append(points(frame["added"], "added", size=added, line_width=added / 10, **outline))
    cross = {"marker": "x", "color": palette.DELETED, "line_width": deleted / 6}
    layers.append(points(frame["deleted"], "deleted", size=deleted, **cross))
    return _styled(
        layers,
        title=_title(history, round, layout.caption),
        width=680,
        height=500,
        xlim=(left, right),
        ylim=(bottom, top),
        xaxis=None,
        yaxis=None,
        show_grid=False,
        legend_position="right",
        legend_opts={"location": "center", "glyph_width": 18, "glyph_height": 18, "spacing": 0},
    )


def grid(history: History, round: int, reasons: Sequence[str]) -> Any:
    ranked = frames.Grid.of(history)
    picks = frames.trajectory(history, ranked, round)
    picks = picks[picks["kind"].isin(reasons)]
    axes = list(zip(("drug_rank", "target_rank"), ranked.axes, strict=True))
    bounds = (-0.5, -0.5, ranked.drugs - 0.5, ranked.targets - 0.5)
    heat = hv.Image(ranked.heat(500)[::-1], axes, "affinity", bounds=bounds)
    layers = [_opts(heat, cmap=list(palette.HEAT), clim=palette.HEAT_RANGE)]
    size, gone = look.dot_size(len(picks)), picks["kind"] == "deleted"
    by_round = {"color": "round", "cmap": list(palette.ROUNDS), "clim": (0, max(round, 1))}
    bar = {"bar_line_color": None, "major_tick_line_color": None, "ticker": _whole()}
    for which, style in (
        (~gone, {"size": size, "colorbar": True, "clabel": "Round", "colorbar_opts": bar}),
        (gone, {"size": size + 2, "marker": "x", "line_width": 1.5}),
    ):
        points = hv.Points(picks[which], axes, ["round", "id", "kind"])
        layers.append(_opts(points, tools=["hover"], **by_round, **style))
    title = _title(history, round, "● added and ✕ deleted; darker cells bind better")
    return _styled(layers, title=title, width=680, height=440, show_grid=False, padding=0.01)


def network(history: History, round: int) -> Any:
    origins, axes = frames.origins(history, round), [("round", "Round"), "height"]
    widths, layers = look.arc_widths(origins), []
    for width in np.unique(widths):  # one path a width: a width for each arc takes minutes
        arcs = frames.arcs(origins[widths == width])
        parted = np.pad(arcs, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(-1, 2)
        style = {"color": palette.DELETED, "alpha": look.arc_alpha(len(origins))}
        layers.append(_opts(hv.Curve(parted, *axes), line_width=float(width), **style))
    counts = frames.later_deleted(origins, round)
    columns = np.arange(round + 1), 0 * counts, counts, look.node_sizes(counts, round + 1)
    nodes = hv.Points(columns, axes, ["later_deleted", "size"])
    tips = [("Round", "@round"), ("Its additions since deleted", "@later_deleted")]
    layers.append(
        _opts(nodes, size="size", color=palette.INK, tools=["hover"], hover_tooltips=tips)
    )
    title = _title(history, round, "deletion origins" if len(origins) else "nothing is deleted")
    margin = 0.03 * max(round, 1)
    size = {"width": 680, "height": 260, "xlim": (-margin, round + margin), "padding": 0.08}
    return _styled(layers, title=title, yaxis=None, show_grid=False, **size, **_counts())


def bars(history: History, round: int) -> Any:
    groups = frames.Groups.of(history)
    table = frames.distribution(history, groups, round)
    table = table.assign(group=table["group"].map(literal), colour=groups.colours)
    across, up = ("group", literal(groups.title)), ("share", "Share of the training set")
    train = hv.Bars(table, [across], [up, "count", "colour"])
    tips = [("", "@group"), ("In training", "@count"), ("Share", "@share{0.0%}")]
    style = {"color": "colour", "line_color": None, "bar_width": 0.75, "show_legend": False}
    pool = hv.Scatter(
        (table["group"], table["pool_share"]), [across], [up], label="the pool's share"
    )
    return _styled(
        [
            _opts(train, tools=["hover"], hover_tooltips=tips, **style),
            _opts(pool, **look.POOL_MARK),
        ],
        title=_title(history, round),
        legend_position="top",
        xrotation=45 if sum(map(len, groups.names)) > 40 else 0,
        yformatter=NumeralTickFormatter(format="0%"),
        xformatter=look.short_names(),
    )


def shift(history: History, round: int) -> Any:
    table, layers = frames.shift(history, frames.Groups.of(history)), []
    axes = [("round", "Round"), ("kl", "KL shift (nats)")]
    for column, (label, colour) in zip(table.columns[1:], look.SHIFTS.items(), strict=True):
        layers += _line(table[["round", column]], round, axes, colour, label)
    title = _title(history, round)
    return _styled(layers, title=title, legend_position="top", padding=0.04, **_counts())


def curve(runs: dict[str, tuple[History, int]], metric: str, x: str) -> Any:
    layers = []
    for (name, (history, round)), colour in zip(runs.items(), cycle(palette.SERIES)):
        table = pd.DataFrame([closed.columns() for closed in history.rounds])
        axes = [("x", literal(plain(x))), ("y", literal(metric_label(history.pool, metric)))]
        layers += _line(table[[x, metric]], round, axes, colour, name if len(runs) > 1 else "")
    title = ", ".join(dict.fromkeys(history.pool.title for history, _ in runs.values()))
    ticks = _counts() if x in ("round", "bought", "train") else {}
    return _styled(layers, title=_verbatim(title), legend_position="top", padding=0.04, **ticks)


def _line(table: pd.DataFrame, round: int, axes: Any, colour: str, label: str) -> list[Any]:
    """Solid up to the round, pale after it, and a dot where they meet."""
    points = table.to_numpy(float)
    solid = hv.Curve(points[: round + 1], *axes, label=literal(label))
    return [
        _opts(solid, color=colour, line_width=2),
        _opts(hv.Curve(points[round:], *axes), color=colour, line_width=1.5, alpha=0.25),
        _opts(hv.Scatter(points[[round]], *axes), color=colour, size=8, line_color="white"),
    ]


def _title(history: History, round: int, what: str = "") -> str:
    return _verbatim(f"{history.pool.title}, round {round}" + (f": {what}" if what else ""))


def _verbatim(title: str) -> str:
    """HoloViews reads a title as a format string."""
    return literal(title).replace("{", "{{").replace("}", "}}")


def _whole() -> Any:
    return BasicTicker(min_interval=1)


def _counts() -> dict[str, Any]:
    return {"xticks": _whole(), "xformatter": NumeralTickFormatter(format="0,0")}


def _opts(element: Any, **options: Any) -> Any:
    return element.opts(backend="bokeh", **options)


def _finish(plot: Any, _: Any) -> None:
    look.style(plot.state)
    plot.state.output_backend = "canvas"  # WebGL is slow without a graphics card


def _styled(layers: list[Any], **options: Any) -> Any:
    usual = {"width": 480, "height": 300, "show_grid": True, "active_tools": ["pan"]}
    return _opts(hv.Overlay(layers), shared_axes=False, hooks=[_finish], **usual | options)
