"""The list of commands. A command's module is imported only when that command is run."""

import gc
from dataclasses import dataclass
from importlib import import_module
from itertools import takewhile
from types import ModuleType
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from deskfleet.cli._help import bare_flags


@dataclass(frozen=True)
class Entry:
    name: str
    module: str
    """Where a function, or a group of commands, has that name."""
    summary: str


PANELS = {
    "Prepare": (
        Entry("demo", "_demo", "Run a small batch against a bundled app, with no API key."),
        Entry("doctor", "_host", "Say what this host lacks, and how to mend it."),
        Entry("setup", "_host", "Once, as root: install Firecracker."),
        Entry("image", "_host", "Build and tidy the images that sandboxes boot."),
    ),
    "Run": (
        Entry("init", "_init", "Write a first manifest, which runs with no API key."),
        Entry("schema", "_init", "Print the manifest's JSON Schema, for editors."),
        Entry("validate", "_run", "Check a manifest, and say the most that it can cost."),
        Entry("run", "_run", "Run a manifest's tasks, each in a fresh sandbox."),
        Entry("resume", "_run", "Run what a batch has left undone."),
        Entry("policy", "_policy", "Try a policy without booting anything."),
    ),
    "Fleet": (
        Entry("submit", "_fleet", "Queue a manifest's tasks for workers on many hosts."),
        Entry("worker", "_fleet", "Run submitted tasks on this host."),
        Entry("hosts", "_hosts", "Set up and look after workers' machines, over SSH."),
    ),
    "Watch": (
        Entry("ps", "_ps", "List runs, and what each is doing."),
        Entry("batches", "_batches", "List batches, with their results and cost."),
        Entry("show", "_show", "Explain one run, or a batch's results by cause."),
        Entry("logs", "_logs", "Print or follow a run's log."),
        Entry("serve", "_serve", "Serve the console and its JSON API."),
        Entry("tokens", "_serve", "Make and revoke the console's tokens."),
    ),
    "Step in": (
        Entry("kill", "_switch", "Destroy a run's sandbox at once, or a batch's, or all."),
        Entry("pause", "_switch", "Hold a run between actions, or hold a queue."),
        Entry("unpause", "_switch", "Let a run or a queue go on."),
        Entry("approvals", "_approvals", "Show the requests that wait for a person."),
        Entry("approve", "_approvals", "Let one action run, once."),
        Entry("deny", "_approvals", "Refuse one action."),
    ),
    "Account": (
        Entry("report", "_report", "Write a batch's report: a page, CSV, JSON and JUnit XML."),
        Entry("writes", "_writes", "List the write ledger."),
        Entry("reconcile", "_writes", "Settle the writes that may have happened."),
        Entry("audit", "_evidence", "Check that a run's evidence is untouched."),
        Entry("gc", "_evidence", "Remove the evidence that has expired."),
    ),
}
_MODULES = {entry.name: entry.module for entries in PANELS.values() for entry in entries}


class LazyCommands(TyperGroup):
    """Holds only each command's summary, until one is chosen."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for panel, entries in PANELS.items():
            for entry in entries:
                self.add_command(
                    TyperCommand(entry.name, help=entry.summary, rich_help_panel=panel)
                )

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """`help run` is `run --help`. Options are dropped: one could take `--help` as its value."""
        if args[:1] == ["help"]:
            words = takewhile(lambda word: not word.startswith("-"), args)
            args = [*(word for word in words if word != "help"), "--help"]
        return super().parse_args(ctx, args)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        bare_flags(self, ctx)
        super().format_help(ctx, formatter)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if module := _MODULES.get(name := args[0]):
            found = getattr(_load(module), name)
            holder = typer.Typer(add_completion=False)
            if isinstance(found, typer.Typer):
                holder.add_typer(found, name=name)
            else:
                holder.command(name)(found)
            self.add_command(typer.main.get_group(holder).commands[name])
            bare_flags(self.commands[name], ctx)
        return super().resolve_command(ctx, args)


def _load(module: str) -> ModuleType:
    """What is imported stays for good. Searching it for garbage took a third of `kill`'s time."""
    gc.disable()
    try:
        return import_module(f"deskfleet.cli.{module}")
    finally:
        gc.freeze()
        gc.enable()
