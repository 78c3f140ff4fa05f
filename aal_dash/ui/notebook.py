"""Make views display in Jupyter, offline and with no set-up by the user."""

import sys
from typing import Any

import holoviews as hv
import panel as pn
from bokeh.core.json_encoder import serialize_json
from bokeh.models import UIElement
from panel.io.notebook import patch_inline_stylesheets

_home: str | None = None  # the cell whose output holds the scripts
_execution = 0  # and which execution put them there


def in_notebook() -> bool:
    return hasattr(_shell(), "kernel")


def load_extension() -> None:
    """Once, and again if that cell is run again, since that clears the scripts from its output.

    Someone who loaded HoloViews first keeps their choice.
    """
    global _home, _execution
    if not in_notebook():
        return
    pn.io.notebook.serialize_json = _script_json
    cell, execution = _shell().get_parent()["metadata"].get("cellId"), _shell().execution_count
    if not hv.extension._loaded:
        pn.viewable.Viewable._preprocessing_hooks.append(_inline_styles)
    elif cell is None or cell != _home or execution == _execution:
        return
    _home, _execution = cell, execution
    pn.config.inline = True
    hv.extension("bokeh", inline=True, logo=False, allow_jedi_completion=True)


def _shell() -> Any:
    ipython = sys.modules.get("IPython")
    return ipython and ipython.get_ipython()


def _script_json(content: Any) -> str:
    """Panel pastes this into a script, which a class named `</script>` would end."""
    return str(serialize_json(content)).replace("<", "\\u003c")


def _inline_styles(_: Any, root: Any) -> None:
    """HoloViews fetches Panel's style sheets from the web even when told to be inline."""
    for model in root.select({"type": UIElement}) if pn.config.inline else ():
        patch_inline_stylesheets(model)
