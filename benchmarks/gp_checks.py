"""The Gaussian process on KIBA: a round at 20,000 labels, and the calibration of finished runs.

The peer is one Cholesky factorisation of that size, the least that a fit from scratch would take.
"""

import argparse
import resource
import tempfile
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
import torch
from scipy.stats import norm

import aal_dash as ad
from aal_dash import tasks
from aal_dash.learners.device import one_thread

LABELS, ROUNDS = 20_000, 3


def size() -> None:
    with tempfile.TemporaryDirectory() as folder:
        changes = {"start": LABELS - 64 * ROUNDS, "diverse": False}
        run = ad.Run(folder, "kiba", "auto", 10, set=changes, device="cpu")
        run.step()
        began = process_time()
        run.advance(budget=LABELS)
        seconds = (process_time() - began) / ROUNDS
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    del run
    matrix, began = torch.eye(LABELS).add_(0.5), process_time()
    with one_thread():
        torch.linalg.cholesky(matrix)
    ratio = seconds / (process_time() - began)
    print(f"A round: {seconds:.1f} CPU-seconds, {ratio:.2f} of the peer. Peak: {peak:.2f} GiB.")


def calibration(folders: list[Path]) -> None:
    """The share of the unbought pairs that lie within the central intervals."""
    pool, shares = tasks.load_task("kiba").pool, []
    for folder in folders:
        table = ad.Run(folder).predict().set_index("id").loc[pool.ids]
        misses = (abs(table.prediction - pool.truth) / table.uncertainty)[table.label.isna()]
        shares.append({p: np.mean(misses < norm.ppf(0.5 + p / 2)) for p in (0.5, 0.8, 0.95)})
    print(pd.DataFrame(shares).agg(["median", "min", "max"]).round(3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", type=Path, help="check these instead of the size")
    calibration(runs) if (runs := parser.parse_args().runs) else size()
