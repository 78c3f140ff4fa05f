"""A study: several recipes by several seeds, kept in a folder."""

import os
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import as_completed
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from aal_dash import recipes as named
from aal_dash import tasks
from aal_dash.bars import stage_bars
from aal_dash.core import progress, usercode
from aal_dash.core.errors import Error, unknown
from aal_dash.core.files import replacing
from aal_dash.core.goal import Goal
from aal_dash.core.store import Log, read_header
from aal_dash.core.task import Task
from aal_dash.core.types import Place
from aal_dash.launch import launch_study
from aal_dash.loop.metrics import Metric
from aal_dash.loop.recipe import Recipe
from aal_dash.run import Run
from aal_dash.status import PAUSE, Status, locked, read_status, request_pause, working
from aal_dash.studies import executors, worker
from aal_dash.studies.comparison import Comparison, compare
from aal_dash.studies.plan import MAX_RUNS, Plan
from aal_dash.studies.results import all_rounds, gather

RANDOM = "random"  # in a study: its first recipe, adding at random and deleting nothing
Recipes = Mapping[str, Recipe | Place] | Iterable[Recipe | Place] | Recipe | Place


class Study:
    """Create the study in `folder`, or open the one that is there and add to it.

    `recipes` is a list, or a dict by the names to show; a new study defaults to `auto` and
    `random`. `seeds` is a count, by default 10, or the seeds themselves. Runs go to `workers` local
    processes, or to a Dask `scheduler`: an address or a client. The rest is as for `Run`.
    """

    def __init__(
        self,
        folder: Place,
        task: str | Task | None = None,
        recipes: Recipes | None = None,
        seeds: int | Iterable[int] | None = None,
        *,
        set: Mapping[str, Any] | None = None,
        subset: int | None = None,
        metrics: Mapping[str, Metric | str] | None = None,
        device: str | None = None,
        workers: int | None = None,
        scheduler: Any = None,
    ) -> None:
        self.folder = Path(folder).expanduser().absolute()
        if Log.exists(self.folder):
            raise Error(f"{folder} holds a run. Give the study a folder of its own.")
        if workers is not None and (workers < 1 or scheduler is not None):
            raise Error("Give either a number of workers, from 1 up, or a scheduler.")
        self._device, self._workers, self._scheduler = device, workers, scheduler
        self._own: dict[Path, Run] = {}  # runs with objects that only this process has

        plan = Plan.load(self.folder)
        if recipes is None:
            recipes = [] if plan.recipes else ["auto", RANDOM]
        given = _by_name(recipes)
        if set and not given:
            raise Error("Name the recipes that the settings are for.")
        grown = plan.grown(list(given), _seeds(seeds, plan))
        if not grown.recipes:
            raise Error("A study needs at least one recipe.")
        if given or task or subset or metrics or grown != plan:
            with stage_bars():
                self._create(grown, given, task, set or {}, subset, metrics)

    def __repr__(self) -> str:
        plan = Plan.load(self.folder)
        return f"<Study {self.folder.name}: {', '.join(plan.recipes)} by {len(plan.seeds)} seeds>"

    def __getitem__(self, key: tuple[str, int]) -> Run:
        """One run, as `study["paper-aal", 0]`."""
        runs = Plan.load(self.folder).runs(self.folder)
        if key not in runs:
            raise Error(f"There is no run {key!r} in {self!r}.")
        return self._own.get(runs[key]) or Run(runs[key], device=self._device)

    @property
    def status(self) -> pd.DataFrame:
        """A row for each run: recipe, seed, rounds, bought, state and message."""
        return pd.DataFrame([member.row() for member in gather(self.folder)])

    @property
    def rounds(self) -> pd.DataFrame:
        """Every run's rounds, under the columns recipe and seed."""
        return all_rounds(self.folder)

    def compare(self, **options: Any) -> Comparison:
        """The options are those of `aal_dash.compare`."""
        return compare(self.folder, **options)

    def advance(self, rounds: int | None = None, budget: int | None = None, **until: float) -> None:
        """Advance every run to a goal, as `Run.advance` does. Failed runs are named at the end."""
        with working(self.folder) as shift:
            plan = self._aim(rounds, budget, until)
            runs, limits = list(plan.runs(self.folder).values()), plan.goal.limits()
            if self._own and self._scheduler is not None:
                self._refuse_own_objects()
            errors = {}
            with tqdm(total=len(runs), unit="run", desc=self.folder.name) as bar:
                for folder, error in self._outcomes(runs, limits):
                    if error:
                        errors[folder.relative_to(self.folder).as_posix()] = error
                        bar.set_postfix_str(f"{len(errors)} failed")
                    bar.update()
            if errors:
                causes = [f"{name}: {error}" for name, error in islice(sorted(errors.items()), 3)]
                raise Error(f"{len(errors)} of {len(runs)} runs failed. {' | '.join(causes)}")
            if not shift.should_pause():
                shift.outcome = Status(state="finished", message=f"{len(runs):,} runs are done")

    def start(self, rounds: int | None = None, budget: int | None = None, **until: float) -> None:
        """As `advance`, but in a process that outlives this one. Returns at once."""
        self._refuse_own_objects()
        with locked(self.folder):
            self._aim(rounds, budget, until)
        scheduler = getattr(getattr(self._scheduler, "scheduler", None), "address", self._scheduler)
        launch_study(self.folder, device=self._device, workers=self._workers, scheduler=scheduler)

    def pause(self) -> None:
        """Ask whichever process is advancing this study to stop, and return at once."""
        request_pause(self.folder)

    def wait(self, timeout: float | None = None) -> None:
        """Block until nothing advances this study. If runs failed, raise their errors."""
        began = time.monotonic()
        while (status := read_status(self.folder)).busy:
            if timeout is not None and time.monotonic() - began > timeout:
                raise TimeoutError(f"The study is still {status}.")
            time.sleep(0.1)
        if status.state == "failed":
            raise Error(status.message)

    def _create(
        self,
        plan: Plan,
        given: dict[str, Any],
        task: str | Task | None,
        set: Mapping[str, Any],
        subset: int | None,
        metrics: Mapping[str, Any] | None,
    ) -> None:
        """Check everything first, so that a mistake leaves the study as it was."""
        runs = plan.runs(self.folder)
        made = {name: folder for (name, _), folder in reversed(runs.items()) if Log.exists(folder)}
        first = next(iter(made.values()), None)
        header = read_header(first) if first else None
        if task is None and subset is None and first:
            loaded = tasks.task_of(Log(first))
        else:
            source = header.source if header else None
            loaded = tasks.as_task(task or (source or {}).get("name", "digits"), subset, source)
        metrics = header.metrics if header and metrics is None else metrics
        options: dict[str, Any] = {"metrics": metrics, "device": self._device}
        if first:
            Run(first, loaded, **options)  # the same data and metrics, or an error

        chosen: dict[str, Recipe] = {}
        for name in plan.recipes:
            recipe = given.get(name)
            random = isinstance(recipe, str) and recipe == RANDOM
            if name in made:  # later seeds get what the first got, whatever a name means today
                asked = {} if recipe is None or random else {"recipe": recipe, "set": set}
                chosen[name] = Run(made[name], loaded, **asked, **options).recipe
                continue
            if recipe is None:
                raise Error(f"{self.folder / name} has no runs. Give the recipe {name} again.")
            if random and chosen:
                chosen[name] = next(iter(chosen.values()))
            else:
                base = named.resolve("auto" if random else recipe, loaded.shape)
                chosen[name] = named.edit(base, set)
            if random:
                swapped = {"add": RANDOM, "delete": None, "name": RANDOM}
                chosen[name] = named.edit(chosen[name], swapped)
            chosen[name].check(loaded.shape)

        own = [name for name, recipe in chosen.items() if _local(recipe, metrics)]
        for (name, seed), folder in progress.track(list(runs.items()), "Creating runs"):
            new = not Log.exists(folder)
            if new or name in own or name in given:
                run = Run(folder, loaded, chosen[name], seed, **options)
                self._own |= {folder: run} if name in own else {}
            if new and first and loaded.source is None:  # one copy of the arrays serves all runs
                with suppress(OSError), replacing(folder / tasks.COPY) as scratch:
                    os.link(first / tasks.COPY, scratch)
            first = first or folder
        Plan.load(self.folder).grown(plan.recipes, plan.seeds).save(self.folder)

    def _aim(self, rounds: int | None, budget: int | None, until: dict[str, float]) -> Plan:
        """Store the goal, so that a resumed study and any later runs have it too."""
        plan, goal = Plan.load(self.folder), Goal(rounds=rounds, budget=budget, until=until)
        columns = Log(next(iter(plan.runs(self.folder).values()))).columns
        for column in until:
            if column not in columns:
                raise unknown("column", column, columns)
        if goal:
            plan = plan.but(goal=goal)
            plan.save(self.folder)
        return plan

    def _outcomes(self, runs: list[Path], limits: dict[str, Any]) -> Iterable[tuple[Path, str]]:
        away = [folder for folder in runs if folder not in self._own]
        if self._scheduler is None:
            executor = executors.local(len(away), self._workers, self._device)
        else:
            executor = executors.dask(self._scheduler, self._device)
        with executor as submit:
            try:
                futures = {submit(self.folder, folder, limits): folder for folder in away}
                for future in as_completed(futures):
                    if future.cancelled():
                        yield futures[future], "The scheduler gave it up."
                    elif error := future.exception():
                        yield futures[future], worker.explain(error)
                    else:
                        yield futures[future], future.result()
            except BaseException:  # an interrupt, say: the executor's exit waits for the workers
                (self.folder / PAUSE).touch()
                raise
        for folder, run in self._own.items():
            yield folder, worker.advance(self.folder, run, limits, self._device)

    def _refuse_own_objects(self) -> None:
        if self._own:
            raise Error(
                f"The recipe {next(iter(self._own)).parent.name} uses code that exists only in "
                "this process. Move it into a module, or call advance() with no scheduler."
            )


def _by_name(recipes: Recipes) -> dict[str, Any]:
    if isinstance(recipes, Mapping):
        return {str(name): recipe for name, recipe in recipes.items()}
    listed = [recipes] if isinstance(recipes, Recipe | str | os.PathLike) else list(recipes)
    names = [each.name if isinstance(each, Recipe) else Path(each).stem for each in listed]
    if twice := [name for name in names if names.count(name) > 1]:
        raise Error(f"Two recipes have the name {twice[0]!r}. Give each a name of its own.")
    return dict(zip(names, listed, strict=True))


def _seeds(seeds: int | Iterable[int] | None, plan: Plan) -> list[int]:
    """A count is a total, and goes on from the seeds that the study has."""
    if seeds is None:
        return plan.seeds or list(range(10))
    if not isinstance(seeds, Iterable):
        first = max(plan.seeds, default=-1) + 1
        chosen = [*plan.seeds, *range(first, first + min(seeds, MAX_RUNS + 1))][: max(seeds, 0)]
    else:
        chosen = [int(seed) for seed in islice(seeds, MAX_RUNS + 1)]
    if not chosen:
        raise Error("A study needs at least one seed.")
    return chosen


def _local(recipe: Recipe, metrics: Mapping[str, Any] | None) -> bool:
    code = [*recipe.scores(), getattr(recipe.learner, "model", ""), *(metrics or {}).values()]
    return any(usercode.reference(part).startswith(usercode.LOCAL) for part in code)
