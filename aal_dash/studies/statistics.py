"""What is measured of a learning curve, and how sure a difference between recipes is."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from aal_dash.core.types import Array


@dataclass(frozen=True, eq=False)
class Curve:
    """One run's metric against its cost. `x` never falls."""

    x: Array
    y: Array

    @property
    def end(self) -> float:
        return float(self.x[-1])

    def at(self, budget: float) -> float:
        """The last model that the budget pays for. NaN if the run has not spent that much."""
        paid = np.searchsorted(self.x, budget, side="right")
        return float(self.y[paid - 1]) if paid and budget <= self.end else np.nan

    def cost(self, target: float, sign: int) -> float:
        """Where the target is first met, or infinity. `sign` is -1 if lower is better."""
        met = np.flatnonzero(sign * self.y >= sign * target)
        return float(self.x[met[0]]) if len(met) else np.inf

    def area(self, start: float, end: float) -> float:
        """The area under the curve divided by its span, which is the metric's mean over it."""
        if end <= start:
            return self.at(start)
        x = np.r_[start, self.x[(start < self.x) & (self.x < end)], end]
        return float(np.trapezoid(np.interp(x, self.x, self.y), x) / (end - start))


def span(curves: list[Curve]) -> tuple[float, float]:
    """The stretch that all the curves cover."""
    return max(float(curve.x[0]) for curve in curves), min(curve.end for curve in curves)


def band(curves: list[Curve], points: int = 500) -> tuple[Array, Array, Array]:
    """x, mean and standard deviation, only as far as all the curves reach."""
    start, end = span(curves)
    x = np.unique(np.concatenate([curve.x for curve in curves]))
    x = x[(start <= x) & (x <= end)]
    if len(x) > max(points, *(len(curve.x) for curve in curves)):  # the runs share no grid
        x = np.linspace(start, end, min(points, *(len(curve.x) for curve in curves)))
    y = np.array([np.interp(x, curve.x, curve.y) for curve in curves])
    return x, y.mean(axis=0), y.std(axis=0, ddof=1) if len(y) > 1 else np.full(len(x), np.nan)


def capped_costs(curves: list[Curve], target: float, sign: int) -> Array:
    """Costs that can be compared though some runs never met the target.

    All are capped where the shortest such run ended, since beyond that its cost is unknown.
    """
    costs = np.array([curve.cost(target, sign) for curve in curves])
    ends = [curve.end for curve, cost in zip(curves, costs, strict=True) if cost == np.inf]
    return np.asarray(np.minimum(costs, min(ends, default=np.inf)))


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


def paired(differences: Array, level: float, comparisons: int, step: float = 0) -> Interval:
    """Student's interval for a mean difference, widened by Bonferroni's rule.

    Values on a grid of `step` can agree by rounding alone, so the variance of that is added.
    """
    count, mean = len(differences), float(differences.mean())
    if count < 2:
        return Interval(mean, np.nan, np.nan)
    error = np.sqrt((differences.var(ddof=1) + step**2 / 6) / count)
    half = float(stdtrit(count - 1, 1 - (1 - level) / 2 / comparisons) * error)
    return Interval(mean, mean - half, mean + half)


def rounded(value: float, digits: int, sign: int = 1) -> float:
    """To so many significant digits, downwards, or upwards if `sign` is -1."""
    if not value or not np.isfinite(value):
        return value
    unit = 10 ** (np.floor(np.log10(abs(value))) - digits + 1)
    return float(f"{sign * np.floor(sign * value / unit + 1e-9) * unit:.{digits}g}")
