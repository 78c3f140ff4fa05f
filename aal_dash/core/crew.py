"""Runs that share a process, a thread each, and hand in their training to be done as one batch."""

import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")
PATIENCE_SECONDS = 10  # for a run that is held up, before the others go on without it


@dataclass(eq=False)
class _Ticket:
    kind: Hashable
    job: Any
    work: Callable[[list[Any]], list[Any]]
    result: Any = None


class _Crew:
    def __init__(self, size: int) -> None:
        self.size, self.waiting, self.turn = size, list[_Ticket](), threading.Condition()

    def work_off(self) -> None:
        """If it is interrupted, the tickets stay, and the next thread takes them."""
        while self.waiting:
            same = [ticket for ticket in self.waiting if ticket.kind == self.waiting[0].kind]
            for ticket, result in zip(same, same[0].work([t.job for t in same]), strict=True):
                ticket.result = result
                self.waiting.remove(ticket)


_crew: ContextVar[_Crew | None] = ContextVar("crew", default=None)


def side_by_side(advance: Callable[[T], R], runs: Sequence[T]) -> list[R]:
    if len(runs) == 1:
        return [advance(runs[0])]
    crew = _Crew(len(runs))

    def member(run: T) -> R:
        _crew.set(crew)
        try:
            return advance(run)
        finally:
            with crew.turn:
                crew.size -= 1
                crew.turn.notify_all()

    with ThreadPoolExecutor(len(runs)) as threads:
        return list(threads.map(member, runs))


def together(kind: Hashable, job: T, work: Callable[[list[T]], list[R]]) -> R:
    """`work` gets this job, with those of its kind that the rest of the crew hands in."""
    if (crew := _crew.get()) is None:
        return work([job])[0]
    with crew.turn:
        crew.waiting.append(ticket := _Ticket(kind, job, work))
        try:
            crew.turn.wait_for(
                lambda: ticket not in crew.waiting or len(crew.waiting) >= crew.size,
                PATIENCE_SECONDS,
            )
            if ticket in crew.waiting:
                crew.work_off()
        finally:
            if ticket in crew.waiting:
                crew.waiting.remove(ticket)
            crew.turn.notify_all()
    return ticket.result  # type: ignore[no-any-return]
