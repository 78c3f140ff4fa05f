"""Many runs' rounds in one table: all that a comparison is made from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from aal_dash.core.errors import Error
from aal_dash.core.task import Pool
from aal_dash.studies.members import COUNT, Member, gather, places
from aal_dash.viz import palette

KEYS = ["recipe", "seed", "round", "bought", "train"]
MAX_CSV_BYTES = 2**30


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
    free: tuple[str, ...] = ()  # the recipes that have validation labels which they did not buy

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
        pool = first.history.pool
        validated = (first.log.header.source or {}).get("name") == "cifar10"
        free = (m.recipe for m in begun if m.history.recipe["learner"].get("free_validation"))
        return cls(
            pool.title,
            list(dict.fromkeys(member.recipe for member in members)),
            table[inside],
            table[~inside],
            pool,
            next(random, None),
            targets,
            waiting=sum(not member.settled for member in members),
            free=tuple(dict.fromkeys(free)) if validated else (),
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


def load(runs: Any, round: int | None = None) -> Results:
    paths = places(runs)
    if len(paths) == 1 and paths[0].is_file():
        return Results.read(paths[0], round)
    return Results.of(gather(paths), round)
