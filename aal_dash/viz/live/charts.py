"""Lines over the rounds, and bars over the classes or value bins."""

from typing import Any

import numpy as np
from bokeh.models import ColumnDataSource, HoverTool, NumeralTickFormatter

from aal_dash.core.types import Array
from aal_dash.viz import frames, look, palette
from aal_dash.viz.live.view import View, chart, fill, source
from aal_dash.viz.scene import Scene, Selection, Story
from aal_dash.viz.words import literal, metric_label, plain

MAX_POINTS = 400  # of a line, which is sent whole each round


def counted(axis: Any) -> None:
    axis.formatter = NumeralTickFormatter(format="0,0")
    axis.ticker.update(min_interval=1, desired_num_ticks=4)


class Lines(View):
    """Solid up to the shown round, pale after it, and a dot between."""

    def __init__(self, name: str, across: str, up: str, colours: dict[str, str]) -> None:
        self.figure = plot = chart(name, across, up)
        plot.x_range.range_padding = 0.06
        counted(plot.xaxis[0])
        columns = ["x", *(f"y{i}" for i in range(len(colours)))]
        self._parts = before, now, after = [source(*columns) for _ in range(3)]
        for y, colour in zip(columns[1:], colours.values(), strict=True):
            plot.line("x", y, source=after, color=colour, line_width=1.5, alpha=0.25)
            plot.line("x", y, source=before, color=colour, line_width=2)
            plot.scatter("x", y, source=now, size=8, color=colour, line_color="white")
        self.key = [("━", colour, name) for name, colour in colours.items() if len(colours) > 1]
        look.style(plot)

    def draw(self, table: Array, round: int) -> None:
        """`table` has a row a round: x, then each line's y."""
        spaced = np.linspace(0, len(table) - 1, min(len(table), MAX_POINTS)).astype(int)
        kept = np.union1d(spaced, [round])
        parts = kept[kept <= round], np.array([round]), kept[kept >= round]
        for part, rows in zip(self._parts, parts, strict=True):
            fill(part, *table[rows].T.astype(np.float32))


class Curve(Lines):
    title = "Learning curve"

    def __init__(self, story: Story) -> None:
        metric = metric_label(story.pool, story.pool.metrics[0])
        super().__init__("curve", plain("bought"), metric, {metric: palette.ACCENT})

    def show(self, scene: Scene) -> str:
        metric, rounds = scene.story.pool.metrics[0], scene.story.history.rounds
        curve = np.array([(closed.bought, closed.metrics[metric]) for closed in rounds], float)
        self.draw(curve, scene.round)
        if np.isnan(curve[:, 1]).all():
            return "There is no estimate yet: it needs 10 labels that differ."
        return (
            f"{'Lower' if metric.endswith('rmse') else 'Higher'} is better. The dot is this round."
        )


class Shift(Lines):
    title = "Distribution shift"

    def __init__(self, story: Story) -> None:
        self._lines = 1 if story.pool.campaign else 2  # the one from the pool needs its truth
        shifts = dict(list(look.SHIFTS.items())[: self._lines])
        super().__init__("shift", "Round", "KL shift (nats)", shifts)

    def show(self, scene: Scene) -> str:
        self.draw(scene.story.shift[:, : 1 + self._lines], scene.round)
        return f"How far the training set's mix has moved{' from round 0' * (self._lines == 1)}."


class ByGroup(View):
    """A bar for each class or value bin. With a selection they are grey, behind its own."""

    def __init__(self, name: str, groups: frames.Groups, up: str, format: str) -> None:
        names = [literal(name) for name in groups.names]
        self.figure = plot = chart(name, groups.title, up, x_range=names)
        plot.y_range.start, plot.yaxis.formatter = 0, NumeralTickFormatter(format=format)
        plot.yaxis.ticker.desired_num_ticks = 4
        plot.xaxis.major_label_orientation = 0.8 if sum(map(len, names)) > 24 else 0
        plot.xaxis.formatter = look.short_names()
        blank = {column: np.zeros(len(names), np.float32) for column in ("all", "chosen", "count")}
        self._source = ColumnDataSource({"group": names, "colour": groups.colours, **blank})
        bar = {"source": self._source, "line_color": None}
        bars = plot.vbar("group", 0.75, "all", fill_color=palette.FAINT_BAR, **bar)
        self._front = plot.vbar(
            "group", 0.75, "chosen", fill_color="colour", name=f"{name} front", **bar
        )
        tips = [
            ("", "@group"),
            (up, f"@all{{{format.replace('0%', '0.0%')}}}"),
            ("Items", "@count"),
        ]
        plot.add_tools(HoverTool(renderers=[bars], tooltips=tips, visible=False))
        look.style(plot)

    def draw(self, **columns: Any) -> None:
        self._source.data.update({name: np.asarray(c, np.float32) for name, c in columns.items()})

    def group_at(self, at: Array) -> int | None:
        return int(at[0]) if 0 <= at[0] < len(self._source.data["group"]) else None


class Bars(ByGroup):
    def __init__(self, story: Story) -> None:
        super().__init__("bars", story.groups, "Share", "0%")
        self.title = f"{story.pool.kind.capitalize()} in training"
        pool = story.groups.counts(story.pool.truth)
        self._known = bool(pool.any())
        self.draw(pool=pool / (pool.sum() or np.nan))
        self.figure.scatter("group", "pool", source=self._source, **look.POOL_MARK)

    def show(self, scene: Scene) -> str:
        rows, labels = scene.story.history.training(scene.round)
        count, chosen = (
            scene.story.groups.counts(them) for them in (labels, labels[scene.chosen[rows]])
        )
        self.draw(all=count / max(count.sum(), 1), chosen=chosen / max(count.sum(), 1), count=count)
        pool = "◇ is the pool's share." if self._known else "The pool's shares are unknown."
        return f"{pool} A click selects a bar."

    def selection_at(self, scene: Scene, at: Array, pixel: Array) -> Selection | None:
        if (group := self.group_at(at)) is None:
            return None
        (rows, labels), groups = scene.story.history.training(scene.round), scene.story.groups
        about = f"{groups.title} {groups.names[group]}, in training at round {scene.round}"
        return Selection(rows[groups.codes(labels) == group], about)
