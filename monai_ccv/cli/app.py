"""The list of commands, and the one place where an error becomes a sentence and an exit status."""

import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from .. import __version__
from ..errors import InputError
from .check import check
from .segment import segment
from .verify import verify

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # plain help starts quicker
    pretty_exceptions_enable=False,  # these would print variables, and so patients' headers
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (segment, verify, check):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"monai-ccv {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Outline medical scans from a few examples, and learn which results to check."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit: 0 all done, 1 some work failed, 2 wrong use, 130 interrupted."""
    try:
        app(arguments, prog_name="monai-ccv")
    except InputError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
    except OSError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
