"""Make the runs that a study lacks. All is checked first, so a mistake leaves it as it was."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from aal_dash import recipes, tasks
from aal_dash.core import progress, usercode
from aal_dash.core.errors import Error
from aal_dash.core.files import replacing
from aal_dash.core.store import Log, read_header
from aal_dash.core.task import Task
from aal_dash.core.types import Place
from aal_dash.loop.recipe import Recipe
from aal_dash.run import Run
from aal_dash.studies.plan import MAX_RUNS, RANDOM, Plan
from aal_dash.tasks.copies import COPY

Recipes = Mapping[str, Recipe | Place] | Iterable[Recipe | Place] | Recipe | Place


def by_name(given: Recipes) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return {str(name): recipe for name, recipe in given.items()}
    listed = [given] if isinstance(given, Recipe | str | os.PathLike) else list(given)
    names = [each.name if isinstance(each, Recipe) else Path(each).stem for each in listed]
    if twice := [name for name in names if names.count(name) > 1]:
        raise Error(f"Two recipes have the name {twice[0]!r}. Give each a name of its own.")
    return dict(zip(names, listed, strict=True))


def seed_list(seeds: int | Iterable[int] | None, plan: Plan) -> list[int]:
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


def create(
    folder: Path,
    plan: Plan,
    given: dict[str, Any],
    changes: Mapping[str, Any],
    task: Place | Task | None,
    subset: int | None,
    noise: float | None,
    **options: Any,
) -> dict[Path, Run]:
    """`options` are Run's. Returns the runs whose code exists only in this process."""
    runs = plan.runs(folder)
    made = {name: path for (name, _), path in reversed(runs.items()) if Log.exists(path)}
    first = next(iter(made.values()), None)
    loaded = _task(task, subset, noise, first)
    if loaded.pool.campaign:
        raise Error("A study needs known labels. Read the data with campaign=False to use those.")
    if first:  # the same data and metrics, or an error
        options["metrics"] = Run(first, loaded, **options)._runner.metrics

    chosen: dict[str, Recipe] = {}
    for name in sorted(plan.recipes, key=lambda name: given.get(name) == RANDOM):
        recipe = given.get(name)
        if name in made:  # later seeds get what the first got, whatever a name means today
            asked = {} if recipe in (None, RANDOM) else {"recipe": recipe, "set": changes}
            chosen[name] = Run(made[name], loaded, **asked, **options).recipe
            continue
        if recipe is None:
            raise Error(f"{folder / name} has no runs. Give the recipe {name} again.")
        if recipe == RANDOM:
            auto = None if chosen else recipes.edit(recipes.resolve("auto", loaded.shape), changes)
            swapped = {"add": RANDOM, "delete": None, "name": RANDOM}
            chosen[name] = recipes.edit(auto or next(iter(chosen.values())), swapped)
        else:
            chosen[name] = recipes.edit(recipes.resolve(recipe, loaded.shape), changes)
        chosen[name].check(loaded.shape)

    own: dict[Path, Run] = {}
    for (name, seed), path in progress.track(list(runs.items()), "Creating runs"):
        new, local = not Log.exists(path), _local(chosen[name], options["metrics"])
        if new or local or name in given:
            run = Run(path, loaded, chosen[name], seed, **options)
            own |= {path: run} if local else {}
        if new and first and loaded.source is None:  # one copy of the arrays serves all runs
            with suppress(OSError), replacing(path / COPY) as scratch:
                os.link(first / COPY, scratch)
        first = first or path
    Plan.load(folder).grown(plan.recipes, plan.seeds).save(folder)
    return own


def _task(
    task: Place | Task | None, subset: int | None, noise: float | None, first: Path | None
) -> Task:
    if first and task is None and subset is None and noise is None:
        return tasks.first_task(Log(first))
    source = read_header(first).source if first else None
    return tasks.as_task(task or (source or {}).get("name", "digits"), subset, noise, source)


def _local(recipe: Recipe, metrics: Mapping[str, Any] | None) -> bool:
    code = [*recipe.scores(), getattr(recipe.learner, "model", ""), *(metrics or {}).values()]
    return any(usercode.reference(part).startswith(usercode.LOCAL) for part in code)
