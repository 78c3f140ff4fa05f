"""What the map can be coloured by."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from aal_dash.core.types import Array
from aal_dash.viz import palette
from aal_dash.viz.frames import Groups
from aal_dash.viz.scene import STATES, Empty, Scene


class Colouring(NamedTuple):
    groups: Groups
    codes: Array  # the code after the last group's is for items that stay grey
    note: str


def _label(scene: Scene) -> Colouring:
    return Colouring(scene.story.groups, scene.story.codes, "")


def _state(scene: Scene) -> Colouring:
    colours = [palette.ACCENT, palette.DELETED, palette.INK, palette.SERIES[4]]
    return Colouring(Groups("State", list(STATES[:4]), colours, None), scene.states, "")


def _round_added(scene: Scene) -> Colouring:
    step = -(-scene.story.rounds // 8)
    first = np.arange(0, scene.story.rounds, step)
    last = np.minimum(first + step, scene.story.rounds) - 1
    names = [f"{a}–{b}" if a < b else f"{a}" for a, b in zip(first, last, strict=True)]
    groups = Groups("Round added", names, palette.ramp(palette.ROUNDS, len(names)), first[1:])
    return Colouring(groups, groups.codes(scene.last(scene.story.stays.since)), "")


def _prediction(scene: Scene) -> Colouring:
    snapshot, remark = scene.beliefs()
    return Colouring(scene.story.groups, scene.story.groups.codes(snapshot.prediction), remark)


def _error(scene: Scene) -> Colouring:
    (snapshot, remark), labels = scene.beliefs(), scene.story.labels
    error = abs(snapshot.prediction - labels)
    if scene.story.pool.campaign:
        remark += " Only items with a label have an error."
    if snapshot.classes:
        groups = Groups("Prediction", ["right", "wrong"], [palette.RIGHT, palette.DELETED], None)
        return Colouring(groups, groups.codes(np.sign(error)), remark)
    # The labels set the scale, so that it stays put from round to round.
    groups = Groups.binned("Error", np.array([0, 2 * np.nanstd(labels)]), palette.DOUBT, 6)
    return Colouring(groups, groups.codes(error), remark)


def _uncertainty(scene: Scene) -> Colouring:
    snapshot, remark = scene.beliefs()
    if np.isnan(snapshot.uncertainty).all():
        raise Empty("This learner is no committee, so it has no uncertainty about values.")
    edges = np.arange(1, 7) / 10
    if not snapshot.classes:  # a spread has no natural scale, so the bins follow its ranks
        ranked = np.nanquantile(snapshot.uncertainty, [0.4, 0.65, 0.8, 0.9, 0.97])
        edges = np.unique([float(f"{edge:.3g}") for edge in ranked])
    groups = Groups.parted("Uncertainty", edges, palette.DOUBT)
    what = "1 less the likeliest class's chance" if snapshot.classes else "the predictions' spread"
    return Colouring(groups, groups.codes(snapshot.uncertainty), f" Uncertainty is {what}.{remark}")


COLOURINGS: dict[str, Callable[[Scene], Colouring]] = {
    "label": _label,
    "state": _state,
    "round added": _round_added,
    "prediction": _prediction,
    "error": _error,
    "uncertainty": _uncertainty,
}
