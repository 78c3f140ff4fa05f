"""Where things are cached, and how a file is replaced without ever being half there."""

import os
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from aal_dash.core.types import Array


def cache_folder() -> Path:
    return Path(os.environ.get("AAL_DASH_CACHE") or user_cache_path("aal-dash")).expanduser()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}-{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def load_arrays(path: Path) -> dict[str, Array] | None:
    """A cached .npz file's arrays, or None if it is missing or damaged and must be made again."""
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            return dict(arrays)
    except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile):
        return None


def kept_rounds(folder: Path) -> list[int]:
    """Of a cache whose files are named by round."""
    with suppress(OSError):
        stems = (name.partition(".")[0] for name in os.listdir(folder))
        return sorted({int(stem) for stem in stems if stem.isdecimal()})
    return []


def thinned(rounds: list[int], spared: set[int], room: int) -> list[int]:
    """Those to drop from a cache. What high powers of 2 divide stays, so the rest spread evenly."""
    others = sorted((r for r in rounds if r not in spared), key=lambda r: (r & -r, r))
    return others[: max(0, len(rounds) - room)]
