"""The list of commands, and the exit code of each kind of error."""

import logging
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from deskfleet import __version__
from deskfleet.cli import _approvals, _demo, _evidence, _host, _operate, _policy, _run, _writes
from deskfleet.cli._output import complain, prepare_streams
from deskfleet.errors import DeskfleetError, HostError, InputError

app = typer.Typer(
    name="deskfleet",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
image = typer.Typer(no_args_is_help=True, help="Build and tidy the images that sandboxes boot.")


def _version(wanted: bool) -> None:
    if wanted:
        print(f"deskfleet {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Print the version.")
    ] = False,
) -> None:
    """Run computer-use agents unattended: one microVM per task, and a checked result."""


def _add(to: typer.Typer, *commands: Callable[..., None], panel: str | None = None) -> None:
    for command in commands:
        to.command(rich_help_panel=panel)(command)


_add(app, _demo.demo, _host.doctor, _host.setup, panel="Prepare")
_add(app, _run.validate, _run.run, panel="Run")
_add(app, _operate.ps, _operate.kill, panel="Operate")
_add(image, _host.build, _host.prune)
app.add_typer(image, name="image", rich_help_panel="Prepare")
for group in (_policy, _approvals, _writes, _evidence):
    group.register(app)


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
