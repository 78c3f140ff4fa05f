"""Make views display in Jupyter with no set-up by the user."""

import sys

import holoviews as hv
import panel as pn


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


def load_extension() -> None:
    """Inline, so that it works offline. Someone who loaded HoloViews first keeps their choice."""
    if in_notebook() and not hv.extension._loaded:
        pn.extension(inline=True)
        hv.extension("bokeh", inline=True, logo=False)
