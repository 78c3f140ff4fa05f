"""A run's views, laid out, all showing one round."""

from pathlib import Path
from typing import Any

import numpy as np
import panel as pn

from aal_dash.core.history import History
from aal_dash.ui import parts
from aal_dash.ui.map_card import MapCard
from aal_dash.viz import charts, frames, live, look, palette
from aal_dash.viz.words import metric_label, plain


class Views:
    def __init__(self, folder: Path, history: History, round: int) -> None:
        self.pool = pool = history.pool
        self._groups = groups = frames.Groups.of(history)
        self._map = MapCard(folder, history, groups, self._draw_map)
        self._grid = None if pool.pairs is None else live.Trajectory(frames.Grid.of(history))
        self._network, self._network_note = live.Network(), parts.html()
        self._bars = charts.Bars(groups, frames.distribution(history, groups, round))
        shifts = dict(list(look.SHIFTS.items())[: 1 if pool.campaign else 2])
        self._shifts = len(shifts)  # the one from the pool needs its truth
        up = "KL shift from round 0 (nats)" if pool.campaign else "KL shift (nats)"
        self._shift = charts.Lines("shift", "Round", up, shifts)
        metric = metric_label(pool, pool.metrics[0])
        self._curve = charts.Lines("curve", plain("bought"), metric, {metric: palette.ACCENT})

        curve = parts.card("Learning curve", parts.plot(self._curve.figure))
        top = [self._map.card, self._grid_card(self._grid) if self._grid else curve]
        network = parts.plot(self._network.figure), self._network_note
        bottom = [
            *([curve] if self._grid else []),
            parts.card(f"{pool.kind.capitalize()} in training", parts.plot(self._bars.figure)),
            parts.card("Distribution shift", parts.plot(self._shift.figure)),
            parts.card("Deletion origins", *network, grow=1.3),
        ]
        self.rows = [
            pn.Row(*top, height=460, sizing_mode="stretch_width"),
            pn.Row(*bottom, height=260, sizing_mode="stretch_width"),
        ]
        self.show(history, round)

    def show(self, history: History, round: int) -> None:
        self._shown = history, history.stays(), round
        self._draw_map()
        self._draw_grid()
        self._network.show(history, round)
        note = "Arcs lead from a deletion back to its addition."
        if not (self._shown[1].until <= round).any():
            deletes = history.recipe["delete"]
            note = "Nothing has been deleted yet." if deletes else "This recipe deletes nothing."
        self._network_note.object = parts.small(note)
        self._bars.show(frames.distribution(history, self._groups, round))
        self._shift.show(
            frames.shift(history, self._groups).to_numpy()[:, : 1 + self._shifts], round
        )
        metric = self.pool.metrics[0]
        curve = [(closed.bought, closed.metrics[metric]) for closed in history.rounds]
        self._curve.show(np.array(curve, float), round)

    def refresh(self) -> None:
        self._map.refresh()

    def _draw_map(self) -> None:
        self._map.show(*self._shown)

    def _draw_grid(self, *_: Any) -> None:
        if self._grid:
            self._grid.show(*self._shown[1:], self._reasons.value, len(self._shown[0].rounds))

    def _grid_card(self, grid: live.Trajectory) -> pn.Column:
        options = [*frames.REASONS, "deleted"]
        self._reasons = parts.toggles(options, options)
        self._reasons.param.watch(self._draw_grid, "value")
        note = "● added and ✕ deleted, up to this round. The best pairs are top right."
        body = parts.plot(grid.figure), parts.html(parts.small(note))
        return parts.card("Ranked affinity grid", *body, controls=(self._reasons,))
