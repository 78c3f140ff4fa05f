"""Progress bars on standard error, for the terminal and for notebooks."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

from aal_dash.core import progress
from aal_dash.core.goal import LOWER_IS_BETTER, Goal
from aal_dash.core.history import History

_shown: ContextVar[bool] = ContextVar("shown", default=False)
_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


@contextmanager
def stage_bars() -> Iterator[None]:
    """A bar for any stage that turns out to be slow: a download, features, a long fit."""
    if _shown.get():
        yield
        return
    bars: dict[str, Any] = {}

    def close() -> None:
        while bars:
            bars.popitem()[1].close()

    def listen(what: str, done: int, total: int) -> None:
        if total and (what not in bars or done < bars[what].n):
            close()
            kept = what.startswith("Downloading")
            bars[what] = tqdm(
                desc=what, total=total, delay=0 if kept else 3, leave=kept, bar_format=_FORMAT
            )
        if total:
            bars[what].update(min(done, total) - bars[what].n)
        if done >= total:
            close()

    token = _shown.set(True)
    try:
        with progress.listening(listen):
            yield
    finally:
        _shown.reset(token)
        close()


class GoalBar:
    """How far a run is towards whichever of its limits is nearest."""

    def __init__(self, goal: Goal, history: History) -> None:
        self.goal = goal
        self.bar = tqdm(total=1, initial=self._share(history), bar_format=_FORMAT, miniters=0)

    def show(self, history: History) -> None:
        columns = history.closed().columns()
        del columns["seconds"]
        words = (
            f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}"
            for name, value in list(columns.items())[:4]
        )
        self.bar.set_description_str(", ".join(words), refresh=False)
        self.bar.update(max(0, self._share(history) - self.bar.n))

    def close(self) -> None:
        self.bar.close()

    def _share(self, history: History) -> float:
        goal, shares = self.goal, [history.bought / len(history.pool)]
        shares += [len(history.rounds) / goal.rounds] if goal.rounds else []
        shares += [history.bought / goal.budget] if goal.budget else []
        if history.rounds:
            now = history.closed().columns()
            rising = {
                c: target
                for c, target in goal.until.items()
                if c not in LOWER_IS_BETTER and target > 0
            }
            shares += [(now[column] or 0) / target for column, target in rising.items()]
        return min(0.9999, max(shares))  # tqdm complains of sums that round to more than 1
