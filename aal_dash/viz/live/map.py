"""The pool on a layout, with the training set and this round's picks on top."""

import numpy as np
from bokeh.models import LinearColorMapper

from aal_dash.core.history import Stays
from aal_dash.core.layout import Layout
from aal_dash.core.types import Array, Rows
from aal_dash.viz import look, palette
from aal_dash.viz.backdrop import PIXELS
from aal_dash.viz.colouring import COLOURINGS, Colouring
from aal_dash.viz.live import stays
from aal_dash.viz.live.view import Cloud, Plane, chart, fill, source
from aal_dash.viz.scene import Empty, Scene, Story

SPAN = 65_535  # places are sent as 16-bit integers
_WHOLE = (-0.03 * SPAN,) * 2 + (1.03 * SPAN,) * 2


class Map(Plane):
    title = "Map"

    def __init__(self, story: Story) -> None:
        super().__init__(plot := chart("map", min_border_right=4), _WHOLE)
        plot.axis.visible = plot.grid.visible = False
        self.layout: Layout | None = None
        self.colour, self.so_far = "label", False
        self._codes, self._grey = story.codes, np.zeros(len(story.pool), np.uint8)
        colours = [*story.groups.colours, palette.MUTED]
        mapper = LinearColorMapper(colours, low=-0.5, high=len(colours) - 0.5)
        by_group = {"field": "group", "transform": mapper}
        self.pool, self.stays = (
            Cloud(plot, "pool", PIXELS),
            source("x", "y", "group", "since", "until"),
        )
        self.train = stays.layer(plot, "train", self.stays, fill_color=by_group, line_color=None)
        self._dense = stays.Dense(plot, "train picture", colours)
        self.finish()
        triangle = {"marker": "triangle", "fill_color": by_group, "line_color": palette.INK}
        self.added = stays.layer(plot, "added", self.stays, **triangle)
        self.deleted = stays.layer(plot, "deleted", self.stays, marker="x")

    def place(self, layout: Layout) -> None:
        self.layout = layout
        low, span = layout.xy.min(axis=0), np.ptp(layout.xy, axis=0)
        unit = np.where(span > 0, (layout.xy - low) / np.where(span > 0, span, 1), 0.5)
        self.xy = (unit * SPAN).astype(np.uint16)
        fill(self.stays)
        self.frame(_WHOLE)

    def show(self, scene: Scene) -> str:
        if self.layout is None:
            raise Empty("The map is being laid out.")
        try:
            colouring, by = COLOURINGS[self.colour](scene), self.colour
        except Empty as why:
            colouring, by = COLOURINGS["label"](scene)._replace(note=f" {why}"), "label"
        usual = by == "label" and not scene.selection
        self._show_items(scene, colouring, usual)
        self._show_stays(scene, usual)
        self.ring(scene)
        marks = [("△", palette.INK, "added"), ("✕", palette.DELETED, "deleted")]
        groups = zip(colouring.groups.colours, colouring.groups.names, strict=True)
        self.key = (marks + [("●", *group) for group in groups])[: look.KEY_CLASSES + 2]
        self.title = "Map" if by == "label" else f"Map, by {by}"
        reading = " The pool is pale." if usual else " The rest is grey." * bool(scene.selection)
        return f"{self.layout.caption}.{reading}{colouring.note}"

    def marked(self, scene: Scene) -> list[Rows]:
        first = 0 if self.so_far else scene.round
        marks = (self.deleted, scene.deleted(first)), (self.added, scene.added(first))
        picks = [rows for layer, rows in marks if layer.visible]
        return ([np.concatenate(picks)] if picks else []) + [scene.train] * self.train.visible

    def _show_items(self, scene: Scene, colouring: Colouring, usual: bool) -> None:
        groups, codes, _ = colouring
        behind, colours = (self._codes, groups.colours) if usual else (self._grey, [palette.MUTED])
        self.pool.draw(self.xy, behind, colours, self.bounds, pale=True)
        if usual:
            rows = np.empty(0, int)
        elif scene.selection:
            rows = scene.selection.rows
        else:
            rows = np.flatnonzero(codes < len(groups.names))
        colours = [*groups.colours, palette.ACCENT]  # the last is for selected items of no group
        self.front.draw(self.xy[rows], codes[rows], colours, self.bounds, pale=False)

    def _show_stays(self, scene: Scene, usual: bool) -> None:
        story, round = scene.story, scene.round

        def columns(new: Stays) -> dict[str, Array]:
            x, y = self.xy[new.row].T.copy()
            return {"x": x, "y": y, "group": story.groups.codes(story.history.labels[new.row])}

        stays.send(self.stays, story.stays, columns)
        first = 0 if self.so_far else round
        stays.select(self.train, "stay", 0, round, dense=self._dense.within(self.bounds))
        stays.select(self.added, "since", first, round)
        stays.select(self.deleted, "until", first, round)
        self.train.visible = self._dense.layer.visible = usual
        self.train.glyph.size = look.dot_size(len(scene.train))
        size = look.dot_size(len(scene.added(first)))
        ink = palette.GREY if scene.selection else palette.INK
        self.added.glyph.update(
            size=1.5 * size, line_width=size / 7, line_color=ink, fill_alpha=int(usual)
        )
        size = look.dot_size(len(scene.deleted(first)))
        ink = palette.GREY if scene.selection else palette.DELETED
        self.deleted.glyph.update(size=1.5 * size, line_width=size / 3, line_color=ink)
