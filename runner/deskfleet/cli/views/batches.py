"""Terminal and JSON output for batches: the list, and one batch grouped by cause."""

import shlex
from dataclasses import asdict
from pathlib import Path

from rich.table import Table

from deskfleet.cli._output import (
    format_time,
    new_table,
    one_line,
    print_json,
    print_stdout,
    print_table,
)
from deskfleet.cli.views.pauses import print_pauses
from deskfleet.cli.views.runs import (
    EVIDENCE_ON_WORKERS,
    describe_logins,
    print_completion,
    print_replay_and_cost,
    short_id,
    styled_status,
)
from deskfleet.evidence import batch_folder
from deskfleet.operations.pause import batch_state, pauses_on
from deskfleet.operations.unsettled_writes import UnsettledWrite, unsettled_writes
from deskfleet.scheduler.replay_share import ReplayShare
from deskfleet.scheduler.results import (
    Completion,
    RunOutcome,
    cost_per_verified,
    count_unproved,
    describe_cause,
    format_usd,
)
from deskfleet.status import SUCCESS_STATUSES
from deskfleet.store import (
    PAUSE_ALL,
    Batch,
    BatchSummary,
    CauseCount,
    Pause,
    RunFilter,
    Store,
)

_MAX_ROWS = 20
_MAX_NAMED_WORKERS = 3


def batches_table(summaries: list[BatchSummary], pauses: list[Pause]) -> Table:
    """A table with a row for each batch. Columns that are empty throughout are left out."""
    rows = [_batch_row(summary, pauses) for summary in summaries]
    names = [name for name in rows[0] if any(row[name] for row in rows)]
    table = new_table()
    for name in names:
        table.add_column(name, no_wrap=name not in ("Name", "Tasks", "Workers"), overflow="fold")
    for row in rows:
        table.add_row(*(one_line(row[name]) for name in names))
    return table


def batch_as_json(summary: BatchSummary, pauses: list[Pause]) -> dict[str, object]:
    """A batch as `batches --json` lists it. `show --json` adds to this."""
    totals, batch = asdict(summary), summary.batch
    columns = {name: value for name, value in totals.pop("batch").items() if name != "spec"}
    del totals["causes"]
    return {
        **columns,
        "completion": asdict(Completion.of(summary.causes)),
        **totals,
        "state": batch_state(batch, pauses),
        "holds": [asdict(pause) for pause in pauses_on(batch, pauses)],
    }


def print_batch(store: Store, batch: Batch, home: Path, as_json: bool) -> None:
    """Prints one batch for `show`, with its tasks grouped by cause."""
    summary = store.reports.summary(batch)
    completion = Completion.of(summary.causes)
    not_proved = count_unproved(store.reports.proofs(batch.id))
    replayed = ReplayShare.of(store.reports.drivers(batch.id))
    per_verified = cost_per_verified(summary.cost_usd, summary.counts.get("verified", 0))
    pauses, folder = store.pauses.active(), batch_folder(home, batch.id)
    settled, logins = _settled_writes(store, batch), store.runs.logins(batch.id)
    unpause = store.pauses.last_unpause(batch.id, PAUSE_ALL)
    if unpause and not batch.created <= unpause.at <= (batch.ended or unpause.at):
        unpause = None  # it came before or after the batch
    if as_json:
        details = {
            "dir": str(folder),
            "causes": [*map(asdict, summary.causes)],
            "not_proved": not_proved,
            "replayed": replayed and asdict(replayed),
            "cost_usd_per_verified": per_verified,
            "logins": [RunOutcome.of(run, home).as_json() for run in logins],
            "unpaused": unpause and asdict(unpause),
            "settled": [asdict(write) | {"task": task} for write, task in settled.items()],
        }
        print_json(batch_as_json(summary, pauses) | details)
        return
    print_stdout(one_line(f"{batch.id} ({summary.name}): {batch_state(batch, pauses)}", "bold"))
    print_completion(completion, not_proved)
    if summary.counts:
        print_stdout(f"Tasks: {_format_counts(summary.counts)}.")
    if logins:
        print_stdout(f"{describe_logins(logins)} The last was {short_id(logins[-1].id)}.")
    if summary.workers:
        print_stdout(one_line(f"Runs: {_format_counts(summary.workers, 'on ')}."))
    print_stdout(f"Started {format_time(batch.created)}. Model cost: {_format_cost(summary)}.")
    print_replay_and_cost(replayed, per_verified, at_least=summary.unreported_requests > 0)
    print_stdout(EVIDENCE_ON_WORKERS if batch.submitted else f"Evidence: {folder}")
    if unpause:
        why = f": {unpause.why}" if unpause.why else "."
        print_stdout(one_line(f"Last unpaused {format_time(unpause.at)} by {unpause.by}{why}"))
    print_pauses(pauses_on(batch, pauses))
    done = [each for each in summary.causes if each.status in SUCCESS_STATUSES]
    if summary.causes:
        print_stdout("")
        _print_causes([*completion.not_done, *done])
    _print_settled_writes(settled)
    if worst := next((each for each in completion.not_done if each.cause or each.reason), None):
        options = ["--batch", short_id(batch.id), "--status", worst.status]
        options += ["--cause", worst.cause or worst.reason]
        print_stdout("\nTo list the runs of a cause:")
        print_stdout(one_line(f"  deskfleet ps {shlex.join(options)}"))


def _settled_writes(store: Store, batch: Batch) -> dict[UnsettledWrite, str]:
    """The writes that the batch left unknown and that were settled since, each with its task."""
    unknown = RunFilter(finished_too=True, statuses=["unknown"], batch=batch.id)
    return {
        write: run.task
        for run in store.reports.runs(unknown)
        for write in unsettled_writes(store, run)
        if write.state != "unknown"
    }


def _print_causes(causes: list[CauseCount]) -> None:
    table = new_table("Tasks", "Status", "Cause", "Reason", "For example")
    table.columns[0].justify, table.columns[3].overflow = "right", "fold"
    for each in causes[:_MAX_ROWS]:
        table.add_row(
            f"{each.tasks:,}",
            styled_status(each.status),
            each.cause or "",
            one_line(describe_cause(each)),
            short_id(each.run),
        )
    print_table(table)
    if len(causes) > _MAX_ROWS:
        print_stdout(f"... and {len(causes) - _MAX_ROWS:,} rarer causes; --json lists them all.")


def _print_settled_writes(settled: dict[UnsettledWrite, str]) -> None:
    if settled:
        print_stdout("\nSettled since its run ended:")
    for write, task in list(settled.items())[:_MAX_ROWS]:
        print_stdout(one_line(f"  {task}: {write.words}"))
    if len(settled) > _MAX_ROWS:
        print_stdout(f"... and {len(settled) - _MAX_ROWS:,} more; --json lists them all.")


def _batch_row(summary: BatchSummary, pauses: list[Pause]) -> dict[str, str]:
    batch, workers = summary.batch, list(summary.workers)
    return {
        "Batch": short_id(batch.id),
        "Name": summary.name,
        "Started": format_time(batch.created).partition("-")[2],  # without the year
        "State": batch_state(batch, pauses),
        "Tasks": _describe_progress(summary),
        "Cost": _format_cost(summary),
        "Workers": str(len(workers)) if len(workers) > _MAX_NAMED_WORKERS else ", ".join(workers),
    }


def _describe_progress(summary: BatchSummary) -> str:
    completion = Completion.of(summary.causes)
    done: dict[str, int] = {
        name: count for name, count in summary.counts.items() if name in SUCCESS_STATUSES
    }
    return f"{completion.words} {_format_counts(done)}." if done else completion.words


def _format_cost(summary: BatchSummary) -> str:
    return format_usd(summary.cost_usd, at_least=bool(summary.unreported_requests))


def _format_counts(counts: dict[str, int], name_prefix: str = "") -> str:
    return ", ".join(f"{count:,} {name_prefix}{name}" for name, count in counts.items())
