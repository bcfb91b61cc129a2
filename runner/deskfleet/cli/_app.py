"""The root command, and the exit code of each kind of error."""

import logging
import sys
from typing import Annotated

import typer

from deskfleet import __version__
from deskfleet.cli._catalogue import LazyCommands
from deskfleet.cli._output import complain, prepare_streams
from deskfleet.errors import DeskfleetError, HostError, InputError

app = typer.Typer(
    name="deskfleet",
    cls=LazyCommands,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _version(ctx: typer.Context, wanted: bool) -> None:
    if wanted and not ctx.resilient_parsing:
        print(f"deskfleet {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Print the version.")
    ] = False,
) -> None:
    """Run computer-use agents unattended: one microVM per task, and a checked result.

    Example: deskfleet demo
    """


def main() -> None:
    prepare_streams()
    try:
        app(prog_name="deskfleet")
    except DeskfleetError as error:
        complain(error)
        sys.exit(2 if isinstance(error, InputError | HostError) else 1)
    except Exception:  # through logging, which keeps outside text from driving the terminal
        logging.exception("A fault in deskfleet")
        sys.exit(1)
