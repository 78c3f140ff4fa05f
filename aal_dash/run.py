"""A run: one recipe with one seed, kept in a folder."""

import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from aal_dash import folder as folders
from aal_dash import layouts, recipes, tasks
from aal_dash.answers import Labels, check_answers
from aal_dash.bars import stage_bars
from aal_dash.core import usercode
from aal_dash.core.errors import Error, unknown
from aal_dash.core.events import Changed, Told
from aal_dash.core.goal import Goal
from aal_dash.core.store import Log, read_header
from aal_dash.core.task import Task
from aal_dash.core.types import Place
from aal_dash.launch import launch
from aal_dash.loop.metrics import Metric
from aal_dash.loop.recipe import Recipe
from aal_dash.runner import Runner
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
        if not isinstance(task, str | PathLike | Task | None):
            raise Error("A task is a built-in task's name, or aal_dash.Arrays(x, y) for your own.")
        stored = read_header(self.folder) if Log.exists(self.folder) else None
        source, loaded = stored.source if stored else None, None
        if task is not None or subset is not None or not stored:
            with stage_bars():
                loaded = tasks.as_task(task or (source or {}).get("name", "digits"), subset, source)
        if loaded and not stored:
            chosen = recipes.edit(recipes.resolve(recipe or "auto", loaded.shape), set or {})
            chosen = folders.settled(chosen, None, device)
            folders.create(self.folder, loaded, chosen, seed, metrics or {})

        self._log = log = Log(self.folder)
        self._runner = runner = Runner(log, folders.same_metrics(log, metrics), device)
        if loaded:
            runner.task = tasks.check_same(loaded, log)
        if seed not in (None, self.seed):
            raise Error(f"The run in {folder} has the seed {self.seed}, not {seed}.")
        if recipe is not None or set:
            base = folders.stored_base(log, recipe) if stored else None
            base = base or recipes.resolve(recipe or "auto", runner.task.shape)
            asked = folders.settled(recipes.edit(base, set or {}), log, device)
            if log.read().moves:
                folders.same_recipe(log, asked)
            elif asked.but(name=self.recipe.name).dump() != self.recipe.dump():
                self._adopt(asked)  # nothing is picked yet, so a faulty recipe can still be mended
            runner.given.append((0, asked))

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
        self._log.read()
        return self._runner.recipe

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
            self._runner.ask(shift)
        return tables.pending(self._log.history)

    def tell(self, labels: Labels) -> None:
        """Store labels: a mapping or Series by id, or a DataFrame with `id` and `label`."""
        with locked(self.folder):
            if answers := check_answers(labels, self._log.read()):
                self._log.append(Told(answers=answers))

    def step(self) -> Round | None:
        """One more round, even past the goal. None if the pool or the budget is used up."""
        with self._working() as shift:
            if self._runner.step(shift):
                return Round(self._log.history, self._runner.task)
        warnings.warn(f"No round was run: {shift.outcome.message or 'paused'}.", stacklevel=2)
        return None

    def advance(self, rounds: int | None = None, budget: int | None = None, **until: float) -> None:
        """Run to a goal here, such as `advance(budget=500)` or `advance(coverage=0.3)`.

        The limits are totals, and the first that is met stops the run. With none, it goes on to
        the last goal it was given, or else to the recipe's.
        """
        goal = self._goal(rounds, budget, until)
        with self._working() as shift:
            self._runner.advance(shift, goal)

    def start(self, rounds: int | None = None, budget: int | None = None, **until: float) -> None:
        """As `advance`, but in a worker process that outlives this one. Returns at once."""
        goal, recipe = self._goal(rounds, budget, until), self.recipe
        model = getattr(recipe.learner, "model", "")
        for code in (*recipe.scores(), model, *self._runner.metrics.values()):
            if usercode.reference(code).startswith(usercode.LOCAL):
                raise Error(
                    f"A worker cannot import {usercode.short_name(code)!r}, which exists only in "
                    "this process. Move it into a module, or call advance() instead."
                )
        launch(self.folder, goal=goal.limits(), device=self._runner.device)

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
            self._runner.notify()
        if status.state == "failed":
            raise Error(status.message)

    def change(self, set: Mapping[str, Any] | None = None, **fields: Any) -> None:
        """Change the recipe from the next round on, and record that in the log.

        For example `change(add=Top("entropy", 20))`, `change(add="random", delete=None)` or
        `change({"learner.batch": 32})`.
        """
        changed = recipes.edit(self.recipe, {**(set or {}), **fields})
        changed = folders.settled(changed, self._log, self._runner.device)
        # By the objects, not by their stored names: two lambdas have the same name.
        if changed.but(name=self.recipe.name) != self.recipe:
            self._adopt(changed)

    def fork(
        self,
        folder: Place,
        round: int | None = None,
        set: Mapping[str, Any] | None = None,
        **fields: Any,
    ) -> "Run":
        """A new run that shares this one's history to `round`, with changes as for `change`.

        Without changes it goes on exactly as this run did. Repeating a fork opens it.
        """
        runner, path = self._runner, Path(folder).expanduser().absolute()
        round = self._log.read().closed(round).round
        events = self._log.events_through(round)
        then = runner.with_objects(self._log.recipe_after(events), len(events))
        recipe = recipes.edit(then, {**(set or {}), **fields})
        recipe = folders.settled(recipe, self._log, runner.device)
        recipe.check(runner.task.shape)
        events += [Changed(recipe=recipe.dump())] if recipe != then else []
        folders.fork(self._log, path, round, events)
        fork = Run(path, runner.task, metrics=runner.metrics, device=runner.device)
        fork._runner.given += [*runner.given, (len(events), recipe)]
        return fork

    def relayout(self, features: Literal["inputs", "pretrained", "model"]) -> None:
        """Draw the PCA and t-SNE maps again from other features. `model` is the newest round's."""
        with stage_bars():
            if features != "model":
                layouts.compute(self._log, self._runner.task, features, self._runner.device)
                return
            with self._working():
                history = self._log.history
                round = history.closed().round
                model = self._runner.loop.recall(history, round).model
                embedded = model.embed(np.arange(len(history.pool)))
            layouts.store(self.folder, embedded, f"the model's features at round {round}")

    def _adopt(self, recipe: Recipe) -> None:
        recipe.check(self._runner.task.shape)
        with locked(self.folder):
            self._log.read()
            self._log.append(Changed(recipe=recipe.dump()))
        self._runner.given.append((self._log.history.position, recipe))

    def _goal(self, rounds: int | None, budget: int | None, until: Any) -> Goal:
        for column in until:
            if column not in self._log.columns:
                raise unknown("column", column, self._log.columns)
        return Goal(rounds=rounds, budget=budget, until=until)

    @contextmanager
    def _working(self) -> Iterator[Shift]:
        try:
            with stage_bars(), working(self.folder) as shift:
                self._log.read()
                yield shift
        finally:
            self._runner.notify()
