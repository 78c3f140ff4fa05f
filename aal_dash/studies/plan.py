"""What a study is meant to hold. Everything else about it is in its runs."""

import json
import re
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt

from aal_dash.core.errors import Error
from aal_dash.core.files import replacing
from aal_dash.core.goal import Goal
from aal_dash.core.record import Record

FORMAT = 1
FILE = "study.json"
MAX_RUNS = 10_000
RANDOM = "random"  # in a study: its first recipe, adding at random and deleting nothing


class Plan(Record):
    recipes: list[str] = []
    seeds: list[NonNegativeInt] = []
    goal: Goal = Goal()

    @staticmethod
    def exists(folder: Path) -> bool:
        return (folder / FILE).is_file()

    @classmethod
    def load(cls, folder: Path) -> "Plan":
        if not cls.exists(folder):
            return cls()
        try:
            fields: dict[str, Any] = json.loads((folder / FILE).read_bytes())
            if (version := fields.pop("format")) <= FORMAT:
                return cls(**fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise Error(
                f"{folder / FILE} is damaged ({error}). The runs are safe: delete that file and "
                "repeat the command that made the study."
            ) from error
        raise Error(
            f"The study in {folder} has format {version}, and this aal_dash reads up to "
            f"format {FORMAT}. Upgrade aal_dash to open it."
        )

    def save(self, folder: Path) -> None:
        with replacing(folder / FILE) as scratch:
            scratch.write_text(json.dumps({"format": FORMAT, **self.dump()}), encoding="utf-8")

    def grown(self, recipes: list[str], seeds: list[int]) -> "Plan":
        names = list(dict.fromkeys([*self.recipes, *recipes]))
        for name in names:
            if not re.fullmatch(r"\w([\w .,+=()-]{0,58}[\w)])?", name):
                raise Error(
                    f"{name!r} cannot name a recipe's folder. Use up to 60 letters, digits, "
                    "spaces and - _ . , + = ( )."
                )
        if len({name.casefold() for name in names}) < len(names):
            raise Error(f"Some of the recipe names {names} differ only in letter case.")
        plan = self.but(recipes=names, seeds=sorted({*self.seeds, *seeds}))
        if len(plan.recipes) * len(plan.seeds) > MAX_RUNS:
            raise Error(f"A study holds at most {MAX_RUNS:,} runs.")
        return plan

    def runs(self, folder: Path) -> dict[tuple[str, int], Path]:
        """Seed by seed, so that a study that is cut short still has whole pairs to compare."""
        return {
            (recipe, seed): folder / recipe / f"seed-{seed}"
            for seed in self.seeds
            for recipe in self.recipes
        }
