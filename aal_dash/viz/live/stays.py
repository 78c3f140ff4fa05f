"""Marks for stays in the training set.

Each stay is sent to the browser once, with the round that began it, and is patched once when it
ends. The browser filters by round. So a new round costs only its own picks, moving the slider costs
a few numbers, and neither touches the zoom.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from bokeh.models import CDSView, ColumnDataSource, CustomJSFilter

from aal_dash.core.history import Stays
from aal_dash.core.types import Array
from aal_dash.viz import palette
from aal_dash.viz.backdrop import PIXELS

_MOST = 3000  # marks of one layer in view
_FILTER = """
const {since, until, kind} = source.data, values = on == "until" ? until : since, shown = []
for (let i = 0; i < since.length; i++)
  if (first <= values[i] && values[i] <= round && (on != "stay" || round < until[i])
      && (kinds == null || kinds.includes(kind[i]))) shown.push(i)
return dense == null ? shown : painted(shown, dense)

function painted(rows, {picture, bounds: [left, bottom, right, top], colours, most, side}) {
  const {x, y, group} = source.data, pixels = new Uint32Array(side * side)
  const inside = rows.filter((i) => left < x[i] && x[i] < right && bottom < y[i] && y[i] < top)
  const many = inside.length > most
  for (const i of many ? inside : []) {
    const across = Math.floor((x[i] - left) / (right - left) * (side - 1))
    const at = Math.floor((y[i] - bottom) / (top - bottom) * (side - 1)) * side + across
    pixels[at] = pixels[at + 1] = pixels[at + side] = pixels[at + side + 1] = colours[group[i]]
  }
  const image = Bokeh.require("core/util/ndarray").ndarray(pixels, {shape: [side, side]})
  const place = {image, x: left, y: bottom, dw: right - left, dh: top - bottom}
  const data = Object.fromEntries(Object.entries(place).map(([k, v]) => [k, many ? [v] : []]))
  source.document?.get_model_by_id(picture)?.setv({data})
  return many ? [] : rows
}
"""


def filtered() -> Any:
    """A layer's view, which shows nothing until `select` chooses."""
    nothing = {"on": "since", "first": 0, "round": -1, "kinds": None, "dense": None}
    return CDSView(filter=CustomJSFilter(args=nothing, code=_FILTER))


def layer(plot: Any, name: str, source: Any, **style: Any) -> Any:
    return plot.scatter("x", "y", source=source, view=filtered(), name=name, **style)


def select(
    layer: Any, on: str, first: int, round: int, kinds: list[int] | None = None, dense: Any = None
) -> None:
    layer.view.filter.args = {
        "on": on,
        "first": first,
        "round": round,
        "kinds": kinds,
        "dense": dense,
    }


class Dense:
    """Thousands of marks take a browser far longer to draw than one picture, which it then paints
    from them itself."""

    def __init__(self, plot: Any, name: str, colours: list[str]) -> None:
        columns = "image", "x", "y", "dw", "dh"
        self._picture = ColumnDataSource({column: [] for column in columns}, syncable=False)
        self.layer = plot.image_rgba(*columns, source=self._picture, name=name)
        self._colours = (palette.rgb(colours).astype(int) @ [1, 2**8, 2**16] + 255 * 2**24).tolist()

    def within(self, bounds: tuple[float, ...]) -> dict[str, Any]:
        """For `select`. A model in place of its id would make Bokeh walk the whole page."""
        fixed = {"most": _MOST, "side": PIXELS[0], "colours": self._colours}
        return {"picture": self._picture.id, "bounds": list(bounds), **fixed}


def shown(layer: Any) -> Any:
    """The rows of its source that a layer draws, as the browser works them out."""
    if not isinstance(layer.view.filter, CustomJSFilter):
        return slice(None)
    data, args = layer.data_source.data, layer.view.filter.args
    until = np.asarray(data["until"])
    values = until if args["on"] == "until" else np.asarray(data["since"])
    which = (args["first"] <= values) & (values <= args["round"])
    which &= args["round"] < until if args["on"] == "stay" else True
    return which if args["kinds"] is None else which & np.isin(data["kind"], args["kinds"])


def send(source: Any, stays: Stays, columns: Callable[[Stays], dict[str, Array]]) -> None:
    """Bring a source up to date. `columns` gives the further columns of a slice of the stays."""
    sent = len(source.data.get("since", ()))
    if sent:
        ended = np.flatnonzero(source.data["until"] != stays.until[:sent])
        if len(ended):
            source.patch(
                {"until": list(zip(ended.tolist(), stays.until[ended].tolist(), strict=True))}
            )
    if sent < len(stays.row):
        new = Stays(*(column[sent:] for column in stays))
        data = {"since": new.since.astype(np.int32), "until": new.until.astype(np.int32)}
        if sent:
            source.stream(data | columns(new))
        else:
            source.data = data | columns(new)
