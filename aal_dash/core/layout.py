"""A layout as it is stored beside the log."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aal_dash.core.files import replacing
from aal_dash.core.types import Array


@dataclass(frozen=True, eq=False)
class Layout:
    xy: Array  # (items, 2)
    caption: str  # the method and the features

    def save(self, path: Path) -> None:
        with replacing(path) as scratch:
            np.savez(scratch, xy=self.xy.astype(np.float32), caption=self.caption)

    @classmethod
    def load(cls, path: Path) -> "Layout | None":
        """None if it is missing or damaged, since it can be computed again."""
        try:
            with np.load(path) as stored:
                return cls(stored["xy"], stored["caption"].item())
        except (OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile):
            return None


def layout_path(folder: Path, name: str) -> Path:
    return folder / "layouts" / f"{name}.npz"
