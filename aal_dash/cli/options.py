"""The options and the output that commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from aal_dash.core.errors import Error

RECIPES = "paper-random, paper-greedy, paper-al, paper-aal, article-random, article-al"
Folder = Annotated[Path, Argument(metavar="DIR", help="The run's folder.")]

Task = Annotated[
    str | None,
    Option(
        help="The path of your own data, or digits (the default), toy-affinity, kiba, mnist, "
        "mnist-official or cifar10."
    ),
]
Add = Annotated[
    str | None, Option(help="A method such as ucb or badge, a score to maximise, or random.")
]
Delete = Annotated[
    str | None, Option(help="suspect, redundant, a score to minimise, random or none.")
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
    Option("--set", metavar="KEY=VALUE", help="Change a recipe field, as in add.n=16."),
]
Subset = Annotated[int | None, Option(help="Use only so many items of the pool.")]
Noise = Annotated[
    float | None, Option(metavar="P", help="Make the simulated oracle wrong on this share.")
]
Device = Annotated[str | None, Option(help="cpu, cuda or cuda:N; CUDA when present.")]

Seed = Annotated[int | None, Option(help="Drawn and recorded if not given.")]
Recipe = Annotated[str | None, Option(help=f"auto (the default), {RECIPES} or a TOML file.")]
Out = Annotated[Path | None, Option(metavar="FILE", help="Write to this .csv or .xlsx file.")]


def _column(help: str, kind: Any = str) -> Any:
    return Annotated[kind | None, Option(metavar="COLUMN", help=help)]


_READING = {
    "id": _column(
        "The items' ids. A column that is not named is guessed; none says there is none."
    ),
    "label": _column("The classes or values."),
    "drug": _column("For pairs: the drugs' names."),
    "target": _column("For pairs: the targets' names."),
    "smiles": _column("The molecules' structures."),
    "sequence": _column("For pairs: the targets' sequences."),
    "ignore": _column("Do not learn from this one. Repeat it.", list[str]),
    "categorical": _column("This one holds names, though they look like numbers.", list[str]),
    "targets": Annotated[Path | None, Option(help="A list of targets, to cross with the drugs.")],
    "matrix": Annotated[bool, Option("--matrix", help="A row a drug, and a column a target.")],
    "kind": Annotated[str | None, Option(help="Whether the labels are classes or values.")],
    "unit": Annotated[str | None, Option(help="Of concentrations: M, mM, uM, nM, pM or none.")],
    "minimize": Annotated[
        bool | None, Option("--minimize/--maximize", help="Search for low or for high values.")
    ],
    "top": Annotated[int | None, Option(metavar="K", help="Search for the K best.")],
    "test": Annotated[Path | None, Option(help="A test set, in the form of the pool.")],
    "group": _column("Hold out whole groups of this column as the test set."),
}


def reads_data(campaign: bool) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command the options for a user's own data, and its `task` read by them."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def reading(**arguments: Any) -> None:
            given = {name: arguments.pop(name) for name in _READING}
            given["layout"] = "matrix" if given.pop("matrix") else None
            given = {name: value for name, value in given.items() if value not in (None, [])}
            command(**arguments | {"task": _task(arguments["task"], given, campaign)})

        signature = inspect.signature(command)
        more = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in _READING.items()
        ]
        parameters = [*signature.parameters.values(), *more]
        reading.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        reading.__annotations__ = command.__annotations__ | _READING
        return reading

    return decorate


def _task(task: str | None, given: dict[str, Any], campaign: bool) -> Any:
    from aal_dash.tasks import is_path

    if task is None or not is_path(task):
        if given or campaign:
            what = (
                "A campaign" if campaign else f"--{next(iter(given)).replace('layout', 'matrix')}"
            )
            raise Error(f"{what} needs the path of your own data as --task, not {task or 'none'}.")
        return task
    from aal_dash.reading import read

    loaded = read(task, campaign=campaign, **given)
    typer.echo(loaded, err=True)
    return loaded


def changes_of(
    batch: int | None, add: str | None, delete: str | None, set_: list[str] | None
) -> dict[str, Any]:
    from aal_dash.recipes import assignments

    short = {"batch": batch, "add": add, "delete": delete}
    given = {key: value for key, value in short.items() if value is not None}
    return given | assignments(set_ or [])


def goal_of(rounds: int | None, budget: int | None, until: list[str] | None) -> dict[str, Any]:
    from aal_dash.recipes import assignments

    return {"rounds": rounds, "budget": budget, **assignments(until or [])}


def show(table: Any, out: Path | None = None) -> None:
    from aal_dash.core.files import replacing
    from aal_dash.viz.files import to_csv, to_xlsx

    if out is None:
        typer.echo(to_csv(table).encode(), nl=False)  # as bytes, so that it is UTF-8 in any locale
        return
    with replacing(out) as scratch:  # Excel needs the byte-order mark to take a CSV for UTF-8
        excel = out.suffix.lower() == ".xlsx"
        scratch.write_bytes(to_xlsx(table) if excel else to_csv(table).encode("utf-8-sig"))
