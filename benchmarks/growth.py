"""How a round's time and the peak memory grow, and what the loop itself costs on KIBA."""

import multiprocessing
import resource
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from time import process_time
from typing import Any
from unittest.mock import patch

from threadpoolctl import threadpool_limits

import aal_dash as ad
from aal_dash.learners.gp import Fitted, GaussianProcessLearner
from aal_dash.learners.two_tower import Committee, TwoTowerLearner
from aal_dash.loop.step import Loop
from benchmarks.synthetic import quick_run

_ROUNDS = 6


def _peak() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def _round(run: ad.Run, rounds: int = 5) -> float:
    def one() -> float:
        began, more = process_time(), len(run._log.history.rounds) + 1
        run.advance(rounds=more)
        return process_time() - began

    return median(one() for _ in range(rounds))


def pool(size: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        run = quick_run(Path(folder), size)
        run.advance(rounds=3)
        return _round(run), _peak()


def rounds(_: Any) -> list[tuple[float, float]]:
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        run, found = quick_run(Path(folder), 20_000, batch=8), []
        for round in (10, 1000):
            run.advance(rounds=round - 2)
            found.append((_round(run), _peak()))
        return found


def _outside(run: ad.Run, methods: dict[type, list[str]]) -> tuple[float, float]:
    """A round's mean seconds outside these methods, and in all."""
    inside = [0.0]

    def counted(plain: Any) -> Any:
        def method(*arguments: Any) -> Any:
            before, began = inside[0], process_time()
            result = plain(*arguments)
            inside[0] = before + process_time() - began
            return counted(result) if callable(result) else result  # a covariance's columns

        return method

    with ExitStack() as stack:
        for owner, names in methods.items():
            for name in names:
                stack.enter_context(patch.object(owner, name, counted(getattr(owner, name))))
        began = process_time()
        run.advance(rounds=len(run._log.history.rounds) + _ROUNDS)
        whole = process_time() - began
    return (whole - inside[0]) / _ROUNDS, whole / _ROUNDS


def kiba(recipe: str) -> tuple[float, float]:
    """Near 3,000 labels: the share of a round that is not picking, fitting or scoring, and its
    seconds outside the learner, most of which a GPU would not shorten."""
    learning: dict[type, list[str]] = {
        TwoTowerLearner: ["fit"],
        Committee: ["outputs"],
        GaussianProcessLearner: ["update"],
        Fitted: ["outputs", "moments", "covariance", "left_out"],
    }
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        run = ad.Run(folder, "kiba", recipe, 10, set={"start": 2560, "diverse": False})
        run.advance(rounds=2)
        bookkeeping, whole = _outside(run, {Loop: ["ask", "fit"]})
        return bookkeeping / whole, _outside(run, learning)[0]


def main() -> None:
    # A process for each, since a peak of memory never falls.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
        print("measure,small,large,ratio")
        for name, (small, large) in (
            ("pool of 100000 and 1000000", fresh.map(pool, [100_000, 1_000_000], 1)),
            ("round 10 and 1000", fresh.apply(rounds, [None])),
        ):
            for unit, a, b in zip(("round_s", "peak_mib"), small, large, strict=True):
                print(f"{name}: {unit},{a:.4g},{b:.4g},{b / a:.1f}", flush=True)
        for recipe in ("paper-aal", "auto"):
            share, seconds = fresh.apply(kiba, [recipe])
            print(f"bookkeeping share of {recipe},,,{share:.3f}")
            print(f"seconds outside the learner in a round of {recipe},,,{seconds:.3f}")


if __name__ == "__main__":
    main()
