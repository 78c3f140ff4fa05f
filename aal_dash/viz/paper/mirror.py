"""One of the explorer's views as a paper figure, with its zoom, colours and selection as shown.

It reads the Bokeh figure's own layers, so that no view has to be drawn twice.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from bokeh import models
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import ListedColormap, Normalize, to_rgba_array
from matplotlib.ticker import FuncFormatter, NullLocator

from aal_dash.core.types import Array
from aal_dash.viz import palette
from aal_dash.viz.live import stays
from aal_dash.viz.live.view import View
from aal_dash.viz.paper.sheet import SINGLE, Picture, counted, key, sheet

_POINTS = 0.55  # on paper, for a pixel on screen
_MARKERS = {"circle": "o", "triangle": "^", "x": "x", "diamond": "D"}
_KEYS: dict[str, dict[str, Any]] = {
    "●": {"marker": "o"},
    "△": {"marker": "^", "mfc": "none", "mew": 0.7},
    "✕": {"marker": "x", "mew": 1},
    "━": {"ls": "-"},
}
_SIGNS = str.maketrans({"✕": "×", "\u200b": None})  # the paper's fonts lack these


def mirror(view: View, note: str) -> Picture:
    plot = view.figure
    bars = [part for part in plot.right if isinstance(part, models.ColorBar)]
    aspect = 0.85 if plot.name in ("map", "confusion") else 0.62
    figure, (axes,) = sheet(SINGLE, note.translate(_SIGNS), aspect=aspect)
    axes.set_title(view.title)
    if isinstance(plot.y_scale, models.LogScale):
        axes.set_yscale("log")
    for order, layer in enumerate(plot.renderers):
        if layer.visible and any(map(len, layer.data_source.data.values())):
            draw = _GLYPHS[type(layer.glyph).__name__]
            for artist in draw(axes, partial(_values, plot, layer), layer.glyph):
                artist.set_zorder(1 + order / 100)
    axes.autoscale()
    _axis(axes, "x", plot.xaxis[0], plot.x_range)
    _axis(axes, "y", plot.yaxis[0], plot.y_range)
    axes.grid(plot.ygrid[0].visible, axis="y")
    for bar in bars[::-1]:
        scale = ScalarMappable(**_scale(bar.color_mapper))
        drawn = figure.colorbar(scale, ax=axes, label=bar.title, aspect=35, pad=0.02)
        drawn.outline.set_visible(False)
    if view.key:
        key(figure, [(name, {**_KEYS[mark], "color": colour}) for mark, colour, name in view.key])
    return Picture(figure, pd.DataFrame())


def _values(plot: Any, layer: Any, name: str) -> Any:
    """A glyph's property for each of the rows that it draws."""
    spec = layer.glyph.lookup(name).get_value(layer.glyph)
    data, shown = layer.data_source.data, stays.shown(layer)
    if not hasattr(spec, "field"):
        value = getattr(spec, "value", spec)
        return np.array([value] * len(next(iter(data.values()))))[shown]
    if name == "image":
        return data[spec.field]
    values = np.asarray(data[spec.field])[shown]
    if isinstance(spec.transform, models.ColorMapper):
        return ScalarMappable(**_scale(spec.transform)).to_rgba(values)
    if name in ("x", "y") and (factors := getattr(getattr(plot, f"{name}_range"), "factors", None)):
        return pd.Index(factors).get_indexer(pd.Index(values)) + 0.5
    return values


def _scale(mapper: Any) -> dict[str, Any]:
    return {
        "cmap": ListedColormap(list(mapper.palette)),
        "norm": Normalize(mapper.low, mapper.high),
    }


def _paint(get: Any, part: str) -> Any:
    colours = get(f"{part}_color")
    if not len(colours) or colours[0] is None:
        return "none"
    return to_rgba_array(colours, get(f"{part}_alpha").astype(float).clip(0, 1))


def _scatter(axes: Any, get: Any, _: Any) -> list[Any]:
    if not len(x := get("x")):
        return []
    marker, line = _MARKERS[get("marker")[0]], _paint(get, "line")
    paint = (
        {"c": line} if marker == "x" else {"facecolors": _paint(get, "fill"), "edgecolors": line}
    )
    size = (_POINTS * get("size") * (0.6 if marker == "D" else 1)) ** 2
    look = {
        "marker": marker,
        "linewidths": _POINTS * get("line_width"),
        "rasterized": len(x) > 2000,
    }
    return [axes.scatter(x, get("y"), size, **look, **paint)]


def _line(axes: Any, get: Any, glyph: Any) -> list[Any]:
    look = {"color": glyph.line_color, "alpha": glyph.line_alpha, "lw": _POINTS * glyph.line_width}
    return list(axes.plot(get("x"), get("y"), ls="--" if glyph.line_dash else "-", **look))


def _boxes(axes: Any, get: Any, glyph: Any) -> list[Any]:
    if isinstance(glyph, models.Quad):
        left, right, bottom, top = map(get, ("left", "right", "bottom", "top"))
    else:
        left, right = get("x") - get("width") / 2, get("x") + get("width") / 2
        if isinstance(glyph, models.VBar):
            bottom, top = get("bottom"), get("top")
        else:
            bottom, top = get("y") - get("height") / 2, get("y") + get("height") / 2
    corners = np.array([(left, bottom), (left, top), (right, top), (right, bottom)], float)
    paint = {"facecolors": _paint(get, "fill"), "edgecolors": _paint(get, "line")}
    return [axes.add_collection(PolyCollection(list(corners.transpose(2, 0, 1)), lw=0.4, **paint))]


def _arcs(axes: Any, get: Any, _: Any) -> list[Any]:
    t = np.linspace(0, 1, 25)[:, None]
    ends = (np.c_[get(x), get(y)][:, None] for x, y in (("x0", "y0"), ("cx", "cy"), ("x1", "y1")))
    arcs: Any = sum(
        w * end for w, end in zip(((1 - t) ** 2, 2 * t * (1 - t), t**2), ends, strict=True)
    )
    look = {"colors": _paint(get, "line"), "linewidths": _POINTS * get("line_width")}
    return [axes.add_collection(LineCollection(arcs, rasterized=len(arcs) > 2000, **look))]


def _image(axes: Any, get: Any, glyph: Any) -> list[Any]:
    (image,), (x,), (y,), (width,), (height,) = map(get, ("image", "x", "y", "dw", "dh"))
    look = {"origin": "lower", "aspect": "auto", "interpolation": "nearest"}
    if isinstance(glyph, models.ImageRGBA):
        image = np.ascontiguousarray(image).view(np.uint8).reshape(*image.shape, 4)
    else:
        look |= _scale(glyph.color_mapper)
    return [axes.imshow(image, extent=(x, x + width, y, y + height), **look)]


def _text(axes: Any, get: Any, _: Any) -> list[Any]:
    words = zip(get("x"), get("y"), get("text"), get("text_color"), strict=True)
    return [axes.text(x, y, s, c=c, ha="center", va="center", size=5.5) for x, y, s, c in words]


_GLYPHS = {"Scatter": _scatter, "Line": _line, "Quadratic": _arcs, "Text": _text}
_GLYPHS |= dict.fromkeys(["Quad", "VBar", "Rect"], _boxes)
_GLYPHS |= dict.fromkeys(["Image", "ImageRGBA"], _image)


def _axis(axes: Any, side: str, shown: Any, span: Any) -> None:
    axis = getattr(axes, f"{side}axis")
    axis.set_label_text((shown.axis_label or "").translate(_SIGNS))
    ends: Array = np.array([span.start, span.end], float)  # as the browser last reported them
    if factors := getattr(span, "factors", None):
        every = -(-len(factors) // 16)
        names = [name.translate(_SIGNS)[:20] for name in factors[::every]]
        slanted = side == "x" and sum(map(len, names)) > 40
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
        axis.set_ticks(np.arange(len(factors))[::every] + 0.5, names, **slant)
        ends = ends if ends[0] < ends[1] else np.array([0, len(factors)])
    elif isinstance(shown, models.LogAxis):
        axis.set(
            major_formatter=FuncFormatter(lambda v, _: f"{v:,.0f}"), minor_locator=NullLocator()
        )
    else:
        format = getattr(shown.formatter, "format", "")
        counted(axis, whole=format in ("0", "0,0"))
        if format == "0%":
            axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.4g}%"))
    axes.set(**{f"{side}lim": [None if np.isnan(end) else end for end in ends]})
    if not shown.visible:
        axis.set_visible(False)
        axes.spines["bottom" if side == "x" else "left"].set_color(palette.FAINT)
