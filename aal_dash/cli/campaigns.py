"""Commands for a run whose labels come from outside. No process lives between them."""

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
    Out,
    Recipe,
    Seed,
    Set,
    changes_of,
    reads_data,
    show,
)
from aal_dash.core.errors import Error


@reads_data(campaign=True)
def new(
    folder: Folder,
    task: Annotated[str, Option(metavar="PATH", help="A table, embeddings or a folder of images.")],
    batch: Batch = None,
    recipe: Recipe = None,
    add: Add = None,
    delete: Delete = None,
    seed: Seed = None,
    budget: Budget = None,
    set_: Set = None,
    device: Device = None,
) -> None:
    """Create a campaign. Any labels that the data has are its start."""
    from aal_dash.core.goal import Goal
    from aal_dash.run import Run

    goal = Goal(budget=budget)
    run = Run(folder, task, recipe, seed, set=changes_of(batch, add, delete, set_), device=device)
    run._runner.aim(goal)
    typer.echo(f"Next: aal-dash ask {folder}", err=True)


def ask(
    folder: Folder,
    more: Annotated[bool, Option("--more", help="A further batch, beside the pending.")] = False,
    batch: Annotated[int | None, Option(help="Items in this batch.")] = None,
    stock: Annotated[Path | None, Option(help="A list of the ids or drugs to pick from.")] = None,
    target: Annotated[list[str] | None, Option(help="Only this target. Repeat it.")] = None,
    max_targets: Annotated[int | None, Option(help="At most so many targets.")] = None,
    plate: Annotated[int | None, Option(help="Lay it out on plates of 96 or 384 wells.")] = None,
    controls: Annotated[str, Option(help="Wells, rows or columns to keep free: A1,H,12.")] = "",
    out: Out = None,
    device: Device = None,
) -> None:
    """Print the items that wait for labels, as a sheet to fill in. If none does, pick a batch."""
    from aal_dash.run import Run

    if target and max_targets is not None:
        raise Error("Give --target or --max-targets, not both.")
    if out and out.exists():
        raise Error(f"{out} exists, and may hold results. Choose another name.")
    run, limits = Run(folder, device=device), {"stock": stock, "targets": target or max_targets}
    show(run.ask(batch, more=more, plate=plate, controls=controls, **limits), out)  # type: ignore[arg-type]


def tell(
    folder: Folder,
    file: Annotated[Path | None, Argument(help="With id, or drug and target, and label.")] = None,
    correct: Annotated[bool, Option("--correct", help="A new value replaces the old.")] = False,
    replicate: Annotated[
        bool, Option("--replicate", help="A new value is one more paid reading.")
    ] = False,
    skip: Annotated[list[str] | None, Option(metavar="ID", help="Leave it for later.")] = None,
    failed: Annotated[list[str] | None, Option(metavar="ID", help="It cannot be measured.")] = None,
    device: Device = None,
) -> None:
    """Check a file of results as a whole, store it, and learn from it."""
    from aal_dash.run import Run
    from aal_dash.status import Busy
    from aal_dash.viz.outlook import outlook

    if not (file or skip or failed):
        raise Error("Give a file of results, or an id with --skip or --failed.")
    run = Run(folder, device=device)
    told = run.tell(
        file, correct=correct, replicate=replicate, skip=skip or (), failed=failed or ()
    )
    typer.echo(told, err=True)
    try:
        with run._working():
            run._runner.learn()
    except Busy:  # whoever has the run learns them next
        return
    except Error as error:
        raise Error(f"The labels are stored, but could not be learnt: {error}") from error
    for line in outlook(run._log.history, run.recipe.add.n):
        typer.echo(line, err=True)


def grow(
    folder: Folder,
    source: Annotated[Path | None, Argument(metavar="PATH", help="In the pool's form.")] = None,
    targets: Annotated[Path | None, Option(help="A list of targets to cross with.")] = None,
) -> None:
    """Add new candidates to a campaign's pool."""
    from aal_dash.run import Run

    Run(folder).grow(source, targets)


def predict(folder: Folder, out: Out = None, device: Device = None) -> None:
    """Print a prediction and its uncertainty for the whole pool, ranked."""
    from aal_dash.run import Run

    show(Run(folder, device=device).predict(), out)


def labels(folder: Folder, out: Out = None) -> None:
    """Print every answer in the order told, with corrections, replicates and failures."""
    from aal_dash.core.store import Log
    from aal_dash.viz import tables

    show(tables.labels(Log(folder)), out)
