"""Where a study's runs are advanced: in local processes, or on Dask."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from aal_dash.core.errors import Error
from aal_dash.core.store import read_header
from aal_dash.studies.worker import Worker

# (study, run folders, limits) -> each run's error, or ""
Submit = Callable[[Path, list[Path], dict[str, Any]], Future[list[str]]]
MAX_TOGETHER = 40  # by default; their KIBA committees take about 2 GiB
CONNECT_SECONDS = 10


def share(runs: int, workers: int | None, cores: int, devices: list[str]) -> list[tuple[int, str]]:
    """Each worker's threads and device: by default a worker for each GPU, or else each core."""
    default = cores if devices == ["cpu"] else min(cores, len(devices))
    count = max(1, min(runs, workers or default))
    return [(max(1, cores // count), devices[i % len(devices)]) for i in range(count)]


def crews(
    runs: list[Path], together: int | None, workers: int | None, device: str | None
) -> list[list[Path]]:
    """The runs that share a process, to train as one batch. Only the two-tower learner can."""
    towers = [folder for folder in runs if _learner(folder) == "two-tower"]
    if towers and together is None and (devices := _devices(device)) != ["cpu"]:
        together = min(-(-len(towers) // (workers or len(devices))), MAX_TOGETHER)
    if (size := together or 1) == 1:
        return [[folder] for folder in runs]
    alone = [[folder] for folder in runs if folder not in towers]
    return [towers[first : first + size] for first in range(0, len(towers), size)] + alone


def _learner(folder: Path) -> str:
    with suppress(Error):  # a damaged run is reported when its turn comes
        return str(read_header(folder).recipe["learner"]["name"])
    return ""


@contextmanager
def local(runs: int, workers: int | None, device: str | None) -> Iterator[Submit]:
    from joblib import cpu_count  # which knows of affinity masks and container quotas

    idle: SimpleQueue[Worker] = SimpleQueue()

    def work(*job: Any) -> list[str]:
        worker = idle.get()
        try:
            return worker.advance(*job)
        finally:
            idle.put(worker)

    with ExitStack() as stack:
        for threads, where in share(runs, workers, cpu_count(), _devices(device)):
            idle.put(stack.enter_context(closing(Worker(threads, where))))
        pool = stack.enter_context(ThreadPoolExecutor(idle.qsize()))
        yield lambda *job: pool.submit(work, *job)


@contextmanager
def dask(scheduler: Any, device: str | None) -> Iterator[Submit]:
    """`scheduler` is an address, or a client or cluster that stays its owner's to close."""
    try:
        from distributed import Client
    except ImportError:
        raise Error("A scheduler needs Dask. Install aal_dash with its extra `dask`.") from None
    with ExitStack() as stack:
        try:
            client = scheduler
            if not isinstance(client, Client):
                client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
                stack.enter_context(client)
        except (OSError, ValueError, TypeError) as error:
            raise Error(f"Cannot reach the Dask scheduler at {scheduler}: {error}") from error
        executor = stack.enter_context(client.get_executor(pure=False))
        yield lambda *job: executor.submit(advance_run, device, *job)


def advance_run(device: str | None, *job: Any) -> list[str]:
    """A Dask task. It has one of its worker's threads, so it takes one core."""
    with closing(Worker(1, device)) as worker:
        return worker.advance(*job)


def _devices(device: str | None) -> list[str]:
    if device == "cpu":
        return [device]
    import torch

    from aal_dash.learners import choose_device

    chosen = choose_device(device)
    if chosen.type == "cuda" and chosen.index is None:
        return [f"cuda:{i}" for i in range(torch.cuda.device_count())]
    return [str(chosen)]
