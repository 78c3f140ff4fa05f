"""Arithmetic that is written once for NumPy's arrays and for tensors on a GPU, and loads no torch.

Most functions have one name in both, and take the axis as their second argument.
"""

import sys
from typing import Any

import numpy as np

from aal_dash.core.types import Array

Held = Any  # an array on the host, or a tensor on a device


def namespace(x: Held) -> Any:
    return sys.modules["torch"] if hasattr(x, "cpu") else np


def host(x: Held) -> Array:
    return np.asarray(x.cpu().numpy() if hasattr(x, "cpu") else x)


def beside(x: Held, values: Array) -> Held:
    """`values` where `x` is, and of its type."""
    return x.new_tensor(values) if hasattr(x, "cpu") else values.astype(x.dtype, copy=False)


def cast(x: Held, dtype: str) -> Held:
    return x.to(getattr(namespace(x), dtype)) if hasattr(x, "cpu") else np.asarray(x, dtype)


def two_highest(x: Held) -> Held:
    """Of each row, in either order."""
    return x.topk(2).values if hasattr(x, "cpu") else np.partition(x, -2, axis=1)[:, -2:]
