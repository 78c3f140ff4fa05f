"""A layout as it is stored beside the log."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from aal_dash.core.files import load_arrays, replacing
from aal_dash.core.types import Array

LAYOUTS = ("pca", "tsne")


@dataclass(frozen=True, eq=False)
class Layout:
    xy: Array  # (items, 2)
    caption: str  # the method and the features
    beyond: Array | None = None  # a PCA's further components, in units of the first one's spread

    @property
    def components(self) -> Array:
        xy = self.xy / (self.xy[:, 0].std() or 1)
        return xy if self.beyond is None else np.hstack([xy, self.beyond], dtype=np.float32)

    def save(self, path: Path) -> None:
        with replacing(path) as scratch:
            more: Any = {} if self.beyond is None else {"beyond": self.beyond.astype(np.float16)}
            np.savez(scratch, xy=self.xy.astype(np.float32), caption=self.caption, **more)

    @classmethod
    def load(cls, path: Path) -> "Layout | None":
        stored = load_arrays(path)
        return cls(stored["xy"], stored["caption"].item(), stored.get("beyond")) if stored else None


def layout_path(folder: Path, name: str) -> Path:
    return folder / "layouts" / f"{name}.npz"
