"""A run: one recipe with one seed, kept in a folder."""

import sys
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from aal_dash import folder as folders
from aal_dash import layouts, recipes, steering, tasks
from aal_dash.bars import stage_bars
from aal_dash.campaigns import answers, batches, growth, results
from aal_dash.campaigns.oracle import Oracle
from aal_dash.core import usercode
from aal_dash.core.errors import Error, unknown
from aal_dash.core.events import Changed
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
    `metrics` adds columns, each a function of the true labels and the predictions. A campaign's
    `oracle` is a function from an item, as a Series, to its label. A simulation's oracle is wrong
    on the share `noise` of the items.
    """

    def __init__(
        self,
        folder: Place,
        task: Place | Task | None = None,
        recipe: Recipe | Place | None = None,
        seed: int | None = None,
        *,
        set: Mapping[str, Any] | None = None,
        subset: int | None = None,
        noise: float | None = None,
        metrics: Mapping[str, Metric | str] | None = None,
        device: str | None = None,
        oracle: Oracle | str | None = None,
    ) -> None:
        self.folder = Path(folder).expanduser().absolute()
        if not isinstance(task, str | PathLike | Task | None):
            raise Error(
                "A task is a name, a path, or made by Table, Pairs, Images or Arrays(x, y)."
            )
        stored = read_header(self.folder) if Log.exists(self.folder) else None
        source, loaded = stored.source if stored else None, None
        if not stored or any(given is not None for given in (task, subset, noise)):
            with stage_bars():
                named = task or (source or {}).get("name", "digits")
                loaded = tasks.as_task(named, subset, noise, source)
        pool = loaded.pool if loaded else Log(self.folder).pool if set or oracle else None
        if oracle and not (pool and pool.campaign):
            raise Error("A simulation has its labels. An oracle is for a campaign.")
        if set and "batch" in set and pool and pool.campaign:  # its first plate is as any other
            set = {"start": set["batch"], **set}
        if loaded and not stored:
            chosen = recipes.edit(recipes.resolve(recipe or "auto", loaded.shape), set or {})
            chosen = folders.settled(chosen, None, device)
            folders.create(self.folder, loaded, chosen, seed, metrics or {})

        self._log = log = Log(self.folder)
        self._runner = runner = Runner(log, folders.same_metrics(log, metrics), device)
        if loaded:
            runner.first_task = tasks.check_same(loaded, log)
        runner.oracle = usercode.load(oracle)
        if seed not in (None, self.seed):
            raise Error(f"The run in {folder} has the seed {self.seed}, not {seed}.")
        if recipe is not None or set:
            base = folders.stored_base(log, recipe) if stored else None
            base = base or recipes.resolve(recipe or "auto", runner.first_task.shape)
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

    @property
    def labels(self) -> pd.DataFrame:
        """Every answer in the order told, with its outcome and each item's label as it is now."""
        return tables.labels(self._log)

    def ask(
        self,
        batch: int | None = None,
        *,
        more: bool = False,
        stock: Place | pd.DataFrame | Iterable[Any] | None = None,
        targets: int | Iterable[str] | None = None,
        plate: int | None = None,
        controls: str | Iterable[str | int] = (),
    ) -> pd.DataFrame:
        """The items that wait for labels. If none does, or with `more`, a new batch.

        `stock` limits it to some ids or drugs, and `targets` to some names or to so many. `plate`
        is 96 or 384, and `controls` are the wells, rows or columns to keep free.
        """
        self._log.read()
        order = batches.order(self._runner.task, batch, stock, targets, plate, controls)
        with self._working() as shift:
            rows = self._runner.ask(shift, order, more)
        if not rows and self._log.pool.campaign:
            why = shift.outcome.message or "the rest of the pool or of the budget is pending"
            warnings.warn(f"There is nothing to ask for: {why}.", stacklevel=2)
        return tables.batch(self._log.history, self._runner.task, rows)

    def tell(
        self,
        labels: results.Labels | None = None,
        *,
        correct: bool = False,
        replicate: bool = False,
        skip: Iterable[Any] = (),
        failed: Iterable[Any] = (),
    ) -> answers.Receipt:
        """Store labels: a file or DataFrame with `id` and `label`, or a mapping by id.

        One that differs from a known label needs `correct`, or `replicate` if it was paid for.
        Items in `skip` may be asked for later, and `failed` ones never are.
        """
        if correct and replicate:
            raise Error("A value is a correction or a replicate, not both.")
        log, differing = self._log, "correction" if correct else "replicate" if replicate else None
        with nullcontext() if log.pool.campaign else locked(self.folder):
            task = self._runner.first_task
            return answers.tell(log, results.as_sheet(labels, skip, failed, task), task, differing)  # type: ignore[arg-type]

    def predict(self) -> pd.DataFrame:
        """The whole pool, ranked: values from the best, and classes from the most uncertain."""
        with self._working():
            self._runner.learn()
            history = self._log.history
            if not history.rounds:
                raise Error("There is no model yet. Tell some labels, or run a round.")
            samples = self._runner.loop.recall(history, len(history.rounds) - 1).samples
        return tables.predictions(history, samples)

    def grow(self, source: Place | pd.DataFrame | None = None, targets: Any = None) -> None:
        """Add a source's new items to a campaign's pool, or cross its drugs with new `targets`."""
        if not self._log.pool.campaign:
            raise Error("Only a campaign's pool can grow.")
        with self._working():
            notes = growth.grow(self._log, self._runner.task, source, targets)
            layouts.renew(self._log, self._runner.task)
        print(*notes, sep="\n", file=sys.stderr)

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
        if self._log.pool.campaign:
            raise Error("A campaign's labels come from outside, so no worker can advance it alone.")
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

    def steer(
        self,
        *,
        add: Iterable[Any] = (),
        delete: Iterable[Any] = (),
        pin: Iterable[Any] = (),
        unpin: Iterable[Any] = (),
    ) -> None:
        """Make picks of your own, by id, and record them in the log.

        Items to `add` wait for labels, and take the place of the policy's next batch. No policy
        deletes a pinned item, or adds one that was deleted here.
        """
        with locked(self.folder):
            pool = self._log.read().pool
            rows = [steering.rows_of(pool, ids) for ids in (add, delete, pin, unpin)]
            self._log.append_from(lambda history: steering.steer(history, *rows))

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
        options: dict[str, Any] = {"metrics": runner.metrics, "oracle": runner.oracle}
        fork = Run(path, runner.first_task, device=runner.device, **options)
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

    def _recall(self, round: int) -> None:
        with self._working():
            self._runner.witness.recall(self._runner.loop, self._log.history.closed(round).round)

    def _adopt(self, recipe: Recipe) -> None:
        recipe.check(self._runner.task.shape)
        with locked(self.folder):
            self._log.append_from(lambda _: [Changed(recipe=recipe.dump())])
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
