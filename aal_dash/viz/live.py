"""The three large views as Bokeh figures that are updated in place.

Each stay in the training set is sent to the browser once, with the round that began it, and is
patched once when it ends. The browser filters by round. So a new round costs only its own picks,
moving the slider costs a few numbers, and neither touches the zoom.
"""

from typing import Any

import numpy as np
from bokeh.events import RangesUpdate
from bokeh.models import (
    CDSView,
    ColorBar,
    ColumnDataSource,
    CustomJSFilter,
    HoverTool,
    LinearColorMapper,
    NumeralTickFormatter,
    Range1d,
    WheelZoomTool,
)
from bokeh.plotting import figure

from aal_dash.core.history import History, Stays
from aal_dash.core.layout import Layout
from aal_dash.core.types import Array
from aal_dash.viz import frames, look, palette
from aal_dash.viz.backdrop import POINTS, backdrop

SPAN = 65_535  # map coordinates are sent as 16-bit integers
_WHOLE = (-0.03 * SPAN, 1.03 * SPAN)
_FILTER = """
const {since, until, kind} = source.data, values = on == "until" ? until : since, shown = []
for (let i = 0; i < since.length; i++)
  if (first <= values[i] && values[i] <= round && (on != "stay" || round < until[i])
      && (kinds == null || kinds.includes(kind[i]))) shown.push(i)
return shown
"""


def _figure(name: str, **options: Any) -> Any:
    wheel = WheelZoomTool(modifiers="ctrl")  # as a pinch does; the bare wheel scrolls the page
    tools = ["pan", wheel, "box_zoom", "reset"]
    options = {"sizing_mode": "stretch_both", "toolbar_inner": True, "min_border": 4, **options}
    plot = figure(name=name, tools=tools, active_scroll=wheel, toolbar_location="right", **options)
    look.style(plot)
    plot.grid.visible = False
    return plot


def _layer(plot: Any, name: str, source: Any, **style: Any) -> Any:
    """Marks for some of the stays, which `_select` chooses."""
    nothing = {"on": "since", "first": 0, "round": -1, "kinds": None}
    view = CDSView(filter=CustomJSFilter(args=nothing, code=_FILTER))
    return plot.scatter("x", "y", source=source, view=view, name=name, **style)


def _select(layer: Any, on: str, first: int, round: int, kinds: list[int] | None = None) -> None:
    layer.view.filter.args = {"on": on, "first": first, "round": round, "kinds": kinds}


def _send(source: Any, stays: Stays, columns: Any) -> None:
    """Bring a source up to date. `columns` gives the further columns of a slice of the stays."""
    sent = len(source.data.get("since", ()))
    if sent:
        ended = np.flatnonzero(source.data["until"] != stays.until[:sent])
        if len(ended):
            source.patch(
                {"until": list(zip(ended.tolist(), stays.until[ended].tolist(), strict=True))}
            )
    if sent < len(stays.row):
        new = Stays(*(column[sent:] for column in stays))
        data = {"since": new.since.astype(np.int32), "until": new.until.astype(np.int32)}
        if sent:
            source.stream(data | columns(new))
        else:
            source.data = data | columns(new)


def _empty(*columns: str) -> Any:
    return ColumnDataSource({column: [] for column in columns})


class Map:
    """The pool pale, the training set by group, and the added and deleted marked apart."""

    def __init__(self, history: History, groups: frames.Groups) -> None:
        self.groups = groups
        self.layout: Layout | None = None
        self.codes, self.xy = groups.codes(frames.known(history)), np.empty((0, 2), np.uint16)
        self.zoomed = False
        self.figure = plot = _figure("map", x_range=Range1d(*_WHOLE), y_range=Range1d(*_WHOLE))
        plot.axis.visible = False
        colours = [*groups.colours, palette.MUTED]
        mapper = LinearColorMapper(colours, low=-0.5, high=len(colours) - 0.5)
        by_group = {"fill_color": {"field": "group", "transform": mapper}, "line_color": None}
        self.picture, self.pool = _empty("image", "x", "y", "dw", "dh"), _empty("x", "y", "group")
        self.stays = stays = _empty("x", "y", "group", "since", "until")
        plot.image_rgba("image", "x", "y", "dw", "dh", source=self.picture, name="backdrop")
        plot.scatter("x", "y", source=self.pool, size=5, fill_alpha=0.22, name="pool", **by_group)
        self.train = _layer(plot, "train", stays, **by_group)
        self.added = _layer(
            plot, "added", stays, marker="triangle", **{**by_group, "line_color": palette.INK}
        )
        self.deleted = _layer(plot, "deleted", stays, marker="x", line_color=palette.DELETED)
        plot.on_event(RangesUpdate, self._zoom)

    def place(self, layout: Layout) -> None:
        self.layout, self.zoomed = layout, False
        low, span = layout.xy.min(axis=0), np.ptp(layout.xy, axis=0)
        unit = np.where(span > 0, (layout.xy - low) / np.where(span > 0, span, 1), 0.5)
        self.xy = (unit * SPAN).astype(np.uint16)
        self.stays.data = {column: [] for column in self.stays.data}
        for axis in (self.figure.x_range, self.figure.y_range):
            axis.update(start=_WHOLE[0], end=_WHOLE[1])
        self._draw_pool(_WHOLE[0], _WHOLE[0], _WHOLE[1], _WHOLE[1])

    def show(self, history: History, stays: Stays, round: int, so_far: bool) -> None:
        def columns(new: Stays) -> dict[str, Array]:
            x, y = self.xy[new.row].T.copy()
            return {"x": x, "y": y, "group": self.groups.codes(history.labels[new.row])}

        _send(self.stays, stays, columns)
        first = 0 if so_far else round
        _select(self.train, "stay", 0, round)
        _select(self.added, "since", first, round)
        _select(self.deleted, "until", first, round)
        self.train.glyph.size = look.dot_size(history.rounds[round].train)
        for layer, when in ((self.added, stays.since), (self.deleted, stays.until)):
            size = look.dot_size(int(np.sum((first <= when) & (when <= round))))
            layer.glyph.update(size=1.5 * size, line_width=size / (7 if layer is self.added else 3))

    def _zoom(self, event: Any) -> None:
        self.zoomed = True
        if event.x0 < event.x1 and event.y0 < event.y1:
            self._draw_pool(event.x0, event.y0, event.x1, event.y1)

    def _draw_pool(self, *bounds: float) -> None:
        inside = ((self.xy >= bounds[:2]) & (self.xy <= bounds[2:])).all(axis=1)
        few = inside.sum() <= POINTS
        points = np.flatnonzero(inside & few) if len(self.xy) > POINTS else slice(None)
        x, y = self.xy[points].T.copy()
        self.pool.data = {"x": x, "y": y, "group": self.codes[points]}
        if few:
            self.picture.data = {column: [] for column in self.picture.data}
            return
        image = backdrop(self.xy, self.codes, self.groups.colours, bounds).view(np.uint32)[..., 0]
        left, bottom, right, top = bounds
        size = {"dw": [right - left], "dh": [top - bottom]}
        self.picture.data = {"image": [image], "x": [left], "y": [bottom], **size}


class Trajectory:
    """The picks on the ranked affinity grid, coloured by round."""

    def __init__(self, grid: frames.Grid) -> None:
        self.grid = grid
        self.figure = plot = _figure(
            "grid",
            x_range=_padded(grid.drugs),
            y_range=_padded(grid.targets),
            x_axis_label=grid.axes[0],
            y_axis_label=grid.axes[1],
        )
        low, high = palette.HEAT_RANGE
        heat = LinearColorMapper(palette.HEAT, low=low, high=high, nan_color="white")
        whole = (-0.5, -0.5, grid.drugs, grid.targets)
        # Fewer columns than pixels, or the screen would skip most drugs. Zooming in shows each.
        self.coarse, self.fine = (
            plot.image([image], *whole, color_mapper=heat, name="heat")
            for image in (grid.heat(400), np.empty((1, 1), np.float32))
        )
        self.fine.visible = False
        self.rounds = LinearColorMapper(palette.ROUNDS, low=0, high=1)
        self.stays = stays = _empty("x", "y", "kind", "since", "until")
        by_round = {"field": "since", "transform": self.rounds}
        self.added = _layer(plot, "picked", stays, fill_color=by_round, line_color=None)
        by_round = {"field": "until", "transform": self.rounds}
        self.deleted = _layer(plot, "dropped", stays, marker="x", line_color=by_round)
        for title, mapper in (("Round", self.rounds), ("Affinity (standardised)", heat)):
            plot.add_layout(ColorBar(color_mapper=mapper, title=title), "right")
        look.style(plot)
        plot.on_event(RangesUpdate, self._zoom)

    def show(self, stays: Stays, round: int, reasons: list[str], rounds: int) -> None:
        def columns(new: Stays) -> dict[str, Array]:
            kind = frames.reason_kinds(new.reason)
            return {"x": self.grid.x[new.row], "y": self.grid.y[new.row], "kind": kind}

        _send(self.stays, stays, columns)
        kinds = [i for i, reason in enumerate(frames.REASONS) if reason in reasons]
        _select(self.added, "since", 0, round, kinds)
        _select(self.deleted, "until", 0, round if "deleted" in reasons else -1)
        self.rounds.high = max(rounds - 1, 1)
        size = look.dot_size(int(np.sum(stays.since <= round)))
        self.added.glyph.size = size
        self.deleted.glyph.update(size=size + 2, line_width=max(1, size / 4))

    def _zoom(self, event: Any) -> None:
        close = event.x1 - event.x0 < self.grid.drugs / 2
        if close and self.fine.data_source.data["image"][0].size == 1:
            self.fine.data_source.data = {"image": [self.grid.heat()]}
        self.fine.visible, self.coarse.visible = close, not close


def _padded(count: int) -> Any:
    return Range1d(-0.5 - count / 100, count - 0.5 + count / 100)


class Network:
    """Rounds on a line, and an arc from each deleting round back to the round that had added."""

    def __init__(self) -> None:
        self.figure = plot = _figure("network", x_axis_label="Round")
        plot.yaxis.visible = False
        plot.xaxis.formatter = NumeralTickFormatter(format="0")
        plot.xaxis.ticker.min_interval = 1
        plot.y_range.range_padding = 0.18
        self.arcs = _empty("since", "until", "middle", "height", "width", "count")
        self.nodes = _empty("x", "size", "count")
        nothing = {"on": "until", "first": 0, "round": -1, "kinds": None}
        self.arc = plot.quadratic(
            *("until", 0, "since", 0, "middle", "height"),
            source=self.arcs,
            view=CDSView(filter=CustomJSFilter(args=nothing, code=_FILTER)),
            line_width="width",
            line_color=palette.DELETED,
            name="arcs",
        )
        nodes = plot.scatter(
            "x", 0, size="size", source=self.nodes, color=palette.INK, line_color=None, name="nodes"
        )
        nodes.glyph.fill_alpha = 0.75
        tips = [("Round", "@x"), ("Its additions since deleted", "@count")]
        plot.add_tools(HoverTool(renderers=[nodes], tooltips=tips, visible=False))

    def show(self, history: History, round: int) -> None:
        rounds = len(history.rounds)
        origins = frames.origins(history, rounds - 1)
        sent = len(self.arcs.data["since"])
        if sent < len(origins):
            until, since, count = origins.iloc[sent:].to_numpy(np.int32).T.copy()
            data = {"since": since, "until": until, "count": count, "height": until - since}
            data |= {"middle": np.float32((since + until) / 2)}
            data |= {"width": look.arc_widths(origins)[sent:]}
            if sent:
                self.arcs.stream(data)
            else:
                self.arcs.data = data
        _select(self.arc, "until", 0, round)
        shown = origins[origins["deleted_in"] <= round]
        self.arc.glyph.line_alpha = look.arc_alpha(len(shown))
        counts = frames.later_deleted(shown, round)
        x = np.union1d(np.flatnonzero(counts), [0, round]) if rounds > 200 else np.arange(round + 1)
        sizes = look.node_sizes(counts, rounds)[x]
        self.nodes.data = {"x": x.astype(np.int32), "size": sizes, "count": np.int32(counts[x])}
