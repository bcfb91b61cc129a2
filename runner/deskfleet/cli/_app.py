"""The root command: the table of commands, their lazy loading, and each error's exit code."""

import errno
import gc
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from itertools import takewhile
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from deskfleet import __version__
from deskfleet.cli._output import flush_output, prepare_streams, print_error
from deskfleet.errors import DeskfleetError, HostError, InputError
from deskfleet.status import ExitCode

COMMAND_PANELS = {
    "Prepare": [
        ("demo", "demo", "Run a small batch against a bundled app, with no API key."),
        ("doctor", "setup", "Say what this host lacks, and how to mend it."),
        ("setup", "setup", "Once, as root: install Firecracker."),
        ("image", "setup", "Build and tidy the images that sandboxes boot."),
    ],
    "Run": [
        ("init", "manifest", "Write a first manifest, which runs with no API key."),
        ("draft", "draft", "Write a manifest from one row that it watches being entered."),
        ("schema", "manifest", "Print the manifest's JSON Schema, for editors."),
        ("validate", "manifest", "Check a manifest, and say the most that it can cost."),
        ("run", "run", "Run a manifest's tasks, each in a fresh sandbox."),
        ("learn", "routines", "Run the first rows with the model, and write a routine."),
        ("routines", "routines", "Show or save what a batch has learnt."),
        ("resume", "run", "Run what a batch has left undone."),
        ("login", "login", "Sign in once, and keep the session for later batches."),
        ("sessions", "sessions", "List and revoke the kept sessions."),
        ("policy", "policy", "Try a policy without booting anything."),
    ],
    "Fleet": [
        ("submit", "fleet", "Queue a manifest's tasks for workers on many hosts."),
        ("worker", "fleet", "Run submitted tasks on this host."),
        ("hosts", "hosts", "Set up and look after workers' machines, over SSH."),
    ],
    "Watch": [
        ("ps", "ps", "List runs, and what each is doing."),
        ("batches", "batches", "List batches, with their results and cost."),
        ("show", "show", "Explain one run, or a batch's results by cause."),
        ("logs", "logs", "Print or follow a run's log."),
        ("serve", "serve", "Serve the console and its JSON API."),
        ("jobs", "jobs", "Publish manifests for others to run on their own rows."),
        ("tokens", "serve", "Make and revoke the console's tokens."),
    ],
    "Step in": [
        ("kill", "kill", "Destroy a run's sandbox at once, or a batch's, or all."),
        ("pause", "kill", "Hold a run between actions, or hold a queue."),
        ("unpause", "kill", "Let a run or a queue go on."),
        ("approvals", "approvals", "Show the requests that wait for a person."),
        ("approve", "approvals", "Let one action run, once."),
        ("deny", "approvals", "Refuse one action."),
    ],
    "Account": [
        ("report", "report", "Write a batch's report: a page, CSV, JSON and JUnit XML."),
        ("writes", "writes", "List the write ledger."),
        ("reconcile", "writes", "Settle the writes that may have happened."),
        ("audit", "audit", "Check that a run's evidence is untouched."),
        ("gc", "audit", "Remove the evidence that has expired."),
    ],
}
"""The panels of `--help`. Each command has its name, its module in `commands`, and its summary.

The module defines a function, or a Typer group of subcommands, under the command's name.
"""
_MODULES = {name: module for panel in COMMAND_PANELS.values() for name, module, _ in panel}

_OS_ERROR_CURES: dict[int | None, str] = {
    errno.ENOSPC: "Make room on the disk that holds the output, the home or the cache.",
    errno.EDQUOT: "Make room on the disk that holds the output, the home or the cache.",
    errno.EACCES: "Check who owns it. A command that was run with sudo leaves files to root.",
    errno.EROFS: "Use a folder that can be written.",
    errno.ENOTDIR: "Check the path: a file stands where a folder should.",
    errno.ENAMETOOLONG: "Give a shorter name.",
    errno.EMFILE: "Raise the limit with `ulimit -n`, or run fewer tasks at a time.",
}
"""Advice for the system errors that any command can meet, wherever it reads or writes."""


class LazyCommandGroup(TyperGroup):
    """A command group that holds only summaries, and imports a command when it is run.

    This keeps `kill` and `--help` fast.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for panel, entries in COMMAND_PANELS.items():
            for name, _, summary in entries:
                self.add_command(TyperCommand(name, help=summary, rich_help_panel=panel))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Turns `help run` into `run --help`. Options are dropped: one could consume `--help`."""
        if args[:1] == ["help"]:
            words = takewhile(lambda word: not word.startswith("-"), args)
            args = [*(word for word in words if word != "help"), "--help"]
        return super().parse_args(ctx, args)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_flag_metavars(self, ctx)
        super().format_help(ctx, formatter)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if module := _MODULES.get(name := args[0]):
            with permanent_imports():
                found = getattr(import_module(f"deskfleet.cli.commands.{module}"), name)
            holder = typer.Typer(add_completion=False)
            if isinstance(found, typer.Typer):
                holder.add_typer(found, name=name)
            else:
                holder.command(name)(found)
            self.add_command(typer.main.get_group(holder).commands[name])
            _hide_flag_metavars(self.commands[name], ctx)
        return super().resolve_command(ctx, args)


@contextmanager
def permanent_imports() -> Iterator[None]:
    """Keeps the garbage collector away from what the block imports, which stays for good.

    Collecting during imports takes a third of `kill`'s time, and 0.2 s for a vendor's SDK.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _hide_flag_metavars(command: Any, ctx: Any) -> None:
    """Removes the `<bool>` that Typer's help shows after a flag that takes no value."""
    for option in command.get_params(ctx):
        if isinstance(option, TyperOption) and option.is_flag:
            option.metavar = ""
    for subcommand in command.commands.values() if isinstance(command, TyperGroup) else ():
        _hide_flag_metavars(subcommand, ctx)


app = typer.Typer(
    name="deskfleet",
    cls=LazyCommandGroup,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(ctx: typer.Context, requested: bool) -> None:
    if requested and not ctx.resilient_parsing:
        print(f"deskfleet {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Run computer-use agents unattended: one microVM per task, and a checked result.

    Example: deskfleet demo
    """


def main() -> None:
    """Runs the command line. Bad input or an unready host exits with 2, and other errors with 1."""
    prepare_streams()
    try:
        try:
            app(prog_name="deskfleet")
        finally:
            flush_output()
    except DeskfleetError as error:
        print_error(error)
        sys.exit(ExitCode.ERROR if isinstance(error, InputError | HostError) else 1)
    except BrokenPipeError:  # the reader, such as `head`, has closed its end
        sys.exit(1)
    except Exception as error:
        if isinstance(error, OSError) and (cure := _OS_ERROR_CURES.get(error.errno)):
            where = f"{error.filename}: " if error.filename else ""
            print_error(HostError(f"{where}{error.strerror}.", cure))
        else:  # through logging, which escapes any untrusted text in the traceback
            logging.exception("A fault in deskfleet")
        sys.exit(1)
