"""When a run stops."""

from typing import Any

from pydantic import PositiveInt

from aal_dash.core.history import History
from aal_dash.core.record import Record

LOWER_IS_BETTER = {"rmse", "cv_rmse"}


class Goal(Record):
    """Totals for the whole run. The first one that is met stops it."""

    rounds: PositiveInt | None = None
    budget: PositiveInt | None = None
    until: dict[str, float] = {}

    def __bool__(self) -> bool:
        return bool(self.rounds or self.budget or self.until)

    def __str__(self) -> str:
        limits = [f"{column} {target:g}" for column, target in self.until.items()]
        limits += [f"{self.budget:,} labels"] if self.budget else []
        limits += [f"{self.rounds:,} rounds"] if self.rounds else []
        return " or ".join(limits) or "the end of the pool"

    def limits(self) -> dict[str, Any]:
        """As the arguments of `Run.advance`."""
        return {"rounds": self.rounds, "budget": self.budget, **self.until}

    def met(self, history: History) -> str | None:
        """Why the run should stop, if it should."""
        for column, target in self.until.items():
            if any(reaches(closed.columns(), column, target) for closed in history.rounds):
                return f"{column} reached {target:g}"
        if self.budget and history.bought >= self.budget:
            return f"the budget of {self.budget:,} labels is spent"
        if self.rounds and len(history.rounds) >= self.rounds:
            return f"{self.rounds:,} round{'s are' if self.rounds > 1 else ' is'} done"
        return None


def reaches(columns: dict[str, Any], column: str, target: float) -> bool:
    value = columns.get(column)
    if value is None:
        return False
    return bool(value <= target if column in LOWER_IS_BETTER else value >= target)
