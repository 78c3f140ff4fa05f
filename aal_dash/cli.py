"""The command line. Tables go to standard output as CSV, and all else to standard error."""

import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from aal_dash.core.errors import Error, unknown

app = typer.Typer(
    help="A workbench for active learning and adaptive active learning.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_RECIPES = "paper-random, paper-greedy, paper-al, paper-aal, article-random, article-al"
Folder = Annotated[Path, Argument(metavar="DIR", help="The run's folder.")]
Sources = Annotated[
    list[Path],
    Argument(metavar="DIR...", help="A study, runs, folders of runs, or a study's rounds as CSV."),
]

# What `run` and `study` share.
Task = Annotated[
    str | None,
    Option(help="digits (the default), toy-affinity, kiba, mnist, mnist-official or cifar10."),
]
Add = Annotated[str | None, Option(help="Add by the highest of this score, or random.")]
Delete = Annotated[
    str | None, Option(help="Delete by the lowest of this score, or random, or none.")
]
Batch = Annotated[int | None, Option(help="Items to add a round.")]
Rounds = Annotated[int | None, Option(help="Stop at this total of rounds.")]
Budget = Annotated[int | None, Option(help="Never buy more labels than this.")]
Until = Annotated[
    list[str] | None,
    Option(metavar="COLUMN=VALUE", help="Stop when a column of `rounds` gets there."),
]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a recipe field, as in learner.rate=0.01."),
]
Subset = Annotated[int | None, Option(help="Use only so many items of the pool.")]
Device = Annotated[str | None, Option(help="cpu, cuda or cuda:N; CUDA when present.")]

# What `compare` and `figures` share.
Metric = Annotated[str | None, Option(help="A column of `rounds`; by default the first metric.")]
Cost = Annotated[str, Option("--x", help="The cost: bought, train, seconds or round.")]
Target = Annotated[float | None, Option(help="The metric's level to reach; by default the goal's.")]
Budgets = Annotated[
    list[float] | None, Option("--at", help="A cost at which to give the metric. Repeat it.")
]
Baseline = Annotated[str | None, Option(help="By default, a recipe that adds at random.")]
Minimize = Annotated[bool, Option("--minimize", help="Lower is better, for your own metric.")]
Level = Annotated[float, Option(help="The confidence with which all intervals hold at once.")]


@app.command()
def serve(
    runs: Annotated[
        Path, Argument(envvar="AAL_DASH_RUNS", help="The folder that holds the runs.")
    ] = Path("runs"),
    port: Annotated[int, Option(min=1, max=65535, help="The port on loopback.")] = 5006,
) -> None:
    """Serve the explorer on this machine only."""
    from aal_dash.ui.page import serve

    serve(runs, port)


@app.command()
def run(
    folder: Folder,
    task: Task = None,
    recipe: Annotated[
        str | None, Option(help=f"auto (the default), {_RECIPES} or a TOML file.")
    ] = None,
    add: Add = None,
    delete: Delete = None,
    batch: Batch = None,
    seed: Annotated[int | None, Option(help="Drawn and recorded if not given.")] = None,
    rounds: Rounds = None,
    budget: Budget = None,
    until: Until = None,
    set_: Set = None,
    change: Annotated[
        bool,
        Option("--change", help="Apply --add, --delete, --batch and --set to an existing run."),
    ] = False,
    subset: Subset = None,
    device: Device = None,
) -> None:
    """Create a run, or resume the one in DIR, and advance it to its goal."""
    from aal_dash.core.store import Log
    from aal_dash.run import Run
    from aal_dash.studies.plan import Plan

    if Plan.exists(folder):
        raise Error(f"{folder} holds a study. Resume it with `aal-dash study`.")
    changes, goal = _changes(batch, add, delete, set_), _goal(rounds, budget, until)
    change = change and Log.exists(folder)
    first = {} if change else changes
    it = Run(folder, task, recipe, seed, set=first, subset=subset, device=device)
    if change:
        it.change(changes)
    it.advance(**goal)
    status = it.status
    typer.echo(f"Stopped: {status.message}." if status.message else "Paused.", err=True)


@app.command()
def study(
    folder: Annotated[Path, Argument(metavar="DIR", help="The study's folder.")],
    task: Task = None,
    recipe: Annotated[
        list[str] | None,
        Option(
            help=f"auto, {_RECIPES}, a TOML file, or random: the first recipe with random picks. "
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
    add: Add = None,
    delete: Delete = None,
    batch: Batch = None,
    rounds: Rounds = None,
    budget: Budget = None,
    until: Until = None,
    set_: Set = None,
    subset: Subset = None,
    device: Device = None,
) -> None:
    """Create a study of recipes by seeds, or resume and extend the one in DIR."""
    from aal_dash.study import Study

    changes, goal = _changes(batch, add, delete, set_), _goal(rounds, budget, until)
    which = seeds if seed is None else range(seed, seed + (seeds or 10))
    where: dict[str, Any] = {"device": device, "workers": workers, "scheduler": scheduler}
    it = Study(folder, task, recipe or None, which, set=changes, subset=subset, **where)
    it.advance(**goal)
    typer.echo(it.compare().verdict, err=True)


@app.command()
def rounds(
    folder: Annotated[Path, Argument(metavar="DIR", help="A run, a study or a folder of runs.")],
    counts: Annotated[
        bool, Option("--counts", help="Add each class's count in the training set.")
    ] = False,
) -> None:
    """Print each round's counts and metrics as CSV. Several runs also get recipe and seed."""
    from aal_dash.core.store import Log
    from aal_dash.studies.members import all_rounds
    from aal_dash.viz import tables

    one = Log.exists(folder) and not counts
    _print(tables.rounds(Log(folder)) if one else all_rounds(folder, counts))


@app.command()
def picks(folder: Folder) -> None:
    """Print every addition and deletion, with its reason and score, as CSV."""
    from aal_dash.core.store import Log
    from aal_dash.viz import tables

    _print(tables.picks(Log(folder).read()))


@app.command()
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
    _print(getattr(found, table))
    typer.echo(found.verdict, err=True)


@app.command()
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


def _changes(
    batch: int | None, add: str | None, delete: str | None, set_: list[str] | None
) -> dict[str, Any]:
    from aal_dash.recipes import assignments

    short = {"batch": batch, "add": add, "delete": delete}
    given = {key: value for key, value in short.items() if value is not None}
    return given | assignments(set_ or [])


def _goal(rounds: int | None, budget: int | None, until: list[str] | None) -> dict[str, Any]:
    from aal_dash.recipes import assignments

    return {"rounds": rounds, "budget": budget, **assignments(until or [])}


def _options(*values: Any) -> dict[str, Any]:
    names = ("metric", "x", "target", "budgets", "baseline", "minimize", "level")
    given = zip(names, values, strict=True)
    return {name: value for name, value in given if value is not None and value is not False}


def _print(table: Any) -> None:
    from aal_dash.viz.tables import to_csv

    typer.echo(to_csv(table).encode(), nl=False)  # as bytes, so that it is UTF-8 in any locale


def main() -> None:
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        app(prog_name="aal-dash")
    except (Error, OSError) as error:
        sys.exit(f"Error: {error}")
