"""A workbench for active learning and adaptive active learning.

The names in `__all__` are the public API; every submodule but `plot` is private. They load on
first use, so that a worker never imports Panel and the dashboard never imports torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from aal_dash import plot
    from aal_dash.core.errors import Error
    from aal_dash.export import figures
    from aal_dash.loop.policies import Batch, Bottom, Draw, Mix, Random, RankSum, Top
    from aal_dash.loop.recipe import Recipe
    from aal_dash.reading import Images, Pairs, Table
    from aal_dash.replaying import replay
    from aal_dash.run import Run
    from aal_dash.studies.comparison import compare
    from aal_dash.study import Study
    from aal_dash.tasks.arrays import Arrays
    from aal_dash.ui.explorer import Explorer

__all__ = [
    "Arrays",
    "Batch",
    "Bottom",
    "Draw",
    "Error",
    "Explorer",
    "Images",
    "Mix",
    "Pairs",
    "Random",
    "RankSum",
    "Recipe",
    "Run",
    "Study",
    "Table",
    "Top",
    "compare",
    "figures",
    "plot",
    "replay",
]

_HOMES = {
    "Arrays": "tasks.arrays",
    "Error": "core.errors",
    "Explorer": "ui.explorer",
    "figures": "export",
    "Recipe": "loop.recipe",
    "replay": "replaying",
    "Run": "run",
    "Study": "study",
    "compare": "studies.comparison",
    **dict.fromkeys(["Images", "Pairs", "Table"], "reading"),
    **dict.fromkeys(
        ["Batch", "Bottom", "Draw", "Mix", "Random", "RankSum", "Top"], "loop.policies"
    ),
}


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("aal_dash.plot")
    if name in _HOMES:
        return getattr(import_module(f"aal_dash.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'aal_dash' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
