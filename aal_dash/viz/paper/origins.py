"""The deletion-origin network."""

import numpy as np
from matplotlib.collections import LineCollection

from aal_dash.core.history import History
from aal_dash.viz import frames, palette
from aal_dash.viz.paper.sheet import Picture, counted, key, sheet


def network(history: History, round: int, about: str, width: float) -> Picture:
    origins = frames.origins(history, round)
    note = f"{about}: an arc leads from a deleting round back to the round that had added"
    figure, (axes,) = sheet(width, note, aspect=0.24 if width > 5 else 0.42)
    most, counts = int(origins["count"].max()), frames.later_deleted(origins, round)
    thickness = min(2.4, 0.35 * most) / most * min(1, (150 / len(origins)) ** 0.2)
    alpha = float(np.clip(9 / np.sqrt(len(origins)), 0.2, 0.65))
    arcs = LineCollection(list(frames.arcs(origins)), color=palette.DELETED, alpha=alpha)
    arcs.set(linewidth=thickness * origins["count"], rasterized=len(origins) > 2000)
    axes.add_collection(arcs)
    area = float(np.clip(72 * width / (round + 1), 6, 11)) ** 2 / counts.max()
    rounds = np.arange(round + 1)
    look = {"edgecolors": "white", "linewidths": 0.25, "zorder": 3, "clip_on": False}
    axes.scatter(rounds, 0 * rounds, area * counts, palette.INK, **look)
    axes.set(xlabel="Round", yticks=[], ylim=(0, None))
    axes.margins(x=0.02)
    axes.spines["left"].set_visible(False)
    axes.spines["bottom"].set_position(("outward", 6))
    counted(axes.xaxis, 8)
    line = {"ls": "-", "color": palette.DELETED, "alpha": max(alpha, 0.5)}
    node = {"marker": "o", "color": palette.INK, "ms": (area * counts.max()) ** 0.5}
    entries = [
        (f"{n} item{'s' * (n > 1)}", {**line, "lw": thickness * n}) for n in sorted({1, most})
    ]
    key(figure, [*entries, (f"{counts.max()} later deleted", node)])
    return Picture(figure, origins.assign(later_deleted=counts[origins["added_in"]]))
