"""`show`."""

import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Annotated

import typer

from deskfleet.cli import _output
from deskfleet.cli._batches import show_batch
from deskfleet.cli._complete import run_and_batch_ids
from deskfleet.cli._holds import moment, show_holds
from deskfleet.cli._operate import opened
from deskfleet.cli._output import JsonOption, one_line, printable, show_json
from deskfleet.cli._story import Story, read_story
from deskfleet.cli._views import cost_of, duration
from deskfleet.fleet.doubts import doubts_of, reason_now
from deskfleet.fleet.records import open_folder
from deskfleet.fleet.results import RunResult, not_proved, proved_words
from deskfleet.settings import Settings
from deskfleet.store import EVERYTHING, Batch, Run, Store

_LINES = 10


def show(
    target: Annotated[
        str,
        typer.Argument(
            metavar="ID",
            help="A run's or batch's id, or the start of it.",
            autocompletion=run_and_batch_ids,
        ),
    ],
    as_json: JsonOption = False,
) -> None:
    """Explain a run: its cost, checks, writes, refusals and approvals. Or group a batch by cause.

    Example: deskfleet show r-3f9a
    """
    with opened() as (store, settings):
        found = store.reports.run_or_batch(printable(target))
        if isinstance(found, Batch):
            show_batch(store, found, settings.home, as_json)
        else:
            _show_run(store, found, settings, as_json)


def _show_run(store: Store, row: Run, settings: Settings, as_json: bool) -> None:
    home = settings.home
    doubts = doubts_of(store, row)
    run = RunResult.of(replace(row, reason=reason_now(row, doubts)), home)
    story = read_story(store, settings, row) if run.dir else Story()
    folder = open_folder(store, settings, row)
    others = [RunResult.of(each, home) for each in store.reports.other_attempts(row)]
    targets = (run.id, run.batch, EVERYTHING) if run.status == "queued" else (run.id,)
    holds = [hold for hold in store.holds.listed() if hold.target in targets and not run.ended]
    if as_json:
        lists = {
            "other_attempts": [each.as_json() for each in others],
            "doubts": [*map(asdict, doubts)],
            "holds": [*map(asdict, holds)],
        }
        where = {"host": folder.host, "files_missing": folder.missing}
        show_json(run.as_json() | asdict(story) | lists | where)
        return
    _output.show(one_line(f"{run.id} ({run.task}): {run.status}", "bold"))
    attempts = [f"{each.id} {each.status}: {each.reason or each.doing or '-'}" for each in others]
    facts = [*_facts(run), ("Worker", row.worker), ("Host", folder.host)]
    sections = {name: [fact] for name, fact in facts if fact} | story.in_words()
    table = _output.new_table("", "")
    table.show_header, table.columns[0].style, table.columns[1].overflow = False, "dim", "fold"
    for name, lines in (sections | {"Other attempts": attempts}).items():
        more = [f"... and {len(lines) - _LINES} more"] if len(lines) > _LINES else []
        for number, line in enumerate([*lines[:_LINES], *more]):
            table.add_row("" if number else name, one_line(line))
    _output.show_table(table)
    if folder.missing:
        _output.show(one_line(f"Its frames and files were not fetched. {folder.missing}"))
    elif run.dir:
        _output.show(f"Evidence: {run.dir}")
    show_holds(holds)


def _facts(run: RunResult) -> Iterator[tuple[str, str | None]]:
    yield "Doing", run.doing
    yield "Cause", run.cause
    yield "Reason", run.reason
    yield "Proved", proved_words(run.proved)
    yield "Not proved", ", ".join(not_proved(run.proved))
    if run.answer is not None:
        yield "Answer", json.dumps(run.answer, ensure_ascii=False)
    yield "Batch", f"{run.batch}, on {run.backend}"
    if run.started:
        yield "Time", f"{duration(run)}, from {moment(run.started)}"
        yield "Steps", str(run.steps)
        yield "Cost", f"{cost_of([run])}, for {run.tokens:,} tokens"
