"""What each round's model made of the pool, kept beside the log for the explorer.

It is a cache: the log can rebuild any of it, and failing to write it never stops a run.
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from aal_dash.core.files import kept_rounds, load_arrays, replacing, thinned
from aal_dash.core.task import Pool
from aal_dash.core.types import Array, Rows

SNAPSHOTS, SCORES = "snapshots", "scores"
MAX_BYTES, MAX_KEPT = 45_000_000, 512
_BINS = 60
_UNKNOWN = 2**16 - 1  # numbers are kept as 16-bit steps across their range, and this one is NaN


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Each item's prediction, as a label, and its uncertainty as `predict` gives it."""

    round: int
    classes: bool
    prediction: Array
    uncertainty: Array

    @classmethod
    def of(cls, round: int, samples: Array) -> Self:
        members = samples.shape[1]
        if samples.ndim == 3:
            mean = np.einsum("ijk->ik", samples) / members
            likeliest = mean.argmax(axis=1)
            doubt = 1 - mean[np.arange(len(mean)), likeliest]
            return cls(round, True, np.where(np.isnan(doubt), np.nan, likeliest), doubt.clip(0))
        mean = samples @ np.full(members, 1 / members, np.result_type(samples, np.float32))
        apart = samples - mean[:, None]
        variance = np.einsum("ij,ij->i", apart, apart) / (members - 1 or np.nan)
        return cls(round, False, mean, np.sqrt(variance))

    def keep(self, folder: Path) -> None:
        prediction, scale = _packed(self.prediction, self.classes)
        uncertainty, doubt_scale = _packed(self.uncertainty, False)
        steps, scales = np.stack([prediction, uncertainty]), np.array([scale, doubt_scale])
        _save(folder / SNAPSHOTS, self.round, steps=steps, scales=scales, classes=self.classes)
        kept = kept_rounds(folder / SNAPSHOTS)
        room = min(MAX_BYTES // (steps.nbytes + 1024), MAX_KEPT)
        for round in thinned(kept, {0, self.round - 1, self.round, *kept[-1:]}, room):
            with suppress(OSError):
                _file(folder / SNAPSHOTS, round).unlink()

    @classmethod
    def nearest(cls, folder: Path, round: int, pool: Pool) -> Self | None:
        """That of the round, or else of the nearest that is kept."""
        for kept in sorted(kept_rounds(folder / SNAPSHOTS), key=lambda r: abs(r - round))[:3]:
            stored = load_arrays(_file(folder / SNAPSHOTS, kept))
            # A campaign's whole numbers may have turned out to be values, and its pool may grow.
            if stored and stored["classes"] == (pool.kind == "classes"):
                steps, (low, step) = stored["steps"][:, : len(pool)], stored["scales"].T[..., None]
                values = np.full((2, len(pool)), np.nan)
                values[:, : steps.shape[1]] = np.where(
                    steps == _UNKNOWN, np.nan, low + step * steps
                )
                return cls(kept, bool(stored["classes"]), *values)
        return None


class Spread(NamedTuple):
    """How a score was spread over the candidates to add or delete, and where the picks lay."""

    action: str
    score: str
    edges: Array
    counts: Array
    rows: Rows
    values: Array

    @classmethod
    def of(cls, action: str, score: str, candidates: Rows, values: Array, picks: Rows) -> Self:
        """`candidates` is sorted."""
        at = candidates.searchsorted(picks).clip(max=len(candidates) - 1)
        at = at[candidates[at] == picks]
        finite = values[np.isfinite(values)].astype(float)
        low, high = (finite.min(), finite.max()) if len(finite) else (0, 0)
        if low == high:
            low, high = low - (margin := 0.5 + abs(low) / 100), high + margin
        bins = ((finite - low) / (high - low) * _BINS).astype(np.intp).clip(0, _BINS - 1)
        counts, edges = np.bincount(bins, minlength=_BINS), np.linspace(low, high, _BINS + 1)
        return cls(action, score, edges, counts, candidates[at], values[at])


def keep_spreads(folder: Path, round: int, spreads: list[Spread]) -> None:
    table = [(each.action, each.score) for each in spreads]
    parts = {
        f"{i}": np.r_[each.edges, each.counts, each.rows, each.values]
        for i, each in enumerate(spreads)
    }
    _save(folder / SCORES, round, names=np.array(table, str), **parts)


def load_spreads(folder: Path, round: int) -> list[Spread] | None:
    if (stored := load_arrays(_file(folder / SCORES, round))) is None:
        return None
    spreads = []
    for i, (action, score) in enumerate(stored["names"].tolist()):
        edges, counts, picks = np.split(stored[f"{i}"], [_BINS + 1, 2 * _BINS + 1])
        rows, values = np.split(picks, 2)
        spreads.append(Spread(action, score, edges, counts, rows.astype(np.intp), values))
    return spreads


def files_through(folder: Path, round: int) -> list[Path]:
    homes = folder / SNAPSHOTS, folder / SCORES
    return [_file(home, kept) for home in homes for kept in kept_rounds(home) if kept <= round]


def _packed(values: Array, whole: bool) -> tuple[Array, tuple[float, float]]:
    finite, low, step = np.isfinite(values), 0.0, 1.0
    if not whole and len(known := values if finite.all() else values[finite]):
        low = float(known.min())
        step = (float(known.max()) - low) / (_UNKNOWN - 1) or 1
    steps = np.rint((values - low) / step).clip(0, _UNKNOWN - 1)
    return np.where(finite, steps, _UNKNOWN).astype(np.uint16), (low, step)


def _file(home: Path, round: int) -> Path:
    return home / f"{round}.npz"


def _save(home: Path, round: int, **arrays: Any) -> None:
    with suppress(OSError), replacing(_file(home, round)) as scratch:
        np.savez(scratch, **arrays)
