"""The picks on the ranked affinity grid, coloured by round."""

import numpy as np
from bokeh.models import BasicTicker, ColorBar, LinearColorMapper

from aal_dash.core.history import Stays
from aal_dash.core.types import Array, Rows
from aal_dash.viz import frames, look, palette
from aal_dash.viz.inspection import line
from aal_dash.viz.live import stays
from aal_dash.viz.live.view import Bounds, Plane, chart, source
from aal_dash.viz.scene import Scene, Selection, Story

MARKS = (*frames.REASONS, "deleted")


class Trajectory(Plane):
    title = "Ranked affinity grid"

    def __init__(self, story: Story) -> None:
        self.grid = grid = frames.Grid.of(story.history)
        self.xy, sizes = np.column_stack([grid.x, grid.y]), np.array([grid.drugs, grid.targets])
        bounds = (*(-0.5 - sizes / 100).tolist(), *(1.01 * sizes - 0.5).tolist())
        super().__init__(plot := chart("grid", *grid.axes), bounds)
        plot.grid.visible = False
        self.marks, self.rounds = list(MARKS), 0  # with `rounds`, two runs share a scale
        low, high = palette.HEAT_RANGE
        heat = LinearColorMapper(palette.HEAT, low=low, high=high, nan_color="white")
        whole = (-0.5, -0.5, grid.drugs, grid.targets)
        # Fewer columns than pixels, or the screen would skip most drugs. Zooming in shows each.
        self._coarse, self._fine = (
            plot.image([image], *whole, color_mapper=heat, name="heat")
            for image in (grid.heat(300), np.empty((1, 1), np.float32))
        )
        self._fine.visible = False
        self._by_round = LinearColorMapper(palette.ROUNDS, low=0, high=1)
        self.stays = source("x", "y", "kind", "since", "until")
        self.added = stays.layer(plot, "picked", self.stays, line_color=None)
        self.deleted = stays.layer(plot, "dropped", self.stays, marker="x")
        for title, mapper in (("Round", self._by_round), ("Affinity (standardised)", heat)):
            bar = ColorBar(color_mapper=mapper, title=title, ticker=BasicTicker(min_interval=1))
            plot.add_layout(bar, "right")
        self.finish()

    def show(self, scene: Scene) -> str:
        def columns(new: Stays) -> dict[str, Array]:
            kind = frames.reason_kinds(new.reason)
            return {"x": self.grid.x[new.row], "y": self.grid.y[new.row], "kind": kind}

        def colour(field: str) -> object:
            return (
                palette.GREY if scene.selection else {"field": field, "transform": self._by_round}
            )

        stays.send(self.stays, scene.story.stays, columns)
        kinds = [i for i, reason in enumerate(frames.REASONS) if reason in self.marks]
        stays.select(self.added, "since", 0, scene.round, kinds)
        stays.select(self.deleted, "until", 0, scene.round if "deleted" in self.marks else -1)
        self._by_round.high = max(self.rounds, scene.story.rounds, 2) - 1
        size = look.dot_size(len(scene.added()))
        self.added.glyph.update(size=size, fill_color=colour("since"))
        self.deleted.glyph.update(
            size=size + 2, line_width=max(1, size / 4), line_color=colour("until")
        )
        rows = scene.selection.rows if scene.selection else np.empty(0, int)
        codes = np.zeros(len(rows), np.uint8)
        self.front.draw(self.xy[rows], codes, [palette.ACCENT], self.bounds, pale=False)
        self.ring(scene)
        return "● added and ✕ deleted, up to this round. The best pairs are top right."

    def zoom(self, bounds: Bounds) -> None:
        super().zoom(bounds)
        close = bounds[2] - bounds[0] < self.grid.drugs / 2
        if close and self._fine.data_source.data["image"][0].size == 1:
            self._fine.data_source.data = {"image": [self.grid.heat()]}
        self._fine.visible, self._coarse.visible = close, not close

    def marked(self, scene: Scene) -> list[Rows]:
        return [scene.added()]

    def selection_at(self, scene: Scene, at: Array, pixel: Array) -> Selection | None:
        """A click on an axis takes the column above it, or the row beside it."""
        left, below = at < self.bounds[:2]
        if left == below:
            return None
        side = int(left)
        row = abs(self.xy[:, side] - at[side]).argmin()
        pool = scene.story.pool
        assert pool.pairs is not None
        return line(pool, side, pool.pairs[row, side])
