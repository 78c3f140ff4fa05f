"""Labels from outside, checked as a whole before any is stored."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from aal_dash import recipes
from aal_dash.campaigns.results import read_results
from aal_dash.core.errors import Error, listed
from aal_dash.core.events import Answer, Changed, Event, Outcome, Told
from aal_dash.core.history import History, Reading
from aal_dash.core.store import Log
from aal_dash.core.task import Task
from aal_dash.loop.recipe import Recipe
from aal_dash.reading import labels as columns
from aal_dash.reading.sheets import Sheet

_COUNTED = {
    "measurement": "labels stored",
    "replicate": "replicates",
    "correction": "corrections",
    "failure": "failed",
    "skip": "skipped",
    "known": "known already",
}


class Refused(Error):
    pass


@dataclass
class Receipt:
    """What `tell` did."""

    counts: Counter[str] = field(default_factory=Counter)
    pending: int = 0
    notes: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        said = [f"{self.counts[k]:,} {words}" for k, words in _COUNTED.items() if self.counts[k]]
        line = f"{', '.join(said) or 'Nothing new'}; {self.pending:,} pending."
        return "\n".join([line, *self.notes])


def check_answers(
    sheet: Sheet,
    history: History,
    task: Task,
    differing: Outcome | None = None,
    same: str = "known",
) -> tuple[list[Event], Receipt]:
    """The events that are news. A value unlike a known one is `differing`, or else refused. One
    like it is no news, unless the caller knows that it was measured again."""
    pool, sheet = history.pool, replace(sheet, notes=list(sheet.notes))
    lines, kind, id = read_results(sheet, history, task)
    receipt, answers = Receipt(), list[Answer]()
    readings, told = dict[int, list[Reading]](), set[int]()
    for i, (row, state, reading, note) in enumerate(lines):
        name = str(pool.ids[row])
        if row not in readings:
            known = history.readings.get(row, [])
            readings[row] = known if kind == "classes" else [(float(v), b) for v, b in known]
        known = readings[row]
        outcome: Any
        if state:
            news = row in history.pending or (state == "failure" and row not in history.failed)
            outcome = state if news and not known and row not in told else "known"
            if known and state == "failure" and row not in history.pending:
                sheet.notes.append(f"{name!r} is marked failed, but keeps the label that it has.")
        elif reading is None:
            continue
        elif any(_same(reading, each) for each in known):
            outcome = same
        elif not known:
            outcome, readings[row] = "measurement", [reading]
        elif differing == "replicate" or (differing and row not in told):
            outcome, readings[row] = differing, [*known * (differing == "replicate"), reading]
        else:
            was = "has, in an earlier row, the label" if row in told else "has the label"
            why = f"already {was} {_shown(known[-1])}, not {_shown(reading)}"
            sheet.refuse(np.arange(len(lines)) == i, id, f"{why}: use --correct or --replicate")
        receipt.counts[outcome] += 1
        told.add(row)
        if outcome != "known":
            told_as: Any = reading or (None, "")
            answers.append((row, outcome, told_as[0], told_as[1], note))

    receipt.notes = list(dict.fromkeys(sheet.notes + _remarks(answers, readings, history, kind)))
    events: list[Event] = [Told(answers=answers)] if answers else []
    if pool.expects == "either" and any(line.reading for line in lines) and answers:
        events[:0] = _settled(history, task, kind)
    return events, receipt


def tell(log: Log, sheet: Sheet, task: Task, differing: Outcome | None = None) -> Receipt:
    """It takes no lock, so labels can be stored while a worker fits."""
    receipt = Receipt()

    def decide(history: History) -> list[Event]:
        nonlocal receipt
        try:
            events, receipt = check_answers(sheet, history, task, differing)
        except Error as error:
            raise Refused(f"{error} Nothing was stored.") from None
        return events

    log.append_from(decide)
    return replace(receipt, pending=len(log.history.pending))


def _same(one: Reading, other: Reading) -> bool:
    """A spreadsheet keeps 15 digits."""
    close = isinstance(one[0], float) and abs(one[0] - other[0]) <= 1e-11 * abs(one[0])
    return one[1] == other[1] and (close or one[0] == other[0])


def _shown(reading: Reading) -> str:
    return repr(reading[0]) if isinstance(reading[0], str) else f"{reading[1]}{reading[0]:.12g}"


def _remarks(
    answers: list[Answer], readings: dict[int, list[Reading]], history: History, kind: str
) -> list[str]:
    pool, notes = history.pool, []
    first = [row for row, outcome, *_ in answers if outcome == "measurement"]
    if unasked := sum(row not in history.pending for row in first):
        notes.append(f"{unasked:,} of the labels had not been asked for.")
    if kind == "classes":
        names = dict.fromkeys(value for _, _, value, *_ in answers if value is not None)
        new = [name for name in names if name not in pool.classes]
        return notes + [f"New classes: {listed(new)}."] * bool(new)
    if pool.expects == "either" and first and (pool.classes or not history.readings):
        notes.append("The labels are read as values.")
    again = dict.fromkeys(row for row, outcome, *_ in answers if outcome == "replicate")
    spreads = {r: np.ptp([pool.scale.encode(v) for v, _ in readings[r]]) for r in again}
    known = history.labels[~np.isnan(history.labels)]
    limit = 1 if pool.unit else known.std() if len(known) > 1 else np.inf
    wide = [str(pool.ids[row]) for row, spread in spreads.items() if spread > limit]
    return notes + [columns.disagreeing(wide, pool.scale)] * bool(wide)


def _settled(history: History, task: Task, kind: str) -> list[Event]:
    """What changes once the labels show their kind."""
    shape, recipe = replace(task, pool=history.pool).shape, Recipe(**history.recipe)
    other, now = (replace(shape, classes=2 * (kind == each)) for each in ("values", "classes"))
    refitted = recipes.refitted(recipe, other, now)
    if kind == "values" and history.pool.classes:
        return [Changed(recipe=refitted.dump(), kind="values")]
    return [Changed(recipe=refitted.dump())] if refitted != recipe else []
