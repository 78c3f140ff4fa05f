"""Where learners run, and what keeps them repeatable there."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib.util import find_spec
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from aal_dash.core import progress
from aal_dash.core.errors import Error
from aal_dash.core.types import Array, Rows

COMPILED = bool(find_spec("numba"))  # an offline GPU machine may lack it, and does not need it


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


@contextmanager
def within_memory(doing: str, advice: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        on_host = isinstance(error, MemoryError) or "DefaultCPUAllocator" in str(error)
        if not (on_host or isinstance(error, torch.OutOfMemoryError)):
            raise
        raise Error(
            f"{'The machine' if on_host else 'The GPU'} ran out of memory while {doing}. {advice}. "
            "No label is lost: a run's settings change with --set KEY=VALUE --change."
        ) from error


def resident(x: Array, device: torch.device) -> Tensor:
    """On the CPU it shares the array's memory, so it is never written to."""
    return torch.as_tensor(np.require(x, requirements=["C", "W"]), device=device)


def standardise(x: Tensor, pool_size: int, each: bool = True) -> Tensor:
    """Centred by the pool's means, and scaled by each feature's spread or by one for all."""
    spread, mean = torch.std_mean(x[:pool_size], dim=0, correction=0)
    spread = spread if each else spread.square().mean().sqrt()
    return (x - mean).div_(torch.where(spread > 0, spread, 1))


def batches(count: int, size: int) -> list[slice]:
    """A last batch of one joins the one before it, since batch normalisation needs two."""
    starts = list(range(0, max(count - 1, 1), size))
    return [slice(*ends) for ends in pairwise([*starts, count])]


def half_type(device: torch.device) -> torch.dtype | None:
    """What mixed precision computes in. Most CPUs would only emulate it, and be slower."""
    if device.type != "cuda":
        return None
    return torch.bfloat16 if torch.cuda.get_device_capability(device) >= (8, 0) else torch.float16


def mixed_precision(device: torch.device) -> AbstractContextManager[Any]:
    """Without the cache of cast weights, which a CUDA graph could not follow."""
    half = half_type(device)
    return torch.autocast(device.type, half, cache_enabled=False) if half else nullcontext()


@contextmanager
def repeatable() -> Iterator[None]:
    """Only those of cuDNN's convolutions that give the same sums each time."""
    cudnn = torch.backends.cudnn
    before = cudnn.deterministic, cudnn.benchmark
    cudnn.deterministic, cudnn.benchmark = True, False
    try:
        yield
    finally:
        cudnn.deterministic, cudnn.benchmark = before


def wait_for(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)


@within_memory("scoring the pool", "Lower learner.batch, or the pool's size with --subset")
def in_chunks(
    compute: Callable[[Tensor], Tensor], rows: Rows, size: int, device: torch.device
) -> Tensor:
    """Apply a model to rows, with bounded memory."""
    chunks = torch.as_tensor(rows, device=device).split(size)
    with torch.no_grad():
        return torch.cat([compute(chunk).float() for chunk in progress.track(chunks, "Scoring")])


class TorchModel(ABC):
    """Its results are tensors, and come to the host in one copy when they are wanted there."""

    learner: Any

    @property
    def away(self) -> bool:
        return bool(self.learner.device.type != "cpu")

    @abstractmethod
    def outputs(self, rows: Rows) -> Tensor: ...

    @abstractmethod
    def features(self, rows: Rows) -> Tensor: ...

    def predict(self, rows: Rows) -> Array:
        return np.asarray(self.outputs(rows).cpu().numpy())

    def embed(self, rows: Rows) -> Array:
        return np.asarray(self.features(rows).cpu().numpy())
