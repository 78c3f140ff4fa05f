"""The Compare page: a study, or any runs on the same data, live while they run."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import Any

import panel as pn

from aal_dash.core.errors import Error
from aal_dash.launch import launch_study
from aal_dash.status import PAUSE, read_status, request_pause
from aal_dash.studies.comparison import Comparison
from aal_dash.studies.members import Member, arranged, member
from aal_dash.studies.plan import Plan
from aal_dash.studies.results import Results
from aal_dash.ui import parts
from aal_dash.ui.export_button import ExportButton
from aal_dash.ui.listing import Listing
from aal_dash.ui.side_by_side import SideBySide
from aal_dash.ui.study_views import Seeds, Summary
from aal_dash.viz import palette
from aal_dash.viz.words import plain

_TABS = ["Summary", "Seeds", "Side by side"]
_READ_SECONDS = 0.4  # a large study is read over several polls, so that the page still answers
_REDRAW_SECONDS = 1.5


class CompareBoard:
    def __init__(self, name: str, listing: Listing, view: str = "") -> None:
        self._name, self._listing, self._study = name, listing, listing.groups[name].study
        self._side = SideBySide(listing)
        self._members: dict[Path, Member] = {}
        self._drawn: Any = None
        self._next, self._refusal, self._trouble = 0.0, "", ""
        self._summary, self._seeds = Summary(), Seeds(self._redraw)

        self._tab = parts.toggles(_TABS, view if view in _TABS else _TABS[0], large=True)
        self._metric = parts.control(pn.widgets.Select, options={}, width=160)
        costs = {f"against {plain(x).lower()}": x for x in ("bought", "train", "seconds")}
        self._cost = parts.control(pn.widgets.Select, options=costs, width=200)
        self._target = parts.control(pn.widgets.TextInput, placeholder="Target", width=110)
        self._options = pn.Row(self._metric, self._cost, self._target, align="center")
        for widget in (self._tab, *self._options):
            widget.param.watch(self._redraw, "value")
        self._pause = self._button("Pause", request_pause)
        self._resume = self._button("Resume", launch_study)
        self._export = ExportButton(Path(name).name, self._arguments)

        self._title = parts.html(align="center", styles={"min-width": "0"})
        self._state = parts.html(sizing_mode=None, align="center")
        self._alerts = parts.html(margin=(0, 4))
        self._waiting = parts.html(styles={"text-align": "center", "padding": "120px 30%"})
        self._body = pn.Column(self._waiting, sizing_mode="stretch_width")
        wide = {"sizing_mode": "stretch_width"}
        buttons = self._pause, self._resume, *self._export.controls
        self.panel = pn.Column(
            pn.Row(self._title, self._state, *buttons, min_height=52, **wide),
            self._alerts,
            self._export.alerts,
            pn.Row(self._tab, pn.HSpacer(), self._options, height=36, margin=(0, 0, 0, 6), **wide),
            self._body,
            **wide,
        )
        self.refresh()

    def refresh(self) -> None:
        with pn.io.hold():
            if self._tab.value == "Side by side":
                self._side.refresh()
            if time.monotonic() < self._next:
                return
            began, problems = time.monotonic(), list[str]()
            whole = self._read(problems)
            if whole:
                self._draw()
                # However many runs there are, redrawing takes at most a fifth of the time.
                self._next = began + max(_REDRAW_SECONDS, 5 * (time.monotonic() - began))
            self._describe(problems)

    @property
    def place(self) -> dict[str, str]:
        return {"view": self._tab.value}

    def pair(self, *names: str) -> None:
        self._side.choose(*names)

    def press(self, key: str) -> None:
        if self._tab.value == "Side by side":
            self._side.press(key)

    def close(self) -> None:
        self._side.close()

    def _redraw(self, *_: Any) -> None:
        self._next, self._drawn = 0, None  # the next poll draws

    def _read(self, problems: list[str]) -> bool:
        """Whether every run is now up to date."""
        began, members = time.monotonic(), dict[Path, Member]()
        group = self._listing.groups.get(self._name)
        folders = group.runs if group else []
        for folder in folders:
            if folder not in self._members and time.monotonic() - began > _READ_SECONDS:
                self._members |= members
                self._waiting.object = parts.progress(
                    "Reading the runs", len(members) / len(folders)
                )
                return False
            try:
                found = member(folder)
                members[folder] = known = self._members.get(folder, found)
                known.recipe, known.study = found.recipe, found.study
                known.rounds()
            except Error as error:
                members.pop(folder, None)
                problems.append(str(error))
        self._members = {run.folder: run for run in arranged(list(members.values()))}
        return True

    def _draw(self) -> None:
        members = list(self._members.values())
        state = [(run.history.position, run.settled) for run in members]
        if state == self._drawn:
            return None
        self._drawn, self._trouble, tab = state, "", self._tab.value
        self._options.visible = tab != "Side by side"
        begun = [run for run in members if run.history.rounds]
        self._export.button.disabled = not begun
        if tab == "Side by side":
            self._side.offer(begun)
            return self._show(self._side.panel)
        if not begun:
            self._waiting.object = parts.small("The views appear when a round has been fitted.")
            return self._show(self._waiting)
        try:
            results = Results.of(members)
            parts.offer(self._metric, {plain(name): name for name in results.metrics})
            comparison = Comparison(results, self._metric.value, self._cost.value, self._level())
        except Error as error:
            self._trouble = str(error)
            return None
        self._target.placeholder = f"Target: {comparison.target:g}"
        view = self._summary if tab == "Summary" else self._seeds
        view.show(comparison, begun)
        return self._show(view.panel)

    def _show(self, panel: Any) -> None:
        if self._body[0] is not panel:
            self._body[:] = [panel]

    def _describe(self, problems: list[str]) -> None:
        members = list(self._members.values())
        statuses = [run.status() for run in members]
        counts = Counter[str](
            "finished" if run.study and run.settled else status.state
            for run, status in zip(members, statuses, strict=True)
        )
        own = read_status(self._study) if self._study else None
        busy, left = bool(own and own.busy), counts["finished"] < len(members)
        pausing = bool(self._study and busy and (self._study / PAUSE).exists())
        self._pause.disabled, self._resume.disabled = not busy or pausing, busy or not left
        if busy:
            counts["waiting"] = counts.pop("paused", 0)
        detail = ", ".join(f"{count} {state}" for state, count in counts.items() if count)
        if own:
            state = "pausing" if pausing else own.state if busy or left else "finished"
            state = "paused" if state == "finished" and left else state
            state = "failed" if own.state == "failed" and not members else state
            self._state.object = parts.state(
                state,
                detail or own.message * busy,
                counts["finished"] / len(members) if members else None,
            )

        about = ""
        if members:
            recipes, seeds = {run.recipe for run in members}, {run.seed for run in members}
            about = f"{members[0].log.pool.title} · {_count(recipes, 'recipe')} · "
            about += _count(seeds, "seed")
        goal = ""
        with suppress(Error):
            plan = Plan.load(self._study) if self._study else Plan()
            goal = f"Each run stops at {plan.goal}." if plan.goal else ""
        name = f'<b style="font-size:17px;margin-right:8px">{escape(self._name)}</b>'
        self._title.object = f"<div>{name} {escape(about)}</div>{parts.small(goal)}"

        failed = [
            f"{run.recipe}, seed {run.seed}: {status.message}"
            for run, status in zip(members, statuses, strict=True)
            if status.state == "failed"
        ]
        failed = failed or [own.message] if own and own.state == "failed" else failed
        errors = [self._refusal, self._trouble, *problems[:3], *failed[:3]]
        notices = dict.fromkeys(text for status in statuses for text in status.notices)
        self._alerts.object = "".join(
            [parts.box(text, palette.DELETED) for text in dict.fromkeys(errors)]
            + [parts.box(text, palette.SERIES[4]) for text in list(notices)[:1]]
        )

    def _level(self) -> float | None:
        try:
            return float(self._target.value) if self._target.value.strip() else None
        except ValueError:
            raise Error(f"The target must be a number, not {self._target.value!r}.") from None

    def _arguments(self) -> list[str]:
        options = [f"--x={self._cost.value}"]
        options += [f"--metric={self._metric.value}"] if self._metric.value else []
        with suppress(Error):
            options += [] if self._level() is None else [f"--target={self._level()}"]
        return [*options, *map(str, [self._study] if self._study else self._members)]

    def _button(self, label: str, action: Callable[[Path], None]) -> Any:
        def click(_: Any) -> None:
            assert self._study
            try:
                self._refusal = ""
                action(self._study)
            except (Error, OSError) as error:
                self._refusal = str(error)
            self._redraw()

        visible = self._study is not None
        return parts.control(pn.widgets.Button, label=label, on_click=click, visible=visible)


def _count(things: set[Any], noun: str) -> str:
    return f"{len(things)} {noun}{'s' * (len(things) > 1)}"
