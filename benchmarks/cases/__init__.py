"""A case is a function of a seed that times ours and then the peer."""

from collections.abc import Callable
from statistics import median
from time import process_time
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")


class Timed(NamedTuple):
    seconds: float
    quality: float


Result = tuple[Timed, Timed, str, bool]  # ours, the peer, what quality is, whether ours is as good


def timed(work: Callable[[], T], judge: Callable[[T], Any], repeats: int = 1) -> Timed:
    """The median CPU time. Judging the result is not timed."""
    seconds = []
    for _ in range(repeats):
        began = process_time()
        result = work()
        seconds.append(process_time() - began)
    return Timed(median(seconds), float(judge(result)))
