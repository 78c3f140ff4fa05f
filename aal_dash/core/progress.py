"""Slow work reports here, and whoever started it listens: a terminal, or a run's status file.

A listener may raise, which is how a long round is cancelled.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Listener = Callable[[str, int, int], None]

_listeners: ContextVar[tuple[Listener, ...]] = ContextVar("listeners", default=())
_notices: ContextVar[list[str] | None] = ContextVar("notices", default=None)

HOURS_FROM = 3600  # seconds


@contextmanager
def listening(listener: Listener, notices: list[str] | None = None) -> Iterator[None]:
    """Warnings of long waits are also appended to `notices`."""
    token = _listeners.set((*_listeners.get(), listener))
    noting = _notices.set(_notices.get() if notices is None else notices)
    try:
        yield
    finally:
        _notices.reset(noting)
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


def warn_if_hours(seconds: float, what: str, advice: str) -> None:
    if seconds < HOURS_FROM:
        return
    hours = seconds / 3600
    span = f"{hours / 24:,.0f} days" if hours > 72 else f"{hours:.1f} hours"
    text = f"{what} may take about {span}. {advice}"
    if (notices := _notices.get()) is not None:
        notices.append(text)
    warnings.warn(text, stacklevel=2)
