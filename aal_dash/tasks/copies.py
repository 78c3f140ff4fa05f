"""What a run keeps of a task that cannot be loaded by name, so that its files may move."""

import io
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aal_dash.core.errors import Error
from aal_dash.core.files import load_arrays, replacing
from aal_dash.core.task import Pool, Task
from aal_dash.core.types import Array

COPY, GROWN = "task.npz", "grown"
_TEXTS = ("smiles", "sequences", "reading", "start", "summary")


def keep_copy(task: Task, folder: Path) -> None:
    arrays = {"x": task.x, "test": task.test_labels, "validation": task.validation_labels}
    about = {name: getattr(task, name) for name in _TEXTS} if task.reading else None
    _save(folder / COPY, arrays, task.details, about)


def load_copy(folder: Path, pool: Pool) -> Task:
    arrays, details, about = _load(folder / COPY, "Pass the task to Run again.")
    texts: dict[str, Any] = {k: v if k == "reading" else tuple(v) for k, v in about.items()}
    return Task(pool, arrays["x"], arrays["test"], arrays["validation"], details=details, **texts)


def keep_growth(folder: Path, first: int, x: Array, details: Any, sides: dict[str, Any]) -> None:
    """Named by its first row, so one that a kill kept out of the log is written over."""
    _save(folder / GROWN / f"{first}.npz", {"x": x}, details, sides)


def grown(task: Task, folder: Path, pool: Pool) -> Task:
    """The task with the pool as it is now, which may have more classes and more items."""
    size = len(task.pool)
    xs, details = [task.x[:size]], [task.details]
    smiles = dict(zip(task.pool.drugs, task.smiles, strict=False))
    sequences = dict(zip(task.pool.targets, task.sequences, strict=False))
    while size < len(pool):
        arrays, more, sides = _load(folder / GROWN / f"{size}.npz", "Restore it from a backup.")
        xs, details, size = [*xs, arrays["x"]], [*details, more], size + len(arrays["x"])
        smiles, sequences = sides.get("drug", {}) | smiles, sides.get("target", {}) | sequences
    if len(xs) == 1:
        return replace(task, pool=pool)
    head = xs if pool.pairs is None else [pool.pairs.astype(task.x.dtype)]
    return replace(
        task,
        pool=pool,
        x=np.concatenate([*head, task.x[len(task.pool) :]]),
        details=None if task.details is None else pd.concat(details, ignore_index=True),
        smiles=tuple(smiles.get(drug, "") for drug in pool.drugs),
        sequences=tuple(sequences.get(target, "") for target in pool.targets),
    )


def _save(path: Path, arrays: dict[str, Any], details: Any, about: Any) -> None:
    if details is not None:
        arrays["details"] = np.frombuffer(details.to_parquet(index=False), np.uint8)
    if about:
        arrays["about"] = np.frombuffer(json.dumps(about).encode(), np.uint8)
    with replacing(path) as scratch:
        np.savez(scratch, **arrays)


def _load(path: Path, advice: str) -> tuple[dict[str, Array], Any, dict[str, Any]]:
    if (arrays := load_arrays(path)) is None:
        raise Error(f"{path} is missing or damaged. {advice}")
    details = pd.read_parquet(io.BytesIO(arrays["details"].data)) if "details" in arrays else None
    return arrays, details, json.loads(arrays["about"].tobytes()) if "about" in arrays else {}
