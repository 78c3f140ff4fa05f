"""Every view as a function of a run and a round, by default its newest.

Each returns a HoloViews object, so `.opts(...)` restyles it, and `+` and `*` compose it.
"""

from collections.abc import Sequence
from os.path import commonpath
from typing import Any, Literal

from aal_dash import layouts
from aal_dash.bars import stage_bars
from aal_dash.core.errors import Error, unknown
from aal_dash.core.history import History
from aal_dash.run import Run
from aal_dash.ui.notebook import load_extension
from aal_dash.viz import frames, screen

__all__ = ["bars", "curve", "grid", "network", "scatter", "shift"]


def scatter(
    run: Run,
    round: int | None = None,
    layout: Literal["pca", "tsne"] = "tsne",
    so_far: bool = False,
) -> Any:
    """The pool pale, the training set by class, and what the round added and deleted.

    With `so_far`, the marks are all that was added and deleted up to the round.
    """
    history, round = _at(run, round)
    with stage_bars():
        return screen.scatter(history, layouts.ensure(run._log, layout), round, so_far)


def grid(run: Run, round: int | None = None, reasons: str | Sequence[str] | None = None) -> Any:
    """The picks on the ranked affinity grid. `reasons`: greedy, uncertain, other, deleted."""
    every = [*frames.REASONS, "deleted"]
    reasons = every if reasons is None else [reasons] if isinstance(reasons, str) else reasons
    for reason in reasons:
        if reason not in every:
            raise unknown("reason", reason, every)
    return screen.grid(*_at(run, round), reasons)


def network(run: Run, round: int | None = None) -> Any:
    """Deletion origins: an arc from each deleting round back to the round that had added."""
    return screen.network(*_at(run, round))


def bars(run: Run, round: int | None = None) -> Any:
    """The classes or value bins of the training set, against their shares of the pool."""
    return screen.bars(*_at(run, round))


def shift(run: Run, round: int | None = None) -> Any:
    """The KL divergence of each round's training set from round 0's, and from the pool."""
    return screen.shift(*_at(run, round))


def curve(
    run: Run | Sequence[Run], round: int | None = None, metric: str | None = None, x: str = "bought"
) -> Any:
    """The learning curve of one run or several. `metric` and `x` are columns of `run.rounds`."""
    runs, lines = [run] if isinstance(run, Run) else list(run), {}
    if not runs:
        raise Error("A learning curve needs at least one run.")
    shared = commonpath([each.folder.parent for each in runs])
    metric = metric or runs[0]._log.read().pool.metrics[0]
    for each in runs:
        for column in (metric, x):
            if column not in each._log.columns:
                raise unknown("column", column, each._log.columns)
        lines[each.folder.relative_to(shared).as_posix()] = _at(each, round)
    return screen.curve(lines, metric, x)


def _at(run: Run, round: int | None) -> tuple[History, int]:
    load_extension()
    history = run._log.read()
    return history, history.closed(round).round
