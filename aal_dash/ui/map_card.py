"""The map's card. PCA shows at once; t-SNE is computed in another process and then takes over."""

from collections.abc import Callable
from typing import Any

import panel as pn

from aal_dash.core.layout import Layout, layout_path
from aal_dash.launch import launch_layouts
from aal_dash.status import read_status
from aal_dash.ui import parts
from aal_dash.ui.view_card import Desk, ViewCard
from aal_dash.viz.colouring import COLOURINGS
from aal_dash.viz.live.map import Map


class MapCard(ViewCard):
    def __init__(self, desk: Desk, colour: str, redraw: Callable[..., None], **size: Any) -> None:
        story = desk.scene.story
        self._folder, self._map, self._redraw = story.folder, Map(story), redraw
        self._size, self._trouble, self._chosen = len(story.pool), "", False
        self.layouts: dict[str, Layout] = {}
        self._stamps: dict[str, int] = {}
        self._load()
        if self.layouts.keys() != {"pca", "tsne"}:
            try:
                launch_layouts(story.folder)
            except OSError as error:
                self._trouble = str(error)
        layout = "tsne" if "tsne" in self.layouts else "pca"
        names = {
            f"by {story.groups.title.lower() if n == 'label' and story.pool.classes else n}": n
            for n in COLOURINGS
        }
        colour = colour if colour in COLOURINGS else "label"
        self.colour = parts.control(
            pn.widgets.Select, options=names, value=colour, width=108, small=True
        )
        self._layout = parts.toggles({"PCA": "pca", "t-SNE": "tsne"}, layout)
        self._so_far = parts.toggles(["This round", "So far"], "This round")
        self._marks = parts.toggles(["added", "deleted"], ["added", "deleted"])
        self._layout.param.watch(lambda _: setattr(self, "_chosen", True), "value")
        controls = self.colour, self._marks, self._so_far, self._layout
        for widget in controls:
            widget.param.watch(redraw, "value")
        super().__init__(desk, self._map, *controls, **size)

    def show(self) -> None:
        layout = self.layouts.get(self._layout.value) or self.layouts.get("pca")
        if layout and layout is not self._map.layout:
            self._map.place(layout)
        self._map.colour, self._map.so_far = self.colour.value, self._so_far.value == "So far"
        self._map.added.visible = "added" in self._marks.value
        self._map.deleted.visible = "deleted" in self._marks.value
        super().show()

    def refresh(self) -> None:
        if self._load():
            with pn.io.hold():
                if "tsne" in self.layouts and not (self._chosen or self._map.zoomed):
                    self._layout.value = "tsne"
                self._redraw()
        elif "tsne" not in self.layouts:
            self.remark("")

    def remark(self, text: str) -> None:
        if "tsne" not in self.layouts:
            status = read_status(self._folder / "layouts")
            share = f" ({status.message}: {status.done / status.total:.0%})" if status.total else ""
            text = f" t-SNE is on its way{share}."
            if self._trouble or status.state == "failed":
                text = f" No t-SNE: {self._trouble or status.message}"
        super().remark(text)

    def _load(self) -> bool:
        """Whether a layout is new or has been replaced."""
        before = dict(self._stamps)
        for name in ("pca", "tsne"):
            path = layout_path(self._folder, name)
            stamp = path.stat().st_mtime_ns if path.is_file() else 0
            fresh = stamp != self._stamps.get(name, 0) and Layout.load(path)
            if fresh and len(fresh.xy) == self._size:
                self.layouts[name], self._stamps[name] = fresh, stamp
        return self._stamps != before
