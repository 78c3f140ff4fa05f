"""A run: one recipe with one seed, kept in a folder."""

import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd

from aal_dash import folder as folders
from aal_dash import recipes, tasks
from aal_dash.answers import Labels, check_answers
from aal_dash.bars import GoalBar, stage_bars
from aal_dash.checkpoints import FolderCheckpoints
from aal_dash.core import progress, usercode
from aal_dash.core.errors import Error, unknown
from aal_dash.core.events import Changed, Stopped, Told
from aal_dash.core.goal import Goal
from aal_dash.core.history import History
from aal_dash.core.protocols import WarmLearner
from aal_dash.core.store import Log
from aal_dash.core.task import Task
from aal_dash.core.types import Place
from aal_dash.launch import launch
from aal_dash.loop.metrics import Metric, measure
from aal_dash.loop.recipe import Recipe
from aal_dash.loop.step import Loop, exhausted, simulate
from aal_dash.status import Shift, Status, locked, read_status, request_pause, working
from aal_dash.viz import tables
from aal_dash.viz.round import Round


class Run:
    """Create the run in `folder`, or open the one that is there.

    A new run defaults to the task `digits`, the recipe `auto` and a drawn seed. For an existing
    run, whatever is given must agree with what is stored. `set` changes the recipe's fields, and
    `metrics` adds columns, each a function of the true labels and the predictions.
    """

    def __init__(
        self,
        folder: Place,
        task: str | Task | None = None,
        recipe: Recipe | Place | None = None,
        seed: int | None = None,
        *,
        set: Mapping[str, Any] | None = None,
        subset: int | None = None,
        metrics: Mapping[str, Metric | str] | None = None,
        device: str | None = None,
    ) -> None:
        self.folder = Path(folder).expanduser().absolute()
        self._device, self._given = device, list[Recipe]()
        exists = Log.exists(self.folder)
        if task is not None or subset is not None or not exists:
            stored = (Log(self.folder).header.source or {}) if exists else {}
            with stage_bars():
                self._task = tasks.as_task(
                    task or stored.get("name", "digits"),
                    stored.get("subset") if subset is None else subset,
                )
        if not exists:
            chosen = recipes.edit(recipes.resolve(recipe or "auto", self._task.shape), set or {})
            folders.create(self.folder, self._task, chosen, seed, metrics or {})

        self._log = log = Log(self.folder)
        if "_task" in vars(self):
            tasks.check_same(self._task, log)
        if seed not in (None, self.seed):
            raise Error(f"The run in {folder} has the seed {self.seed}, not {seed}.")
        if recipe is not None or set:
            base = folders.stored_base(log, recipe) if exists else None
            base = base or recipes.resolve(recipe or "auto", self._task.shape)
            self._given.append(recipes.edit(base, set or {}))
            folders.same_recipe(log, self._given[0])
        if metrics is not None and metrics.keys() != log.header.metrics.keys():
            raise Error(f"The run in {folder} has its own metrics {list(log.header.metrics)}.")
        self._metrics = {name: (metrics or log.header.metrics)[name] for name in log.header.metrics}

    def __repr__(self) -> str:
        history = self._log.read()
        return (
            f"<Run {self.folder.name}: {history.pool.title}, {self.recipe.name}, seed {self.seed}; "
            f"{len(history.rounds)} rounds, {history.bought:,} bought; {self.status}>"
        )

    @property
    def seed(self) -> int:
        return self._log.header.seed

    @property
    def recipe(self) -> Recipe:
        """The recipe as it is now, fully resolved."""
        stored = Recipe(**self._log.read().recipe)
        # The log only names the user's objects, so a recipe that holds them is preferred.
        given = (recipe.but(name=stored.name) for recipe in reversed(self._given))
        return next((recipe for recipe in given if recipe.dump() == stored.dump()), stored)

    @property
    def status(self) -> Status:
        """Its `state` is starting, running, paused, finished or failed; its `message` says more."""
        return read_status(self.folder).given(self._log.read().stopped)

    @property
    def rounds(self) -> pd.DataFrame:
        return tables.rounds(self._log)

    @property
    def picks(self) -> pd.DataFrame:
        return tables.picks(self._log.read())

    def ask(self) -> pd.DataFrame:
        """The items that wait for labels. If none does, close the round and pick the next batch."""
        with self._working() as shift:
            while not self._history.pending:
                if self._history.asked:
                    self._fit()
                elif self._stops(shift, Goal(budget=self._goal.budget)):
                    break
                else:
                    self._ask()
        return tables.pending(self._history)

    def tell(self, labels: Labels) -> None:
        """Store labels: a mapping or Series by id, or a DataFrame with `id` and `label`."""
        with locked(self.folder):
            if answers := check_answers(labels, self._log.read()):
                self._log.append(Told(answers=answers))

    def step(self) -> Round | None:
        """One more round, even past the goal. None if the pool or the budget is used up."""
        with self._working() as shift:
            if not self._stops(shift, Goal(budget=self._goal.budget)):
                self._step()
                return Round(self._history, self._task)
            warnings.warn(f"No round was run: {shift.outcome.message}.", stacklevel=2)
        return None

    def advance(self, rounds: int | None = None, budget: int | None = None, **until: float) -> None:
        """Run to a goal here, such as `advance(budget=500)` or `advance(coverage=0.3)`.

        The limits are totals, and the first that is met stops the run. With none, it goes on to
        the last goal it was given, or else to the recipe's.
        """
        goal = self._checked_goal(rounds, budget, until)
        with self._working() as shift:
            if goal and goal != self._goal:
                self._log.append(Changed(goal=goal.dump()))
            goal = self._goal
            if self._stops(shift, goal):
                return
            with closing(GoalBar(goal, self._history)) as bar:
                while not (self._stops(shift, goal) or shift.should_pause()):
                    self._step()
                    bar.show(self._history)

    def start(self, rounds: int | None = None, budget: int | None = None, **until: float) -> None:
        """As `advance`, but in a worker process that outlives this one. Returns at once."""
        goal = self._checked_goal(rounds, budget, until)
        named = [*self.recipe.code(), *self._metrics.values()]
        if local := [c for c in named if usercode.reference(c).startswith(usercode.LOCAL)]:
            raise Error(
                f"A worker cannot import {usercode.short_name(local[0])!r}, which exists only in "
                "this process. Move it into a module, or call advance() instead."
            )
        launch(self.folder, goal=goal.limits(), device=self._device)

    def pause(self) -> None:
        """Ask whichever worker has this run to stop, and return at once."""
        request_pause(self.folder)

    def wait(self, timeout: float | None = None) -> None:
        """Block until no worker has this run. If the worker failed, raise its error."""
        began = time.monotonic()
        while (status := read_status(self.folder)).busy:
            if timeout is not None and time.monotonic() - began > timeout:
                raise TimeoutError(f"The run is still {status}.")
            time.sleep(0.1)
        if status.state == "failed":
            raise Error(status.message)

    @cached_property
    def _task(self) -> Task:
        with stage_bars():
            return tasks.task_of(self._log)

    @cached_property
    def _loop(self) -> Loop:
        progress.report("Preparing the learner")
        from aal_dash import learners  # here, so that reading a run never loads torch

        inputs = self._task.inputs()
        learner = learners.build(self.recipe.learner, inputs, self._device)
        checkpoints = None
        if isinstance(learner, WarmLearner):
            checkpoints = FolderCheckpoints(self.folder, learner)
        scorer = partial(measure, self._task, self._metrics)
        return Loop(inputs, learner, self.seed, scorer, checkpoints)

    @property
    def _goal(self) -> Goal:
        return Goal(**self._history.goal or self._history.recipe["goal"])

    def _checked_goal(self, rounds: int | None, budget: int | None, until: Any) -> Goal:
        for column in until:
            if column not in self._log.columns:
                raise unknown("column", column, self._log.columns)
        return Goal(rounds=rounds, budget=budget, until=until)

    @contextmanager
    def _working(self) -> Iterator[Shift]:
        with stage_bars(), working(self.folder) as shift:
            self._log.read()
            yield shift

    @property
    def _history(self) -> History:
        return self._log.history

    def _stops(self, shift: Shift, goal: Goal) -> bool:
        """Whether the run ends here, in which case the reason is stored. An open round goes on."""
        history = self._history
        reason = None if history.asked else goal.met(history) or exhausted(history)
        if reason:
            if history.stopped != reason:
                self._log.append(Stopped(reason=reason))
            shift.outcome = Status(state="finished", message=reason)
        return bool(reason)

    def _step(self) -> None:
        """Each part is stored before the next begins, so this also finishes a broken round."""
        if not self._history.asked:
            self._ask()
        if pending := list(self._history.pending):
            self._log.append(simulate(self._task.pool, pending))
        self._fit()

    def _ask(self) -> None:
        asked = self._loop.ask(self._history, self.recipe, self._goal.budget)
        self._log.append(asked)
        for note in asked.notes:
            warnings.warn(note, stacklevel=2)

    def _fit(self) -> None:
        self._log.append(self._loop.fit(self._history))
