"""The list of commands."""

from collections.abc import Sequence
from typing import Annotated

import typer

from .. import __version__
from .check import check
from .demo import demo
from .evaluate import evaluate
from .exits import exit_if_explained
from .fetch import bundle, fetch
from .segment import segment
from .serve import app as label_app
from .serve import install, serve
from .startup import quick_exit
from .tables import tables
from .unimed import app as unimed
from .verify import verify

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # plain help starts quicker
    pretty_exceptions_enable=False,  # these would print variables, and so patients' headers
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (segment, verify, check, evaluate, tables, demo, fetch, bundle, serve, install):
    app.command()(command)
app.command("app")(label_app)
app.add_typer(unimed, name="unimed")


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
    except Exception as error:
        exit_if_explained(error)
        raise


def program() -> None:
    """`main`, for a process that does nothing else."""
    with quick_exit():
        main()
