"""Loops compiled for the CPU. Only what imports this needs Numba."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba
import numpy as np
import scipy.linalg  # noqa: F401  # Numba's BLAS, loaded here so that its threads can be limited
from threadpoolctl import ThreadpoolController

from aal_dash.core.types import Array

ZERO = np.float32(0)
F = TypeVar("F", bound=Callable[..., Any])
_BLAS = ThreadpoolController().select(user_api="blas")
# On some CPUs a product's rounding depends on its threads, and a run on the number of cores.
one_blas_thread = partial(_BLAS.limit, limits=1)
# OpenBLAS multiplies small matrices in place with its AVX-512 kernels.
SMALL_IN_PLACE = any(
    each.get("architecture") in ("SkylakeX", "Cooperlake", "SapphireRapids")
    for each in _BLAS.info()
)


def compiled(function: F) -> F:
    exact = {"contract", "reassoc", "nsz"}  # sums in any order, but a NaN stays a NaN
    return cast(
        F, numba.njit(cache=True, nogil=True, fastmath=exact, error_model="numpy")(function)
    )


@compiled
def add(to: Array, factor: np.float32, values: Array) -> None:
    for j in range(len(to)):
        to[j] += factor * values[j]
