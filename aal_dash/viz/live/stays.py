"""Marks for stays in the training set.

Each stay is sent to the browser once, with the round that began it, and is patched once when it
ends. The browser filters by round. So a new round costs only its own picks, moving the slider costs
a few numbers, and neither touches the zoom.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from bokeh.models import CDSView, CustomJSFilter

from aal_dash.core.history import Stays
from aal_dash.core.types import Array

_FILTER = """
const {since, until, kind} = source.data, values = on == "until" ? until : since, shown = []
for (let i = 0; i < since.length; i++)
  if (first <= values[i] && values[i] <= round && (on != "stay" || round < until[i])
      && (kinds == null || kinds.includes(kind[i]))) shown.push(i)
return shown
"""


def filtered() -> Any:
    """A layer's view, which shows nothing until `select` chooses."""
    nothing = {"on": "since", "first": 0, "round": -1, "kinds": None}
    return CDSView(filter=CustomJSFilter(args=nothing, code=_FILTER))


def layer(plot: Any, name: str, source: Any, **style: Any) -> Any:
    return plot.scatter("x", "y", source=source, view=filtered(), name=name, **style)


def select(layer: Any, on: str, first: int, round: int, kinds: list[int] | None = None) -> None:
    layer.view.filter.args = {"on": on, "first": first, "round": round, "kinds": kinds}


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
