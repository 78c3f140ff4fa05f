"""The pool in two dimensions: by class, and with what runs chose dark over the rest."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from aal_dash.core.history import History
from aal_dash.core.layout import Layout
from aal_dash.viz import frames, palette
from aal_dash.viz.paper.sheet import Picture, columns, dot_area, key, name_panels, sheet

MARKS: dict[str, dict[str, Any]] = {
    "train": {"marker": "o", "linewidths": 0},
    "added": {"marker": "^", "linewidths": 0},
    "deleted": {"marker": "x"},
}
_KEY_CLASSES = 20
_PALE = "#dde1e6"


def classes(history: History, layout: Layout, width: float) -> Picture:
    frame, groups = frames.scatter(history, layout, 0), frames.Groups.of(history)
    figure, (axes,) = sheet(width, f"{history.pool.title}: {layout.caption}", aspect=0.85, extra=0)
    cloud(axes, frame, groups, np.ones(len(frame), bool), width)
    if layout.caption.startswith("PCA"):
        axes.set(xlabel="First component", ylabel="Second component")
    _key(figure, groups)
    return Picture(figure, _data(frame[["id", "x", "y", "group"]]))


def stages(history: History, layout: Layout, round: int, about: str, width: float) -> Picture:
    """The whole pool, the training set, and all that was added and deleted after the start."""
    frame, groups = frames.scatter(history, layout, round, so_far=True), frames.Groups.of(history)
    frame["added"] = picked(history, round)
    shown = {"The pool": "all", "In training": "train", "Added": "added", "Deleted": "deleted"}
    shown = {t: part for t, part in shown.items() if part == "all" or frame[part].any()}
    across = columns(width, len(shown), 1.5)
    note = f"{about}, round {round}: {layout.caption}"
    figure, axes = sheet(width, note, len(shown), across=across, aspect=1.02, extra=0.1)
    titles = []
    for panel, (title, part) in zip(axes, shown.items(), strict=True):
        which = np.ones(len(frame), bool) if part == "all" else frame[part].to_numpy()
        if part != "all":
            pale(panel, frame, width / across)
        cloud(panel, frame, groups, which, width / across, part)
        titles.append(f"{title}: {which.sum():,}")
    name_panels(axes, titles)
    _key(figure, groups)
    return Picture(figure, _data(frame))


def picks(runs: Mapping[str, History], layout: Layout, round: int, width: float) -> Picture:
    """What several recipes added, side by side. The start is left out: it is not their choice."""
    first = next(iter(runs.values()))
    frame, groups = frames.scatter(first, layout, 0), frames.Groups.of(first)
    frame, across = frame[["id", "x", "y", "group"]], columns(width, len(runs) + 1, 1.6)
    span = f"rounds 1 to {round}" if round > 1 else "round 1"
    note = f"{first.pool.title}, the items added in {span}: {layout.caption}"
    figure, axes = sheet(width, note, len(runs) + 1, across=across, aspect=1.02, extra=0.1)
    cloud(axes[0], frame, groups, np.ones(len(frame), bool), width / across)
    chosen = {name: picked(history, round) for name, history in runs.items()}
    for panel, which in zip(axes[1:], chosen.values(), strict=True):
        pale(panel, frame, width / across)
        size = dot_area(max(int(each.sum()) for each in chosen.values()), width / across)
        x, y = frame["x"][which], frame["y"][which]
        panel.scatter(x, y, size, palette.INK, rasterized=True, **MARKS["added"])
    name_panels(axes, ["The pool", *(f"{name}: {w.sum():,}" for name, w in chosen.items())])
    _key(figure, groups)
    return Picture(figure, _data(frame.assign(**{f"added by {n}": w for n, w in chosen.items()})))


def picked(history: History, round: int) -> Any:
    stays = history.stays()
    rows = stays.row[(stays.since > 0) & (stays.since <= round)]
    return np.isin(np.arange(len(history.pool)), rows)


def pale(axes: Any, frame: pd.DataFrame, inches: float) -> None:
    size = dot_area(len(frame), inches)
    axes.scatter(frame["x"], frame["y"], 1.5 * size, _PALE, linewidths=0, rasterized=True)
    _bare(axes)


def cloud(
    axes: Any,
    frame: pd.DataFrame,
    groups: frames.Groups,
    which: Any,
    inches: float,
    mark: str = "train",
) -> Any:
    """In shuffled order, so that no class covers the others."""
    some = frame[which].sample(frac=1, random_state=0)
    codes = pd.Index(groups.names).get_indexer(pd.Index(some["group"]))
    colours = palette.rgb([*groups.colours, palette.MUTED])[codes] / 255
    size = dot_area(len(some), inches) * (1.3 if mark in ("added", "deleted") else 1)
    look = {"linewidths": min(0.8, 0.3 * size**0.5), **MARKS.get(mark, MARKS["train"])}
    _bare(axes)
    return axes.scatter(some["x"], some["y"], size, colours, rasterized=True, **look)


def _bare(axes: Any) -> None:
    axes.set(xticks=[], yticks=[])
    axes.margins(0.025)
    axes.spines[:].set(visible=True, color=palette.FAINT)


def _key(figure: Any, groups: frames.Groups) -> None:
    if len(groups.names) <= _KEY_CLASSES:
        looks = [{"marker": "o", "color": colour} for colour in groups.colours]
        title = "" if groups.edges is None else groups.title
        key(figure, list(zip(groups.names, looks, strict=True)), title)


def _data(frame: pd.DataFrame) -> pd.DataFrame:
    """Places to a ten-thousandth of the map, and yes or no as 1 or 0, to keep the file small."""
    digits = 4 - int(np.log10(max(np.ptp(frame["x"]), 1e-9)) + 1)
    kinds = dict.fromkeys(frame.select_dtypes(bool), int) | {"x": float, "y": float}
    return frame.astype(kinds).round(digits)
