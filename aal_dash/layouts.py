"""A run's layouts: which features they come from, and where they are kept."""

import hashlib
import os
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np

from aal_dash import projections
from aal_dash.core.errors import Error, unknown
from aal_dash.core.files import cache_folder
from aal_dash.core.layout import LAYOUTS, Layout, layout_path
from aal_dash.core.store import Log
from aal_dash.core.task import Task
from aal_dash.core.types import Array
from aal_dash.status import Busy, working
from aal_dash.tasks import task_of


def ensure(log: Log, name: str) -> Layout:
    """The run's layout, computed if it is missing."""
    if name not in LAYOUTS:
        raise unknown("layout", name, LAYOUTS)
    stored = Layout.load(layout_path(log.folder, name))
    stored = stored if stored and len(stored.xy) == len(log.read().pool) else None  # it has grown
    # A new run's PCA comes from its inputs, to be there at once. For photos that is a stopgap.
    stopgap = stored and stored.caption.endswith("photos' pixels")
    if stored and (layout_path(log.folder, "tsne").exists() or not stopgap):
        return stored
    task = task_of(log)
    if not task.shape.colour:
        return compute(log, task, "inputs", None, name)
    try:
        return compute(log, task, "pretrained", None, name)
    except Error:  # offline, say. The caption tells which features were used.
        return compute(log, task, "inputs", None, name)


def renew(log: Log, task: Task) -> None:
    """For a pool that has grown. The t-SNE is made again when it is next needed."""
    layout_path(log.folder, "tsne").unlink(missing_ok=True)
    compute(log, task, "inputs", None, "pca")


def compute(log: Log, task: Task, kind: str, device: str | None, last: str = "tsne") -> Layout:
    if kind == "inputs":
        return store(log.folder, *projections.own_features(task), last)
    if kind != "pretrained":
        raise unknown("features", kind, ["inputs", "pretrained", "model"])
    if not task.shape.images:
        raise Error("Pretrained features need a task of images.")
    from aal_dash.learners import backbone, choose_device

    where = choose_device(device)
    name = log.read().recipe["learner"].get("backbone") or backbone.default_backbone(where)
    features = backbone.features(task.x, name, where)[: len(task.pool)]
    return store(log.folder, features, f"{name} features", last)


def store(folder: Path, features: Array, what: str, last: str = "tsne") -> Layout:
    """The PCA, and unless that is `last`, the t-SNE, which runs on the same features share."""
    features = np.ascontiguousarray(
        np.nan_to_num(features) if np.isnan(features).any() else features
    )
    layout = projections.pca(features, what)
    _keep(layout, layout_path(folder, "pca"))
    if last == "pca":
        return layout
    key = hashlib.sha256(f"{what}{features.shape}".encode())
    key.update(features.data)
    cached = cache_folder() / "layouts" / f"{key.hexdigest()[:32]}.npz"
    layout = Layout.load(cached) or _keep(projections.tsne(features, what), cached)
    return _keep(layout, layout_path(folder, "tsne"))


def _keep(layout: Layout, path: Path) -> Layout:
    with suppress(PermissionError):  # someone else's run can still be drawn
        layout.save(path)
    return layout


def main(run: Path) -> None:
    """The process that the explorer starts. It gives way to training."""
    if hasattr(os, "nice"):
        os.nice(10)
    with suppress(Busy), working(run / "layouts"):
        for name in reversed(LAYOUTS):  # making the t-SNE makes the PCA too
            ensure(Log(run), name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
