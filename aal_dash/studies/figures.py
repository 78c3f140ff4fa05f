"""A comparison's figures for print. They need only the table of rounds, not the runs."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from aal_dash.studies import statistics, wording
from aal_dash.studies.comparison import Comparison
from aal_dash.studies.members import COUNT
from aal_dash.studies.results import Results
from aal_dash.studies.statistics import Curve
from aal_dash.viz import frames, palette
from aal_dash.viz.paper.sheet import Picture, columns, counted, key, name_panels, sheet
from aal_dash.viz.words import capitalised, plain

SIZES = (128, 268, 1052, 4104, 8192)  # of the training set, in the paper's class bars
_DASHES: list[Any] = ["-", (0, (4, 1.2)), (0, (5, 1, 1, 1)), (0, (1, 1))]


def curves(comparison: Comparison, width: float) -> Picture:
    results = comparison._results
    figure, (axes,) = sheet(width, _note(results), aspect=0.62 if width < 5 else 0.42)
    _bands(figure, axes, results, comparison._runs)
    if results.targets.get(comparison.metric) == comparison.target:
        axes.axhline(comparison.target, color=palette.MUTED, lw=0.6, ls=(0, (1, 2)), zorder=1)
    axes.set(xlabel=plain(comparison.x), ylabel=wording.metric_title(comparison))
    counted(axes.xaxis, whole=comparison.x != "seconds")
    return Picture(figure, comparison.curves)


def seeds(comparison: Comparison, width: float) -> Picture:
    """Small multiples: every run's whole curve, which a mean can hide."""
    runs, results = comparison._runs, comparison._results
    across = 2 if len(runs) == 4 else columns(width, len(runs), 1.6)
    note, shared = f"{results.title}: each line is one seed", {"sharex": True, "sharey": True}
    figure, axes = sheet(width, note, len(runs), across=across, aspect=0.6, extra=0.4, **shared)
    for panel, (name, curves) in zip(axes, runs.items(), strict=True):
        for curve in curves.values():
            panel.plot(curve.x, curve.y, color=results.colour(name), lw=0.5, alpha=0.7)
        panel.grid(axis="y")
        counted(panel.xaxis, 5 if width / across > 3 else 3, comparison.x != "seconds")
    name_panels(axes, list(runs))
    figure.supxlabel(plain(comparison.x))
    figure.supylabel(wording.metric_title(comparison))
    return Picture(figure, results.table[["recipe", "seed", comparison.x, comparison.metric]])


def differences(comparison: Comparison, width: float) -> Picture:
    table = comparison.differences.dropna()
    pairs = list(dict.fromkeys(table["recipe"] + " − " + table["against"]))
    note = (
        f"{comparison._results.title}: differences paired by seed, with joint "
        f"{comparison.level * 100:g}% intervals. Filled dots are clear of zero"
    )
    across = 2 if width > 5 else 1
    aspect = (0.17 * len(pairs) + 0.42) / (width / across)
    figure, axes = sheet(width, note, 2, across=across, aspect=aspect, extra=0.05, sharey=True)
    for panel, (measure, title) in zip(axes, wording.measures(comparison).items(), strict=True):
        rows = table[table["measure"] == measure]
        y = [pairs.index(pair) for pair in rows["recipe"] + " − " + rows["against"]]
        fills = np.where(rows["better"] == "", "white", palette.ACCENT)
        if rows.empty:
            panel.text(0.5, 0.5, "No run reached it", ha="center", transform=panel.transAxes)
        panel.axvline(0, color=palette.MUTED, lw=0.6)
        panel.hlines(y, rows["low"], rows["high"], color=palette.ACCENT, lw=1.1)
        panel.scatter(rows["difference"], y, 16, fills, edgecolors=palette.ACCENT, zorder=3)
        panel.set(xlabel=title, ylim=(len(pairs) - 0.4, -0.6))
        panel.set_yticks(range(len(pairs)), pairs)
        panel.tick_params(axis="y", length=0)
        panel.spines["left"].set_visible(False)
        panel.grid(axis="y")
        counted(panel.xaxis, 4, whole=False)
    return Picture(figure, table)


def shift(results: Results, width: float) -> Picture:
    runs: dict[str, dict[int, Curve]] = {}
    for (name, seed), run in results.runs():
        counts = run[results.counts].fillna(0).to_numpy(float)
        curve = Curve(run["round"].to_numpy(float), frames.kl(counts, counts[0]))
        runs.setdefault(name, {})[seed] = curve
    figure, (axes,) = sheet(width, _note(results), aspect=0.62 if width < 5 else 0.42)
    data = _bands(figure, axes, results, runs).rename(columns={"x": "round"})
    axes.set(xlabel="Round", ylabel="KL shift from round 0 (nats)", ylim=(0, None))
    counted(axes.xaxis)
    return Picture(figure, data)


def bars(results: Results, width: float) -> Picture:
    """Each recipe's classes at five sizes of the training set: the paper's, if the runs span it."""
    table, names = results.table, [column.removeprefix(COUNT) for column in results.counts]
    trains = table.groupby(["recipe", "seed"])["train"]
    low, high = max(trains.first().max(), 1), trains.max().min()
    paper = low <= SIZES[0] and 0.98 * SIZES[-1] <= high <= 1.02 * SIZES[-1]
    sizes = np.array(SIZES) if paper else np.unique(np.geomspace(low, high, 5).round().astype(int))
    rows = []
    for (name, seed), run in results.runs():
        nearest = run.iloc[np.abs(run["train"].to_numpy()[:, None] - sizes).argmin(axis=0)]
        counts = nearest[results.counts].fillna(0).to_numpy(float)
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        for size, train, share in zip(sizes, nearest["train"], shares, strict=True):
            rows += [(name, seed, size, train, *cell) for cell in zip(names, share, strict=True)]
    each = pd.DataFrame(rows, columns=["recipe", "seed", "size", "train", "group", "share"])
    data = each.groupby(["recipe", "size", "group"], sort=False, as_index=False).agg(
        train=("train", "mean"), share=("share", "mean"), sd=("share", "std")
    )
    data = data.drop_duplicates(["recipe", "train", "group"]) if len(results.recipes) == 1 else data
    recipes, sizes = data["recipe"].unique(), data["size"].unique()
    ordered = all(name[:2] in ("< ", "≥ ") for name in (names[0], names[-1]))
    figure, axes = sheet(
        width,
        f"{_note(results)}. Titles give the size of the training set",
        len(recipes) * len(sizes),
        across=len(sizes),
        aspect=min(1.3, 0.95 * len(sizes) / width),
        extra=0.15,
        sharey=True,
    )
    colours = palette.groups(len(names), ordered)
    for i, (_, part) in enumerate(data.groupby(["recipe", "size"], sort=False)):
        errors = {"yerr": part["sd"].fillna(0), "error_kw": {"lw": 0.5, "ecolor": palette.INK}}
        axes[i].bar(range(len(names)), part["share"], 0.82, color=colours, **errors)
        axes[i].set(xticks=[], title=f"{part['train'].iloc[0]:,.0f}")
        axes[i].grid(axis="y")
        counted(axes[i].yaxis, 4, whole=False)
        axes[i].yaxis.set_major_formatter(PercentFormatter(1, 0))
    axes[0].set_ylim(0)
    for panel, name in zip(axes[:: len(sizes)], recipes, strict=True):
        panel.set_ylabel(name if len(name) < 20 else f"{name[:18]}…")
    figure.supylabel("Share of the training set" if len(recipes) > 1 else "Share")
    if len(names) <= 20:
        looks = [{"marker": "s", "color": colour} for colour in colours]
        title = capitalised(results.pool.quantity) if results.pool and ordered else ""
        key(figure, list(zip(names, looks, strict=True)), title)
    return Picture(figure, data.round(5))


def _bands(
    figure: Any, axes: Any, results: Results, runs: dict[str, dict[int, Curve]]
) -> pd.DataFrame:
    """The lines differ in dash too, for grey print."""
    entries, parts = [], {}
    for i, (name, curves) in enumerate(runs.items()):
        x, mean, sd = statistics.band(list(curves.values()))
        look = {"color": results.colour(name), "ls": _DASHES[i % 4] if len(x) < 80 else "-"}
        axes.fill_between(x, mean - sd, mean + sd, color=look["color"], alpha=0.15, lw=0)
        axes.plot(x, mean, lw=1.2 if len(x) < 80 else 0.8, marker="o" * (len(x) == 1), **look)
        if len(x) >= 80:  # dashes would be lost in so many wiggles
            look |= {"marker": "os^Dv"[i % 5], "ms": 3.2, "mec": "white", "mew": 0.3}
            at = slice(len(x) // 10 + i * len(x) // 30, None, len(x) // 6)
            axes.plot(x[at], mean[at], **look | {"ls": ""}, zorder=4)
        entries.append((f"{name} (n = {len(curves)})" if len(curves) > 1 else name, look))
        parts[name] = pd.DataFrame({"x": x, "mean": mean, "sd": sd, "runs": len(curves)})
    axes.grid(axis="y")
    key(figure, entries)
    return pd.concat(parts, names=["recipe", None]).reset_index("recipe")


def _note(results: Results) -> str:
    several = len(results.runs()) > results.table["recipe"].nunique()
    parts = [results.title + ": mean ± one standard deviation over seeds" * several]
    parts += ["Unfinished runs are left out"] if len(results.unfinished) else []
    parts += ["Free validation labels are not counted"] if results.free else []
    return ". ".join(parts)
