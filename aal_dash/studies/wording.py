"""A comparison in words, and as the tables that people read."""

from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from aal_dash.viz.words import metric_label, number, plain

if TYPE_CHECKING:
    from aal_dash.studies.comparison import Comparison

UNITS = {"bought": "labels", "train": "training items", "seconds": "seconds", "round": "rounds"}


def metric_name(comparison: "Comparison") -> str:
    name = plain(comparison.metric)
    return name if name.isupper() or name == comparison.metric else name.lower()


def metric_title(comparison: "Comparison") -> str:
    pool, metric = comparison._results.pool, comparison.metric
    return metric_label(pool, metric) if pool else plain(metric)


def measures(comparison: "Comparison") -> dict[str, str]:
    """What the differences are of."""
    cost = f"{UNITS[comparison.x].capitalize()} to {comparison.target:g}"
    return {"area": f"Mean {metric_name(comparison)}", "to_target": cost}


def sentence(comparison: "Comparison", name: str, other: str) -> str:
    table = comparison.differences
    rows = table[(table["recipe"] == name) & (table["against"] == other)].to_dict("records")
    if not rows:
        return f"{name} and {other} have no seed and stretch in common, so they cannot be compared."
    area, cost = rows
    if area["seeds"] < 2:
        return f"One seed cannot tell {name} from {other}. Run at least 2, and better 10."
    metric, unit = metric_name(comparison), UNITS[comparison.x]
    goal = f"to reach {metric} {comparison.target:g}"
    winners = {area["better"], cost["better"]} - {""}
    if not winners:
        return (
            f"No clear difference between {name} and {other} over {area['seeds']} seeds: "
            f"mean {metric} differs by {_signed(area, 1, True)}."
        )
    if len(winners) == 2:
        return (
            f"Mixed: {area['better']} has the better mean {metric}, but {cost['better']} needs "
            f"fewer {unit} {goal}, over {area['seeds']} seeds."
        )
    winner = winners.pop()
    side, loser, reasons = *((1, other) if winner == name else (-1, name)), []
    if area["better"]:
        way = "higher" if comparison._sign > 0 else "lower"
        reasons += [f"its mean {metric} is {way} by {_signed(area, side * comparison._sign)}"]
    if cost["better"]:
        curves = comparison._of(loser)
        missed = any(c.cost(comparison.target, comparison._sign) == np.inf for c in curves)
        reasons += [f"it needs {'at least ' * missed}{_signed(cost, -side)} fewer {unit} {goal}"]
    return f"{winner} is better than {loser} over {area['seeds']} seeds: {', and '.join(reasons)}."


def caveat(comparison: "Comparison") -> str:
    count, parts = 2 * len(comparison._pairs), []
    if count:
        parts += [f"Intervals hold jointly at {comparison.level * 100:g}% for {count} comparisons."]
    else:
        parts += [f"There is only {comparison.baseline}, and nothing to compare it with."]
    if waiting := comparison._results.waiting:
        left_out = ", and left out of the means and tables" * bool(comparison._unfinished)
        parts += [
            f"Provisional: {waiting} run{'s are' if waiting > 1 else ' is'} unfinished{left_out}."
        ]
    if free := comparison._results.free:
        parts += [f"The free validation labels of {', '.join(free)} are not counted as bought."]
    return " ".join(parts)


def tables(comparison: "Comparison") -> dict[str, tuple[str, pd.DataFrame]]:
    """By file name: a title, and cells as text. The first three are the paper's tables."""
    rows, metric, unit = (
        comparison.summary.to_dict("records"),
        metric_name(comparison),
        comparison.x,
    )
    base = next(row for row in rows if row["recipe"] == comparison.baseline)
    start, end = comparison._span

    def table(**columns: Any) -> pd.DataFrame:
        cells = {name: [cell(row) for row in rows] for name, cell in columns.items()}
        return pd.DataFrame({"Recipe": [row["recipe"] for row in rows], **cells})

    def at(budget: float) -> Any:
        key = f"at_{budget:.10g}"
        return lambda row: (
            _spread(row, key)
            + (f" ({row[key + '_runs']} runs)" if 0 < row[key + "_runs"] < row["runs"] else "")
        )

    found = {
        "table-1": (
            f"{plain(unit)} to reach {metric} {comparison.target:g}",
            table(
                Reached=lambda row: f"{row['reached']} of {row['runs']}",
                Mean=lambda row: f"> {_amount(row['to_target'])}" if _short(row) else _cost(row),
                Median=lambda row: _amount(row["to_target_median"]),
                **{
                    "Mean curve": lambda row: _amount(row["to_target_of_mean"]),
                    "Saved": lambda row: _saved(row, base),
                },
            ),
        ),
        "table-2": (
            f"{plain(comparison.metric)} by {plain(unit).lower()}, and its mean (the area) from "
            f"{_amount(start)} to {_amount(end)}",
            table(
                **{_amount(budget): at(budget) for budget in comparison.budgets},
                Area=lambda row: _spread(row, "area"),
            ),
        ),
    }
    if comparison._results.counts:
        shifts = {"0–10%": "shift_early", "10–100%": "shift_late"}
        found["table-3"] = (
            "KL shift of the training set between shares of the run, in nats",
            table(**{n: lambda row, key=key: _spread(row, key, 4) for n, key in shifts.items()}),
        )
    if len(comparison.differences):
        found["table-differences"] = (
            f"Paired differences, with joint {comparison.level * 100:g}% intervals",
            _differences(comparison),
        )
    return found


def html(comparison: "Comparison", picture: str = "") -> str:
    *sentences, last = map(escape, comparison.verdict.split("\n"))
    parts = [*(f"<p>{text}</p>" for text in sentences), f"<p><small>{last}</small></p>", picture]
    for title, table in comparison._tables().values():
        parts += [f"<p><b>{escape(title)}</b></p>", table.to_html(index=False, border=0)]
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _differences(comparison: "Comparison") -> pd.DataFrame:
    rows = comparison.differences.to_dict("records")
    pairs = list(zip(rows[::2], rows[1::2], strict=True))
    cells = [
        [f"{a['recipe']} − {a['against']}", a["seeds"], _signed(a, 1, True), _signed(b, 1, True)]
        for a, b in pairs
    ]
    return pd.DataFrame(cells, columns=["Pair", "Seeds", *measures(comparison).values()])


def _signed(row: dict[Any, Any], side: int, plus: bool = False) -> str:
    """A difference and its interval, seen from one side."""
    if np.isnan(row["difference"]):
        return "neither reached"
    mean, (low, high) = side * row["difference"], sorted([side * row["low"], side * row["high"]])
    size = np.nanmax(np.abs([mean, (high - low) / 2]))
    digits = int(np.clip(1 - np.floor(np.log10(size)), 0, 8)) if size else 0
    mean, low, high = (f"{value + 0.0:{'+' * plus},.{digits}f}" for value in (mean, low, high))
    return (f"{mean} ({low} to {high})" if row["seeds"] > 1 else mean).replace("-", "−")


def _short(row: dict[Any, Any]) -> bool:
    return bool(row["reached"] < row["runs"])


def _saved(row: dict[Any, Any], base: dict[Any, Any]) -> str:
    if row is base or np.isnan(row["saved"]):
        return "baseline" if row is base else "unknown"
    bound = "> " if _short(base) else "< " if _short(row) else ""
    return f"{bound}{row['saved']:.0%}".replace("-", "−")


def _amount(value: float) -> str:
    if value == np.inf:
        return "not reached"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _cost(row: dict[Any, Any]) -> str:
    mean, sd = row["to_target"], row["to_target_sd"]
    spread = f"{sd:,.0f}" if mean >= 100 else _amount(sd)
    return _amount(mean) + ("" if np.isnan(sd) else f" ± {spread}")


def _spread(row: dict[Any, Any], key: str, digits: int = 3) -> str:
    mean, sd = row[key], row[f"{key}_sd"]
    if np.isnan(mean):
        return "n/a"
    if abs(mean) > 1:
        digits = len(number(mean + 1e-9).partition(".")[2])
    return f"{mean:,.{digits}f}" + ("" if np.isnan(sd) else f" ± {sd:,.{digits}f}")
