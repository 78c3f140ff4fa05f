"""The one error that users are meant to read."""

import difflib
from collections.abc import Iterable


class Error(ValueError):
    """Something the user can mend. The message names the cause."""


def unknown(what: str, name: object, choices: Iterable[str]) -> Error:
    choices = list(choices)
    close = difflib.get_close_matches(str(name), choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return Error(f"Unknown {what} {name!r}.{hint} Choose from: {', '.join(choices)}.")
