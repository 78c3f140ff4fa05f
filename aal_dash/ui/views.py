"""A run's views, laid out. They all show one scene: a round, a selection and an item in focus."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import panel as pn

from aal_dash.ui import parts
from aal_dash.ui.inspector import Inspector, SelectionTab
from aal_dash.ui.items import Items
from aal_dash.ui.map_card import MapCard
from aal_dash.ui.view_card import ViewCard
from aal_dash.viz.live import charts, errors, patterns
from aal_dash.viz.live.grid import MARKS, Trajectory
from aal_dash.viz.live.network import Network
from aal_dash.viz.live.view import View
from aal_dash.viz.live.why import Why
from aal_dash.viz.scene import Scene, Selection, Story

TABS = {
    "Overview": "overview",
    "Why these": "why",
    "Errors": "errors",
    "Patterns": "patterns",
    "Selection": "selection",
    "Steer": "steer",
}
_ROOM = "(100vh - 222px)"  # what the headers leave
_TOP = {"height": f"clamp(370px, 0.615 * {_ROOM}, 760px)"}
_BOTTOM = {"height": f"clamp(235px, 0.385 * {_ROOM}, 420px)", "basis": 230}
_SCORES = 4  # the most that are shown of a round


class Views:
    def __init__(
        self,
        scene: Scene,
        place: dict[str, str],
        caption: Callable[[], tuple[str, str]],
        recall: Callable[[int], None],
        steer: Callable[..., Any],
    ) -> None:
        """`place` has the view and the colouring to start with, and `steer` makes that tab."""
        self.scene, self.caption, self._steer = scene, caption, steer
        story, self._busy = scene.story, False
        self._items = Items(story.folder, len(story.pool))
        self._map = MapCard(self, place.get("colour", ""), self._draw, grow=55, basis=330, **_TOP)
        self._inspector = Inspector(self, self._items, grow=1, basis=236, **_TOP)
        self._top: list[Any] = [
            self._map,
            self._grid()
            if story.pool.pairs is not None
            else ViewCard(self, charts.Curve(story), grow=22, basis=230, **_TOP),
        ]
        view = place.get("view")
        self._tab = parts.toggles(TABS, view if view in TABS.values() else "overview", large=True)
        self._tab.param.watch(self._switch, "value")
        self._tabs: dict[str, list[Any]] = {}  # each is built when it is first opened
        self._recall = parts.button(
            "", lambda _: recall(self.scene.round), small=True, visible=False
        )
        self._bottom = parts.row()
        self.rows = [
            parts.row(*(each.card for each in (*self._top, self._inspector))),
            pn.Row(self._tab, self._recall, height=30, margin=(0, 4)),
            self._bottom,
        ]
        self._switch()

    @property
    def place(self) -> dict[str, str]:
        return {"view": self._tab.value, "colour": self._map.colour.value}

    def show(self, story: Story, round: int) -> None:
        self._change(story=story, round=round)

    def refresh(self, busy: bool) -> None:
        self._map.refresh()
        ended, self._busy = self._busy and not busy, busy  # it may have worked a round out
        if self._items.arrived() or ended:
            self._change()

    def hover(self, row: int | None) -> None:
        if row != self._inspector.hovered:
            self._inspector.hovered = row
            self._inspector.show_item()

    def focus(self, row: int | None) -> None:
        self._inspector.hovered = None
        self._change(focus=row)

    def select(self, selection: Selection | None) -> None:
        self._change(selection=selection if selection and len(selection.rows) else None)

    def clear(self) -> None:
        self._change(selection=None, focus=None)

    def _change(self, **changes: Any) -> None:
        self.scene = replace(self.scene, **changes)
        self._draw()

    def _draw(self, *_: Any) -> None:
        scene, shown = self.scene, self._tabs[self._tab.value]
        with pn.io.hold():
            for each in (*self._top, self._inspector, *shown):
                each.show()
            if self._tab.value == "why":
                for i, card in enumerate(shown):
                    card.card.visible = i < max(len(scene.spreads or []), 1)
            label = f"Work out round {scene.round} from the log" * (
                scene.lacking and not self._busy
            )
            self._recall.param.update(label=label, visible=bool(label))

    def _switch(self, *_: Any) -> None:
        if (tab := self._tab.value) not in self._tabs:
            self._tabs[tab] = self._build(tab)
        with pn.io.hold():
            self._change()
            self._bottom[:] = [
                c for each in self._tabs[tab] for c in getattr(each, "cards", None) or [each.card]
            ]

    def _build(self, tab: str) -> list[Any]:
        story, pairs = self.scene.story, self.scene.story.pool.pairs is not None
        views: list[View]
        match tab:
            case "selection":
                return [SelectionTab(self, self._inspector, self._items, **_BOTTOM)]
            case "steer":
                return [self._steer(self, **_BOTTOM)]
            case "overview":
                views = [charts.Curve(story)] if pairs else []
                views += [charts.Bars(story), charts.Shift(story), Network()]
            case "why":
                views = [Why(which) for which in range(_SCORES)]
            case "errors":
                whole = errors.Confusion if story.pool.classes else errors.Predicted
                views = [whole(story), errors.Quality(story)]
            case _:
                views = [patterns.Remoteness(story, partial(self._map.layouts.get, "pca"))]
                views += [patterns.Survival(), *([patterns.Explored()] if pairs else [])]
        return [ViewCard(self, view, **_BOTTOM) for view in views]

    def _grid(self) -> ViewCard:
        grid, marks = Trajectory(self.scene.story), parts.toggles(list(MARKS), list(MARKS))

        def choose(event: Any) -> None:
            grid.marks = event.new
            self._draw()

        marks.param.watch(choose, "value")
        return ViewCard(self, grid, marks, grow=50, basis=350, **_TOP)
