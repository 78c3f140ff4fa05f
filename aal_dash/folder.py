"""Make and fork run folders, and check that an existing one is the run that was asked for."""

import platform
import secrets
import shutil
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from aal_dash import __version__, projections, recipes
from aal_dash.checkpoints import CHECKPOINTS, checkpoint
from aal_dash.core import snapshots, usercode
from aal_dash.core.errors import Error
from aal_dash.core.events import Asked, Event, Told
from aal_dash.core.files import kept_rounds, replacing
from aal_dash.core.layout import LAYOUTS, layout_path
from aal_dash.core.store import Header, Log
from aal_dash.core.task import Task
from aal_dash.loop.recipe import Recipe
from aal_dash.status import locked
from aal_dash.tasks import copies


def create(
    folder: Path, task: Task, recipe: Recipe, seed: int | None, metrics: Mapping[str, Any]
) -> None:
    try:
        recipe.check(task.shape)
    except Error as error:
        undecided = task.pool.expects == "either"
        raise Error(f"{error}{' To say which the labels are, use --kind.' * undecided}") from None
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
            copies.keep_copy(task, folder)
        projections.pca(*projections.own_features(task)).save(layout_path(folder, "pca"))
        Log.create(folder, header, task.pool, _start(task))


def _start(task: Task) -> list[Event]:
    """The labels that a campaign comes with are its round 0."""
    rows = dict.fromkeys(answer[0] for answer in task.start)
    asked = Asked(added=[(row, "start", None) for row in rows])
    return [asked, Told(answers=list(task.start))] if rows else []


def fork(parent: Log, folder: Path, round: int, events: list[Event]) -> None:
    origin = (parent.folder.name, round)
    with locked(folder) if not Log.exists(folder) else nullcontext():
        if Log.exists(folder):
            log = Log(folder)
            if log.header.forked != origin or log.events()[: len(events)] != events:
                raise Error(f"{folder} holds another run. Fork into a new folder.")
            return
        beside = [parent.folder / copies.COPY, *(parent.folder / copies.GROWN).glob("[0-9]*.npz")]
        beside += [layout_path(parent.folder, name) for name in LAYOUTS]
        kept = kept_rounds(parent.folder / CHECKPOINTS)
        beside += [checkpoint(parent.folder, r) for r in kept if r <= round]
        beside += snapshots.files_through(parent.folder, round)
        for file in beside:
            with (
                suppress(FileNotFoundError),
                replacing(folder / file.relative_to(parent.folder)) as to,
            ):
                shutil.copyfile(file, to)
        Log.create(folder, parent.header.but(forked=origin, created=now()), parent.pool, events)


def settled(recipe: Recipe, log: Log | None, device: str | None) -> Recipe:
    """Name the backbone for good, so that the run resumes the same on any device."""
    asked = getattr(recipe.learner, "backbone", None)
    stored = log.header.recipe["learner"].get("backbone") if log else None
    if not asked or asked == stored:
        return recipe
    if asked != "auto" or not stored:
        from aal_dash.learners import backbone, choose_device

        stored = backbone.pinned(asked, choose_device(device))
    return recipe.but(learner=recipe.learner.but(backbone=stored))


def same_metrics(log: Log, given: Mapping[str, Any] | None) -> dict[str, Any]:
    stored = log.header.metrics
    if given is not None and given.keys() != stored.keys():
        raise Error(f"The run in {log.folder} was made with the extra metrics {list(stored)}.")
    return {name: (given or stored)[name] for name in stored}


def same_recipe(log: Log, asked: Recipe) -> None:
    """Either the first recipe or the present one will do, so that a command can be repeated."""
    wanted = {**asked.dump(), "name": None}
    stored = [Recipe(**recipe).dump() for recipe in (log.header.recipe, log.read().recipe)]
    if wanted in ({**recipe, "name": None} for recipe in stored):
        return
    differing = [field for field in wanted if field != "name" and wanted[field] != stored[1][field]]
    raise Error(
        f"The run in {log.folder} has the recipe {stored[1]['name']}, which differs from this one "
        f"in {' and '.join(differing)}. Leave the recipe out to resume it, change its fields "
        "with --set KEY=VALUE --change (in Python, call change), or use a new folder."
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
