"""What there is to show below the runs folder, newest first."""

import math
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from aal_dash.core.store import read_header
from aal_dash.housekeeping import archived
from aal_dash.studies.members import find_runs, find_studies


class Group(NamedTuple):
    """Runs that can be compared: a study's, or the others that are on the same data."""

    study: Path | None
    runs: list[Path]


class _About(NamedTuple):
    created: float
    fingerprint: str = ""
    task: str = ""


class Listing:
    def __init__(self, root: Path) -> None:
        self._root, self._about = root, dict[Path, _About]()
        self.runs: dict[str, Path] = {}
        self.archived: set[str] = set()
        self.groups: dict[str, Group] = {}

    def refresh(self) -> None:
        known = {folder: about for folder, about in self._about.items() if about.fingerprint}
        self._about = about = {f: known.get(f) or _about(f) for f in find_runs(self._root)}
        folders = sorted(about, key=lambda folder: about[folder].created, reverse=True)
        self.runs = {self.name(folder): folder for folder in folders}
        self.archived = {name for name, folder in self.runs.items() if archived(folder)}

        studies = {study: Group(study, []) for study in find_studies(self._root)}
        loose: dict[str, Group] = {}
        for folder in filter(lambda folder: about[folder].fingerprint, folders):
            group = studies.get(folder.parent.parent)
            if archived(folder) and not group:
                continue
            group = group or loose.setdefault(about[folder].fingerprint, Group(None, []))
            group.runs.append(folder)

        def newest(study: Path) -> float:
            return next((about[run].created for run in studies[study].runs), math.inf)

        self.groups = {self.name(s): studies[s] for s in sorted(studies, key=newest, reverse=True)}
        tasks = [about[group.runs[0]].task for group in loose.values()]
        for task, (fingerprint, group) in zip(tasks, loose.items(), strict=True):
            which = f" ({fingerprint[:6]})" if tasks.count(task) > 1 else ""
            self.groups[f"Runs on {task}{which}"] = group

    def name(self, folder: Path) -> str:
        return folder.relative_to(self._root).as_posix() if folder != self._root else folder.name


def _about(folder: Path) -> _About:
    with suppress(ValueError, OSError):
        header = read_header(folder)
        created = datetime.fromisoformat(header.created).timestamp()
        return _About(created, header.fingerprint, (header.source or {}).get("name", "own data"))
    with suppress(OSError):  # not made yet, or damaged
        return _About(folder.stat().st_mtime)
    return _About(0)
