"""The sources' claims about what is added and deleted, measured on the run at hand."""

from collections.abc import Callable
from typing import Any

import numpy as np
from bokeh.models import NumeralTickFormatter

from aal_dash.core.layout import Layout
from aal_dash.core.types import Array
from aal_dash.viz import look, measures, palette
from aal_dash.viz.live.charts import Lines, counted
from aal_dash.viz.live.view import View, chart, fill, source
from aal_dash.viz.scene import Empty, Scene, Story


class _Shares(View):
    """Some named lines, each a share of some items."""

    def __init__(self, name: str, across: str, up: str, colours: dict[str, str]) -> None:
        self.figure = plot = chart(name, across, up)
        plot.yaxis.formatter, self._colours = NumeralTickFormatter(format="0%"), colours
        plot.yaxis.ticker.desired_num_ticks = 4
        self._lines = {name: source("x", "y") for name in colours}
        for line, colour in colours.items():
            plot.line("x", "y", source=self._lines[line], color=colour, line_width=2, name=line)
        look.style(plot)

    def draw(self, lines: dict[str, tuple[Any, Any]], notes: dict[str, str]) -> None:
        for name, line in self._lines.items():
            fill(line, *lines.get(name, ()))
        self.key = [("━", self._colours[name], name + notes.get(name, "")) for name in lines]


class Remoteness(_Shares):
    def __init__(self, story: Story, layout: Callable[[], Layout | None]) -> None:
        self._group = "class" if story.pool.kind == "classes" else "value bin"
        self.title = f"Distance from the {self._group} centroid"
        colours = {"all items": palette.GREY, "additions": palette.ADDED}
        colours |= {"deletions": palette.DELETED, "the selection": palette.ACCENT}
        across = f"Distance, where the {self._group}'s mean is 1"
        super().__init__("remoteness", across, "Share of the items", colours)
        self._layout, self._distances = layout, (Layout(np.empty(0), ""), np.empty(0))

    def show(self, scene: Scene) -> str:
        if (layout := self._layout()) is None:
            raise Empty("The map is being laid out.")
        if self._distances[0] is not layout:
            self._distances = (
                layout,
                measures.remoteness(layout.components, scene.story.labels, scene.story.groups),
            )
        distance = self._distances[1]
        sets = {"all items": distance, "additions": distance[scene.added(1)]}
        sets["deletions"] = distance[scene.deleted()]
        sets["the selection"] = distance[scene.selection.rows] if scene.selection else distance[:0]
        sets = {name: known for name, each in sets.items() if len(known := each[~np.isnan(each)])}
        if not sets:
            raise Empty(f"No {self._group} has two different items with labels yet.")
        low, high = np.quantile(sets["all items"], [0, 0.997])
        edges = np.linspace(low - 1e-6, high + 1e-6, 21)
        middles = (edges[1:] + edges[:-1]) / 2
        lines = {
            n: (middles, np.histogram(d.clip(max=edges[-1]), edges)[0] / len(d))
            for n, d in sets.items()
        }
        self.draw(lines, {name: f", mean {each.mean():.2f}" for name, each in sets.items()})
        space = layout.caption.replace("PCA", f"{layout.components.shape[1]} main components")
        return f"Further right is less typical. Picks from round 1 to this one, in {space}."


class Survival(_Shares):
    title = "How long items stay"

    def __init__(self) -> None:
        colours = {"all additions": palette.DELETED, "the selection": palette.ACCENT}
        super().__init__("survival", "Rounds since being added", "Still in training", colours)
        counted(self.figure.xaxis[0])
        self.figure.y_range.min_interval = 0.04

    def show(self, scene: Scene) -> str:
        row, since, until, _ = scene.story.stays
        if not (gone := until <= scene.round).any():
            raise Empty("Nothing has been deleted up to this round.")
        sets: dict[str, Array] = {"all additions": since <= scene.round}
        if scene.selection and (chosen := sets["all additions"] & scene.chosen[row]).any():
            sets["the selection"] = chosen
        curves = {n: measures.survival(since[s], until[s], scene.round) for n, s in sets.items()}
        self.draw({name: (np.arange(len(curve)), curve) for name, curve in curves.items()}, {})
        self.key = self.key if scene.selection else []
        median = np.median((until - since)[gone])
        return f"It drops at the ages at which items are deleted. Their median is {median:g}."


class Explored(Lines):
    title = "Drugs and targets explored"

    def __init__(self) -> None:
        colours = {"drugs": palette.ACCENT, "targets": palette.SERIES[4]}
        super().__init__("explored", "Round", "Share with a label", colours)
        self.figure.yaxis.formatter = NumeralTickFormatter(format="0%")

    def show(self, scene: Scene) -> str:
        story, pool = scene.story, scene.story.pool
        counts = measures.explored(pool, story.stays, story.rounds)
        shares = counts / [len(pool.drugs), len(pool.targets)]
        self.draw(np.column_stack([np.arange(story.rounds), shares]), scene.round)
        drugs, targets = counts[scene.round]
        return (
            f"{drugs:,} of {len(pool.drugs):,} drugs and {targets:,} of {len(pool.targets):,} "
            "targets so far. A flat line keeps to known ones."
        )
