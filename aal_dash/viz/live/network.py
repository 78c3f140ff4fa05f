"""Rounds on a line, and an arc from each deleting round back to the round that had added."""

from typing import Any

import numpy as np
from bokeh.models import HoverTool, NumeralTickFormatter

from aal_dash.core.types import Array
from aal_dash.viz import frames, look, palette
from aal_dash.viz.live import stays
from aal_dash.viz.live.view import REACH, View, chart, fill, source
from aal_dash.viz.scene import Scene, Selection

_ARC = ("until", 0, "since", 0, "middle", "height")


class Network(View):
    title = "Deletion origins"

    def __init__(self) -> None:
        self.figure = plot = chart("network", "Round")
        plot.yaxis.visible = plot.grid.visible = False
        plot.xaxis.formatter = NumeralTickFormatter(format="0")
        plot.xaxis.ticker.min_interval = 1
        plot.y_range.range_padding = 0.18
        self._arcs = source("since", "until", "middle", "height", "width")
        self._chosen = source("since", "until", "middle", "height")
        self._nodes = source("x", "size", "count")
        self._arc = plot.quadratic(
            *_ARC, source=self._arcs, view=stays.filtered(), line_width="width", name="arcs"
        )
        bold = {"line_color": palette.DELETED, "line_width": 1.5, "name": "chosen arcs"}
        self._bold = plot.quadratic(*_ARC, source=self._chosen, **bold)
        dot = {"color": palette.INK, "line_color": None, "fill_alpha": 0.75, "name": "nodes"}
        nodes = plot.scatter("x", 0, size="size", source=self._nodes, **dot)
        tips = [("Round", "@x"), ("Its additions since deleted", "@count")]
        plot.add_tools(HoverTool(renderers=[nodes], tooltips=tips, visible=False))
        look.style(plot)

    def show(self, scene: Scene) -> str:
        story, round, origins = scene.story, scene.round, scene.story.origins
        if (sent := len(self._arcs.data["since"])) < len(origins):
            until, since, _ = origins.iloc[sent:].to_numpy(np.int32).T.copy()
            data = _shapes(since, until) | {"width": look.arc_widths(origins)[sent:]}
            if sent:
                self._arcs.stream(data)
            else:
                self._arcs.data = data
        stays.select(self._arc, "until", 0, round)
        shown = origins[origins["deleted_in"] <= round]
        colour = palette.GREY if scene.selection else palette.DELETED
        self._arc.glyph.update(line_alpha=look.arc_alpha(len(shown)), line_color=colour)
        if scene.selection:
            chosen = scene.chosen[story.stays.row] & (story.stays.until <= round)
            ends = np.unique(np.c_[story.stays.since[chosen], story.stays.until[chosen]], axis=0)
            fill(self._chosen, *_shapes(*ends.T.astype(np.int32)).values())
            self._bold.glyph.line_alpha = 1.6 * look.arc_alpha(len(ends))
        else:
            fill(self._chosen)
        counts = frames.later_deleted(shown, round)
        many = story.rounds > 200
        x = np.union1d(np.flatnonzero(counts), [0, round]) if many else np.arange(round + 1)
        sizes = look.node_sizes(counts, story.rounds)[x]
        fill(self._nodes, x.astype(np.int32), sizes, counts[x].astype(np.int32))
        if len(shown):
            return "Arcs lead from a deletion back to its addition."
        deletes = story.history.recipe["delete"]
        return "Nothing has been deleted yet." if deletes else "This recipe deletes nothing."

    def selection_at(self, scene: Scene, at: Array, pixel: Array) -> Selection | None:
        (x, y), (row, since, until, _) = at, scene.story.stays
        if abs(y / pixel[1]) <= REACH:
            round = int(np.clip(np.rint(x), 0, scene.round))
            return Selection(row[since == round], f"added in round {round}")
        over = np.flatnonzero((until <= scene.round) & (since < x) & (x < until))
        span = until[over] - since[over]
        t = (x - since[over]) / span
        slope = (2 - 4 * t) * pixel[0] / pixel[1]
        apart = abs((2 * span * t * (1 - t) - y) / pixel[1]) / np.hypot(1, slope)
        if not (apart <= REACH).any():
            return None
        first, last = since[hit := over[apart.argmin()]], until[hit]
        about = f"added in round {first} and deleted in round {last}"
        return Selection(row[(since == first) & (until == last)], about)


def _shapes(since: Array, until: Array) -> dict[str, Any]:
    middle = ((since + until) / 2).astype(np.float32)
    return {"since": since, "until": until, "middle": middle, "height": until - since}
