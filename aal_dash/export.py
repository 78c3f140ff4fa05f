"""Write every figure and table that applies to some runs."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from aal_dash import layouts
from aal_dash.bars import stage_bars
from aal_dash.core import progress
from aal_dash.core.errors import Error, unknown
from aal_dash.core.files import replacing
from aal_dash.core.types import Place
from aal_dash.studies import figures as charts
from aal_dash.studies.comparison import Comparison
from aal_dash.studies.members import Member, gather, places
from aal_dash.studies.results import Results
from aal_dash.viz import frames
from aal_dash.viz.files import to_csv
from aal_dash.viz.paper import animation, grids, latex, maps, origins
from aal_dash.viz.paper.sheet import DOUBLE, SINGLE, WIDTHS, Picture, styled

FORMATS = ("pdf", "svg", "png")
MULTIPLES = 20  # seeds shown as small multiples
Drawing = tuple[str, float, Callable[[float], Picture]]  # a name, its usual width, how to draw it


def figures(
    runs: Any,
    out: Place,
    format: str = "pdf",
    *,
    width: str | float | None = None,
    round: int | None = None,
    gif: bool = False,
    **comparison: Any,
) -> list[Path]:
    """Write figures, each beside a CSV of its data, and tables as CSV and LaTeX.

    `runs` and the further options, such as `target`, are as for `compare`. `width` is "single",
    "double" or inches, by default what suits each figure. `round` shows the runs as they were
    then. Returns the files.
    """
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    if round is not None and round < 0:
        raise Error(f"Rounds count from 0, so there is no round {round}.")
    inches, paths, folder = _inches(width), places(runs), Path(out).expanduser()
    sets: list[tuple[Results, list[Member]]] = []
    if len(paths) == 1 and paths[0].is_file():
        sets.append((Results.read(paths[0], round), []))
    else:
        members = gather(paths)
        begun = [member for member in members if member.history.rounds] or members
        for data in dict.fromkeys(member.fingerprint for member in begun):
            same = [member for member in members if member.fingerprint == data]
            sets.append((Results.of(same, round), [m for m in same if m in begun]))
    comparisons = [Comparison(results, **comparison) for results, _ in sets]
    homes, files = _slugs([results.title for results, _ in sets]), list[Path]()
    with stage_bars(), styled():
        for (_, members), compared, home in zip(sets, comparisons, homes, strict=True):
            where, shown = folder / home if len(sets) > 1 else folder, _Shown(members, round)
            drawings = [*_of_rounds(compared, comparison), *shown.drawings()]
            for name, usual, draw in progress.track(drawings, "Drawing"):
                picture = draw(inches or usual)
                picture.save(path := where / f"{name}.{format}")
                files += [path, _write(where / f"{name}.csv", picture.data)]
            for name, (title, cells) in compared._tables().items():
                caption = f"{compared._results.title}: {title}"
                files.append(_write(where / f"{name}.csv", cells))
                files.append(_write(where / f"{name}.tex", latex.table(caption, cells)))
            files.append(_write(where / "summary.csv", compared.summary))
            files.append(_write(where / "verdict.txt", compared.verdict + "\n"))
            files += shown.animations(where) if gif else []
    return files


def _of_rounds(comparison: Comparison, options: dict[str, Any]) -> Iterator[Drawing]:
    results = comparison._results
    yield "curves", SINGLE, partial(charts.curves, comparison)
    if comparison.x == "bought" and (results.table["train"] < results.table["bought"]).any():
        options = {**options, "x": "train"}
        by_train = Comparison(results, **options)
        yield "curves-train", SINGLE, partial(charts.curves, by_train)
    if any(len(runs) > 1 for runs in comparison._runs.values()):
        usual = DOUBLE if len(comparison._runs) > 1 else SINGLE
        yield "curves-seeds", usual, partial(charts.seeds, comparison)
    if len(comparison.differences.dropna()):
        yield "differences", DOUBLE, partial(charts.differences, comparison)
    if results.counts:
        yield "bars", DOUBLE, partial(charts.bars, results)
        yield "shift", SINGLE, partial(charts.shift, results)


class _Shown:
    """The runs as of a round. A picture of one run shows each recipe's first seed."""

    def __init__(self, members: list[Member], round: int | None) -> None:
        self.round, self.recipes = round, dict[str, list[Member]]()
        for member in members:
            self.recipes.setdefault(member.recipe, []).append(member)
        self.first = {name: runs[0] for name, runs in self.recipes.items()}
        self.slugs = dict(zip(self.first, _slugs(list(self.first)), strict=True))

    def at(self, run: Member) -> grids.Shown:
        last = len(run.history.rounds) - 1
        return run.history, last if self.round is None else min(self.round, last)

    def drawings(self) -> Iterator[Drawing]:
        if not self.first:
            return
        one = next(iter(self.first.values()))
        tsne, pca = layouts.ensure(one.log, "tsne"), layouts.ensure(one.log, "pca")
        yield "pca", SINGLE, partial(maps.classes, one.history, pca)
        yield "tsne", SINGLE, partial(maps.classes, one.history, tsne)
        for name, run in self.first.items():
            (history, round), slug, about = self.at(run), self.slugs[name], _about(run)
            yield f"tsne-{slug}", DOUBLE, partial(maps.stages, history, tsne, round, about)
            if len(frames.origins(history, round)):
                yield f"origins-{slug}", DOUBLE, partial(origins.network, history, round, about)
        if len(self.first) > 1 and (early := self._early()):
            histories = {name: run.history for name, run in self.first.items()}
            yield "picks", DOUBLE, partial(maps.picks, histories, tsne, early)
        if one.history.pool.pairs is not None:
            yield from self._on_grid(frames.Grid.of(one.history))

    def animations(self, folder: Path) -> Iterator[Path]:
        for name, run in self.first.items():
            (history, round), path = self.at(run), folder / f"run-{self.slugs[name]}.gif"
            layout = layouts.ensure(next(iter(self.first.values())).log, "tsne")
            animation.animate(history, layout, round, _about(run), path)
            yield path

    def _early(self) -> int:
        """Once most of the pool is bought, all recipes have picked the same. So stop at a tenth."""
        shown = [self.at(run) for run in self.first.values()]
        last = min(round for _, round in shown)
        if self.round is not None:
            return last
        few = (sum(c.bought <= len(h.pool) / 10 for c in h.rounds) - 1 for h, _ in shown)
        return min(last, max(1, min(few)))

    def _on_grid(self, grid: frames.Grid) -> Iterator[Drawing]:
        title = grid.pool.title
        yield "heat-map", SINGLE, partial(grids.heat_map, grid)
        for name, runs in self.recipes.items():
            slug, one = self.slugs[name], {name: self.at(runs[0])}
            note = f"{_about(runs[0])}: the picks to round {one[name][1]}"
            yield f"trajectory-{slug}", SINGLE, partial(grids.trajectories, grid, one, note)
            if len(runs) > 1:
                each = {f"seed {run.seed}": self.at(run) for run in runs[:MULTIPLES]}
                note = f"{title}, {name}: the picks of {len(each)} of {len(runs)} seeds"
                yield f"trajectories-{slug}", DOUBLE, partial(grids.trajectories, grid, each, note)
        every = {name: [self.at(run) for run in runs] for name, runs in self.recipes.items()}
        if any(round for runs in every.values() for _, round in runs):  # a start is no pick
            yield "density", _usual(every), partial(grids.density, grid, every)
        greedy = {
            n: runs for n, runs in every.items() if frames.density(runs, grid.places, True).any()
        }
        if greedy:
            one = {f"{n}, seed {self.first[n].seed}": runs[0] for n, runs in greedy.items()}
            note = f"{title}: the greedy picks alone" + f" of {next(iter(one))}" * (len(one) == 1)
            yield "greedy", _usual(one), partial(grids.trajectories, grid, one, note, greedy=True)
            yield "greedy-density", _usual(one), partial(grids.density, grid, greedy, greedy=True)


def _usual(panels: dict[str, Any]) -> float:
    return DOUBLE if len(panels) > 1 else SINGLE


def _about(run: Member) -> str:
    return f"{run.history.pool.title}, {run.recipe}, seed {run.seed}"


def _inches(width: str | float | None) -> float | None:
    if width is None or width in WIDTHS:
        return WIDTHS.get(str(width))
    if not 2.5 <= (inches := float(pd.to_numeric(width, errors="coerce"))) <= 14:
        raise Error(f"A width is single, double or 2.5 to 14 inches, not {width!r}.")
    return inches


def _slugs(names: list[str]) -> list[str]:
    """Names that are safe in a path and differ from each other."""
    slugs = [re.sub(r"\W+", "-", name).strip("-").lower()[:60] or "run" for name in names]
    return [f"{slug}.{i + 1}" if slugs.count(slug) > 1 else slug for i, slug in enumerate(slugs)]


def _write(path: Path, content: pd.DataFrame | str) -> Path:
    text = content if isinstance(content, str) else to_csv(content)
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
    return path
