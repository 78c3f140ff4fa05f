"""A layout as it is stored beside the log."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aal_dash.core.files import load_arrays, replacing
from aal_dash.core.types import Array

LAYOUTS = ("pca", "tsne")


@dataclass(frozen=True, eq=False)
class Layout:
    xy: Array  # (items, 2)
    caption: str  # the method and the features

    def save(self, path: Path) -> None:
        with replacing(path) as scratch:
            np.savez(scratch, xy=self.xy.astype(np.float32), caption=self.caption)

    @classmethod
    def load(cls, path: Path) -> "Layout | None":
        stored = load_arrays(path)
        return cls(stored["xy"], stored["caption"].item()) if stored else None


def layout_path(folder: Path, name: str) -> Path:
    return folder / "layouts" / f"{name}.npz"
