"""Who is advancing a run folder, and how it is going.

One lock admits one worker; the system frees it when the worker dies, however it dies. The status
file is only a courtesy to viewers, so failing to write it never stops a run.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from aal_dash.core import progress
from aal_dash.core.errors import Error
from aal_dash.core.files import replacing
from aal_dash.core.record import Record

STATUS, LOCK, PAUSE, OUTPUT = "status.json", "worker.lock", "pause", "worker.log"
START_SECONDS = 120  # a worker that has not reported by then never will
PATIENCE_SECONDS = 3  # a pause waits this long for the round to end, then abandons its fit


class Status(Record):
    state: Literal["starting", "running", "paused", "finished", "failed"] = "paused"
    message: str = ""  # what is being done, why the run stopped, or the error
    done: int = 0
    total: int = 0
    notices: list[str] = []
    time: float = 0

    @property
    def busy(self) -> bool:
        return self.state in ("starting", "running")

    def given(self, stopped: str | None) -> "Status":
        """The log, not the status file, knows whether an idle run has finished."""
        if self.state not in ("paused", "finished"):
            return self
        return Status(state="finished", message=stopped) if stopped else Status()

    def __str__(self) -> str:
        return f"{self.state}: {self.message}" if self.message else self.state


class Busy(Error):
    pass


class Paused(BaseException):
    """Unwinds a long round. Like an interrupt, it is not for `except Exception` to catch."""


def read_status(folder: Path) -> Status:
    status = _stored(folder)
    lost = status.state == "starting" and time.time() - status.time > START_SECONDS
    # Read again: the worker may have ended well between the first reading and the probe.
    if lost or (status.state == "running" and not _locked(folder) and _stored(folder) == status):
        message = "The worker ended unexpectedly. No label is lost, and the run can be resumed."
        return Status(state="failed", message=message)
    return status


def write_status(folder: Path, status: Status) -> None:
    with suppress(OSError), replacing(folder / STATUS) as scratch:
        scratch.write_text(status.but(time=time.time()).model_dump_json(), encoding="utf-8")


def request_pause(folder: Path) -> None:
    if read_status(folder).busy:
        (folder / PAUSE).touch()


class Shift:
    """One worker's turn at a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.notices = folder, list[str]()
        self.outcome = Status()
        self._written, self._asked_to_pause = 0.0, 0.0

    def should_pause(self) -> bool:
        return (self.folder / PAUSE).exists()

    def listen(self, what: str, done: int, total: int) -> None:
        now = time.monotonic()
        if (done or total) and now - self._written < 0.3:  # a bare stage is always written
            return
        self._written = now
        status = Status(state="running", message=what, done=done, total=total, notices=self.notices)
        write_status(self.folder, status)
        if self.should_pause():
            self._asked_to_pause = self._asked_to_pause or now
            if now - self._asked_to_pause > PATIENCE_SECONDS:
                raise Paused


_shift: ContextVar[Shift | None] = ContextVar("shift", default=None)


@contextmanager
def working(folder: Path) -> Iterator[Shift]:
    """Hold the folder's lock, publish progress, and leave word of how it ended. Re-entrant."""
    if (shift := _shift.get()) and shift.folder == folder:
        yield shift
        return
    with locked(folder):
        if _stored(folder).state != "starting":  # else a pause is meant for this very worker
            (folder / PAUSE).unlink(missing_ok=True)
        shift = Shift(folder)
        token = _shift.set(shift)
        try:
            with progress.listening(shift.listen, shift.notices):
                progress.report("Starting")
                yield shift
        except Paused:
            pass
        except Exception as error:
            message = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
            shift.outcome = Status(state="failed", message=message)
            raise
        finally:
            _shift.reset(token)
            (folder / PAUSE).unlink(missing_ok=True)
            write_status(folder, shift.outcome)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    if (shift := _shift.get()) and shift.folder == folder:
        yield
        return
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / LOCK).acquire(timeout=2)  # viewers take it for an instant to probe
    except Timeout:
        raise Busy(f"Another worker is advancing {folder}. Pause it, or wait for it.") from None
    with held:
        yield


def _stored(folder: Path) -> Status:
    try:
        return Status.model_validate_json((folder / STATUS).read_bytes())
    except (OSError, ValueError):
        return Status()


def _locked(folder: Path) -> bool:
    try:
        with FileLock(folder / LOCK, timeout=0):
            return False
    except OSError:  # a Timeout, or someone else's folder, whose status must be believed
        return True
