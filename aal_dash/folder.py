"""Make a run folder, or check that an existing one is the run that was asked for."""

import platform
import secrets
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from aal_dash import __version__, layouts, recipes, tasks
from aal_dash.core import usercode
from aal_dash.core.errors import Error
from aal_dash.core.store import Header, Log
from aal_dash.core.task import Task
from aal_dash.loop.recipe import Recipe
from aal_dash.status import locked


def create(
    folder: Path, task: Task, recipe: Recipe, seed: int | None, metrics: Mapping[str, Any]
) -> None:
    recipe.check(task.shape)
    if seed is not None and seed < 0:
        raise Error(f"A seed is a whole number from 0 up, not {seed}.")
    if taken := set(metrics) & {"round", "bought", "train", "seconds", *task.pool.metrics}:
        raise Error(f"The column {taken.pop()!r} exists already. Give the metric another name.")
    header = Header(
        recipe=recipe.dump(),
        seed=secrets.randbelow(2**31) if seed is None else seed,
        source=task.source,
        fingerprint=task.fingerprint,
        metrics={name: usercode.reference(metric) for name, metric in metrics.items()},
        versions=versions(),
        created=now(),
    )
    with locked(folder):
        if Log.exists(folder):  # another process was quicker
            return
        if task.source is None:
            tasks.keep_copy(task, folder)
        layouts.save(layouts.pca(task), folder, "pca")
        Log.create(folder, header, task.pool)


def same_recipe(log: Log, asked: Recipe) -> None:
    """Either the first recipe or the present one will do, so that a command can be repeated."""
    wanted = {**asked.dump(), "name": None}
    stored = [Recipe(**recipe).dump() for recipe in (log.header.recipe, log.read().recipe)]
    if wanted in ({**recipe, "name": None} for recipe in stored):
        return
    differing = [field for field in wanted if field != "name" and wanted[field] != stored[1][field]]
    raise Error(
        f"The run in {log.folder} has the recipe {stored[1]['name']}, which differs from this one "
        f"in {' and '.join(differing)}. Leave the recipe out to resume it, or use a new folder."
    )


def stored_base(log: Log, recipe: Any) -> Recipe | None:
    """A name means what it meant when the run was made, whatever `auto` would choose today."""
    name = log.header.recipe["name"].removesuffix(recipes.EDITED)
    if recipe is None or (isinstance(recipe, str) and recipe == name):
        return Recipe(**log.header.recipe)
    return None


def versions() -> dict[str, str]:
    names = ("numpy", "scikit-learn", "torch")
    found = {name: package.version for name in names for package in distributions(name=name)}
    return {"python": platform.python_version(), "aal-dash": __version__, **found}


def now() -> str:
    return datetime.now(UTC).isoformat()
