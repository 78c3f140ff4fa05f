"""A run's items themselves, for pictures and rows. They load on first use, for all visitors."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from aal_dash.core.errors import Error
from aal_dash.core.store import Log, read_header
from aal_dash.core.task import Task
from aal_dash.tasks import task_of
from aal_dash.viz import cards

_KEPT = 2
_loader, _tasks = ThreadPoolExecutor(1), dict[tuple[str, int], Future[Task]]()


class Items:
    def __init__(self, folder: Path, size: int) -> None:
        self._folder, self._size = folder, size
        self._future: Future[Task] | None = None
        self._awaited = False
        self.picture = lru_cache(512)(self._picture)

    @property
    def task(self) -> Task | None:
        """None while it loads, or if it cannot."""
        if self._future is None:
            key = read_header(self._folder).fingerprint, self._size
            found = _tasks.pop(key, None)
            if found is None or (found.done() and found.exception()):
                found = _loader.submit(lambda folder: task_of(Log(folder)), self._folder)
            self._future = _tasks[key] = found
            for old in list(_tasks)[:-_KEPT]:
                del _tasks[old]
        self._awaited |= not self._future.done()
        return None if self._awaited or self._future.exception() else self._future.result()

    def wait(self) -> Task | None:
        _ = self.task
        assert self._future
        return None if self._future.exception() else self._future.result()

    @property
    def loading(self) -> bool:
        return self._awaited

    @property
    def trouble(self) -> str:
        error = self._future.exception() if self._future and self._future.done() else None
        return f"The items cannot be shown: {error}" if error else ""

    def arrived(self) -> bool:
        """True once, when a wait has ended."""
        if self._awaited and self._future and self._future.done():
            self._awaited = False
            self.picture.cache_clear()
            return True
        return False

    def _picture(self, row: int, size: int) -> str:
        with suppress(Error):
            return cards.picture(self.task, row, size) if self.task else ""
        return ""
