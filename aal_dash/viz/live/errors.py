"""Where a round's model goes wrong, on items that it was not trained on."""

from typing import NamedTuple

import numpy as np
from bokeh.models import HoverTool

from aal_dash.core.types import Array, Rows
from aal_dash.viz import look, palette
from aal_dash.viz.live.charts import ByGroup
from aal_dash.viz.live.view import Cloud, Plane, View, chart, fill, source
from aal_dash.viz.scene import Empty, Scene, Selection, Story
from aal_dash.viz.words import literal, number

_NUMBERED = 12  # with more classes, a cell has no room for its count
_PIXELS = (560, 190)


class Unseen(NamedTuple):
    rows: Rows
    labels: Array
    predictions: Array
    about: str


def unseen(scene: Scene) -> Unseen:
    """A campaign has no truth, so the round before is judged on the labels that came after it."""
    story = scene.story
    if story.pool.campaign:
        scene = Scene(story, max(scene.round - 1, 0))
    snapshot, remark = scene.beliefs()
    usable = ~np.isnan(story.labels + snapshot.prediction)
    usable[Scene(story, snapshot.round).added()] = False
    if not len(rows := np.flatnonzero(usable)):
        if story.pool.campaign:
            raise Empty("A campaign has no truth. This appears once a second batch is learnt.")
        raise Empty("The model has been trained on every item of the pool.")
    about = f"On the {len(rows):,} items not yet bought.{remark}"
    if story.pool.campaign:
        about = f"Round {snapshot.round}'s model, on the {len(rows):,} labels that came later."
    return Unseen(rows, story.labels[rows], snapshot.prediction[rows], about)


class Confusion(View):
    title = "Confusion matrix"

    def __init__(self, story: Story) -> None:
        self._names = names = [literal(name) for name in story.groups.names]
        self.figure = plot = chart(
            "confusion", "Predicted class", "True class", x_range=names, y_range=names[::-1]
        )
        plot.grid.visible = False
        for axis in (plot.xaxis, plot.yaxis):
            axis.formatter = look.short_names()
        plot.xaxis.major_label_orientation = 0.5 if sum(map(len, names)) > 80 else 0
        self._cells = source("x", "y", "count", "colour", "alpha", "ink")
        cell = {"fill_color": "colour", "fill_alpha": "alpha", "line_color": "white"}
        cells = plot.rect("x", "y", 1, 1, source=self._cells, name="cells", **cell)
        if len(names) <= _NUMBERED:
            centred = {"text_align": "center", "text_baseline": "middle", "text_font_size": "9px"}
            plot.text("x", "y", "count", source=self._cells, text_color="ink", **centred)
        tips = [("True", "@y"), ("Predicted", "@x"), ("Items", "@count")]
        plot.add_tools(HoverTool(renderers=[cells], tooltips=tips, visible=False))
        look.style(plot)

    def show(self, scene: Scene) -> str:
        (rows, labels, predictions, about), n = unseen(scene), len(self._names)
        codes = (labels * n + predictions).astype(int)
        cells, cell, counts = np.unique(codes, return_inverse=True, return_counts=True)
        chosen = np.bincount(cell, scene.chosen[rows]).astype(int)
        true, predicted = np.divmod(cells, n)
        shares = counts / np.bincount(true, counts)[true]
        if scene.selection:
            shares = np.where(chosen > 0, chosen / max(chosen.max(), 1), shares)
        alpha = 0.04 + 0.96 * np.sqrt(shares)
        colour = np.where(true == predicted, palette.ACCENT, palette.DELETED)
        ink = np.where(chosen == 0, palette.MUTED, np.where(alpha > 0.65, "white", palette.INK))
        names = np.array(self._names, object)
        text = [f"{count:,}" if count else "" for count in chosen.tolist()]
        colour = np.where(chosen > 0, colour, palette.GREY).tolist()
        fill(
            self._cells,
            list(names[predicted]),
            list(names[true]),
            text,
            colour,
            alpha,
            ink.tolist(),
        )
        counted = " The counts are the selection's." * bool(scene.selection)
        return f"Off the diagonal are mistakes. {about}{counted}"

    def selection_at(self, scene: Scene, at: Array, pixel: Array) -> Selection | None:
        names, (rows, labels, predictions, _) = scene.story.groups.names, unseen(scene)
        if not ((at >= 0) & (at < len(names))).all():
            return None
        true, predicted = len(names) - 1 - int(at[1]), int(at[0])
        about = f"of class {names[true]}, taken for {names[predicted]} in round {scene.round}"
        return Selection(rows[(labels == true) & (predictions == predicted)], about)


class Quality(ByGroup):
    def __init__(self, story: Story) -> None:
        self._classes = story.pool.kind == "classes"
        self.title = "Accuracy by class" if self._classes else "Error by value"
        up = ("Accuracy", "0%") if self._classes else ("Mean error", "0,0.[00]")
        super().__init__("quality", story.groups, *up)

    def show(self, scene: Scene) -> str:
        (rows, labels, predictions, _), n = unseen(scene), len(scene.story.groups.names)
        each = labels == predictions if self._classes else abs(labels - predictions)
        codes, chosen = scene.story.codes[rows], scene.chosen[rows]

        def means(which: Array | slice) -> Array:
            counts = np.bincount(codes[which], minlength=n)
            return np.bincount(codes[which], each[which], n) / np.where(counts, counts, np.nan)

        self.draw(
            all=means(slice(None)), chosen=means(chosen), count=np.bincount(codes, minlength=n)
        )
        self._front.glyph.width = 0.4 if scene.selection else 0.75
        what = "the mistakes in its class" if self._classes else "its items"
        return f"On the same items. A click on a bar selects {what}."

    def selection_at(self, scene: Scene, at: Array, pixel: Array) -> Selection | None:
        if (group := self.group_at(at)) is None:
            return None
        (rows, labels, predictions, _), groups = unseen(scene), scene.story.groups
        which = (scene.story.codes[rows] == group) & (labels != predictions)
        what = "mistaken" if self._classes else "not yet bought"
        about = f"{groups.title} {groups.names[group]}, {what} at round {scene.round}"
        return Selection(rows[which], about)


class Predicted(Plane):
    title = "Predicted against measured"

    def __init__(self, story: Story) -> None:
        plot = chart("predicted", f"Measured {story.pool.quantity}", "Predicted")
        super().__init__(plot, _square(np.nanquantile(story.labels, [0.0003, 0.9997])), _PIXELS)
        self._all = Cloud(plot, "predictions", _PIXELS)
        ends = [float(np.nanmin(story.labels)), float(np.nanmax(story.labels))]
        plot.line(ends, ends, color=palette.MUTED, line_dash="dashed")
        self.finish()
        self.front.opacity = None

    def show(self, scene: Scene) -> str:
        rows, labels, predictions, about = unseen(scene)
        self.xy = np.full((len(scene.story.pool), 2), np.nan, np.float32)
        self.xy[rows] = np.column_stack([labels, predictions])
        if scene.story.pool.campaign and not self.zoomed:
            self.frame(_square(self.xy[rows]))
        chosen = rows[scene.chosen[rows]]
        for cloud, some, colour in (
            (self._all, rows if scene.selection else rows[:0], palette.GREY),
            (self.front, chosen, palette.ACCENT),
        ):
            codes, pale = np.zeros(len(some), np.uint8), cloud is self._all
            cloud.draw(self.xy[some], codes, [colour], self.bounds, pale)
        self.ring(scene)
        rmse = number(float(np.sqrt(np.mean((labels - predictions) ** 2))))
        return f"A perfect model lies on the line; RMSE is {rmse}. {about}"


def _square(values: Array) -> tuple[float, ...]:
    low, high = float(values.min()), float(values.max())
    margin = 0.04 * (high - low) or 1
    return (low - margin,) * 2 + (high + margin,) * 2
