"""One run on screen. It only reads the run's folder, whoever is writing to it."""

from dataclasses import replace
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import panel as pn

from aal_dash.core.errors import Error
from aal_dash.core.history import History
from aal_dash.core.store import Log
from aal_dash.loop.recipe import Recipe
from aal_dash.status import Status, read_status
from aal_dash.studies.plan import Plan
from aal_dash.ui import parts
from aal_dash.ui.controls import Steering, Timeline
from aal_dash.ui.export_button import ExportButton
from aal_dash.ui.steer import Forked, SteerTab
from aal_dash.ui.views import Views
from aal_dash.viz.outlook import outlook
from aal_dash.viz.scene import Scene, Story
from aal_dash.viz.words import about_run

POLL_MS = 400


class Board:
    def __init__(
        self,
        folder: Path,
        device: str | None = None,
        place: dict[str, str] | None = None,
        root: Path | None = None,
        forked: Forked | None = None,
    ) -> None:
        """`place` is the round and the view to open on. Forks go into `root`."""
        self.folder, self._device, self._place = folder, device, place or {}
        in_study = Plan.exists(folder.parent.parent)
        home = (root or folder.parents[2]) if in_study else folder.parent
        self._steer = partial(SteerTab, home=home, forked=forked, device=device)
        self._label: Any = None
        self._tab = parts.toggles(
            ["Label", "Views"], "Views" if "view" in self._place else "Label", large=True
        )
        self._tab.param.update(visible=False, margin=(0, 6))
        self._tab.param.watch(self._switch, "value")
        self._outlook = parts.html(margin=(0, 10))
        self._log: Log | None = None
        self._views: Views | None = None
        self._shown: tuple[int, int, int] | None = None  # the rounds and changes, and which round
        self._recipe: object = None
        self._batch, self._judged, self._about = 1, 0, ""
        self._steering = Steering(folder, self.refresh, device)
        self._timeline = Timeline(self._draw, _whole(self._place.get("round", "")))
        self._title = parts.html(self._heading(""), align="center", min_width=300)
        self._waiting = parts.html(styles={"text-align": "center", "padding": "120px 30%"})
        self._body = pn.Column(self._waiting, sizing_mode="stretch_width")
        self._main = pn.Column(self._body, sizing_mode="stretch_width")
        self._export = ExportButton(
            folder.name, lambda: [f"--round={self._timeline.round}", str(folder)], folder
        )
        buttons = self._tab, *self._steering.buttons, *self._export.controls
        self.header = parts.row(self._title, self._steering.state, pn.Row(*buttons, align="center"))
        self.header.min_height = 52
        self.panel = pn.Column(
            self.header,
            self._steering.alerts,
            self._export.alerts,
            self._outlook,
            self._main,
            sizing_mode="stretch_width",
        )
        self.refresh()

    def refresh(self) -> None:
        # The status first: if it says that the worker has ended, the log is then complete.
        status, history, trouble = read_status(self.folder), None, ""
        try:
            if self._log is None and Log.exists(self.folder):
                self._log = Log(self.folder)
            history = self._log.read() if self._log else None
        except Error as error:
            trouble = str(error)
        with pn.io.hold():
            self._steering.show(
                status.given(history.stopped if history else None), history, trouble
            )
            if history:
                self._describe(history)
            # Bokeh fails on enabling a button that it has not drawn yet, so the Label page waits
            # for the first batch, which would arrive while the page is being built.
            ready = self._label or not status.busy or (history and len(history.rounds) > 1)
            if self._log and history and history.pool.campaign and ready:
                self._label = self._label or self._open_campaign(self._log, status)
                self._label.show(status)
                if self._judged != len(history.rounds):
                    self._judged = len(history.rounds)
                    self._outlook.object = parts.small(" ".join(outlook(history, self._batch)))
            if history and history.rounds and (ready or not history.pool.campaign):
                self._export.button.disabled = False
                self._timeline.extend(len(history.rounds) - 1)
                self._draw()
            else:
                text = "The views appear when round 0 has been fitted."
                shown = (
                    parts.progress(text) if status.busy else parts.small(text if history else "")
                )
                self._waiting.object = shown
            if self._views:
                self._views.refresh(status.busy)

    @property
    def place(self) -> dict[str, str]:
        """For the address. With no round in it, the page follows the run."""
        if self._labelling:
            return {}
        round = {} if self._timeline.following else {"round": str(self._timeline.round)}
        return round | self._views.place if self._views else self._place

    @property
    def _labelling(self) -> bool:
        return bool(self._label and self._tab.value == "Label")

    def press(self, key: str) -> None:
        if self._views and not self._labelling:
            self._timeline.press(key)
            if key == "escape":
                self._views.clear()

    def close(self) -> None:
        self._timeline.stop()

    def _open_campaign(self, log: Log, status: Status) -> Any:
        from aal_dash.ui.label import LabelPage  # late, to keep its scripts out of notebooks

        page = LabelPage(log, self.refresh, self._device)
        page.show(status)
        self._tab.visible = True
        self._main[:] = [page.panel if self._tab.value == "Label" else self._body]
        return page

    def _switch(self, _: Any) -> None:
        assert self._label is not None
        self._main[:] = [self._label.panel if self._tab.value == "Label" else self._body]
        self.refresh()

    def _draw(self) -> None:
        assert self._log is not None
        history, round = self._log.history, self._timeline.round
        state = len(history.rounds), len(history.changes), round
        if self._shown == state or self._labelling:
            return
        before, self._shown, views = self._shown, state, self._views
        story = views.scene.story if views else None
        # Each round of a campaign moves its value bins and the ranks of its grid.
        fresh = not story or story.pool is not history.pool
        fresh |= bool(story and history.pool.campaign and story.rounds != len(history.rounds))
        if fresh or not (story and before and before[:2] == state[:2]):
            story = Story(history, self.folder, story.groups if story and not fresh else None)
        with pn.io.hold():
            self._timeline.show(history)
            if views and not fresh:
                views.show(story, round)
                return
            scene = replace(views.scene, story=story, round=round) if views else Scene(story, round)
            place = views.place if views else self._place
            self._views = Views(scene, place, self._caption, self._steering.recall, self._steer)
            self._body[:] = [self._timeline.panel, *self._views.rows]

    def _caption(self) -> tuple[str, str]:
        return self._about.replace(" · ", ", "), self._export.format

    def _describe(self, history: History) -> None:
        assert self._log is not None
        if self._recipe is not history.recipe:
            self._recipe, recipe = history.recipe, Recipe(**history.recipe)
            self._batch = recipe.add.n
            self._about = about_run(history, self._log.header.seed)
            self._title.object = self._heading(self._about) + parts.small(str(recipe))

    def _heading(self, about: str) -> str:
        name = f'<b style="font-size:17px;margin-right:8px">{escape(self.folder.name)}</b>'
        return f"<div>{name} {escape(about)}</div>"


def _whole(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 10 else None
