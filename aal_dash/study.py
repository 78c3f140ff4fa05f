"""A study: several recipes by several seeds, kept in a folder."""

import time
import warnings
from collections.abc import Iterable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice, repeat
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from aal_dash.bars import stage_bars
from aal_dash.core.errors import Error, unknown
from aal_dash.core.goal import Goal
from aal_dash.core.store import Log
from aal_dash.core.task import Task
from aal_dash.core.types import Place
from aal_dash.launch import launch_study
from aal_dash.loop.metrics import Metric
from aal_dash.run import Run
from aal_dash.status import PAUSE, Status, locked, read_status, request_pause, working
from aal_dash.studies import creation, executors, worker
from aal_dash.studies.comparison import Comparison, compare
from aal_dash.studies.members import all_rounds, gather
from aal_dash.studies.plan import RANDOM, Plan


class Study:
    """Create the study in `folder`, or open the one that is there and add to it.

    `recipes` is a list, or a dict by the names to show; a new study defaults to `auto` and
    `random`. `seeds` is a count, by default 10, or the seeds themselves. Runs go to `workers` local
    processes, or to a Dask `scheduler`: an address or a client. `together` two-tower runs
    train as one batch: by default, a local GPU's share of them. The rest is as for `Run`.
    """

    def __init__(
        self,
        folder: Place,
        task: Place | Task | None = None,
        recipes: creation.Recipes | None = None,
        seeds: int | Iterable[int] | None = None,
        *,
        set: Mapping[str, Any] | None = None,
        subset: int | None = None,
        noise: float | None = None,
        metrics: Mapping[str, Metric | str] | None = None,
        device: str | None = None,
        workers: int | None = None,
        scheduler: Any = None,
        together: int | None = None,
    ) -> None:
        self.folder = Path(folder).expanduser().absolute()
        if Log.exists(self.folder):
            raise Error(f"{folder} holds a run. Give the study a folder of its own.")
        if workers is not None and (workers < 1 or scheduler is not None):
            raise Error("Give either a number of workers, from 1 up, or a scheduler.")
        if together is not None and together < 1:
            raise Error(f"At least 1 run trains at a time, not {together}.")
        self._together = together
        self._device, self._workers, self._scheduler = device, workers, scheduler
        self._own: dict[Path, Run] = {}  # runs with objects that only this process has

        plan = Plan.load(self.folder)
        if recipes is None:
            recipes = [] if plan.recipes else ["auto", RANDOM]
        given = creation.by_name(recipes)
        if set and not given:
            raise Error("Name the recipes that the settings are for.")
        grown = plan.grown(list(given), creation.seed_list(seeds, plan))
        if not grown.recipes:
            raise Error("A study needs at least one recipe.")
        if given or task or subset or noise or metrics or grown != plan:
            with stage_bars():
                options: dict[str, Any] = {"metrics": metrics, "device": device}
                self._own = creation.create(
                    self.folder, grown, given, set or {}, task, subset, noise, **options
                )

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
        together = self._together or (None if self._scheduler is None else 1)
        crews = executors.crews(away, together, self._workers, self._device)
        if self._scheduler is None:
            executor = executors.local(len(crews), self._workers, self._device)
        else:
            executor = executors.dask(self._scheduler, self._device)
        with executor as submit:
            try:
                futures = {submit(self.folder, crew, limits): crew for crew in crews}
                warned = False
                while futures:
                    for future in wait(futures, 2, FIRST_COMPLETED).done:
                        yield from zip(futures.pop(future), _errors(future), strict=False)
                    for folder, *_ in islice(futures.values(), 16):  # roughly, those in progress
                        if not warned and (notices := read_status(folder).notices):
                            warnings.warn(f"For each run: {notices[0]}", stacklevel=2)
                            warned = True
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


def _errors(future: Future[list[str]]) -> Iterable[str]:
    if future.cancelled():
        return repeat("The scheduler gave it up.")
    return repeat(worker.explain(error)) if (error := future.exception()) else future.result()
