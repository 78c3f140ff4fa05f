"""Any two runs on one round slider. On the same data they also share their zoom and scales."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import panel as pn
from bokeh.events import RangesUpdate

from aal_dash.core.errors import Error
from aal_dash.core.layout import Layout, layout_path
from aal_dash.core.store import Log
from aal_dash.launch import launch_layouts
from aal_dash.studies.members import Member
from aal_dash.ui import parts
from aal_dash.ui.controls import Timeline
from aal_dash.ui.listing import Listing
from aal_dash.viz import palette
from aal_dash.viz.live import charts
from aal_dash.viz.live.grid import Trajectory
from aal_dash.viz.live.map import Map
from aal_dash.viz.scene import Scene, Story
from aal_dash.viz.words import about_run, number

_WIDE = {"sizing_mode": "stretch_width"}


class SideBySide:
    def __init__(self, listing: Listing) -> None:
        self._listing, self._sides = listing, list[_Side]()
        self._shown: Any = None
        self._timeline = Timeline(self._draw)
        self._choices = [parts.control(pn.widgets.Select, options=[], **_WIDE) for _ in "ab"]
        self._view = parts.toggles(["Grid", "Map"], "Grid")
        self._so_far = parts.toggles(["This round", "So far"], "So far")
        for widget in (*self._choices, self._view, self._so_far):
            widget.param.watch(lambda _: self.refresh(), "value")
        self._alerts, self._body = parts.html(), pn.Row(height=660, **_WIDE)
        self.panel = pn.Column(
            pn.Row(self._timeline.panel, self._so_far, self._view, **_WIDE),
            pn.Row(*self._choices, **_WIDE),
            self._alerts,
            self._body,
            **_WIDE,
        )

    def offer(self, members: list[Member]) -> None:
        """At first, two recipes with one seed."""
        names = {folder: name for name, folder in self._listing.runs.items()}
        first = [names.get(run.folder) for run in sorted(members, key=lambda run: run.seed)]
        for choice, name in zip(self._choices, first[:2] * 2, strict=False):
            parts.offer(choice, sorted(names.values()), name)

    def choose(self, *names: str) -> None:
        for choice, name in zip(self._choices, names, strict=True):
            choice.param.update(options=sorted(self._listing.runs), value=name)

    def press(self, key: str) -> None:
        self._timeline.press(key)

    def refresh(self) -> None:
        folders = [self._listing.runs.get(choice.value) for choice in self._choices]
        if None in folders:
            return
        try:
            if self._shown is None or self._shown[0] != (folders, self._view.value):
                self._open(folders)
            lengths = [len(side.log.read().rounds) for side in self._sides]
        except Error as error:
            self._alerts.object, self._body[:] = parts.box(str(error), palette.DELETED), []
            self._shown, self._sides = None, []
            return
        self._alerts.object = ""
        self._timeline.extend(max(lengths) - 1)
        self._draw()

    def close(self) -> None:
        self._timeline.stop()

    def _open(self, folders: list[Any]) -> None:
        logs = [Log(folder) for folder in folders]
        for log in logs:
            log.history.closed()
        same = logs[0].header.fingerprint == logs[1].header.fingerprint
        grid = self._view.value == "Grid"
        self._sides = [_Side(log, grid, logs[0].folder if same else log.folder) for log in logs]
        if same:
            for left, right in zip(*(side.figures for side in self._sides), strict=True):
                right.update(x_range=left.x_range, y_range=left.y_range)
        for side in self._sides:
            side.large.figure.on_event(RangesUpdate, self._zoom)
        self._view.visible = any(log.pool.pairs is not None for log in logs)
        self._so_far.visible = any(side.map for side in self._sides)
        self._shown = (folders, self._view.value), None
        self._body[:] = [side.panel for side in self._sides]

    def _zoom(self, event: Any) -> None:
        for side in self._sides:
            if (
                event.x0 < event.x1
                and event.y0 < event.y1
                and side.large.figure.x_range is event.model.x_range
            ):
                side.large.zoom((event.x0, event.y0, event.x1, event.y1))
        self._shown = self._shown[0], None
        self._draw()

    def _draw(self) -> None:
        if not self._sides:
            return
        lengths = [len(side.log.history.rounds) for side in self._sides]
        moved = [side.place() for side in self._sides]
        state = lengths, self._timeline.round, self._so_far.value
        if self._shown[1] != state or any(moved):
            self._shown = self._shown[0], state
            with pn.io.hold():
                for side in self._sides:
                    side.show(self._timeline.round, max(lengths), self._so_far.value == "So far")


class _Side:
    def __init__(self, log: Log, grid: bool, layouts: Path) -> None:
        history, pool = log.history, log.history.pool
        self.log, self._layouts = log, layouts
        self._story = story = Story(history, log.folder)
        self.large = large = Trajectory(story) if grid and pool.pairs is not None else Map(story)
        self.map = large if isinstance(large, Map) else None
        self._placed = ""
        if self.map and not layout_path(layouts, "tsne").is_file():
            with suppress(OSError):  # someone else's run keeps its PCA
                launch_layouts(layouts)
        self._curve, self._bars = charts.Curve(story), charts.Bars(story)
        self.figures = [large.figure, self._curve.figure, self._bars.figure]
        self._headline, self._caption = parts.html(margin=(0, 10, 4, 10)), parts.html()
        body = [
            pn.Row(parts.plot(large.figure), height=350, **_WIDE),
            self._caption,
            pn.Row(*map(parts.plot, self.figures[1:]), height=200, **_WIDE),
        ]
        title = about_run(history, log.header.seed)
        self.panel = parts.card(title, self._headline, *body)

    def place(self) -> bool:
        """Whether the map has changed: PCA at once, and t-SNE when it is ready."""
        if not self.map or self._placed == "tsne" or (self._placed and self.map.zoomed):
            return False
        name = "tsne" if layout_path(self._layouts, "tsne").is_file() else "pca"
        layout = None if name == self._placed else Layout.load(layout_path(self._layouts, name))
        if layout:
            self._placed = name
            self.map.place(layout)
            self._caption.object = parts.small(f"{layout.caption}. △ added and ✕ deleted.")
        return layout is not None

    def show(self, round: int, rounds: int, so_far: bool) -> None:
        history, metric = self.log.history, self.log.history.pool.metrics[0]
        closed = history.rounds[min(round, len(history.rounds) - 1)]
        if self._story.rounds != len(history.rounds):
            self._story = Story(history, self.log.folder, self._story.groups)
        scene = Scene(self._story, closed.round)
        if isinstance(self.large, Trajectory):
            self.large.rounds = rounds
            self._caption.object = parts.small(self.large.show(scene))
        elif self._placed:
            self.large.so_far = so_far
            self.large.show(scene)
        self._curve.show(scene)
        self._bars.show(scene)
        figures = f"bought {closed.bought:,} · train {closed.train:,}"
        self._headline.object = (
            f"<div data-side><b>Round {closed.round}</b>{' (its last)' * (closed.round < round)}"
            f" · {figures} · {metric} <b>{number(closed.metrics[metric])}</b></div>"
        )
