"""The studies of docs/results.md. They resume where they stopped, and each writes a CSV there."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets

import aal_dash as ad
from aal_dash import recipes, tasks
from aal_dash.core.task import Task

RESULTS = Path(__file__).parents[1] / "docs" / "results"
FIRST_SEED = 10  # 0 to 9 are for tuning
Changes = dict[str, Any]


@dataclass
class Trial:
    task: str | Callable[[], Task]
    goal: Changes
    arms: dict[str, Changes]  # each changes `auto`
    seeds: int = 10
    noise: float | None = None


def _kiba() -> pd.DataFrame:
    """As a lab would have it: a long table."""
    task = tasks.as_task("kiba", None, None, None)
    inputs, (drugs, targets) = task.inputs(), task.x.T
    table = pd.DataFrame({"drug": drugs, "target": targets, "score": task.pool.truth})
    table["smiles"] = np.array(inputs.smiles, object)[drugs]
    table["sequence"] = np.array(inputs.sequences, object)[targets]
    return table


def kiba_part(part: int) -> Task:
    """Every other drug by every other protein. The two parts share neither."""
    table = _kiba().query(f"drug % 2 == {part} and target % 2 == {part}")
    table = table.assign(drug="d" + table.drug.astype(str), target="t" + table.target.astype(str))
    return ad.Pairs(table, label="score", top=len(table) // 100)


def kiba_protein() -> Task:
    """The protein with most measurements, as a screen of molecules."""
    table = _kiba()
    table = table[table.target == table.target.mode()[0]]
    return ad.Table(table[["drug", "smiles", "score"]], id="drug", label="score", top=50)


def bundled(name: str) -> Task:
    return ad.Arrays(*getattr(datasets, f"load_{name}")(return_X_y=True), name=name)


KEEP: Changes = {"delete": "none"}
RANDOM: Changes = {"add": "random", "diverse": False, **KEEP}
AGAINST_RANDOM = {"auto": {}, "random": RANDOM}
RESNET = {"learner.backbone": "timm/resnet18.a1_in1k@96"}
PEERS = {
    name: {"add": f"benchmarks.peers:{name}", **KEEP}
    for name in ("margin", "badge", "typiclust", "dropquery", "maxherding")
}


def _all(common: Changes, arms: dict[str, Changes]) -> dict[str, Changes]:
    return {name: common | changes for name, changes in arms.items()}


def _checking(start: int, rounds: int, task: str, common: Changes) -> dict[str, Trial]:
    """One large batch, and small ones that give deletion its turns."""
    common, goal = {"start": start, **common}, {"rounds": rounds}
    arms = {"suspect": {"delete": "suspect", "delete.n": start}, "no-deletion": KEEP}
    noisy = arms | {"random-deletion": {"delete": "random", "delete.n": start // 30}}
    noisy["penalty-1"] = {"learner.penalty": 1, **KEEP}
    noisy["penalty-1-suspect"] = {"learner.penalty": 1, **arms["suspect"]}
    return {
        f"{task}-clean": Trial(task, goal, _all(common, arms), 5),
        f"{task}-noisy": Trial(
            task, goal, _all(common, arms if task == "mnist" else noisy), 5, 0.2
        ),
    }


LINEAR = {"learner": {"name": "linear", "penalty": 0.3}, "batch": 32, "start": 32}
TRIALS = {
    "kiba": Trial("kiba", {"budget": 9408}, {"auto": {}}),
    "kiba-ablation": Trial("kiba", {"budget": 3008}, {"random": RANDOM}),
    "kiba-ids": Trial(
        "kiba", {"budget": 6016, "until": {"coverage": 0.3}}, {"ids": {"learner.described": False}}
    ),
    "mnist": Trial("mnist", {"budget": 1024, "until": {"accuracy": 0.99}}, {"auto": {}}, 5),
    "mnist-ablation": Trial("mnist", {"budget": 448}, {"random": RANDOM}, 2),
    "cifar10": Trial("cifar10", {"budget": 512}, _all(RESNET, AGAINST_RANDOM | PEERS)),
    "digits": Trial("digits", {"budget": 512}, _all(LINEAR, AGAINST_RANDOM | PEERS)),
    **_checking(1000, 3, "mnist", {}),
    **_checking(3000, 4, "cifar10", RESNET),
    "kiba-part-0": Trial(partial(kiba_part, 0), {"budget": 1024}, AGAINST_RANDOM, 5),
    "kiba-part-1": Trial(partial(kiba_part, 1), {"budget": 1024}, AGAINST_RANDOM, 5),
    "kiba-protein": Trial(kiba_protein, {"budget": 200}, AGAINST_RANDOM, 5),
    **{
        name.replace("_", "-"): Trial(partial(bundled, name), {"budget": budget}, AGAINST_RANDOM, 5)
        for name, budget in (("wine", 48), ("breast_cancer", 80), ("diabetes", 80))
    },
}


def conduct(name: str, runs: Path, seeds: int | None) -> ad.Study:
    trial = TRIALS[name]
    task = tasks.as_task(trial.task() if callable(trial.task) else trial.task, None, None, None)
    auto = recipes.edit(recipes.resolve("auto", task.shape), {"goal": trial.goal})
    arms = {arm: recipes.edit(auto, changes) for arm, changes in trial.arms.items()}
    chosen = range(FIRST_SEED, FIRST_SEED + (seeds or trial.seeds))
    source = task if callable(trial.task) else trial.task
    study = ad.Study(runs / name, source, arms, chosen, noise=trial.noise)
    study.advance()
    return study


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(TRIALS)}")
    parser.add_argument("--runs", type=Path, default=Path("runs/results"))
    parser.add_argument("--seeds", type=int, help="fewer or more than the page has")
    options = parser.parse_args()
    if unknown := set(options.names) - set(TRIALS):
        parser.error(f"there is no study {unknown.pop()}")
    RESULTS.mkdir(exist_ok=True)
    for name in options.names or TRIALS:
        study = conduct(name, options.runs, options.seeds)
        study.rounds.drop(columns="seconds").round(4).to_csv(RESULTS / f"{name}.csv", index=False)
        print(study.compare().verdict, flush=True)


if __name__ == "__main__":
    main()
