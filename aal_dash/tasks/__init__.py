"""The built-in tasks, by name."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from aal_dash.core import progress
from aal_dash.core.errors import Error, unknown
from aal_dash.core.store import Log
from aal_dash.core.task import Shape, Task
from aal_dash.core.types import Place
from aal_dash.tasks import cifar, copies, images, pairs


@dataclass(frozen=True)
class Builtin:
    load: Callable[..., Task]
    shape: Shape  # known ahead, so that the explorer can offer recipes before any download
    help: str

    def title(self, name: str) -> str:
        return f"{name} (synthetic)" if self.help.startswith("Synthetic") else name


TASKS = {
    "digits": Builtin(
        images.digits,
        Shape(1257, 10, images=True, pixels=8),
        "1,797 small handwritten digits; no download",
    ),
    "toy-affinity": Builtin(
        pairs.toy_affinity,
        Shape(4046, pairs=True, search=True),
        "Synthetic: 120 drugs by 40 targets; no download",
    ),
    "kiba": Builtin(
        pairs.kiba,
        Shape(118_254, pairs=True, search=True),
        "118,254 measured drug-kinase pairs; a 3 MB download",
    ),
    "mnist": Builtin(
        images.mnist,
        Shape(49_000, 10, images=True, pixels=28),
        "70,000 handwritten digits, split 70/30; 11 MB",
    ),
    "mnist-official": Builtin(
        images.mnist_official,
        Shape(60_000, 10, images=True, pixels=28),
        "MNIST with its own test set of 10,000",
    ),
    "cifar10": Builtin(
        cifar.cifar10,
        Shape(45_000, 10, images=True, colour=True, pixels=32),
        "60,000 small photos; 163 MB",
    ),
}


def load_task(
    name: str, subset: int | None = None, noise: float | None = None, **options: str
) -> Task:
    """A built-in task. `subset` keeps so many items of its pool, the same ones each time."""
    if name not in TASKS:
        raise unknown("task", name, [*TASKS, "the path of your own data"])
    progress.report(f"Loading {name}")
    task = TASKS[name].load(**options)
    return as_task(replace(task, source={"name": name, **(task.source or {})}), subset, noise)


def as_task(
    task: Place | Task,
    subset: int | None,
    noise: float | None,
    stored: dict[str, Any] | None = None,
) -> Task:
    """`stored` is an existing run's source, which supplies whatever was not said of that task."""
    if not isinstance(task, Task) and is_path(task):
        from aal_dash import reading

        task = reading.read(task)
    given = {key: it for key, it in (("subset", subset), ("noise", noise)) if it is not None}
    if not isinstance(task, Task):
        source = stored if stored and stored["name"] == task else {"name": str(task)}
        return load_task(**source | given)
    if not given:
        return task
    changed = task if subset is None else _subset(task, subset)
    changed = _noisy(changed, noise) if noise else changed
    return replace(changed, source=task.source and task.source | given)


def is_path(task: Place) -> bool:
    """A built-in task's name wins over a folder of that name, which is then written ./mnist."""
    if not isinstance(task, str):
        return True
    path = Path(task).expanduser()
    return task not in TASKS and (path.exists() or bool(path.suffix) or path.name != task)


def first_task(log: Log) -> Task:
    """As it was when the run was made."""
    source = log.header.source
    return check_same(
        load_task(**source) if source else copies.load_copy(log.folder, log.pool), log
    )


def task_of(log: Log) -> Task:
    return copies.grown(first_task(log), log.folder, log.read().pool)


def check_same(task: Task, log: Log) -> Task:
    if (task.fingerprint, task.pool.top_k) != (log.header.fingerprint, log.pool.top_k):
        raise Error(
            f"The run in {log.folder} was made on other data: {log.pool.title} as it was then "
            f"differs from this {task.pool.title}. Use the same data, or a new folder."
        )
    return task


def _subset(task: Task, size: int) -> Task:
    """The test and validation sets shrink in step, or they would take up all the time."""
    pool = task.pool
    if pool.campaign:
        raise Error("A campaign has no subset. To limit a batch, give `ask` what is in stock.")
    if not 2 <= size <= len(pool):
        raise Error(f"A subset of {pool.name} holds 2 to {len(pool):,} items, not {size:,}.")
    rng = np.random.RandomState(0)
    sizes = [len(pool), len(task.test_labels), len(task.validation_labels)]
    rows, test, validation = (
        np.sort(rng.permutation(n)[: -(-n * size // len(pool))]) for n in sizes
    )
    smaller = replace(
        pool,
        ids=pool.ids[rows],
        truth=pool.truth[rows],
        pairs=None if pool.pairs is None else pool.pairs[rows],
        bounds=None if pool.bounds is None else pool.bounds[rows],
        top_k=-(-pool.top_k * size // len(pool)),
        caveat=", ".join(filter(None, [pool.caveat, f"subset of {size:,}"])),
    )
    x = task.x[np.r_[rows, sizes[0] + test, sizes[0] + sizes[1] + validation]]
    return replace(
        task,
        pool=smaller,
        x=x,
        test_labels=task.test_labels[test],
        validation_labels=task.validation_labels[validation],
        details=None if task.details is None else task.details.iloc[rows].reset_index(drop=True),
    )


def _noisy(task: Task, share: float) -> Task:
    pool = task.pool
    if pool.campaign:
        raise Error("Noise makes a simulated oracle wrong, and a campaign has none.")
    if not 0 <= share < 1:
        raise Error(f"Noise is a share from 0 to below 1, such as 0.2, not {share:g}.")
    caveat = ", ".join(filter(None, [pool.caveat, f"{100 * share:g}% wrong labels"]))
    return replace(task, pool=replace(pool, noise=float(share), caveat=caveat))
