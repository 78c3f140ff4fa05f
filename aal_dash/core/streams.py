"""Random streams. None is ever carried over, so a resumed run draws what an unbroken one does."""

import zlib

import numpy as np


def stream(seed: int, round: int, purpose: str) -> np.random.Generator:
    return np.random.default_rng([seed, round, zlib.crc32(purpose.encode())])


def draw_seed(rng: np.random.Generator) -> int:
    """A seed for a library that has its own generator."""
    return int(rng.integers(2**31))
