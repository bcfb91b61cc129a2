"""Runs `deskfleet draft`, with a console of its own for the person who enters the row.

It imports the whole scheduler, so the command imports it only once its arguments are checked.
"""

import asyncio
import shlex
from contextlib import nullcontext
from dataclasses import asdict

from deskfleet.cli._foreground import on_stop_signal, prepare_process
from deskfleet.cli._output import one_line, print_json, print_stderr, print_stdout
from deskfleet.cli._sign_in import own_console, takeover_link
from deskfleet.cli._stderr import stderr_in_background
from deskfleet.console import ConsoleServer
from deskfleet.draft import Draft, Drafter, DraftInterrupted, DraftOptions, Runs
from deskfleet.settings import Settings
from deskfleet.status import ExitCode
from deskfleet.store import Run, Store


def draft_in_foreground(
    options: DraftOptions, settings: Settings, port: int, *, as_json: bool
) -> ExitCode:
    """Drafts the manifest, and prints what was tried and what is in doubt."""
    drafter = Drafter(options)
    entered = f"Row {options.row} of {options.rows}"
    print_stderr(one_line(f"{entered} will really be entered at {options.url}", "yellow"))
    with Store(settings) as store, stderr_in_background():
        prepare_process()
        with own_console(store, settings, port) if options.by_hand else nullcontext() as console:
            runs = Runs(store, settings, options.backend, _Guide(drafter, console).update, _notify)

            async def until_signalled() -> Draft:
                on_stop_signal(runs.interrupt)
                return await drafter.draft(runs)

            try:
                draft = asyncio.run(until_signalled())
            except DraftInterrupted:
                _notify(f"Nothing was drafted. {entered} may be at the site.")
                return ExitCode.INTERRUPTED
    if as_json:
        paths = {"manifest": str(draft.manifest), "routines": list(map(str, draft.routines))}
        print_json(asdict(draft) | paths)
    else:
        _print(draft, entered, options.backend)
    return ExitCode.OK if draft.has_receipt else ExitCode.NOT_DONE


def _notify(line: str) -> None:
    print_stderr(one_line(line))


def _print(draft: Draft, entered: str, backend: str) -> None:
    run = [
        "deskfleet",
        "run",
        str(draft.manifest),
        *["--backend", backend] * (backend == "container"),
    ]
    lines = [
        f"Wrote {', '.join(map(str, (draft.manifest, *draft.routines)))}.",
        f"{entered} was entered at the site. A run finds it done.",
        "Tried:",
        *(f"  - {fact}" for fact in draft.tried),
        *["Unsure:"] * bool(draft.unsure),
        *(f"  - {doubt}" for doubt in draft.unsure),
        f"Read the manifest, and then try two more rows: {shlex.join(run)} --limit 3",
    ]
    for line in lines:
        print_stdout(one_line(line))


class _Guide:
    """Follows the runs, and tells the person at the terminal what to do and where."""

    def __init__(self, drafter: Drafter, console: ConsoleServer | None) -> None:
        self._drafter = drafter
        self._console = console
        self._started: set[str] = set()
        self._linked: set[str] = set()
        self._is_waiting = False

    def update(self, run: Run) -> None:
        if run.id not in self._started:
            self._started.add(run.id)
            _notify(f"{run.task}: started as {run.id}")
        was_waiting, self._is_waiting = self._is_waiting, run.waiting_on == "person"
        if self._console and self._is_waiting and not was_waiting:
            lines = self._drafter.request.splitlines()
            if run.id not in self._linked:
                self._linked.add(run.id)
                lines += ["Open this address:", *takeover_link(self._console, run)]
            for line in lines:
                _notify(line)
