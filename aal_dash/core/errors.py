"""The one error that users are meant to read."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager


class Error(ValueError):
    """Something the user can mend. The message names the cause."""


def unknown(what: str, name: object, choices: Iterable[str]) -> Error:
    choices = list(choices)
    close = difflib.get_close_matches(str(name), choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return Error(f"Unknown {what} {name!r}.{hint} Choose from: {', '.join(choices)}.")


def listed(names: Sequence[object], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more


def unwritable(folder: object, cause: object) -> Error:
    return Error(
        f"Cannot write to {folder}: {cause}. Everything stored so far is safe. "
        "Free some space and resume the run."
    )


@contextmanager
def blaming(what: str) -> Iterator[None]:
    """Around code that the user chose. Python still shows its traceback, as the cause."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())
        raise Error(f"{what} failed: {type(error).__name__}: {cause}") from error
