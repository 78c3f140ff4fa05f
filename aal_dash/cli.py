"""The command line. Tables go to standard output as CSV, and all else to standard error."""

import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from aal_dash.core.errors import Error

app = typer.Typer(
    help="A workbench for active learning and adaptive active learning.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
Folder = Annotated[Path, Argument(metavar="DIR", help="The run's folder.")]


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
    task: Annotated[
        str | None,
        Option(help="digits (the default), toy-affinity, kiba, mnist, mnist-official or cifar10."),
    ] = None,
    recipe: Annotated[
        str | None,
        Option(
            help="auto (the default), paper-random, paper-greedy, paper-al, paper-aal, "
            "article-random, article-al or a TOML file."
        ),
    ] = None,
    add: Annotated[str | None, Option(help="Add by the highest of this score, or random.")] = None,
    delete: Annotated[
        str | None, Option(help="Delete by the lowest of this score, or random, or none.")
    ] = None,
    batch: Annotated[int | None, Option(help="Items to add a round.")] = None,
    seed: Annotated[int | None, Option(help="Drawn and recorded if not given.")] = None,
    rounds: Annotated[int | None, Option(help="Stop at this total of rounds.")] = None,
    budget: Annotated[int | None, Option(help="Never buy more labels than this.")] = None,
    until: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=VALUE", help="Stop when a column of `rounds` gets there."),
    ] = None,
    set_: Annotated[
        list[str] | None,
        Option(
            "--set", metavar="KEY=VALUE", help="Change a recipe field, as in learner.rate=0.01."
        ),
    ] = None,
    change: Annotated[
        bool,
        Option("--change", help="Apply --add, --delete, --batch and --set to an existing run."),
    ] = False,
    subset: Annotated[int | None, Option(help="Use only so many items of the pool.")] = None,
    device: Annotated[str | None, Option(help="cpu, cuda or cuda:N; CUDA when present.")] = None,
) -> None:
    """Create a run, or resume the one in DIR, and advance it to its goal."""
    from aal_dash.core.store import Log
    from aal_dash.recipes import assignments
    from aal_dash.run import Run

    short = {"batch": batch, "add": add, "delete": delete}
    changes = {key: value for key, value in short.items() if value is not None}
    changes |= assignments(set_ or [])
    goal = {"rounds": rounds, "budget": budget, **assignments(until or [])}
    change = change and Log.exists(folder)
    it = Run(
        folder, task, recipe, seed, set={} if change else changes, subset=subset, device=device
    )
    if change:
        it.change(changes)
    it.advance(**goal)
    status = it.status
    typer.echo(f"Stopped: {status.message}." if status.message else "Paused.", err=True)


@app.command()
def rounds(folder: Folder) -> None:
    """Print each round's counts and metrics as CSV."""
    from aal_dash.core.store import Log
    from aal_dash.viz import tables

    _print(tables.to_csv(tables.rounds(Log(folder))))


@app.command()
def picks(folder: Folder) -> None:
    """Print every addition and deletion, with its reason and score, as CSV."""
    from aal_dash.core.store import Log
    from aal_dash.viz import tables

    _print(tables.to_csv(tables.picks(Log(folder).read())))


@app.command()
def figures(
    folders: Annotated[
        list[Path], Argument(metavar="DIR...", help="Runs, or folders that hold runs.")
    ],
    out: Annotated[Path, Argument(metavar="OUT", help="The folder to write to.")],
    format: Annotated[str, Option(help="pdf, svg or png.")] = "pdf",
    width: Annotated[
        str | None, Option(help="single, double or inches. By default, what suits each figure.")
    ] = None,
    round: Annotated[int | None, Option(help="Show the runs as of this round.")] = None,
    target: Annotated[float | None, Option(help="The metric's level for table 1.")] = None,
    gif: Annotated[
        bool, Option("--gif", help="Also write each recipe's first run as a GIF.")
    ] = False,
) -> None:
    """Write paper figures, each beside a CSV of its data, and tables as CSV and LaTeX."""
    from aal_dash.export import figures

    files = figures(folders, out, format, width=width, round=round, target=target, gif=gif)
    typer.echo(f"Wrote {len(files)} files to {out}.", err=True)


def _print(csv: str) -> None:
    typer.echo(csv.encode(), nl=False)  # as bytes, so that it is UTF-8 whatever the locale


def main() -> None:
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        app(prog_name="aal-dash")
    except (Error, OSError) as error:
        sys.exit(f"Error: {error}")
