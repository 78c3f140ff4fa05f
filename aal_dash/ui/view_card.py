"""One view in a card: its title, its key, a line on how to read it, and the pointer on it."""

import tempfile
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import panel as pn
from bokeh.events import MouseLeave, MouseMove, RangesUpdate, SelectionGeometry, Tap
from bokeh.models import CustomJS, LassoSelectTool

from aal_dash.ui import parts
from aal_dash.viz.live.view import Plane, View
from aal_dash.viz.scene import Empty, Scene, Selection

# A figure's tags carry the pointer to the server, once it has come to rest.
_POINTER = """
const {x, y, sx, sy, origin: plot, event_name: kind} = cb_obj
const {x_scale, y_scale} = cb_context.index.get_one(plot).frame
const pixel = [x_scale.invert(sx + 1) - x, y_scale.invert(sy - 1) - y]
const send = () => plot.tags = [kind, Date.now(), x, y, ...pixel]
clearTimeout(plot._resting)
kind == "mousemove" ? plot._resting = setTimeout(send, 50) : send()
cb_context.index.get_one(plot).canvas_view.events_el.style.outline = "none"  // or a click frames it
"""


class Desk(Protocol):
    """What the views share."""

    scene: Scene
    caption: Callable[[], tuple[str, str]]  # what an exported figure says of the run; its format

    def hover(self, row: int | None) -> None: ...
    def focus(self, row: int | None) -> None: ...
    def select(self, selection: Selection | None) -> None: ...
    def clear(self) -> None: ...


class ViewCard:
    def __init__(self, desk: Desk, view: View, *controls: Any, **size: Any) -> None:
        self._desk, self.view, self._note = desk, view, ""
        self._plot, self._foot = parts.plot(view.figure), parts.html()
        self._why = parts.html(styles={"margin": "auto", "text-align": "center"}, visible=False)
        self._title = parts.heading(view.title)
        self._save = parts.download("Save", "figure.pdf", self._export, small=True)
        body = self._plot, self._why, self._foot
        self.card = parts.card(self._title, *body, controls=(self._save,), **size)
        if controls:
            self.card.insert(1, parts.row(*controls, margin=(0, 8, 3, 8)))
        self._listen(view.figure)

    def show(self) -> None:
        try:
            self._note, empty = self.view.show(self._desk.scene), ""
        except Empty as why:
            empty = str(why)
        self._title.object = parts.title(self.view.title)
        self._plot.visible = self._foot.visible = self._save.visible = not empty
        self._why.param.update(visible=bool(empty), object=parts.small(empty))
        self.remark("")

    def remark(self, text: str) -> None:
        self._foot.object = parts.key(self.view.key) + parts.small(self._note + text)

    def _listen(self, plot: Any) -> None:
        if (type(self.view).item_at, type(self.view).selection_at) == (
            View.item_at,
            View.selection_at,
        ):
            return
        pointer = CustomJS(code=_POINTER)
        for event in (MouseMove, MouseLeave, Tap):
            plot.js_on_event(event, pointer)
        plot.on_change(
            "tags", lambda attr, old, new: self._pointed(new[0], np.array(new[2:], float))
        )
        if isinstance(self.view, Plane):
            # The tool needs a layer. It gets an empty one, or Bokeh would fade the others itself.
            lasso = LassoSelectTool(renderers=[plot.scatter([], [])], continuous=False)
            plot.add_tools(lasso)
            plot.toolbar.active_drag = lasso
            plot.on_event(SelectionGeometry, self._lassoed)
            plot.on_event(RangesUpdate, self._zoomed)

    def _pointed(self, kind: str, numbers: Any) -> None:
        desk, scene = self._desk, self._desk.scene
        if kind == "mouseleave" or not (self._plot.visible and np.isfinite(numbers).all()):
            return desk.hover(None)
        at, pixel = numbers.reshape(2, 2)
        if kind == "tap" and (selection := self.view.selection_at(scene, at, pixel)):
            return desk.select(selection)
        row = self.view.item_at(scene, at, pixel)
        if kind != "tap":
            return desk.hover(row)
        return desk.clear() if row is None else desk.focus(row)

    def _lassoed(self, event: Any) -> None:
        assert isinstance(self.view, Plane)
        polygon = np.array([event.geometry["x"], event.geometry["y"]], float).T
        if event.final and len(polygon) > 2:
            self._desk.select(Selection(self.view.inside(polygon), "in the lasso"))

    def _zoomed(self, event: Any) -> None:
        assert isinstance(self.view, Plane)
        if event.x0 < event.x1 and event.y0 < event.y1:
            with pn.io.hold():
                self.view.zoom((event.x0, event.y0, event.x1, event.y1))
                self.show()

    def _export(self) -> BytesIO:
        from aal_dash.viz.paper.mirror import mirror
        from aal_dash.viz.paper.sheet import styled

        scene, (about, format) = self._desk.scene, self._desk.caption()
        name = f"{self.view.figure.name}-round-{scene.round}.{format}".replace(" ", "-")
        self._save.filename = name
        note = f"{about}, round {scene.round}. {self._note.partition(' A click')[0]}"
        if scene.selection:
            note += f" Selected: {len(scene.selection.rows):,} {scene.selection.about}."
        with tempfile.TemporaryDirectory() as scratch, styled():
            mirror(self.view, note).save(path := Path(scratch, name))
            return BytesIO(path.read_bytes())
