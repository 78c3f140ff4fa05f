"""Recipes compared over seeds. docs/studies.md gives the method."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from aal_dash.core.errors import Error, unknown
from aal_dash.core.goal import LOWER_IS_BETTER
from aal_dash.studies import statistics, wording
from aal_dash.studies.results import Results, load
from aal_dash.studies.statistics import Curve
from aal_dash.viz import frames

AXES = ("bought", "train", "seconds", "round")
_DIFFERENCES = ["recipe", "against", "measure", "seeds", "difference", "low", "high", "better"]


def compare(
    runs: Any,
    *,
    metric: str | None = None,
    x: str = "bought",
    target: float | None = None,
    budgets: Sequence[float] | None = None,
    baseline: str | None = None,
    minimize: bool | None = None,
    level: float = 0.95,
) -> "Comparison":
    """Compare a Study, some Runs, a folder of runs, or the CSV that `aal-dash rounds` printed.

    `x` is the cost: bought, train, seconds or round. `target` defaults to the runs' goal, or else
    to the best level that every recipe reaches, and `baseline` to a recipe that adds at random.
    `minimize` says that lower is better, for a metric of your own.
    """
    return Comparison(load(runs), metric, x, target, budgets, baseline, minimize, level)


class Comparison:
    """`verdict` in words, and `summary`, `differences` and `curves` as DataFrames."""

    def __init__(
        self,
        results: Results,
        metric: str | None = None,
        x: str = "bought",
        target: float | None = None,
        budgets: Sequence[float] | None = None,
        baseline: str | None = None,
        minimize: bool | None = None,
        level: float = 0.95,
    ) -> None:
        self.metric = metric = metric or next(iter(results.metrics), "")
        if metric not in results.metrics:
            raise unknown("metric", metric, results.metrics)
        if x not in AXES or x not in results.table:
            raise unknown("cost", x, [axis for axis in AXES if axis in results.table])
        if not 0.5 <= level < 1:
            raise Error(f"The level is a confidence such as 0.95, not {level}.")
        if not np.isfinite([target or 0, *(budgets if budgets is not None else [])]).all():
            raise Error("A target or a budget must be a finite number.")
        self.x, self.level, self._results = x, level, results
        self._sign = -1 if (metric in LOWER_IS_BETTER if minimize is None else minimize) else 1
        self._runs, self._unfinished = self._curves(results.table), self._curves(results.unfinished)
        if not self._runs:
            raise Error(f"No run has a value of {metric}.")
        if baseline is not None and baseline not in self._runs:
            raise unknown("baseline", baseline, self._runs)
        named = [name for name in (baseline, results.baseline) if name in self._runs]
        self.baseline: str = next(iter(named), None) or next(iter(self._runs))
        self._bands = {name: statistics.band(self._of(name)) for name in self._runs}
        self._span = statistics.span(self._of(*self._runs))
        target = results.targets.get(metric) if target is None else target
        self.target = self._common_level() if target is None else float(target)
        self.budgets = self._round_budgets() if budgets is None else sorted(set(budgets))

    def __repr__(self) -> str:
        shown = (f"{title}\n{t.to_string(index=False)}" for title, t in self._tables().values())
        return "\n\n".join([self.verdict, *shown])

    def _repr_html_(self) -> str:
        from aal_dash.studies.figures import curves
        from aal_dash.viz.paper.sheet import styled

        with styled():
            return wording.html(self, curves(self, 4.5).html())

    @cached_property
    def verdict(self) -> str:
        """A sentence for each pair of recipes, those with the baseline first, and the caveats."""
        return "\n".join([*self._sentences.values(), wording.caveat(self)])

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Each recipe's mean and standard deviation, as far as all its runs reach."""
        parts = [
            pd.DataFrame({self.x: x, "mean": mean, "sd": sd, "runs": len(self._runs[name])})
            for name, (x, mean, sd) in self._bands.items()
        ]
        table = pd.concat(parts, keys=list(self._bands), names=["recipe", None])
        return table.reset_index("recipe").reset_index(drop=True)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row a recipe. Where `reached` is below `runs`, `to_target` is a lower bound."""
        table = pd.DataFrame([self._summarise(name) for name in self._runs])
        base = table.set_index("recipe").loc[self.baseline]
        unknown_ = (table["reached"] < table["runs"]) & (base["reached"] < base["runs"])
        saved = (1 - table["to_target"] / base["to_target"]).mask(unknown_)
        table.insert(list(table).index("area"), "saved", saved)
        verdicts = [self._sentences.get((name, self.baseline), "") for name in self._runs]
        return table.assign(verdict=verdicts)

    @cached_property
    def differences(self) -> pd.DataFrame:
        """`recipe` minus `against`, paired by seed. The intervals hold jointly at `level`."""
        rows = []
        for name, other in self._pairs:
            seeds = sorted(self._runs[name].keys() & self._runs[other].keys())
            both = [self._runs[side][seed] for side in (name, other) for seed in seeds]
            if not seeds or (reach := statistics.span(both))[0] > reach[1]:
                continue
            areas = np.array([curve.area(*reach) for curve in both])
            costs = statistics.capped_costs(both, self.target, self._sign)
            step = float(np.median(np.concatenate([[0], *(np.diff(c.x) for c in both)])))
            for measure, values, grid, good in (
                ("area", areas, _resolution(both), self._sign),
                ("to_target", costs, step, -1),
            ):
                gaps = np.subtract(*values.reshape(2, -1))
                found = statistics.paired(gaps, self.level, 2 * len(self._pairs), grid)
                if values is costs and all(c.cost(self.target, self._sign) == np.inf for c in both):
                    found = statistics.Interval(np.nan, np.nan, np.nan)
                clear = found.low > 0 or found.high < 0
                better = (name if good * found.mean > 0 else other) if clear else ""
                rows.append((name, other, measure, len(seeds), *found, better))
        return pd.DataFrame(rows, columns=_DIFFERENCES)

    @cached_property
    def _pairs(self) -> list[tuple[str, str]]:
        others = [name for name in self._runs if name != self.baseline]
        return [(name, self.baseline) for name in others] + list(combinations(others, 2))

    @cached_property
    def _sentences(self) -> dict[tuple[str, str], str]:
        return {pair: wording.sentence(self, *pair) for pair in self._pairs}

    def _tables(self) -> dict[str, tuple[str, pd.DataFrame]]:
        return wording.tables(self)

    def _of(self, *recipes: str) -> list[Curve]:
        return [curve for name in recipes for curve in self._runs[name].values()]

    def _curves(self, table: pd.DataFrame) -> dict[str, dict[int, Curve]]:
        curves: dict[str, dict[int, Curve]] = {}
        runs: Any = table.dropna(subset=[self.metric, self.x]).groupby(
            ["recipe", "seed"], sort=False
        )
        for (name, seed), run in runs:
            # Heavy deletion can lower `train`. Its cost is the most that it has ever been.
            x = np.maximum.accumulate(run[self.x].to_numpy(float))
            curves.setdefault(name, {})[int(seed)] = Curve(x, run[self.metric].to_numpy(float))
        return curves

    def _summarise(self, name: str) -> dict[str, Any]:
        curves, (x, mean, _) = self._of(name), self._bands[name]
        costs = np.array([curve.cost(self.target, self._sign) for curve in curves])
        row: dict[str, Any] = {"recipe": name, "runs": len(curves), "target": self.target}
        row["reached"] = int(np.isfinite(costs).sum())
        row |= _moments("to_target", np.minimum(costs, [curve.end for curve in curves]))
        row["to_target_median"] = float(np.median(costs))
        row["to_target_of_mean"] = Curve(x, mean).cost(self.target, self._sign)
        row |= _moments("area", [curve.area(*self._span) for curve in curves])
        for budget in self.budgets:
            values = np.array([curve.at(budget) for curve in curves])
            row |= _moments(f"at_{budget:.10g}", values)
            row[f"at_{budget:.10g}_runs"] = int(np.isfinite(values).sum())
        if columns := self._results.counts:
            table, shifts = self._results.table, []
            for _, run in table[table["recipe"] == name].groupby("seed"):
                counts = run[columns].fillna(0).to_numpy(float)
                start, tenth, end = counts[[0, round((len(counts) - 1) / 10), -1]]
                shifts.append([frames.kl(tenth, start), frames.kl(end, tenth)])
            early, late = np.transpose(shifts)
            row |= _moments("shift_early", early) | _moments("shift_late", late)
        return row

    def _common_level(self) -> float:
        """It treats all recipes alike, so choosing it from the data favours none."""
        best = [(self._sign * mean).max(initial=-np.inf) for _, mean, _ in self._bands.values()]
        return statistics.rounded(self._sign * min(best), 3, self._sign)

    def _round_budgets(self) -> list[float]:
        start, end = self._span
        step = statistics.rounded(end / 4, 1)
        step = step if step >= 0.9 * end / 4 else statistics.rounded(end / 4, 2)
        return [at for i in (1, 2, 3, 4) if start <= (at := float(f"{i * step:.6g}")) and step]


def _moments(name: str, values: Any) -> dict[str, float]:
    series = pd.Series(values, dtype=float)
    return {name: float(series.mean()), f"{name}_sd": float(series.std())}


def _resolution(curves: list[Curve]) -> float:
    """Roughly the least by which two areas can differ: the metric's finest step, in one round."""
    steps = np.diff(np.unique(np.concatenate([curve.y for curve in curves])))
    return float(steps.min() / max(len(curve.y) for curve in curves)) if len(steps) else 0.0
