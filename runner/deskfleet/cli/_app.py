"""The root command, and the exit code of each kind of error."""

import errno
import logging
import sys
from typing import Annotated

import typer

from deskfleet import __version__
from deskfleet.cli._catalogue import LazyCommands
from deskfleet.cli._output import complain, flush_output, prepare_streams
from deskfleet.errors import DeskfleetError, HostError, InputError

_CURES: dict[int | None, str] = {
    # What a host can do to any command, wherever it reads or writes.
    errno.ENOSPC: "Make room on the disk that holds the output, the home or the cache.",
    errno.EDQUOT: "Make room on the disk that holds the output, the home or the cache.",
    errno.EACCES: "Check who owns it. A command that was run with sudo leaves files to root.",
    errno.EROFS: "Use a folder that can be written.",
    errno.ENOTDIR: "Check the path: a file stands where a folder should.",
    errno.ENAMETOOLONG: "Give a shorter name.",
    errno.EMFILE: "Raise the limit with `ulimit -n`, or run fewer tasks at a time.",
}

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
        try:
            app(prog_name="deskfleet")
        finally:
            flush_output()
    except DeskfleetError as error:
        complain(error)
        sys.exit(2 if isinstance(error, InputError | HostError) else 1)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        sys.exit(1)
    except Exception as error:
        if isinstance(error, OSError) and (cure := _CURES.get(error.errno)):
            where = f"{error.filename}: " if error.filename else ""
            complain(HostError(f"{where}{error.strerror}.", cure))
        else:  # through logging, which keeps outside text from driving the terminal
            logging.exception("A fault in deskfleet")
        sys.exit(1)
