"""The `show` command: one run explained, or one batch grouped by cause."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Annotated

import typer

from deskfleet.cli._options import JsonOption, run_and_batch_ids
from deskfleet.cli._output import (
    format_time,
    new_table,
    one_line,
    print_json,
    print_stdout,
    print_table,
    printable,
)
from deskfleet.cli._store import open_store
from deskfleet.cli.views.batches import print_batch
from deskfleet.cli.views.pauses import print_pauses
from deskfleet.cli.views.run_summary import read_run_details
from deskfleet.cli.views.runs import format_cost, format_duration
from deskfleet.fleet.records import open_folder
from deskfleet.operations.unsettled_writes import current_reason, unsettled_writes
from deskfleet.scheduler.results import RunOutcome, describe_proved, unproved_columns
from deskfleet.settings import Settings
from deskfleet.store import PAUSE_ALL, Batch, Run, Store
from deskfleet.util.captured import MAX_CAPTURED, CapturedValue, value_text

_MAX_SECTION_LINES = 10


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
    with open_store() as (store, settings):
        found = store.reports.run_or_batch(printable(target))
        if isinstance(found, Batch):
            print_batch(store, found, settings.home, as_json)
        else:
            _show_run(store, found, settings, as_json)


def _show_run(store: Store, stored: Run, settings: Settings, as_json: bool) -> None:
    unsettled = unsettled_writes(store, stored)
    run = RunOutcome.of(replace(stored, reason=current_reason(stored, unsettled)), settings.home)
    details = read_run_details(store, settings, stored)
    folder = open_folder(store, settings, stored)
    attempts = [RunOutcome.of(each, settings.home) for each in store.reports.other_attempts(stored)]
    # A pause of the queue holds back only a run that has not started.
    targets = (run.id, run.batch, PAUSE_ALL) if run.status == "queued" else (run.id,)
    pauses = [each for each in store.pauses.active() if each.target in targets and not run.ended]
    if as_json:
        print_json(
            {
                **run.as_json(),
                **details.as_json(),
                "other_attempts": [each.as_json() for each in attempts],
                "doubts": [asdict(write) for write in unsettled],
                "holds": [asdict(pause) for pause in pauses],
                "host": folder.host,
                "files_missing": folder.missing,
            }
        )
        return
    print_stdout(one_line(f"{run.id} ({run.task}): {run.status}", "bold"))
    facts = [*_run_facts(run), ("Worker", run.worker), ("Host", folder.host)]
    _print_sections(
        {
            **{heading: [fact] for heading, fact in facts if fact},
            "Values": [_describe_value(*each) for each in run.values.items()],
            **details.as_sections(),
            "Other attempts": [
                f"{each.id} {each.status}: {each.reason or each.doing or '-'}" for each in attempts
            ],
        }
    )
    if folder.missing:
        print_stdout(one_line(f"Its frames and files were not fetched. {folder.missing}"))
    elif run.dir:
        print_stdout(f"Evidence: {run.dir}")
    print_pauses(pauses)


def _print_sections(sections: Mapping[str, Sequence[str]]) -> None:
    """Each heading beside its lines. A section without lines is left out."""
    table = new_table("", "")
    table.show_header, table.columns[0].style, table.columns[1].overflow = False, "dim", "fold"
    for heading, lines in sections.items():
        shown = list(lines[:_MAX_SECTION_LINES])
        if hidden := len(lines) - len(shown):
            shown.append(f"... and {hidden} more")
        for index, line in enumerate(shown):
            table.add_row("" if index else heading, one_line(line))
    print_table(table)


def _run_facts(run: RunOutcome) -> Iterator[tuple[str, str | None]]:
    if run.login:
        yield "Login", f"It signs in to {run.login}, and is none of the batch's tasks."
    yield "Doing", run.doing
    yield "Cause", run.cause
    yield "Reason", run.reason
    yield "Proved", describe_proved(run.proved)
    yield "Not proved", ", ".join(unproved_columns(run.proved))
    if run.answer is not None:
        yield "Answer", json.dumps(run.answer, ensure_ascii=False)
    yield "Batch", f"{run.batch}, on {run.backend}"
    if run.started:
        yield "Time", f"{format_duration(run)}, from {format_time(run.started)}"
        yield "Driver", run.driver
        yield "Steps", str(run.steps)
        yield "Cost", f"{format_cost([run])}, for {run.tokens:,} tokens"


def _describe_value(name: str, captured: CapturedValue) -> str:
    if captured["value"] is None:
        return f"{name} is missing: {captured['problem']}"
    source = "from the record" if captured["source"] == "record" else "the guest's word"
    text = value_text(captured)
    text = text if len(text) <= MAX_CAPTURED else f"{text[:MAX_CAPTURED]}… (--json has it all)"
    return f"{name}: {text} ({'; '.join(filter(None, (source, captured['problem'])))})"
