"""Loops compiled for the CPU. Only what imports this needs Numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from aal_dash.core.types import Array

ZERO = np.float32(0)
F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    exact = {"contract", "reassoc", "nsz"}  # sums in any order, but a NaN stays a NaN
    return cast(
        F, numba.njit(cache=True, nogil=True, fastmath=exact, error_model="numpy")(function)
    )


@compiled
def add(to: Array, factor: np.float32, values: Array) -> None:
    for j in range(len(to)):
        to[j] += factor * values[j]
