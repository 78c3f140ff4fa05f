"""Where learners run, and what keeps them repeatable there."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from aal_dash.core import progress
from aal_dash.core.errors import Error
from aal_dash.core.types import Array, Rows


def choose_device(name: str | None) -> torch.device:
    if name in (None, "auto"):
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    known = ["cpu", *(f"cuda:{i}" for i in range(torch.cuda.device_count()))]
    if name not in known and not (name == "cuda" and len(known) > 1):
        raise Error(f"There is no device {name!r} here. This machine has: {', '.join(known)}.")
    return torch.device(name)


@contextmanager
def one_thread() -> Iterator[None]:
    """Small models gain little from more, and their sums then do not depend on the core count."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the generators that layers draw from, and give the caller's state back afterwards."""
    gpus = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield


def in_chunks(
    compute: Callable[[Tensor], Tensor], rows: Rows, size: int, device: torch.device
) -> Array:
    """Apply a model to rows, with bounded memory and a single copy back to the host."""
    chunks = torch.as_tensor(rows, device=device).split(size)
    with torch.no_grad():
        results = [compute(chunk).float() for chunk in progress.track(chunks, "Scoring")]
    return np.asarray(torch.cat(results).cpu().numpy())
