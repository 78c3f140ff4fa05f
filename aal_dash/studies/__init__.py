"""Several recipes by several seeds: their plan, their workers, and their comparison."""
