"""What `Run.step` returns: one round, which displays in a terminal or a notebook."""

from html import escape
from typing import Any

import pandas as pd

from aal_dash.core.history import History
from aal_dash.core.task import Task
from aal_dash.viz import cards, palette, tables
from aal_dash.viz.words import number, plain

SHOWN = 32  # items of each reason; the rest are counted, and all are in the DataFrames


class Round:
    """`round`, `bought`, `train` and `metrics`, with `added` and `deleted` as DataFrames."""

    def __init__(self, history: History, task: Task) -> None:
        closed = history.closed()
        self.round, self.bought, self.train = closed.round, closed.bought, closed.train
        self.metrics = dict(closed.metrics)
        picks = tables.picks(history, self.round).drop(columns="round")
        self.added, self.deleted = (
            picks[picks.action == action].drop(columns="action").reset_index(drop=True)
            for action in ("add", "delete")
        )
        self._notes = list(history.notes.get(self.round, []))
        self._before = history.closed(-2).metrics if self.round else {}
        self._task = task
        molecules = any(task.smiles) or "smiles" in getattr(task.details, "columns", ())
        self._pictured = task.inputs().images or molecules

    def __repr__(self) -> str:
        metrics = "".join(f", {name} {number(value)}" for name, value in self.metrics.items())
        return (
            f"<Round {self.round}: added {len(self.added)}, deleted {len(self.deleted)}, "
            f"bought {self.bought}, train {self.train}{metrics}>"
        )

    def _repr_html_(self) -> str:
        figures = [("Round", str(self.round)), ("Bought", f"{self.bought:,}")]
        figures += [("Train", f"{self.train:,}")]
        figures += [(plain(name), self._metric(name)) for name in self.metrics]
        parts = [
            _row(
                f'<div style="margin-right:18px"><small>{escape(name)}</small><br>'
                f'<b style="font-size:1.3em">{value}</b></div>'
                for name, value in figures
            )
        ]
        parts += [f"<p>{escape(note)}</p>" for note in self._notes]
        for verb, mark, colour, picks in (
            ("Added", "▲", palette.ADDED, self.added),
            ("Deleted", "✕", palette.DELETED, self.deleted),
        ):
            for reason, group in picks.groupby("reason", sort=False):
                parts.append(
                    f'<div style="margin:10px 0 4px"><b style="color:{colour}">{mark}</b> '
                    f"<b>{verb} {len(group):,}</b>: {escape(str(reason))}</div>"
                )
                cards = [self._card(pick) for pick in group.head(SHOWN).to_dict("records")]
                more = [f"<div>and {len(group) - SHOWN:,} more</div>"] * (len(group) > SHOWN)
                parts.append(_row(cards + more))
        # Jupyter would typeset text between two dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def _metric(self, name: str) -> str:
        value, before = self.metrics[name], self._before.get(name)
        if value is None or before is None:
            return number(value)
        change = f"{'+' if value >= before else '−'}{number(abs(value - before))}"
        return f'{number(value)} <small style="font-weight:400;opacity:.7">{change}</small>'

    def _card(self, pick: dict[Any, Any]) -> str:
        task, label = self._task, pick["label"]
        image = cards.picture(task, task.pool.rows[pick["id"]], 56) if self._pictured else ""
        label = label if isinstance(label, str) else number(label)
        lines = [f"<b>{escape(label)}</b>", f'<span style="opacity:.7">{escape(pick["id"])}</span>']
        lines += [] if pd.isna(pick["score"]) else [f"score {pick['score']:.5g}"]
        return (
            '<div style="font-size:11px;line-height:1.35;text-align:center;padding:4px;'
            f'border:1px solid #8884;border-radius:4px">{image}{"<br>".join(lines)}</div>'
        )


def _row(cells: Any) -> str:
    style = "display:flex;flex-wrap:wrap;gap:4px;align-items:center"
    return f'<div style="{style}">{"".join(cells)}</div>'
