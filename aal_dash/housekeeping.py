"""Rename, archive and remove the runs below a runs folder."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from aal_dash.checkpoints import CHECKPOINTS
from aal_dash.core.errors import Error
from aal_dash.core.snapshots import SCORES, SNAPSHOTS
from aal_dash.core.store import FILE, PREDICTIONS
from aal_dash.status import LOCK, OUTPUT, PAUSE, STATUS, Busy, read_status
from aal_dash.studies.plan import Plan
from aal_dash.tasks.copies import COPY, GROWN

ARCHIVED = "archived"
MAX_NAME = 200  # bytes
_FILES = FILE, f"{FILE}-journal", COPY, PREDICTIONS, STATUS, OUTPUT, PAUSE, ARCHIVED, LOCK
_FOLDERS = GROWN, CHECKPOINTS, SNAPSHOTS, SCORES, "layouts"


def rename(root: Path, folder: Path, name: str) -> Path:
    _check(root, folder)
    if Plan.exists(folder.parent.parent):
        raise Error("A study finds its runs by name, so they cannot be renamed.")
    if re.search(r"^\.|^$|[/\\:\x00-\x1f]", name := name.strip()) or len(name.encode()) > MAX_NAME:
        raise Error(
            f"A name has 1 to {MAX_NAME} letters, no slash or colon, and no dot at its start."
        )
    if read_status(folder / "layouts").busy:
        raise Busy("The run's map is being laid out. Rename it when that is done.")
    if (new := folder.with_name(name)).exists():
        raise Error(f"There is already something called {name}.")
    return folder.rename(new)


def archived(folder: Path) -> bool:
    return os.path.exists(folder / ARCHIVED)  # which, unlike Path's, never raises


def archive(root: Path, folder: Path) -> None:
    """Or bring it back. It stays where it is, so that notebooks and studies still find it."""
    _check(root, folder)
    if archived(folder):
        (folder / ARCHIVED).unlink()
    else:
        (folder / ARCHIVED).touch()


def remove(root: Path, folder: Path) -> None:
    """Only a run's own files go: a user may keep data, or other runs, in its folder."""
    _check(root, folder)
    if read_status(folder.parent.parent).busy and Plan.exists(folder.parent.parent):
        raise Busy("This run's study is running. Pause it first.")
    for name in _FILES:
        (folder / name).unlink(missing_ok=True)
    for name in _FOLDERS:
        shutil.rmtree(folder / name, ignore_errors=True)
    with suppress(OSError):
        folder.rmdir()


def _check(root: Path, folder: Path) -> None:
    if root.resolve() not in folder.resolve().parents:
        raise Error(f"{folder.name} is a link to somewhere outside the runs folder.")
    if read_status(folder).busy:
        raise Busy("A worker has this run. Pause it first.")
