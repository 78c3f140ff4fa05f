"""The command line. Tables go to standard output as CSV, and all else to standard error."""

import sys
import warnings

import typer

from aal_dash.cli.campaigns import ask, grow, labels, new, predict, tell
from aal_dash.cli.runs import picks, replay, rounds, run, serve
from aal_dash.cli.studies import compare, figures, study
from aal_dash.core.errors import Error

app = typer.Typer(
    help="A workbench for active learning and adaptive active learning.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_CAMPAIGNS = new, ask, tell, grow, predict, labels
for command in (serve, run, rounds, picks, study, compare, figures, replay, *_CAMPAIGNS):
    app.command()(command)


def main() -> None:
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    try:
        app(prog_name="aal-dash")
    except (Error, OSError) as error:
        sys.exit(f"Error: {error}")
