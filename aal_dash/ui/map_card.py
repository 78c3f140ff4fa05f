"""The map's card. PCA shows at once; t-SNE is computed in another process and then takes over."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from aal_dash.core.history import History
from aal_dash.core.layout import Layout, layout_path
from aal_dash.launch import launch_layouts
from aal_dash.status import read_status
from aal_dash.ui import parts
from aal_dash.viz import frames, live, look, palette


class MapCard:
    def __init__(
        self, folder: Path, history: History, groups: frames.Groups, redraw: Callable[[], None]
    ) -> None:
        self.folder, self._redraw, self._map = folder, redraw, live.Map(history, groups)
        self._size, self._trouble, self._chosen = len(history.pool), "", False
        self._layouts: dict[str, Layout] = {}
        self._stamps: dict[str, int] = {}
        self._load()
        if "tsne" not in self._layouts:
            try:
                launch_layouts(folder)
            except OSError as error:
                self._trouble = str(error)
        layout = "tsne" if "tsne" in self._layouts else "pca"
        self._layout = parts.toggles({"PCA": "pca", "t-SNE": "tsne"}, layout)
        self._so_far = parts.toggles(["This round", "So far"], "This round")
        self._marks = parts.toggles(["added", "deleted"], ["added", "deleted"])
        self._layout.param.watch(self._choose, "value")
        for widget in (self._so_far, self._marks):
            widget.param.watch(lambda _: redraw(), "value")
        self._caption = parts.html()
        key = [("△", palette.INK, "added"), ("✕", palette.DELETED, "deleted")]
        key += [("●", c, name) for c, name in zip(groups.colours, groups.names, strict=True)]
        body = (
            parts.plot(self._map.figure),
            parts.html(parts.key(key[: look.KEY_CLASSES + 2])),
            self._caption,
        )
        self.card = parts.card("Map", *body, controls=(self._marks, self._so_far, self._layout))

    def show(self, history: History, stays: Any, round: int) -> None:
        layout = self._layouts.get(self._layout.value) or self._layouts.get("pca")
        if layout:
            if layout is not self._map.layout:
                self._map.place(layout)
            self._map.show(history, stays, round, self._so_far.value == "So far")
            self._map.added.visible = "added" in self._marks.value
            self._map.deleted.visible = "deleted" in self._marks.value
        self._describe()

    def refresh(self) -> None:
        if self._load():
            if "tsne" in self._layouts and not (self._chosen or self._map.zoomed):
                self._layout.value = "tsne"
            self._redraw()
        elif "tsne" not in self._layouts:
            self._describe()

    def _choose(self, _: Any) -> None:
        self._chosen = True
        self._redraw()

    def _load(self) -> bool:
        """Whether a layout is new or has been replaced."""
        before = dict(self._stamps)
        for name in ("pca", "tsne"):
            path = layout_path(self.folder, name)
            stamp = path.stat().st_mtime_ns if path.is_file() else 0
            fresh = stamp != self._stamps.get(name, 0) and Layout.load(path)
            if fresh and len(fresh.xy) == self._size:
                self._layouts[name], self._stamps[name] = fresh, stamp
        return self._stamps != before

    def _describe(self) -> None:
        shown = self._map.layout
        caption = f"{shown.caption}. The pool is pale." if shown else ""
        if "tsne" not in self._layouts:
            status = read_status(self.folder / "layouts")
            if self._trouble or status.state == "failed":
                caption += f" No t-SNE: {self._trouble or status.message}"
            else:
                share = (
                    f" ({status.message}: {status.done / status.total:.0%})" if status.total else ""
                )
                caption += f" t-SNE is on its way{share}."
        self._caption.object = parts.small(caption)
