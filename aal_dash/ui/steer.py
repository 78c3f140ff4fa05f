"""The Steer tab: change a paused run's policy, pick by hand, or fork it. The log records each."""

import asyncio
from collections.abc import Callable
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import panel as pn

from aal_dash.core.errors import Error
from aal_dash.core.events import Changed
from aal_dash.core.goal import Goal
from aal_dash.launch import launch
from aal_dash.loop.recipe import Recipe
from aal_dash.run import Run
from aal_dash.status import read_status
from aal_dash.ui import parts
from aal_dash.ui.launcher import new_folder, policy_options, read_number
from aal_dash.ui.view_card import Desk
from aal_dash.viz import palette

_SAME = "as now"
_AHEAD = 20  # rounds for a fork from the newest round
_WIDE = {"sizing_mode": "stretch_width"}
_BY_HAND = {"Queue for labelling": "add", "Delete": "delete", "Pin": "pin", "Unpin": "unpin"}
Forked = Callable[[Path, Path], None]


class SteerTab:
    def __init__(
        self, desk: Desk, home: Path, forked: Forked | None, device: str | None, **size: Any
    ) -> None:
        self._desk, self._home, self._forked, self._device = desk, home, forked, device
        self._folder, kind = desk.scene.story.folder, desk.scene.story.pool.kind
        self._add, self._delete = (
            parts.control(
                pn.widgets.Select,
                label=f"{action.capitalize()} by",
                options={_SAME: _SAME, **policy_options(kind, action)},
                **_WIDE,
            )
            for action in ("add", "delete")
        )
        self._batch = parts.control(pn.widgets.TextInput, label="Batch size", width=76)
        self._fork = parts.button("Fork", partial(self._act, 0, self._branch))
        apply = parts.button("Apply from the next round", partial(self._act, 0, self._change))
        picks = (
            parts.button(name, partial(self._act, 1, partial(self._pick, how)))
            for name, how in _BY_HAND.items()
        )
        self._said, self._which = [parts.html(), parts.html()], parts.html()
        self._changes = parts.html(styles={"overflow": "auto", "min-height": "0", "flex": "1 1 0"})
        note = "A fork is a new run that shares this one's history and goes on with these settings."
        policy = (
            pn.Row(self._add, self._delete, self._batch, margin=(0, 7), **_WIDE),
            pn.Row(apply, self._fork, margin=(10, 7, 4, 7)),
            parts.html(parts.small(note)),
        )
        note = "Queued items take the place of the next batch. No policy deletes a pinned item."
        by_hand = self._which, pn.Row(*picks, margin=(6, 7)), parts.html(parts.small(note))
        self.cards = [
            parts.card("Policy", *policy, self._said[0], grow=1.6, **size),
            parts.card("Your own picks", *by_hand, self._said[1], grow=1.2, **size),
            parts.card("Changes in the log", self._changes, **size),
        ]

    def show(self) -> None:
        scene, history = self._desk.scene, self._desk.scene.story.history
        self._fork.label = f"Fork from round {scene.round} and compare"
        self._batch.placeholder = str(Recipe(**history.recipe).add.n)
        ids, about = self._chosen()
        self._which.object = parts.small(
            about if ids else "Select some items, or click one.", palette.INK
        )
        lines = [
            f"<b>Round {r}</b> {escape(text)}"
            for r, change in history.changes
            if (text := _told(change))
        ]
        listed = "".join(
            f'<div style="margin-bottom:3px">{line}</div>' for line in lines[::-1][:200]
        )
        self._changes.object = (
            f'<div data-changes style="font-size:12px">{listed}</div>'
            if lines
            else parts.small("None yet.")
        )

    def _chosen(self) -> tuple[list[str], str]:
        scene, ids = self._desk.scene, self._desk.scene.story.pool.ids
        if scene.selection:
            rows, about = scene.selection
            return ids[rows].tolist(), f"The {len(rows):,} selected, {about}"
        return (
            ([], "")
            if scene.focus is None
            else ([ids[scene.focus]], f"The item {ids[scene.focus]}")
        )

    async def _act(self, card: int, action: Callable[[], Any], _: Any) -> None:
        """In a thread, since it may have to load the task."""
        said = self._said[card]
        said.object = parts.progress("Working")
        try:
            done = await asyncio.to_thread(action)
        except (Error, OSError) as error:
            said.object = parts.box(str(error), palette.DELETED)
            return
        said.object = parts.box(
            f"Forked as {done.name}." if isinstance(done, Path) else done, palette.ADDED
        )
        if isinstance(done, Path) and self._forked:
            self._forked(self._folder, done)

    def _paused(self) -> Run:
        if read_status(self._folder).busy:
            raise Error("A worker has this run. Pause it first, or wait for it.")
        return Run(self._folder)

    def _settings(self) -> dict[str, Any]:
        chosen = {
            "add": self._add.value,
            "delete": self._delete.value,
            "batch": read_number(self._batch),
        }
        return {key: value for key, value in chosen.items() if value not in (None, _SAME)}

    def _change(self) -> str:
        if not (settings := self._settings()):
            raise Error("Choose another policy or batch size first.")
        (run := self._paused()).change(settings)
        return f"From now on: {_policies(run.recipe)}."

    def _pick(self, how: str) -> str:
        if not (ids := self._chosen()[0]):
            raise Error("Nothing is selected.")
        run = self._paused()
        before = len(run._log.read().changes)
        run.steer(**{how: ids})
        if len(changes := run._log.history.changes) == before:
            return "Nothing changed: they are so already, or it does not apply to them."
        return _told(changes[-1][1])

    def _branch(self) -> Path:
        story, round = self._desk.scene.story, self._desk.scene.round
        settings, folder = self._settings(), new_folder(self._home, f"{self._folder.name}-fork")
        try:
            Run(self._folder).fork(folder, round, settings)
        except Error:
            folder.rmdir()
            raise
        if not story.pool.campaign:
            budget = Goal(**story.history.goal or story.history.recipe["goal"]).budget
            rounds = story.rounds + _AHEAD * (round == story.rounds - 1)
            launch(folder, goal={"rounds": rounds, "budget": budget}, device=self._device)
        return folder


def _policies(recipe: Recipe) -> str:
    return f"add {recipe.add}; delete {recipe.delete or 'nothing'}"


def _told(change: Changed) -> str:
    counts = {"Queued": change.added, "Deleted": change.deleted}
    counts |= {"Pinned": change.pinned, "Unpinned": change.unpinned}  # type: ignore[dict-item]
    texts = [f"{verb} {len(rows):,} by hand." for verb, rows in counts.items() if rows]
    if change.recipe:
        texts.append(f"Changed to: {_policies(Recipe(**change.recipe))}.")
    if change.candidates:
        texts.append(f"The pool grew by {len(change.candidates['id']):,}.")
    return " ".join(texts)
