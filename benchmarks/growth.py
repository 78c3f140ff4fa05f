"""How a round's time and the peak memory grow, and what the loop itself costs on KIBA."""

import multiprocessing
import resource
import tempfile
from pathlib import Path
from statistics import median
from time import process_time
from typing import Any
from unittest.mock import patch

from threadpoolctl import threadpool_limits

import aal_dash as ad
from aal_dash.loop.step import Loop
from benchmarks.synthetic import quick_run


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


def bookkeeping(recipe: str) -> float:
    """The share of a round at 3,000 labels that is not spent picking, fitting and scoring."""
    inside = [0.0]

    def counted(name: str) -> Any:
        def method(*arguments: Any) -> Any:
            began, result = process_time(), plain(*arguments)
            inside[0] += process_time() - began
            return result

        plain = getattr(Loop, name)
        return patch.object(Loop, name, method)

    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        run = ad.Run(folder, "kiba", recipe, 10, set={"start": 2800, "diverse": False})
        run.advance(rounds=1)
        with counted("ask"), counted("fit"):
            began = process_time()
            run.advance(rounds=7)
            return 1 - inside[0] / (process_time() - began)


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
            print(f"bookkeeping share of {recipe},,,{fresh.apply(bookkeeping, [recipe]):.3f}")


if __name__ == "__main__":
    main()
