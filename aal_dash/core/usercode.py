"""A user's function or model is stored by import path, and imported only when a run advances."""

import pkgutil
from typing import Annotated, Any

from pydantic import PlainSerializer

from aal_dash.core.errors import Error

LOCAL = "<local>"


def reference(thing: Any) -> str:
    """`module:name`, or `<local>:name` for what no other process could import."""
    if isinstance(thing, str):
        return thing
    name = getattr(thing, "__qualname__", None)
    if name is None:
        return f"{LOCAL}:{type(thing).__name__}"
    if thing.__module__ == "__main__" or "<" in name or hasattr(thing, "__self__"):
        return f"{LOCAL}:{thing.__name__}"
    return f"{thing.__module__}:{name}"


def short_name(thing: Any) -> str:
    return reference(thing).rpartition(":")[2]


def load(thing: Any) -> Any:
    if not isinstance(thing, str):
        return thing
    if thing.startswith(LOCAL):
        raise Error(
            f"This run uses {short_name(thing)!r}, which existed only in the process that made it. "
            "Pass it to Run again there, or move it into a module that can be imported."
        )
    try:
        return pkgutil.resolve_name(thing)
    except (ImportError, AttributeError, ValueError) as error:
        raise Error(f"Cannot import {thing!r}: {error}") from error


Code = Annotated[Any, PlainSerializer(reference, when_used="json")]
