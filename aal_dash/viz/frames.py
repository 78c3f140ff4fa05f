"""The data of every picture, as pure functions of a history. Screen and paper both draw these."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from aal_dash.core.errors import Error
from aal_dash.core.history import History
from aal_dash.core.layout import Layout
from aal_dash.core.task import Pool
from aal_dash.core.types import Array
from aal_dash.viz import palette
from aal_dash.viz.words import capitalised

REASONS = ("greedy", "uncertain", "other")


@dataclass(frozen=True, eq=False)
class Groups:
    """What items are coloured and counted by: their classes, or bins of their values."""

    title: str
    names: list[str]
    colours: list[str]
    edges: Array | None

    @classmethod
    def of(cls, history: History) -> "Groups":
        pool = history.pool
        if pool.kind == "classes":
            return cls("Class", list(pool.classes), palette.groups(len(pool.classes), False), None)
        return cls.binned(capitalised(pool.quantity), known(history), palette.VALUES, 10)

    @classmethod
    def binned(cls, title: str, values: Array, colours: Sequence[str], bins: int) -> "Groups":
        """About so many bins at most, with round edges."""
        return cls.parted(title, _round_edges(values, bins), colours)

    @classmethod
    def parted(cls, title: str, edges: Array, colours: Sequence[str]) -> "Groups":
        text = [f"{edge:g}" for edge in edges]
        names = [f"< {text[0]}", *map("{}–{}".format, text, text[1:]), f"≥ {text[-1]}"]
        return cls(title, names, palette.ramp(colours, len(names)), edges)

    def codes(self, labels: Array) -> Array:
        """Each label's group. An unknown label gets the code after the last."""
        codes = labels if self.edges is None else np.digitize(labels, self.edges)
        return np.where(np.isnan(labels), len(self.names), codes).astype(np.uint16)

    def counts(self, labels: Array) -> Array:
        return np.bincount(self.codes(labels), minlength=len(self.names) + 1)[:-1]


def known(history: History) -> Array:
    """Each item's label for display: what was bought, or else the truth where there is one."""
    return np.where(np.isnan(history.labels), history.pool.truth, history.labels)


def _round_edges(values: Array, bins: int) -> Array:
    values = values[~np.isnan(values)]
    low, high = np.quantile(values, [0.01, 0.99]) if len(values) else (0, 0)
    if low == high:
        return np.array([low])
    power = 10 ** np.floor(np.log10((high - low) / bins))
    step = next(s * power for s in (1, 2, 2.5, 5, 10) if (high - low) / (s * power) <= bins + 1)
    return np.asarray(np.arange(np.floor(low / step) + 1, np.floor(high / step) + 1) * step)


def reason_kinds(reasons: Array) -> Array:
    """Positions in REASONS. A reason's first word says what kind of pick it was."""
    kind = {word: i for i, word in enumerate(REASONS)}
    return np.array([kind.get(reason.partition(" ")[0], 2) for reason in reasons], np.uint8)


def scatter(history: History, layout: Layout, round: int, so_far: bool = False) -> pd.DataFrame:
    """Every item's place and group, and whether it is in training, added or deleted at a round."""
    groups, stays = Groups.of(history), history.stays()
    first = 0 if so_far else round
    frame = pd.DataFrame({"id": history.pool.ids, "x": layout.xy[:, 0], "y": layout.xy[:, 1]})
    frame["group"] = np.array([*groups.names, "unknown"], object)[groups.codes(known(history))]
    for name, which in {
        "train": (stays.since <= round) & (round < stays.until),
        "added": (first <= stays.since) & (stays.since <= round),
        "deleted": (first <= stays.until) & (stays.until <= round),
    }.items():
        frame[name] = np.isin(np.arange(len(frame)), stays.row[which])
    return frame


class Grid:
    """Drugs along x and targets along y, each ranked by its mean, so that the best is top right."""

    def __init__(self, pool: Pool) -> None:
        if pool.pairs is None:
            raise Error(f"The grid shows drug-target pairs, and {pool.name} has none.")
        self.pool, self.drugs, self.targets = pool, len(pool.drugs), len(pool.targets)
        self.x = self._ranks(pool.pairs[:, 0], self.drugs)
        self.y = self._ranks(pool.pairs[:, 1], self.targets)

    @classmethod
    def of(cls, history: History) -> "Grid":
        """With no truth, what was measured and for the rest what is predicted."""
        pool, values = history.pool, history.labels
        if not pool.campaign:
            return cls(pool)
        if (predicted := history.predicted()) is not None:
            guessed = np.r_[predicted, np.full(len(pool), np.nan)][: len(pool)]
            values = np.where(np.isnan(values), guessed, values)
        return cls(replace(pool, truth=values))

    @property
    def axes(self) -> tuple[str, str]:
        by = "predicted mean" if self.pool.campaign else "mean"
        return f"Drugs, ranked by {by}", f"Targets, ranked by {by}"

    def _ranks(self, side: Array, count: int) -> Array:
        means = pd.Series(self.pool.truth).groupby(side).mean().reindex(range(count))
        return (means.fillna(-np.inf).rank(method="first").to_numpy(np.int32) - 1)[side]

    @cached_property
    def places(self) -> Array:
        """Each pair's cell's centre, in the unit square."""
        return np.asarray((np.column_stack([self.x, self.y]) + 0.5) / [self.drugs, self.targets])

    @cached_property
    def standardised(self) -> Array:
        truth = pd.Series(self.pool.truth)
        return ((truth - truth.mean()) / (truth.std(ddof=0) or 1)).to_numpy()

    def heat(self, columns: int = 4096, rows: int = 1024) -> Array:
        """Mean standardised affinity in at most so many cells; row 0 is the lowest target."""
        columns, rows = min(columns, self.drugs), min(rows, self.targets)
        seen = ~np.isnan(self.standardised)
        x, y = self.x[seen].astype(int), self.y[seen].astype(int)
        cell = y * rows // self.targets * columns + x * columns // self.drugs
        sums = np.bincount(cell, self.standardised[seen], columns * rows)
        counts = np.bincount(cell, minlength=columns * rows)
        return (sums / np.where(counts, counts, np.nan)).reshape(rows, columns).astype(np.float32)


def trajectory(history: History, grid: Grid, round: int) -> pd.DataFrame:
    """The picks up to a round, on the grid. `kind` is one of REASONS, or "deleted"."""
    stays = history.stays()
    added, deleted = stays.since <= round, stays.until <= round
    rows = np.r_[stays.row[added], stays.row[deleted]]
    kinds = np.array(REASONS)[reason_kinds(stays.reason[added])]
    return pd.DataFrame(
        {
            "id": history.pool.ids[rows],
            "drug_rank": grid.x[rows],
            "target_rank": grid.y[rows],
            "round": np.r_[stays.since[added], stays.until[deleted]],
            "kind": [*kinds.tolist(), *["deleted"] * int(deleted.sum())],
        }
    )


def places(layout: Layout) -> Array:
    """A layout in the unit square."""
    span = np.ptp(layout.xy, axis=0)
    return np.asarray((layout.xy - layout.xy.min(axis=0)) / np.where(span > 0, span, 1))


def density(runs: list[tuple[History, int]], places: Array, greedy: bool = False) -> Array:
    """The share of some runs' picks in each cell, for items with `places` in the unit square."""
    rows = np.concatenate([_picked(history, round, greedy)[0] for history, round in runs])
    shape, cells = _cells(places, 40, 30)
    counts = np.bincount(cells[rows], minlength=shape[0] * shape[1]).reshape(shape)
    return np.asarray(counts / max(len(rows), 1))


def last_picked(history: History, round: int, places: Array, greedy: bool = False) -> Array:
    """For each cell, the last round that picked in it, or NaN."""
    (rows, rounds), (shape, cells) = _picked(history, round, greedy), _cells(places, 120, 80)
    image = np.full(shape[0] * shape[1], np.nan)
    np.fmax.at(image, cells[rows], rounds)
    return image.reshape(shape)


def _picked(history: History, round: int, greedy: bool) -> tuple[Array, Array]:
    """Rows and their rounds. The start is left out: it is not the policy's choice."""
    stays = history.stays()
    which = (stays.since > 0) & (stays.since <= round)
    which &= reason_kinds(stays.reason) == 0 if greedy else True
    return stays.row[which], stays.since[which]


def _cells(places: Array, *most: int) -> tuple[tuple[int, int], Array]:
    """No finer than the places themselves, or a small grid would be striped."""
    sample = places[:: max(1, len(places) // 5000)].T
    across, up = (min(n, len(np.unique(side))) for n, side in zip(most, sample, strict=True))
    x, y = np.minimum(places * [across, up], [across - 1, up - 1]).astype(int).T
    return (up, across), y * across + x


def origins(history: History, round: int) -> pd.DataFrame:
    """How many items each round deleted of those that each earlier round added, oldest first."""
    stays = history.stays()
    gone = stays.until <= round
    pairs, count = np.unique(stays.until[gone] << 32 | stays.since[gone], return_counts=True)
    return pd.DataFrame({"deleted_in": pairs >> 32, "added_in": pairs & 0xFFFFFFFF, "count": count})


def arcs(origins: pd.DataFrame) -> Array:
    """(arcs, points, 2): a parabola for each origin, as high as half its span."""
    start, end = origins["added_in"].to_numpy()[:, None], origins["deleted_in"].to_numpy()[:, None]
    t = np.linspace(0, 1, 25)
    return np.stack([start + (end - start) * t, 2 * (end - start) * t * (1 - t)], axis=2)


def later_deleted(origins: pd.DataFrame, round: int) -> Array:
    """For each round, how many of its additions have since been deleted."""
    return np.bincount(origins["added_in"], origins["count"], round + 1).astype(int)


def distribution(history: History, groups: Groups, round: int) -> pd.DataFrame:
    """Each group's share of the training set, and of the pool as far as its truth is known."""
    train, pool = groups.counts(history.training(round)[1]), groups.counts(history.pool.truth)
    shares = {"share": train / max(train.sum(), 1), "pool_share": pool / (pool.sum() or np.nan)}
    return pd.DataFrame({"group": groups.names, "count": train, **shares})


def counts_by_round(history: History, groups: Groups) -> Array:
    """(rounds, groups): how many of each the training set held."""
    stays, rounds = history.stays(), len(history.rounds)
    codes, change = (
        groups.codes(history.labels[stays.row]),
        np.zeros((rounds + 1, len(groups.names) + 1)),
    )
    np.add.at(change, (stays.since, codes), 1)
    np.add.at(change, (np.minimum(stays.until, rounds), codes), -1)
    return change[:-1, :-1].cumsum(axis=0)


def kl(later: Array, earlier: Array) -> Array:
    """KL(later || earlier) in nats between counts. Adding one to each keeps it finite."""
    p, q = ((counts + 1) / (counts + 1).sum(axis=-1, keepdims=True) for counts in (later, earlier))
    return np.asarray((p * np.log(p / q)).sum(axis=-1))


def shift(history: History, groups: Groups) -> pd.DataFrame:
    """How far each round's training set is from round 0's, and from the pool."""
    counts, pool = counts_by_round(history, groups), groups.counts(history.pool.truth)
    shifts = {
        "from_start": kl(counts, counts[0]),
        "from_pool": kl(counts, pool) if pool.any() else np.nan,
    }
    return pd.DataFrame({"round": np.arange(len(counts)), **shifts})
