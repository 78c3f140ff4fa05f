"""The controls above the views: those that steer the worker, and the one round slider."""

import math
import time
from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import Any

import panel as pn

from aal_dash.core.errors import Error
from aal_dash.core.goal import Goal
from aal_dash.core.history import History
from aal_dash.launch import launch
from aal_dash.status import PAUSE, Status, request_pause
from aal_dash.ui import parts
from aal_dash.viz import palette
from aal_dash.viz.words import headline

_SLIDER = f"""
.noUi-connect {{ background: {palette.ACCENT} !important }}
.noUi-target {{ height: 4px; border: 0; box-shadow: none }}
.noUi-target {{ background: {palette.themed(palette.EDGE)} }}
.noUi-horizontal .noUi-handle {{
  width: 14px; height: 14px; top: -5px; right: -7px; border: 0; border-radius: 50%;
  box-shadow: none; background: {palette.ACCENT}; cursor: grab;
}}
.noUi-handle::before, .noUi-handle::after {{ display: none }}
"""
_QUICK_SECONDS = 2
_PLAY = "► Play"
_FRAME_MS, _FRAMES = 250, 100  # a replay of any length takes at most so many frames


class Steering:
    """Pause, Step and Resume, with the worker's state and its error if it failed."""

    def __init__(self, folder: Path, changed: Callable[[], None], device: str | None) -> None:
        self.folder, self._changed, self._device = folder, changed, device
        self._rounds, self._finished, self._refusal = 0, False, ""
        self._round_began = -math.inf
        more = {f"{n:,} more rounds": n for n in (5, 20, 100, 500)}
        self._more = parts.control(pn.widgets.Select, options=more, value=20, width=145)
        self._pause = self._button("Pause", lambda: request_pause(folder))
        self._step = self._button("Step", lambda: launch(folder, step=True, device=device))
        self._resume = self._button("Resume", self._go_on)
        self.buttons = [self._pause, self._step, self._resume, self._more]
        self.state = parts.html(sizing_mode=None, align="center", styles={"max-width": "360px"})
        self.alerts = parts.html(margin=(0, 4))

    def show(self, status: Status, history: History | None, trouble: str) -> None:
        if history and len(history.rounds) != self._rounds:
            self._rounds, self._round_began = len(history.rounds), time.monotonic()
        # Step goes past the goal. From there, Resume would end at once unless it gets a new one.
        goal = Goal(**history.goal or history.recipe["goal"]) if history else Goal()
        past = history is not None and not (status.busy or history.asked) and goal.met(history)
        self._finished = status.state == "finished" or bool(past)
        spent = status.state == "finished" and "pool" in status.message
        pausing = status.busy and (self.folder / PAUSE).exists()
        self._pause.disabled = not (history and status.busy) or pausing
        self._resume.disabled = barred = not history or status.busy or spent
        self._step.disabled = barred or bool(history and past and history.bought == goal.budget)
        campaign = bool(history and history.pool.campaign)  # its Label page steers it
        self._pause.visible = self._step.visible = self._resume.visible = not campaign
        self._more.visible = self._finished and not (spent or campaign)

        share = status.done / status.total if status.total else None
        detail = "" if status.state == "failed" else status.message
        if status.busy and time.monotonic() - self._round_began < _QUICK_SECONDS:
            detail = ""  # quick rounds are their own progress, and each new text reflows the page
        elif share is not None:
            detail += f" {share:.0%}"
        elif status.state == "paused" and history and history.pending:
            detail = f"{len(history.pending):,} items wait for labels"
        word = "waiting" if campaign and status.state == "paused" else status.state
        self.state.object = parts.state("pausing" if pausing else word, detail, share)
        errors = [trouble, self._refusal, status.message if status.state == "failed" else ""]
        noted = self._rounds - (not campaign)  # there, the batch that is being labelled
        notes = [*status.notices, *(history.notes.get(noted, []) if history else [])]
        self.alerts.object = "".join(
            [parts.box(text, palette.DELETED) for text in dict.fromkeys(errors)]
            + [parts.box(text, palette.SERIES[4]) for text in notes]
        )

    def recall(self, round: int) -> None:
        self._attempt(lambda: launch(self.folder, recall=round, device=self._device))

    def _go_on(self) -> None:
        goal = {"rounds": self._rounds + self._more.value} if self._finished else None
        launch(self.folder, goal=goal, device=self._device)

    def _button(self, label: str, action: Callable[[], None]) -> Any:
        return parts.button(label, lambda _: self._attempt(action), disabled=True)

    def _attempt(self, action: Callable[[], None]) -> None:
        try:
            self._refusal = ""
            action()
        except (Error, OSError) as error:
            self._refusal = str(error)
        self._changed()


class Timeline:
    """The round slider, its play button and the headline figures. At its end it follows the run."""

    def __init__(self, moved: Callable[[], None], first: int | None = None) -> None:
        self._moved, self._last, self.following, self._first = moved, 0, True, first
        self._playing: Any = None
        self._figures = parts.html(sizing_mode=None, align="center")
        self._play = parts.control(pn.widgets.Button, label=_PLAY, on_click=self._toggle, width=72)
        self._slider = parts.control(
            pn.widgets.IntSlider, _SLIDER, start=0, end=1, show_value=False
        )
        self._slider.param.update(sizing_mode="stretch_width", margin=(0, 22, 0, 18), min_width=160)
        self._slider._debounce = 1  # ms. Panel's 50 would be a fifth of a repaint
        self._slider.param.watch(self._slide, "value")
        self.panel = parts.row(self._figures, self._play, self._slider)
        self.panel.min_height = 50

    @property
    def round(self) -> int:
        return min(int(self._slider.value), self._last)

    def extend(self, last: int) -> None:
        self._last = last
        value = last if self.following else self.round
        if self._first is not None:
            value, self._first = min(self._first, last), None
            self.following = value == last
        self._slider.param.update(end=max(last, 1), value=value, disabled=last == 0)

    def show(self, history: History) -> None:
        cells = (
            f'<div data-figure="{escape(name)}" style="min-width:52px;white-space:nowrap">'
            f'{parts.small(name)}<b style="font-size:22px;font-weight:500">{value}</b></div>'
            for name, value in headline(history, self.round).items()
        )
        style = "display:flex;gap:20px;font-variant-numeric:tabular-nums"
        self._figures.object = f'<div style="{style}">{"".join(cells)}</div>'

    def press(self, key: str) -> None:
        jumps = {"arrowleft": -1, "arrowright": 1, "home": -self._last, "end": self._last}
        if key in jumps:
            self._slider.value = max(0, min(self.round + jumps[key], self._last))
        elif key == " " and self._last:
            self._toggle(None)

    def stop(self) -> None:
        if self._playing:
            self._playing.stop()
        self._playing = None
        self._play.label = _PLAY

    def _slide(self, event: Any) -> None:
        self.following = event.new >= self._last
        self._moved()

    def _toggle(self, _: Any) -> None:
        if self._playing:
            self.stop()
            return
        if self.round == self._last:
            self._slider.value = 0
        self._play.label = "■ Stop"
        self._playing = pn.state.add_periodic_callback(self._tick, _FRAME_MS)

    def _tick(self) -> None:
        self._slider.value = min(self.round + 1 + self._last // _FRAMES, self._last)
        if self.round == self._last:
            self.stop()
        pn.io.push_notebook(self.panel)  # there, Bokeh's own changes wait to be pushed
