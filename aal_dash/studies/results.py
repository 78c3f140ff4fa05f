"""Find runs, and put their rounds in one table: all that a comparison is made from."""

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
from aal_dash.viz import frames, palette, tables

KEYS = ["recipe", "seed", "round", "bought", "train"]
COUNT = "n:"  # a column with this prefix counts one class or value bin in the training set
MAX_CSV_BYTES = 2**30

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
        return self._table if counts else self._table[["recipe", "seed", *self.log.columns]]

    @property
    def settled(self) -> bool:
        """Whether it belongs in the tables. A study's run does once it has reached the goal."""
        history = self.history
        if self.study is None or not self.study.goal:
            return self.study is None or bool(history.stopped)
        own = Goal(**history.goal or {}) == self.study.goal
        return bool(self.study.goal.met(history) or (own and history.stopped))


@dataclass(frozen=True, eq=False)
class Results:
    title: str
    recipes: list[str]
    table: pd.DataFrame  # KEYS, the metrics, seconds, and the counts
    unfinished: pd.DataFrame  # the same, of runs that are drawn but not counted
    pool: Pool | None = None
    baseline: str | None = None
    targets: dict[str, float] = field(default_factory=dict)
    waiting: int = 0  # how many runs are short of their goal

    @classmethod
    def of(cls, members: list[Member], round: int | None = None) -> "Results":
        if len({member.fingerprint for member in members}) > 1:
            titles = ", ".join(dict.fromkeys(member.log.pool.title for member in members))
            raise Error(f"Runs on different data cannot be compared, and these are on: {titles}.")
        begun = [member for member in members if len(member.rounds())]
        if not begun:
            raise Error("No run has a finished round yet.")
        counted = [member for member in begun if member.settled] or begun
        table = pd.concat([member.rounds() for member in begun], keys=range(len(begun)))
        table = table if round is None else table[table["round"] <= round]
        inside = table.index.get_level_values(0).isin([begun.index(m) for m in counted])
        table = table.reset_index(drop=True)
        random = (m.recipe for m in counted if m.history.recipe["add"]["policy"] == "random")
        first = begun[0]
        goals = [first.history.recipe["goal"], first.history.goal or {}]
        targets = {column: at for goal in goals for column, at in goal.get("until", {}).items()}
        pool = first.log.pool
        waiting, baseline = sum(not member.settled for member in members), next(random, None)
        names = list(dict.fromkeys(member.recipe for member in members))
        return cls(
            pool.title, names, table[inside], table[~inside], pool, baseline, targets, waiting
        )

    @classmethod
    def read(cls, path: Path, round: int | None = None) -> "Results":
        """From what `aal-dash rounds` printed of a study."""
        if path.stat().st_size > MAX_CSV_BYTES:
            raise Error(f"{path} is larger than the limit of 1 GiB.")
        try:
            blank = {"keep_default_na": False, "na_values": [""]}
            table = pd.read_csv(path, dtype={"recipe": str}, encoding="utf-8-sig", **blank)  # type: ignore[call-overload]
        except ValueError as error:
            raise Error(f"Cannot read {path} as UTF-8 CSV: {error}") from error
        if missing := [column for column in KEYS if column not in table]:
            raise Error(
                f"{path} has no column {missing[0]}. It must be comma-separated, as "
                "`aal-dash rounds` prints a study."
            )
        table = table.dropna(how="all")
        numbers = table.drop(columns="recipe").apply(pd.to_numeric, errors="coerce")
        bad = (table[numbers.columns].notna() & numbers.isna()).any(axis=1)
        bad |= table[KEYS].isna().any(axis=1) | table.duplicated(KEYS[:3])
        if table.empty or bad.any():
            row = f"row {bad.idxmax() + 2} has" if len(table) else "it has no rows, or"
            raise Error(f"Cannot use {path}: {row} a blank, a word or a repeated round.")
        table = pd.concat([table["recipe"], numbers], axis=1).sort_values("round", kind="stable")
        table = table if round is None else table[table["round"] <= round]
        names = list(table["recipe"].unique())
        random = (name for name in names if "random" in name.lower())
        return cls(path.name.partition(".")[0], names, table, table[:0], None, next(random, None))

    def runs(self) -> Any:
        """((recipe, seed), its rounds) for each run that counts."""
        return self.table.groupby(["recipe", "seed"], sort=False)

    def colour(self, recipe: str) -> str:
        return palette.SERIES[self.recipes.index(recipe) % len(palette.SERIES)]

    @property
    def metrics(self) -> list[str]:
        return [c for c in self.table if c not in (*KEYS, "seconds", *self.counts)]  # type: ignore[misc]

    @property
    def counts(self) -> list[str]:
        return [column for column in self.table.columns if column.startswith(COUNT)]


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


def load(runs: Any, round: int | None = None) -> Results:
    paths = places(runs)
    if len(paths) == 1 and paths[0].is_file():
        return Results.read(paths[0], round)
    return Results.of(gather(paths), round)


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
