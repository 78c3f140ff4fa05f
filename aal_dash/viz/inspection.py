"""Single items and selections, as the explorer tells of them. All text is escaped."""

from html import escape
from typing import Any

import numpy as np
import pandas as pd

from aal_dash.core.history import History
from aal_dash.core.task import Pool, Task
from aal_dash.core.types import Rows
from aal_dash.viz import cards, palette, tables
from aal_dash.viz.files import Export
from aal_dash.viz.palette import themed
from aal_dash.viz.scene import STATES, Scene, Selection
from aal_dash.viz.words import number

_FEATURES = 6  # shown of an item that has nothing else to show
_CLIPPED = "overflow:hidden;text-overflow:ellipsis;white-space:nowrap;cursor:pointer"
_VERBS = {"add": ("▲", "Added", palette.ADDED), "delete": ("✕", "Deleted", palette.DELETED)}


def find(pool: Pool, text: str) -> Selection:
    """An id, or several parted by commas; else the ids, drugs and targets that contain the text."""
    for ids in ([text], [part.strip() for part in text.split(",")]):
        if len(rows := np.flatnonzero(np.isin(pool.ids, ids))):
            return Selection(rows, f"with the id {text}")
    if pool.pairs is not None:
        for side, names in enumerate((pool.drugs, pool.targets)):
            if text in names:
                return line(pool, side, names.index(text))
    holds = pd.Series(pool.ids, dtype=str).str.contains(text, case=False, regex=False).to_numpy()
    return Selection(np.flatnonzero(holds), f"with {text} in the id")


def line(pool: Pool, side: int, which: int) -> Selection:
    """All pairs with one drug (side 0) or one target (side 1): a column or a row of the grid."""
    assert pool.pairs is not None
    about = f"target {pool.targets[which]}" if side else f"drug {pool.drugs[which]}"
    return Selection(np.flatnonzero(pool.pairs[:, side] == which), f"with the {about}")


def browsed(scene: Scene, rows: Rows) -> Rows:
    """What the run picked comes first, and the rest is shuffled, since pools are often sorted."""
    rows = np.random.default_rng(0).permutation(rows)
    return np.asarray(rows[np.argsort(~scene.mask(scene.story.stays.row)[rows], kind="stable")])


def table(scene: Scene, rows: Rows, task: Task | None = None) -> pd.DataFrame:
    """As of the scene's round. With the task, it also has each item's own columns."""
    story, pool = scene.story, scene.story.pool
    named = tables.names(pool, rows)
    found = Export({"id": named.pop("id"), **named, "label": pool.spell(story.labels[rows])})
    found["state"] = np.array(STATES)[scene.states[rows]]
    for name, when in (("added_in", story.stays.since), ("deleted_in", story.stays.until)):
        found[name] = pd.array(scene.last(when)[rows], "Int64")
    if snapshot := scene.snapshot:
        found["prediction"] = pool.spell(snapshot.prediction[rows])
        found["uncertainty"] = snapshot.uncertainty[rows]
        if snapshot.round != scene.round:
            found["predicted_in"] = snapshot.round
    if task is not None:
        own = tables.items(task, rows.tolist()).drop(
            columns=["id", "drug", "target", "sequence"], errors="ignore"
        )
        found = found.join(own, rsuffix=" (given)")
    return found


def life(history: History, row: int) -> list[tuple[int, str]]:
    """What happened to an item, by round."""
    events, added = list[tuple[int, str]](), False
    for round, action, _, reason, score in (move for move in history.moves if move.row == row):
        verb = "Deleted" if action == "delete" else "Added again" if added else "Added"
        scored = "" if score is None else f", score {number(score)}"
        events.append((round, f"{verb} in round {round}: {reason}{scored}"))
        added = True
    if not added and row in history.readings:
        events.append((0, "Told without being asked for"))
    for round, change in history.changes:
        for verb, rows in (("Pinned", change.pinned), ("Unpinned", change.unpinned)):
            events += [(round, f"{verb} before round {round}")] * (row in rows)
    if row in history.failed:
        events.append((len(history.rounds) - 1, "Could not be measured"))
    return sorted(events, key=lambda event: event[0])


def item(scene: Scene, row: int, task: Task | None, picture: str) -> str:
    history, pool = scene.story.history, scene.story.pool
    known = table(scene, np.array([row]), task).iloc[0].dropna().to_dict()
    name = known.pop("id")
    shown = {k: _text(v) for k, v in known.items() if k not in ("added_in", "deleted_in", "smiles")}
    if "label" in shown:
        unbought = " (not bought)" * bool(np.isnan(history.labels[row]))
        bound = history.readings.get(row, [(None, "")])[-1][1] * (row in history.bounds)
        shown["label"] = f"{bound}{shown['label']}{unbought}"
    if "predicted_in" in shown:
        shown["predicted in"] = f"round {shown.pop('predicted_in')}, the nearest kept"
    if task and task.details is None and not picture and pool.pairs is None:
        shown["features"] = ", ".join(number(float(x)) for x in task.x[row].ravel()[:_FEATURES])
    lines = (
        f'<div style="opacity:{1 if round <= scene.round else 0.55}">{escape(text)}</div>'
        for round, text in life(history, row) or [(0, "Never picked")]
    )
    rule = f"border-left:2px solid {themed(palette.GREY)};padding-left:7px;margin:5px 0"
    return (
        f'<div data-inspected="{escape(name)}" style="font-size:12px;line-height:1.35">'
        f'<b style="overflow-wrap:anywhere">{escape(name)}</b>{picture}'
        f'<div data-life style="{rule}">{"".join(lines)}</div>{cards.fields(shown, 12)}</div>'
    )


def picks(scene: Scene) -> str:
    """What the round added and deleted and why, with the first few of each."""
    history, groups = scene.story.history, dict[tuple[str, str], list[int]]()
    for move in history.moves_of(scene.round):
        groups.setdefault((move.action, move.reason), []).append(move.row)
    lines = []
    for (action, reason), rows in groups.items():
        mark, verb, colour = _VERBS[action]
        lines.append(
            f'<div style="margin-top:6px"><b style="color:{colour}">{mark}</b> '
            f"<b>{verb} {len(rows):,}</b>: {escape(reason)}</div>"
        )
        labels = history.pool.spell(scene.story.labels[first := rows[: max(12 // len(groups), 2)]])
        lines += [
            f'<div data-row="{row}" style="{_CLIPPED};display:flex;gap:8px;padding-left:14px">'
            f'<span style="{_CLIPPED};flex:1">{escape(history.pool.ids[row])}</span>'
            f"{'' if label is None else escape(_text(label)[:16])}</div>"
            for row, label in zip(first, labels, strict=True)
        ]
    return f'<div style="font-size:11.5px;line-height:1.4">{"".join(lines)}</div>'


def gallery(scene: Scene, rows: Rows, pictures: list[str], size: int) -> str:
    story, tiles = scene.story, []
    style = f"{_CLIPPED};text-align:center;font-size:10px;min-width:0"
    for row, label, picture in zip(
        rows, story.pool.spell(story.labels[rows]), pictures, strict=True
    ):
        colour = [*story.groups.colours, palette.GREY][story.codes[row]]
        face = picture or f"<div>{escape(str(story.pool.ids[row]))}</div>"
        text = escape("unknown" if label is None else _text(label))
        bar = f'<div style="height:3px;background:{colour};filter:{palette.FILTER}"></div>'
        tiles.append(f'<div data-row="{row}" style="{style}">{face}{text}{bar}</div>')
    grid = f"display:grid;grid-template-columns:repeat(auto-fill,minmax({size}px,1fr));gap:4px"
    return f'<div data-gallery style="{grid}">{"".join(tiles)}</div>'


def listing(found: pd.DataFrame, rows: Rows) -> str:
    head = "".join(f"<th>{escape(str(name).replace('_', ' '))}</th>" for name in found)
    body = (
        f'<tr data-row="{row}">'
        + "".join(f"<td>{'' if pd.isna(v) else escape(_text(v)[:60])}</td>" for v in values)
        + "</tr>"
        for row, values in zip(rows, found.itertuples(index=False), strict=True)
    )
    return f"<table data-table><thead><tr>{head}</tr></thead>{''.join(body)}</table>"


def _text(value: Any) -> str:
    return number(value) if isinstance(value, float) else str(value)
