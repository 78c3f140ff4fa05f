"""The Label page: one pending item at a time. Each answer goes straight into the log."""

from collections.abc import Callable
from functools import partial
from html import escape
from itertools import islice
from typing import Any

import pandas as pd
import panel as pn

from aal_dash.campaigns import answers, results
from aal_dash.core.errors import Error
from aal_dash.core.events import Event, Outcome, Told
from aal_dash.core.history import History
from aal_dash.core.store import Log
from aal_dash.runner import Runner
from aal_dash.status import Status
from aal_dash.ui import parts
from aal_dash.ui.exchange import Exchange
from aal_dash.ui.keys import Keys
from aal_dash.viz import cards, palette, tables

KEYS = "1234567890"
_BUTTONS, _QUEUE = 30, 12  # further classes are typed, and further items counted
_WIDE = {"sizing_mode": "stretch_width"}


class LabelPage:
    def __init__(self, log: Log, changed: Callable[[], None], device: str | None) -> None:
        self._log, self._runner, self._changed = log, Runner(log, {}, None), changed
        self._row: int | None = None  # it stays until this tab moves on, whatever others do
        self._seen = -1  # the position of its last answer when it came up
        self._done: list[tuple[int, int]] = []  # this tab's answers: row, position
        self._drawn: Any = None
        self._classes: list[str] = []
        self._held = ""  # the answer that another tab's was in the way of
        self._item, self._queue = parts.html(min_height=300), parts.html(margin=(10, 10, 0, 10))
        self._said, self._count = parts.html(), parts.html(sizing_mode=None, align="center")
        self._checking = False  # whether the queue is of suspects, and not of pending items
        self._switch = parts.button("", self._toggle)
        self._choices = pn.FlexBox(margin=(4, 7), gap="6px 0", **_WIDE)
        self._typed = parts.control(pn.widgets.TextInput, width=230)
        self._typed.param.watch(self._enter, "enter_pressed")
        self._undo = parts.button("Undo (U)", self._take_back)
        self._marks = [
            self._typed,
            parts.button("Store", self._enter),
            parts.button("Skip (S)", lambda _: self._answer("", "skip")),
            parts.button("Cannot be measured (F)", lambda _: self._answer("", "failed")),
        ]
        self._clash = pn.Row(
            parts.button("Keep that one", lambda _: self._move_on()),
            parts.button(
                "Replace it with mine", lambda _: self._answer(self._held, "", "correction")
            ),
            visible=False,
            margin=(0, 7),
        )
        self._exchange = Exchange(self._runner, changed, device)
        answering = pn.Row(*self._marks, self._undo, margin=(6, 7))
        body = self._item, self._choices, answering, self._said, self._clash, self._queue
        controls = self._count, self._switch
        item = parts.card("To label", *body, Keys(self._press), controls=controls, grow=2.1)
        for card in (item, self._exchange.panel):
            card.sizing_mode = "stretch_width"
        self.panel = pn.Row(item, self._exchange.panel, **_WIDE)

    def show(self, status: Status) -> None:
        history = self._log.history
        self._exchange.show(status)
        if self._row is None or self._exchange.took(self._row):
            self._come_up()
        if self._drawn != (state := (history.position, self._row, self._checking)):
            self._drawn = state
            try:
                self._draw(history)
            except Error as error:
                self._item.object = parts.box(str(error), palette.DELETED)

    @property
    def _waiting(self) -> list[int]:
        history = self._log.history
        return list(history.suspects if self._checking else history.pending)

    def _toggle(self, _: Any) -> None:
        self._checking = not self._checking
        self._move_on()

    def _come_up(self, after: int | None = None) -> None:
        self._checking &= bool(self._waiting)
        rows = self._waiting
        row = rows[(rows.index(after) + 1 if after in rows else 0) % len(rows)] if rows else None
        self._row, self._seen = row, self._log.history.answered.get(row, -1)  # type: ignore[arg-type]
        self._clash.visible = False

    def _draw(self, history: History) -> None:
        pool, row, task = history.pool, self._row, self._runner.task
        self._count.object = parts.small(
            f"{len(history.pending):,} pending · {history.bought:,} bought"
        )
        self._switch.visible = bool(history.suspects) or self._checking
        again = f"Check these again ({len(history.suspects):,})"
        self._switch.label = "Back to the batch" if self._checking else again
        self._undo.disabled = self._checking or not self._done
        for control in self._marks:
            control.disabled = row is None
        self._marks[-1].disabled |= self._checking
        self._typed.placeholder = _prompt(history)
        self._offer(history)
        if row is None:
            text = "Nothing waits for a label. Press <b>Next batch</b>."
            self._item.object = f'<div style="padding:130px 0;text-align:center">{text}</div>'
            self._queue.object = ""
            return
        item = tables.items(task, [row]).iloc[0].to_dict()
        if row in history.wells:
            item["well"] = "plate {}, {}".format(*history.wells[row])
        if self._checking:
            item["label now"] = pool.spell(history.labels[[row]])[0]
            chance = history.suspects.get(row)
            item["doubt"] = f"the others put its chance of being wrong at {chance or 0:.0%}"
        else:
            item["picked as"] = history.pending.get(row, "answered elsewhere")
        picture = cards.picture(task, row, 290)
        picture = picture and f'<div style="flex:0 1 460px;min-width:0">{picture}</div>'
        self._item.object = (
            f'<div data-item="{escape(item["id"])}" style="display:flex;gap:24px;min-height:290px;'
            f'align-items:center">{picture}<div style="flex:1">{cards.fields(item)}</div></div>'
        )
        tiles = [
            f'<div style="width:92px;font-size:10.5px;text-align:center;overflow-wrap:anywhere;'
            f'border:1px solid {palette.themed(palette.FAINT)};border-radius:4px;padding:3px">'
            f"{cards.picture(task, other, 60)}{escape(str(pool.ids[other])[-40:])}</div>"
            for other in islice((other for other in self._waiting if other != row), _QUEUE)
        ]
        if (rest := len(self._waiting) - 1 - len(tiles)) > 0:
            tiles.append(parts.small(f"and {rest:,} more"))
        style = "display:flex;flex-wrap:wrap;gap:5px;align-items:center;margin:4px 0"
        self._queue.object = (
            parts.small("Next") + f'<div style="{style}">{"".join(tiles)}</div>'
        ) * bool(tiles)
        if history.answered.get(row, -1) != self._seen and not self._clash.visible:
            self._object(history, row)

    def _offer(self, history: History) -> None:
        names = list(history.pool.classes)
        if names[:_BUTTONS] != self._classes:
            self._classes = names[:_BUTTONS]
            keys = [f"{key} · " for key in KEYS] + [""] * _BUTTONS
            self._choices[:] = [
                parts.button(key + name, partial(self._choose, name))
                for key, name in zip(keys, self._classes, strict=False)
            ]

    def _choose(self, name: str, *_: Any) -> None:
        self._answer(name)

    def _press(self, key: str) -> None:
        if name := dict(zip(KEYS, self._classes, strict=False)).get(key):
            self._answer(name)
        elif key in ("s", "f"):
            self._answer("", "skip" if key == "s" else "failed")
        elif key == "u" and not self._checking:
            self._take_back()

    def _enter(self, _: Any) -> None:
        text = (self._typed.value_input or self._typed.value).strip()
        self._typed.param.update(value="", value_input="")  # or it could go to the next item too
        if text:
            self._answer(text)

    def _answer(self, label: str, status: str = "", differing: Outcome | None = None) -> None:
        if (row := self._row) is None:
            return
        if self._checking and status:
            if status == "skip":
                self._move_on(after=row)
            return
        name, task = str(self._log.history.pool.ids[row]), self._runner.first_task
        given = pd.DataFrame({"id": [name], "label": [label], "status": [status]})
        sheet, at = results.as_sheet(given, (), (), task), list[int]()

        def decide(history: History) -> list[Event]:
            if history.answered.get(row, -1) != self._seen and not differing:
                raise _AnsweredElsewhere
            if self._checking:  # the same answer confirms a label, and another corrects it
                return answers.check_answers(sheet, history, task, "correction", "replicate")[0]
            events = answers.check_answers(sheet, history, task, differing)[0]
            at[:] = [history.position + len(events) - 1] if events and not differing else []
            return events

        try:
            self._log.append_from(decide)
        except _AnsweredElsewhere:
            self._object(self._log.history, row, label)
            return
        except Error as error:
            self._said.object = parts.box(
                str(error).partition("': ")[2] or str(error), palette.DELETED
            )
            return
        self._done += [(row, position) for position in at]
        what = {"skip": "left for later", "failed": "marked as failed"}.get(
            status, f"stored as {label}"
        )
        self._move_on(f"{name} is {what}.")

    def _object(self, history: History, row: int, mine: str = "") -> None:
        """Someone else has answered the item on screen. Nothing is overwritten unseen."""
        theirs = history.pool.spell(history.labels[[row]])[0]
        what = "skipped or failed" if theirs is None else f"labelled {theirs}"
        yours = f" Yours, {mine}, is not stored." if mine else ""
        text = f"Meanwhile, {history.pool.ids[row]} was {what} elsewhere.{yours}"
        if row in history.pending:  # and taken back
            self._seen = history.answered[row]
            return
        self._said.object, self._held = parts.box(text, palette.SERIES[4]), mine
        self._clash.visible, self._clash[1].visible = True, bool(mine)

    def _move_on(self, said: str = "", after: int | None = None) -> None:
        self._said.object = parts.small(said)
        self._come_up(after)
        self._changed()

    def _take_back(self, *_: Any) -> None:
        if not self._done:
            return
        row, position = self._done.pop()
        name = self._log.history.pool.ids[row]

        def decide(history: History) -> list[Event]:
            if history.answered[row] != position:
                raise Error(f"{name} has been answered again elsewhere, so it was not undone.")
            if history.rounds and history.rounds[-1].position > position:
                raise Error(f"{name} has been learnt. To change it, upload a correction.")
            return [Told(answers=[(row, "undo", None, "", "")])]

        try:
            self._log.append_from(decide)
        except Error as error:
            self._said.object = parts.box(str(error), palette.DELETED)
            return
        self._move_on(f"The answer for {name} is taken back.")


class _AnsweredElsewhere(Exception):
    pass


def _prompt(history: History) -> str:
    pool = history.pool
    if pool.kind == "classes":
        return "A new class, then Enter"
    if pool.expects == "either" and not history.readings:
        return "A class or a value, then Enter"
    return (
        f"In {pool.unit}: 35 or >10000, then Enter"
        if len(pool.unit) in (1, 2)
        else "A value, then Enter"
    )
