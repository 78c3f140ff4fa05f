"""Why these: how a score was spread over the candidates, and where on it the picks lay."""

import numpy as np
from bokeh.models import CustomJSTickFormatter, Range1d

from aal_dash.core.snapshots import Spread
from aal_dash.core.types import Array
from aal_dash.viz import look, palette
from aal_dash.viz.live.view import View, chart, fill, nearest, source
from aal_dash.viz.scene import Empty, Scene, Selection
from aal_dash.viz.words import capitalised, literal

_FLOOR = 0.6  # of the log axis, so that a bin of one item has a bar
_AXES = {"mean": "Predicted value", "smallest-margin": "Closeness of the two likeliest classes"}


class Why(View):
    """One of a round's scores."""

    title = "Why these"

    def __init__(self, which: int) -> None:
        self._which = which
        self.figure = plot = chart(f"why {which}", "Score", "Items", y_axis_type="log")
        plot.y_range = Range1d(_FLOOR, 10)
        plot.yaxis.formatter = CustomJSTickFormatter(code='return tick.toLocaleString("en")')
        self._bins, self._picks = source("left", "right", "top"), source("x", "y", "colour")
        bins = {"fill_color": palette.FAINT_BAR, "line_color": None}
        plot.quad("left", "right", "top", _FLOOR, source=self._bins, **bins)
        dot = {"fill_color": "colour", "line_color": "colour", "name": f"why {which} picks"}
        self._marks = plot.scatter("x", "y", source=self._picks, **dot).glyph
        self._rows, self._xy = np.empty(0, int), np.empty((0, 2))
        look.style(plot)

    def show(self, scene: Scene) -> str:
        spread, history = self._spread(scene), scene.story.history
        adding, score = spread.action == "add", spread.score
        reasons = {m.row: m.reason for m in history.moves_of(scene.round)}
        own = np.array([score in reasons.get(row, "") for row in spread.rows.tolist()], bool)
        # Of a mix, each score has its own picks. A method weighs more than what is shown here.
        rows, values = (part[own] if own.any() else part for part in (spread.rows, spread.values))
        top = max(spread.counts.max(), 2) / _FLOOR
        lift = top ** (1.08 + 0.24 * np.random.default_rng(0).random(len(rows))) * _FLOOR
        self._rows, self._xy = rows, np.column_stack([values, np.log(lift)])
        self.figure.y_range.end = top**1.4 * _FLOOR
        self.figure.xaxis.axis_label = literal(
            _AXES.get(score, capitalised(score.replace("-", " ")))
        )
        filled = spread.counts > 0
        fill(self._bins, spread.edges[:-1][filled], spread.edges[1:][filled], spread.counts[filled])
        colour = palette.ADDED if adding else palette.DELETED
        fill(self._picks, values, lift, np.where(scene.chosen[rows], colour, palette.GREY).tolist())
        self._marks.update(marker="triangle" if adding else "x", size=look.dot_size(len(rows)))
        self.title = (
            f"{'Added' if adding else 'Deleted'} {'by' if own.any() else 'against'} {score}"
        )
        marks = f"{'▲' if adding else '✕'} the {len(rows):,} picks, above"
        return f"{marks} the {spread.counts.sum():,.0f} candidates they came from."

    def item_at(self, scene: Scene, at: Array, pixel: Array) -> int | None:
        if at[1] <= 0:
            return None
        hit = nearest(self._xy, np.array([at[0], np.log(at[1])]), pixel / [1, at[1]])
        return None if hit is None else int(self._rows[hit])

    def selection_at(self, scene: Scene, at: Array, pixel: Array) -> Selection | None:
        """A click beside the picks takes them all."""
        if self.item_at(scene, at, pixel) is not None:
            return None
        return Selection(self._rows, f"{self.title.lower()} in round {scene.round}")

    def _spread(self, scene: Scene) -> Spread:
        if self._which < len(scene.spreads or []):
            assert scene.spreads
            return scene.spreads[self._which]
        self.title = Why.title
        if scene.round == 0:
            raise Empty("Round 0 adds the starting set, before there is a model to score with.")
        reasons = dict.fromkeys(m.reason for m in scene.story.history.moves_of(scene.round))
        if scene.spreads is None and set(reasons) - {"by hand"}:
            raise Empty("The scores of this round are not kept.")
        raise Empty(
            f"No score ranked this round's picks, which were: {', '.join(reasons) or 'none'}."
        )
