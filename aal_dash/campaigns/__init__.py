"""What a run needs when its labels come from outside: batches, answers and a growing pool."""
