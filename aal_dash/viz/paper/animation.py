"""A run as an animated GIF: its picks on the map or the grid, beside its learning curve."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import Normalize
from PIL import Image

from aal_dash.core import progress
from aal_dash.core.files import replacing
from aal_dash.core.history import History
from aal_dash.core.layout import Layout
from aal_dash.viz import frames, palette
from aal_dash.viz.paper import grids, maps
from aal_dash.viz.paper.sheet import DOUBLE, counted, dot_area, key, sheet
from aal_dash.viz.words import metric_label, number, plain

FRAMES, FRAME_MS, LAST_MS = 60, 160, 2000


def animate(history: History, layout: Layout, last: int, about: str, path: Path) -> None:
    pool, metric, groups = history.pool, history.pool.metrics[0], frames.Groups.of(history)
    grid = None if pool.pairs is None else frames.Grid.of(history)
    note = about if grid else f"{about}: {layout.caption}"
    figure, (left, right) = sheet(DOUBLE, note, 2, across=2, aspect=0.78)
    table = pd.DataFrame([closed.columns() for closed in history.rounds[: last + 1]])
    x, y = table["bought"].to_numpy(), table[metric].to_numpy(float)
    right.plot(x, y, color=palette.FAINT)
    right.set(xlabel=plain("bought"), ylabel=metric_label(pool, metric))
    right.grid(axis="y")
    counted(right.xaxis, 4)
    cross = {"marker": "x", "mew": 1, "color": palette.INK if grid else palette.DELETED}
    added = {"marker": "o" if grid else "^", "color": palette.INK}
    key(figure, [("added, coloured by round" if grid else "added", added), ("deleted", cross)])
    if grid:
        grids.backdrop(left, grid)
    else:
        maps.pale(left, frames.scatter(history, layout, 0), DOUBLE / 2)

    def picks(round: int) -> list[Any]:
        if grid:
            size = dot_area(history.rounds[last].bought, DOUBLE / 2)
            return grids.marks(left, frames.trajectory(history, grid, round), size, scale)
        frame = frames.scatter(history, layout, round)
        new, gone = frame[frame["added"]], frame[frame["deleted"]]
        size = 2 * dot_area(len(new), DOUBLE / 2)
        return [
            maps.cloud(left, frame, groups, frame["train"], DOUBLE / 2),
            left.scatter(new["x"], new["y"], size, palette.INK, marker="^", linewidths=0),
            left.scatter(gone["x"], gone["y"], size, palette.DELETED, marker="x", linewidths=1),
        ]

    # What never changes is painted once, and each frame only adds its own marks.
    figure.set_dpi(130)
    canvas: Any = FigureCanvasAgg(figure)
    scale, images = Normalize(0, max(last, 1)), list[Any]()
    heading = left.set_title("Round")
    canvas.draw()
    figure.set_layout_engine("none")
    heading.set_text("")
    for axes in (left, right):
        axes.autoscale(False)
    canvas.draw()
    still = canvas.copy_from_bbox(figure.bbox)
    for round in progress.track(
        np.unique(np.linspace(0, last, FRAMES).astype(int)).tolist(), "GIF"
    ):
        closed = history.rounds[round]
        heading.set_text(
            f"Round {round}   bought {closed.bought:,}   train {closed.train:,}   "
            f"{metric} {number(closed.metrics[metric])}"
        )
        look = {"color": palette.ACCENT, "marker": "o", "markevery": [round], "ms": 4}
        layers = [*picks(round), *right.plot(x[: round + 1], y[: round + 1], **look)]
        canvas.restore_region(still)
        for layer in (*layers, heading):
            figure.draw_artist(layer)
        for layer in layers:
            layer.remove()
        images.append(Image.fromarray(np.asarray(canvas.buffer_rgba())[..., :3].copy()))
    # One palette for all frames, so that only what changes is stored.
    shared = Image.fromarray(np.vstack([images[len(images) // 2], images[-1]])).quantize(255)
    first, *rest = (image.quantize(palette=shared, dither=Image.Dither.NONE) for image in images)
    with replacing(path) as scratch:
        durations = [*[FRAME_MS] * len(rest), LAST_MS]
        first.save(scratch, save_all=True, append_images=rest, duration=durations, loop=0)
