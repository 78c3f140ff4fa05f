"""Commands for one run."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from aal_dash.cli.options import (
    Add,
    Batch,
    Budget,
    Delete,
    Device,
    Folder,
    Noise,
    Recipe,
    Rounds,
    Seed,
    Set,
    Subset,
    Task,
    Until,
    changes_of,
    goal_of,
    reads_data,
    show,
)
from aal_dash.core.errors import Error


def serve(
    runs: Annotated[
        Path, Argument(envvar="AAL_DASH_RUNS", help="The folder that holds the runs.")
    ] = Path("runs"),
    port: Annotated[int, Option(min=1, max=65535, help="The port on loopback.")] = 5006,
) -> None:
    """Serve the explorer on this machine only."""
    from aal_dash.ui.page import serve

    serve(runs, port)


@reads_data(campaign=False)
def run(
    folder: Folder,
    task: Task = None,
    recipe: Recipe = None,
    add: Add = None,
    delete: Delete = None,
    batch: Batch = None,
    seed: Seed = None,
    rounds: Rounds = None,
    budget: Budget = None,
    until: Until = None,
    set_: Set = None,
    change: Annotated[
        bool,
        Option("--change", help="Apply --add, --delete, --batch and --set to an existing run."),
    ] = False,
    subset: Subset = None,
    noise: Noise = None,
    device: Device = None,
    oracle: Annotated[
        str | None, Option(metavar="MODULE:FUNCTION", help="What labels a campaign's items.")
    ] = None,
) -> None:
    """Create a run, or resume the one in DIR, and advance it to its goal."""
    from aal_dash.core.store import Log
    from aal_dash.run import Run
    from aal_dash.studies.plan import Plan

    if Plan.exists(folder):
        raise Error(f"{folder} holds a study. Resume it with `aal-dash study`.")
    changes, goal = changes_of(batch, add, delete, set_), goal_of(rounds, budget, until)
    change = change and Log.exists(folder)
    first = {} if change else changes
    it = Run(
        folder,
        task,
        recipe,
        seed,
        set=first,
        subset=subset,
        noise=noise,
        device=device,
        oracle=oracle,
    )
    if change:
        it.change(changes)
    it.advance(**goal)
    status = it.status
    typer.echo(f"Stopped: {status.message}." if status.message else "Paused.", err=True)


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
    show(tables.rounds(Log(folder)) if one else all_rounds(folder, counts))


def picks(folder: Folder) -> None:
    """Print every addition and deletion, with its reason and score, as CSV."""
    from aal_dash.core.store import Log
    from aal_dash.viz import tables

    show(tables.picks(Log(folder).read()))


def replay(folder: Folder, file: Annotated[Path, Argument(help="The HTML file to write.")]) -> None:
    """Write a run as one page that replays it offline, with a slider and no Python."""
    from aal_dash.replaying import replay

    typer.echo(f"Wrote {replay(folder, file)}.", err=True)
