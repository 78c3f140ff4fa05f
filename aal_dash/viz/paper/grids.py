"""The ranked affinity grid, and where runs went on it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm, Normalize
from matplotlib.ticker import LogLocator

from aal_dash.core.history import History
from aal_dash.viz import frames, palette
from aal_dash.viz.paper.sheet import Picture, columns, counted, dot_area, key, name_panels, sheet

ROUNDS, _HEAT = ListedColormap(palette.ROUNDS), ListedColormap(palette.HEAT)
Shown = tuple[History, int]  # a run as of a round


def heat_map(grid: frames.Grid, width: float) -> Picture:
    cells = "measured or predicted" if grid.pool.campaign else "white cells are unmeasured"
    note = f"{grid.pool.title}: {cells}"
    figure, (axes,) = sheet(width, note, aspect=0.62)
    heat = grid.heat(int(width * 160))  # about two dots a cell, so that none is skipped in print
    colours, (low, high) = ListedColormap(palette.groups(255, True)), palette.HEAT_RANGE
    image = axes.imshow(heat, colours, vmin=low, vmax=high, **_extent(grid))
    axes.set(xlabel=grid.axes[0], ylabel=grid.axes[1])
    _frame(axes, grid)
    _bar(figure, image, [axes], f"Standardised {grid.pool.quantity}", extend="both")
    first = np.arange(heat.shape[1]) * grid.drugs / heat.shape[1]
    names = [f"drug_rank_from_{rank:.0f}" for rank in np.ceil(first)]
    data = pd.DataFrame(heat.astype(float).round(2), columns=names)
    return Picture(figure, data.rename_axis("target_rank").reset_index())


def trajectories(
    grid: frames.Grid, runs: Mapping[str, Shown], note: str, width: float, greedy: bool = False
) -> Picture:
    """Each run's picks coloured by round, or only its greedy ones."""
    tables = {name: frames.trajectory(run[0], grid, run[1]) for name, run in runs.items()}
    if greedy:
        tables = {name: table[table["kind"] == "greedy"] for name, table in tables.items()}
    across = columns(width, len(runs), 1.35 if len(runs) > 4 else 1.6)
    across = 2 if len(runs) == 4 else across
    figure, axes = _panels(grid, width, note, list(runs), across)
    scale = Normalize(0, max(1, *(round for _, round in runs.values())))
    size = dot_area(max(map(len, tables.values())), width / across)
    for panel, table in zip(axes, tables.values(), strict=True):
        marks(panel, table, size, scale)
    counted(_bar(figure, ScalarMappable(scale, ROUNDS), axes, "Round").ax.yaxis)
    if any((table["kind"] == "deleted").any() for table in tables.values()):
        cross = {"marker": "x", "mew": 0.8, "color": palette.INK}
        key(figure, [("added", {"marker": "o", "color": palette.INK}), ("deleted", cross)])
    data = pd.concat(tables, names=["run", None]).reset_index("run")
    return Picture(figure, data if len(runs) == 1 else data.drop(columns="id"))


def density(
    grid: frames.Grid, recipes: Mapping[str, list[Shown]], width: float, greedy: bool = False
) -> Picture:
    """Where each recipe's picks fall, over all its seeds."""
    shares = {name: frames.density(runs, grid.places, greedy) for name, runs in recipes.items()}
    titles = [f"{name}, {len(runs)} seed{'s' * (len(runs) > 1)}" for name, runs in recipes.items()]
    note = f"{grid.pool.title}: where the {'greedy ' * greedy}picks fall"
    across = 2 if len(shares) == 4 else columns(width, len(shares), 1.6)
    figure, axes = _panels(grid, width, note, titles, across)
    high = 100 * max(share.max() for share in shares.values())
    scale = LogNorm(min(high / 10, 100 / next(iter(shares.values())).size / 4), high, clip=True)
    colours = ListedColormap(palette.DENSITY)
    for panel, share in zip(axes, shares.values(), strict=True):
        panel.imshow(np.ma.masked_equal(100 * share, 0), colours, scale, **_extent(grid))
    bar = _bar(figure, ScalarMappable(scale, colours), axes, "Share of picks in a cell (%)")
    bar.ax.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
    bar.ax.yaxis.set_major_formatter(lambda value, _: f"{value:g}")
    bar.minorticks_off()
    cells = {name: pd.DataFrame(share).stack() for name, share in shares.items()}
    data = pd.concat(cells, names=["recipe", "target_bin", "drug_bin"]).round(6)
    return Picture(figure, data.reset_index(name="share"))  # type: ignore[call-overload]


def marks(axes: Any, table: pd.DataFrame, size: float, scale: Any) -> list[Any]:
    gone, layers = table["kind"] == "deleted", []
    for some, look in (
        (table[~gone], {"s": size, "linewidths": 0}),
        (table[gone], {"s": 2.5 * size, "marker": "x", "linewidths": 0.35 * size**0.5}),
    ):
        x, y, colours = some["drug_rank"], some["target_rank"], ROUNDS(scale(some["round"]))
        layers.append(axes.scatter(x, y, c=colours, rasterized=True, **look))
    return layers


def backdrop(axes: Any, grid: frames.Grid) -> None:
    low, high = palette.HEAT_RANGE
    axes.imshow(grid.heat(300), _HEAT, vmin=low, vmax=high, alpha=0.6, **_extent(grid))
    axes.set(xlabel=grid.axes[0], ylabel=grid.axes[1])
    _frame(axes, grid)


def _panels(
    grid: frames.Grid, width: float, note: str, titles: list[str], across: int
) -> tuple[Any, list[Any]]:
    shared = {"sharex": True, "sharey": True}
    figure, axes = sheet(width, note, len(titles), across=across, aspect=0.66, extra=0.4, **shared)
    for panel in axes:
        _frame(panel, grid, 4 if width / across > 2 else 2)
    if len(axes) == 1:
        axes[0].set(xlabel=grid.axes[0], ylabel=grid.axes[1])
    else:
        name_panels(axes, titles)
        for panel in axes[-across:]:
            panel.set_xlabel(grid.axes[0] if width / across > 1.6 else "Drug rank")
        for panel in axes[::across]:
            panel.set_ylabel(grid.axes[1] if width / across > 2.4 else "Target rank")
    return figure, axes


def _frame(axes: Any, grid: frames.Grid, ticks: int = 4) -> None:
    for axis, limit, count in (
        (axes.xaxis, axes.set_xlim, grid.drugs),
        (axes.yaxis, axes.set_ylim, grid.targets),
    ):
        limit(-0.5 - count / 80, count - 0.5 + count / 80)  # the best ranks draw the most picks
        counted(axis, ticks + 1)
    axes.spines[:].set_visible(True)


def _extent(grid: frames.Grid) -> dict[str, Any]:
    extent = (-0.5, grid.drugs - 0.5, -0.5, grid.targets - 0.5)
    return {"extent": extent, "origin": "lower", "aspect": "auto", "interpolation": "nearest"}


def _bar(figure: Any, colours: Any, axes: list[Any], label: str, **options: Any) -> Any:
    height = figure.get_figheight() - 0.6
    options |= {"shrink": min(1, 2 / height), "aspect": min(height, 2) / 0.08, "pad": 0.015}
    bar = figure.colorbar(colours, ax=axes, label=label, **options)
    bar.outline.set_visible(False)
    return bar
