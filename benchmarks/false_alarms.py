"""How often a comparison calls equal recipes different: `python -m benchmarks.false_alarms`."""

import numpy as np
import pandas as pd

from aal_dash.studies.comparison import Comparison
from aal_dash.studies.results import Results

SCENARIOS = ("smooth", "coarse", "jumpy", "stopped")
ROUNDS = 30


def simulated(scenario: str, recipes: int, seeds: int, rng: np.random.Generator) -> pd.DataFrame:
    """Rounds of recipes that are all the same. Runs with one seed share their start."""
    rounds, shape = np.arange(ROUNDS), (recipes, seeds, ROUNDS)
    start = rng.normal(0, 0.05, (seeds, 1)) * np.exp(-rounds / 10)
    drift = rng.normal(0, 0.008, shape).cumsum(axis=2) * np.exp(-rounds / 20)
    y = 0.9 - 0.5 * np.exp(-rounds / 6) + start + drift
    if scenario == "coarse":  # a test set of 20 items, so that many results tie
        y = np.round(y * 20) / 20
    elif scenario in ("jumpy", "stopped"):  # as on KIBA: flat, then a leap that may never come
        leap = rng.lognormal(np.log(18), 0.5, (recipes, seeds, 1))
        y = np.where(rounds > leap, 0.35, 0.05) + rng.exponential(0.02, shape)
    recipe, seed, round = np.indices(shape).reshape(3, -1)
    columns = {"recipe": np.char.add("r", recipe.astype(str)), "seed": seed, "round": round}
    table = pd.DataFrame({**columns, "bought": 64 * (round + 1), "accuracy": y.ravel()})
    if scenario == "stopped":  # each run ends when it meets the target
        table = table[((y >= 0.3).cumsum(axis=2) - (y >= 0.3) == 0).ravel()]
    return table.assign(train=table["bought"])


def alarms(scenario: str, recipes: int, seeds: int, trials: int, level: float = 0.95) -> float:
    """The share of studies in which any recipe is called better than any other."""
    rng, count = np.random.default_rng([recipes, seeds]), 0
    for _ in range(trials):
        table = simulated(scenario, recipes, seeds, rng)
        results = Results("equal", list(table["recipe"].unique()), table, table[:0])
        target = 0.3 if scenario in ("jumpy", "stopped") else None
        count += any(Comparison(results, target=target, level=level).differences["better"])
    return count / trials


if __name__ == "__main__":
    print("scenario,recipes,seeds,trials,false_alarms")
    for scenario in SCENARIOS:
        for recipes, seeds in ((2, 2), (2, 5), (2, 10), (4, 5), (4, 10)):
            print(scenario, recipes, seeds, 1000, alarms(scenario, recipes, seeds, 1000), sep=",")
