"""How much work lies between a run and its goal."""

from math import ceil, inf

from aal_dash.core.goal import Goal
from aal_dash.core.history import History
from aal_dash.loop.recipe import Recipe


def planned_sizes(history: History, recipe: Recipe, goal: Goal) -> list[int]:
    """The training set's size in each round to come, if no metric's target ends the run sooner."""
    rounds = min(goal.rounds or inf, goal.until.get("round", inf) + 1)
    budget = min(goal.budget or inf, goal.until.get("bought", inf), len(history.pool))
    round, bought, train, sizes = len(history.rounds), history.bought, len(history.train), []
    while round < rounds and bought < budget and train < goal.until.get("train", inf):
        added = ceil(min(recipe.add.n if round else recipe.start, budget - bought))
        # `suspect` may find nothing to delete.
        deleted = recipe.delete.n if round and recipe.delete and not recipe._doubting else 0
        round, bought, train = round + 1, bought + added, max(train + added - deleted, 1)
        sizes.append(train)
    return sizes
