"""Two tabs of the Compare page: the verdict with its evidence, and the seeds one by one."""

from collections.abc import Callable
from html import escape
from typing import Any

import numpy as np
import panel as pn

from aal_dash.core.layout import Layout, layout_path
from aal_dash.core.types import Array
from aal_dash.studies import wording
from aal_dash.studies.comparison import Comparison
from aal_dash.studies.members import Member
from aal_dash.ui import parts
from aal_dash.viz import frames, palette, versus
from aal_dash.viz.words import literal, plain

_WIDE = {"sizing_mode": "stretch_width"}
_ACROSS, _MULTIPLES = 5, 20
_PAIRS = 8  # the names of more would overlap
_TABLE = f"""
table {{ border-collapse: collapse; width: 100%; font-size: 12px; white-space: nowrap }}
th, td {{ text-align: right; padding: 3px 6px }}
th, td {{ border-bottom: 1px solid {palette.themed(palette.FAINT)} }}
th:first-child, td:first-child {{ text-align: left; padding-left: 0 }}
th {{ color: {palette.themed(palette.MUTED)}; font-weight: 400 }}
"""


class Summary:
    def __init__(self) -> None:
        self._verdict, self._key = parts.html(margin=(0, 10, 4, 10)), parts.html()
        self._curves = versus.Curves("comparison")
        self._forests = {name: versus.Forest(name) for name in ("area", "to_target")}
        self._tables = parts.html(stylesheets=[_TABLE], margin=4)
        self._paired = parts.html()
        forests = (parts.plot(forest.figure) for forest in self._forests.values())
        verdict = parts.card("Verdict", self._verdict)
        verdict.sizing_mode = "stretch_width"
        verdict.styles = {**verdict.styles, "flex": "none"}
        self.panel = pn.Column(
            verdict,
            pn.Row(
                parts.card("Learning curves", parts.plot(self._curves.figure), self._key, grow=1.4),
                parts.card("Differences", *forests, self._paired),
                height=370,
                **_WIDE,
            ),
            self._tables,
            **_WIDE,
        )

    def show(self, comparison: Comparison, _: list[Member]) -> None:
        *sentences, caveat = comparison.verdict.split("\n")
        lines = "".join(f"<div>{escape(sentence)}</div>" for sentence in sentences)
        style = "font-size:13px;line-height:1.5;max-height:160px;overflow:auto"
        self._verdict.object = (
            f'<div data-verdict style="{style}">{lines}</div>{parts.small(caveat)}'
        )

        colour = comparison._results.colour
        bands = comparison._bands.items()
        means = [((name, colour(name), x, mean), sd) for name, (x, mean, sd) in bands]
        self._curves.show(_lines(comparison, comparison._unfinished), means)
        _label(self._curves, comparison)
        key = [("━", colour(n), f"{n} (n = {len(runs)})") for n, runs in comparison._runs.items()]
        key += [("─", colour(n), n) for n in comparison._unfinished if n not in comparison._runs]
        note = "Mean ± one standard deviation, as far as all of a recipe's runs reach."
        note += " Thin lines are unfinished runs." * bool(comparison._unfinished)
        self._key.object = parts.key(key) + parts.small(note)

        table, note = comparison.differences, "Differences are paired by seed."
        if len(table) > 2 * _PAIRS:
            table = table[table["against"] == comparison.baseline].head(2 * _PAIRS)
            note = "The verdict has the other pairs."
        self._paired.object = parts.small(f"A filled dot's interval is clear of zero. {note}")
        for measure, title in wording.measures(comparison).items():
            self._forests[measure].show(table[table["measure"] == measure], title)
        card = (
            f"background:{palette.themed(palette.PAPER)};"
            f"border:1px solid {palette.themed(palette.FAINT)};border-radius:8px;padding:8px 10px"
        )
        cards = (
            f'<div style="{card};flex:1 1 auto;overflow:auto"><b style="font-size:13px">'
            f"{escape(title)}</b>{cells.to_html(index=False, border=0)}</div>"
            for title, cells in comparison._tables().values()
        )
        flow = "display:flex;flex-wrap:wrap;gap:8px"
        self._tables.object = f'<div style="{flow}">{"".join(cards)}</div>'


class Seeds:
    """Every run's own curve, the density of picks over seeds, and each seed's picks."""

    def __init__(self, changed: Callable[[], None]) -> None:
        self.panel = pn.Column(**_WIDE)
        self._recipe = parts.control(pn.widgets.Select, options=[], width=170)
        self._greedy = parts.toggles(["all picks", "greedy picks"], "all picks")
        for widget in (self._recipe, self._greedy):
            widget.param.watch(lambda _: changed(), "value")
        self._shape: Any = None
        self._grid: frames.Grid | None = None

    def show(self, comparison: Comparison, members: list[Member]) -> None:
        recipes: dict[str, list[Member]] = {}
        for run in members:
            recipes.setdefault(run.recipe, []).append(run)
        parts.offer(self._recipe, list(recipes), list(recipes)[-1])
        seeds = {f"seed {run.seed}": run for run in recipes[self._recipe.value][:_MULTIPLES]}
        places, where = self._places(members[0])
        if self._shape != (shape := (list(recipes), list(seeds), where)):
            self._shape = shape
            self._build(*shape)
        self._greedy.visible = members[0].log.pool.top_k > 0

        for name, curves in self._curves.items():
            runs = {name: comparison._runs.get(name, {}) | comparison._unfinished.get(name, {})}
            curves.show(_lines(comparison, runs))
            _label(curves, comparison)
        if places is None:
            return
        greedy = self._greedy.value == "greedy picks"
        shown = {name: [_now(run) for run in runs] for name, runs in recipes.items()}
        shares = {n: 100 * frames.density(runs, places, greedy) for n, runs in shown.items()}
        high = max(float(np.quantile(share, 0.99)) for share in shares.values())
        self._density.show({n: np.where(s, s, np.nan) for n, s in shares.items()}, high or 1)
        images = {
            name: frames.last_picked(*_now(run), places, greedy) for name, run in seeds.items()
        }
        self._multiples.show(images, max(1, *(_now(run)[1] for run in seeds.values())))

    def _places(self, run: Member) -> tuple[Array | None, str]:
        if run.log.pool.pairs is not None:
            self._grid = self._grid or frames.Grid.of(run.history)
            return self._grid.places, "the ranked grid, with the best pairs top right"
        for name in ("tsne", "pca"):
            if layout := Layout.load(layout_path(run.folder, name)):
                return frames.places(layout), f"the {layout.caption}"
        return None, "a map that these runs do not have"

    def _build(self, recipes: list[str], seeds: list[str], where: str) -> None:
        self._curves: dict[str, versus.Curves] = {}
        ranges: dict[str, Any] = {}
        for name in recipes:
            self._curves[name] = curves = versus.Curves("seeds", title=literal(name), **ranges)
            ranges = {"x_range": curves.figure.x_range, "y_range": curves.figure.y_range}
        self._density = versus.Tiles("density", recipes, palette.DENSITY, "Share of picks (%)")
        self._multiples = versus.Tiles("multiples", seeds, palette.ROUNDS, "Round")
        density, multiples = (map(parts.plot, t.figures) for t in (self._density, self._multiples))
        self.panel[:] = [
            _tiled("Each seed's curve", [parts.plot(c.figure) for c in self._curves.values()], 200),
            _tiled(f"Where the picks fall on {where}", list(density), 185, self._greedy),
            _tiled("Each seed's picks, by round", list(multiples), 170, self._recipe),
        ]


def _tiled(title: str, tiles: list[Any], height: int, *controls: Any) -> Any:
    across = min(max(len(tiles), 3), _ACROSS)
    tiles = tiles + [pn.Spacer(sizing_mode="stretch_both") for _ in range(-len(tiles) % across)]
    rows = [
        pn.Row(*tiles[i : i + across], height=height, **_WIDE) for i in range(0, len(tiles), across)
    ]
    return pn.Row(
        parts.card(title, *rows, controls=controls), height=50 + height * len(rows), **_WIDE
    )


def _now(run: Member) -> tuple[Any, int]:
    return run.history, len(run.history.rounds) - 1


def _lines(comparison: Comparison, runs: dict[str, dict[int, Any]]) -> list[versus.Line]:
    return [
        (f"{name}, seed {seed}", comparison._results.colour(name), curve.x, curve.y)
        for name, curves in runs.items()
        for seed, curve in curves.items()
    ]


def _label(curves: versus.Curves, comparison: Comparison) -> None:
    curves.label(plain(comparison.x), wording.metric_title(comparison), comparison.target)
