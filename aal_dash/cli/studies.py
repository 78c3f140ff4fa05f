"""Commands for several runs."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from aal_dash.cli.options import (
    RECIPES,
    Add,
    Batch,
    Budget,
    Delete,
    Device,
    Noise,
    Rounds,
    Set,
    Subset,
    Task,
    Until,
    changes_of,
    goal_of,
    reads_data,
    show,
)
from aal_dash.core.errors import unknown

Sources = Annotated[
    list[Path],
    Argument(metavar="DIR...", help="A study, runs, folders of runs, or a study's rounds as CSV."),
]
Metric = Annotated[str | None, Option(help="A column of `rounds`; by default the first metric.")]
Cost = Annotated[str, Option("--x", help="The cost: bought, train, seconds or round.")]
Target = Annotated[float | None, Option(help="The metric's level to reach; by default the goal's.")]
Budgets = Annotated[
    list[float] | None, Option("--at", help="A cost at which to give the metric. Repeat it.")
]
Baseline = Annotated[str | None, Option(help="By default, a recipe that adds at random.")]
Minimize = Annotated[bool, Option("--minimize", help="Lower is better, for your own metric.")]
Level = Annotated[float, Option(help="The confidence with which all intervals hold at once.")]


@reads_data(campaign=False)
def study(
    folder: Annotated[Path, Argument(metavar="DIR", help="The study's folder.")],
    task: Task = None,
    recipe: Annotated[
        list[str] | None,
        Option(
            help=f"auto, {RECIPES}, a TOML file, or random: the first recipe with random picks. "
            "Repeat it. By default, auto and random."
        ),
    ] = None,
    seeds: Annotated[int | None, Option(min=1, help="How many seeds; by default 10.")] = None,
    seed: Annotated[int | None, Option(min=0, help="The first seed; by default 0.")] = None,
    workers: Annotated[
        int | None, Option(min=1, help="Local processes; by default one a core, or one a GPU.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    together: Annotated[
        int | None,
        Option(min=1, help="Two-tower runs to train as one batch; by default all that a GPU gets."),
    ] = None,
    add: Add = None,
    delete: Delete = None,
    batch: Batch = None,
    rounds: Rounds = None,
    budget: Budget = None,
    until: Until = None,
    set_: Set = None,
    subset: Subset = None,
    noise: Noise = None,
    device: Device = None,
) -> None:
    """Create a study of recipes by seeds, or resume and extend the one in DIR."""
    from aal_dash.study import Study

    changes, goal = changes_of(batch, add, delete, set_), goal_of(rounds, budget, until)
    which = seeds if seed is None else range(seed, seed + (seeds or 10))
    where: dict[str, Any] = {"device": device, "workers": workers, "scheduler": scheduler}
    where["together"] = together
    it = Study(
        folder, task, recipe or None, which, set=changes, subset=subset, noise=noise, **where
    )
    it.advance(**goal)
    typer.echo(it.compare().verdict, err=True)


def compare(
    sources: Sources,
    table: Annotated[str, Option(help="summary, differences or curves.")] = "summary",
    metric: Metric = None,
    x: Cost = "bought",
    target: Target = None,
    budgets: Budgets = None,
    baseline: Baseline = None,
    minimize: Minimize = False,
    level: Level = 0.95,
) -> None:
    """Compare recipes over seeds: a table as CSV, and the verdict on standard error."""
    from aal_dash.studies.comparison import compare

    if table not in (names := ["summary", "differences", "curves"]):
        raise unknown("table", table, names)
    found = compare(sources, **_options(metric, x, target, budgets, baseline, minimize, level))
    show(getattr(found, table))
    typer.echo(found.verdict, err=True)


def figures(
    sources: Sources,
    out: Annotated[Path, Argument(metavar="OUT", help="The folder to write to.")],
    format: Annotated[str, Option(help="pdf, svg or png.")] = "pdf",
    width: Annotated[
        str | None, Option(help="single, double or inches. By default, what suits each figure.")
    ] = None,
    round: Annotated[int | None, Option(help="Show the runs as of this round.")] = None,
    gif: Annotated[bool, Option("--gif", help="Also animate each recipe's first run.")] = False,
    metric: Metric = None,
    x: Cost = "bought",
    target: Target = None,
    budgets: Budgets = None,
    baseline: Baseline = None,
    minimize: Minimize = False,
    level: Level = 0.95,
) -> None:
    """Write paper figures, each beside a CSV of its data, and tables as CSV and LaTeX."""
    from aal_dash.export import figures

    options = _options(metric, x, target, budgets, baseline, minimize, level)
    files = figures(sources, out, format, width=width, round=round, gif=gif, **options)
    typer.echo(f"Wrote {len(files)} files to {out}.", err=True)


def _options(*values: Any) -> dict[str, Any]:
    names = ("metric", "x", "target", "budgets", "baseline", "minimize", "level")
    given = zip(names, values, strict=True)
    return {name: value for name, value in given if value is not None and value is not False}
