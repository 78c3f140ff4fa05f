"""Find runs, and name each by the recipe that it is compared under."""

import os
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import pandas as pd

from aal_dash.core.errors import Error
from aal_dash.core.goal import Goal
from aal_dash.core.history import History
from aal_dash.core.store import Log, read_header
from aal_dash.core.task import Pool
from aal_dash.status import STATUS, Status, read_status
from aal_dash.studies.plan import FILE, Plan
from aal_dash.viz import frames, tables

COUNT = "n:"  # a column with this prefix counts one class or value bin in the training set

_pools: WeakValueDictionary[str, Pool] = WeakValueDictionary()


@dataclass(eq=False)
class Member:
    """A run under the name that it is compared by. Its log is read when first needed."""

    recipe: str
    seed: int
    folder: Path
    fingerprint: str
    study: Plan | None = None
    _table: pd.DataFrame = field(default_factory=pd.DataFrame)

    @cached_property
    def log(self) -> Log:
        log = Log(self.folder)
        log.pool = _pools.setdefault(self.fingerprint, log.pool)  # one in memory for all its runs
        return log

    @property
    def history(self) -> History:
        return self.log.history

    def status(self) -> Status:
        return read_status(self.folder).given(self.log.read().stopped)

    def row(self) -> dict[str, Any]:
        status, history = self.status(), self.history
        counts = {"rounds": len(history.rounds), "bought": history.bought}
        state = {"state": status.state, "message": status.message}
        return {"recipe": self.recipe, "seed": self.seed, **counts, **state}

    def rounds(self, counts: bool = True) -> pd.DataFrame:
        history = self.log.read()
        if self._table.empty or len(self._table) != len(history.rounds):
            groups, table = frames.Groups.of(history), tables.rounds(self.log)
            held = frames.counts_by_round(history, groups).astype(int)
            held_table = pd.DataFrame(held, columns=[COUNT + name for name in groups.names])
            table.insert(0, "seed", self.seed)
            table.insert(0, "recipe", self.recipe)
            self._table = pd.concat([table, held_table], axis=1)
        self._table["recipe"] = self.recipe  # which changes when a namesake appears
        return self._table if counts else self._table[["recipe", "seed", *self.log.columns]]

    @property
    def settled(self) -> bool:
        """Whether it belongs in the tables. A study's run does once it has reached the goal."""
        history = self.history
        if self.study is None or not self.study.goal:
            return self.study is None or bool(history.stopped)
        own = Goal(**history.goal or {}) == self.study.goal
        return bool(self.study.goal.met(history) or (own and history.stopped))


def places(runs: Any) -> list[Path]:
    """A Run, a Study, a path, or several of those."""
    many = isinstance(runs, Iterable) and not isinstance(runs, str | os.PathLike)
    found = [
        Path(getattr(each, "folder", each)).expanduser() for each in (runs if many else [runs])
    ]
    if not found:
        raise Error("No runs were given.")
    for path in found:
        if not path.exists():
            raise Error(f"There is nothing at {path}.")
    return found


def all_rounds(runs: Any, counts: bool = False) -> pd.DataFrame:
    return pd.concat([run.rounds(counts) for run in gather(runs)], ignore_index=True)


def gather(runs: Any) -> list[Member]:
    """A study's runs go by their recipe's name there, and others by their own recipe's."""
    found: dict[Path, Member] = {}
    for place in places(runs):
        folders = [place] if Log.exists(place) else filter(Log.exists, find_runs(place))
        members = [member(folder.absolute()) for folder in folders]
        if not members:
            raise Error(f"There is no run in {place}.")
        found |= {each.folder: each for each in sorted(members, key=_order)}
    return _distinct(list(found.values()))


def arranged(members: list[Member]) -> list[Member]:
    return _distinct(sorted(members, key=_order))


def member(folder: Path) -> Member:
    header, study = read_header(folder), folder.parent.parent
    plan = Plan.load(study)
    if folder.parent.name in plan.recipes:
        return Member(folder.parent.name, header.seed, folder, header.fingerprint, plan)
    return Member(header.recipe["name"], header.seed, folder, header.fingerprint)


def _distinct(members: list[Member]) -> list[Member]:
    """Runs are averaged only if they have one recipe and different seeds. Others are told apart."""
    kinds: dict[tuple[str, str], set[str]] = {}
    for each in members:
        kind = str(each.folder.parent) if each.study else str(each.history.recipe)
        kinds.setdefault((each.fingerprint, each.recipe), set()).add(kind)
    twins = Counter((each.fingerprint, each.recipe, each.seed) for each in members)
    mixed = {key for key, seen in kinds.items() if len(seen) > 1}
    mixed |= {key[:2] for key, count in twins.items() if count > 1}
    renamed = [each for each in members if (each.fingerprint, each.recipe) in mixed]
    homes = [each.folder.parent if each.study else each.folder for each in renamed]
    for each, home in zip(renamed, homes, strict=True):
        each.recipe = home.relative_to(os.path.commonpath([h.parent for h in homes])).as_posix()
    return members


def _order(run: Member) -> tuple[str, int, str, int]:
    if run.study:
        return str(run.folder.parent.parent), run.study.recipes.index(run.recipe), "", run.seed
    return "", 0, run.recipe, run.seed


def find_runs(root: Path, depth: int = 3) -> list[Path]:
    """Run folders below `root`, with those whose worker has not made the log yet."""
    found = []
    for child in sorted(root.glob("*/")):
        with suppress(OSError):  # someone else's folder
            if Plan.exists(child):
                found += find_runs(child, 2)
            elif Log.exists(child) or (child / STATUS).is_file():
                found.append(child)
            elif depth > 1:
                found += find_runs(child, depth - 1)
    return found


def find_studies(root: Path) -> list[Path]:
    return [path.parent for below in ("", "*/", "*/*/") for path in sorted(root.glob(below + FILE))]
