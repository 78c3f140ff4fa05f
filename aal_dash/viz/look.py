"""The look that all Bokeh figures share, whether built directly or by HoloViews."""

from typing import Any

import numpy as np
import pandas as pd
from bokeh import models
from bokeh.themes import Theme

from aal_dash.core.types import Array
from aal_dash.viz import palette

FONT = "Roboto, Helvetica, Arial, sans-serif"
KEY_CLASSES = 24  # a legend names at most so many
POOL_MARK: dict[str, Any] = {
    "marker": "diamond",
    "size": 10,
    "color": "white",
    "line_color": palette.INK,
}
SHIFTS = {"from round 0": palette.ACCENT, "from the pool": palette.SERIES[4]}


def _text(part: str, size: int) -> dict[str, str]:
    values = {
        "font": FONT,
        "font_size": f"{size}px",
        "font_style": "normal",
        "color": palette.MUTED,
    }
    return {f"{part}_text_{name}": value for name, value in values.items()}


_ATTRIBUTES: dict[str, dict[str, Any]] = {
    "Plot": {"outline_line_color": None},
    "Title": {"text_font": FONT, "text_font_size": "12px", "text_font_style": "normal"},
    "Grid": {"grid_line_color": palette.FAINT},
    "Axis": {
        **dict.fromkeys(["axis_line_color", "major_tick_line_color"], "#c3c9d0"),
        "minor_tick_line_color": None,
        "major_tick_in": 0,
        "major_tick_out": 3,
        "axis_label_standoff": 3,
        **_text("axis_label", 11),
        **_text("major_label", 10),
    },
    "Legend": {
        "border_line_color": None,
        "padding": 0,
        "margin": 2,
        "spacing": 6,
        "label_standoff": 3,
        "glyph_height": 12,
        "glyph_width": 14,
        "label_height": 12,
        **_text("label", 10),
    },
    "ColorBar": {
        "width": 8,
        "padding": 3,
        "label_standoff": 3,
        "major_tick_line_color": None,
        "title_standoff": 2,
        **_text("title", 11),
        **_text("major_label", 10),
    },
}
# The page restyles every kind of model that its document's theme does not name.
THEME = Theme(json={"attrs": _ATTRIBUTES})


def style(figure: Any) -> None:
    """Set on the models themselves, so that the look holds in a notebook under any theme.

    What has been set already stays, so that a user's `.opts` win.
    """
    figure.toolbar.update(logo=None, autohide=True)
    figure.xgrid.visible = False
    for kind, attributes in _ATTRIBUTES.items():
        for model in figure.select(type=getattr(models, kind)):
            chosen = model.properties_with_values(include_defaults=False)
            model.update(**{k: v for k, v in attributes.items() if k not in chosen})


def short_names() -> Any:
    """Long class names would squeeze a plot, and many would overlap. Hovering gives each whole."""
    code = """
    if (index % Math.ceil(ticks.length / 16)) return ""
    return tick.length > 14 ? `${tick.slice(0, 13)}…` : tick
    """
    return models.CustomJSTickFormatter(code=code)


def dot_size(count: int) -> float:
    """In pixels: the more marks there are, the smaller each is."""
    return float(np.round(np.clip(45 / max(count, 1) ** 0.33, 1.5, 7.5), 1))


def node_sizes(counts: Array, rounds: int) -> Array:
    """Diameters whose areas follow the counts."""
    largest = np.clip(600 / max(rounds, 1), 9, 18)
    return np.asarray(1.5 + largest * np.sqrt(counts / max(counts.max(), 1)), np.float32)


def arc_widths(origins: pd.DataFrame) -> Array:
    """In step with the count. The first round to delete sets the scale, so it never changes."""
    counts, rounds = origins["count"].to_numpy(), origins["deleted_in"]
    batch = max(counts[rounds == rounds.min()].sum(), 4)
    return np.asarray(np.clip(np.round(5 * counts / batch, 1), 0.4, 7), np.float32)


def arc_alpha(arcs: int) -> float:
    return float(np.round(np.clip(5 / np.sqrt(arcs + 1), 0.12, 0.6), 2))
