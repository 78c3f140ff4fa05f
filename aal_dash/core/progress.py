"""Slow work reports here, and whoever started it listens: a terminal, or a run's status file.

A listener may raise, which is how a long round is cancelled.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Listener = Callable[[str, int, int], None]

_listeners: ContextVar[tuple[Listener, ...]] = ContextVar("listeners", default=())


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listeners.set((*_listeners.get(), listener))
    try:
        yield
    finally:
        _listeners.reset(token)


def report(what: str, done: int = 0, total: int = 0) -> None:
    """A total of 0 means that it is not known."""
    for listener in _listeners.get():
        listener(what, done, total)


def track(items: Sequence[T], what: str) -> Iterator[T]:
    for done, item in enumerate(items):
        report(what, done, len(items))
        yield item
    report(what, len(items), len(items))
