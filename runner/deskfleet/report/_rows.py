"""Gives each row of a batch its one current outcome, with its earlier attempts under it."""

from collections.abc import Sequence
from typing import NamedTuple

from deskfleet.evidence import FILES_DIR, run_folder
from deskfleet.evidence.events import FileEvent
from deskfleet.fleet.records import read_events
from deskfleet.manifest import SourceRow, load_rows
from deskfleet.operations.unsettled_writes import current_reason, unsettled_writes
from deskfleet.report._row_types import EarlierAttempt, RowResult, UnknownWrite
from deskfleet.scheduler.corrections import CellChange, why_not_correctable
from deskfleet.scheduler.results import format_usd, total_cost
from deskfleet.settings import Settings
from deskfleet.status import SUCCESS_STATUSES
from deskfleet.store import RowFilter, Run, Store, TaskAttempts


class FileRow(NamedTuple):
    """A row as its file had it, and its outcome."""

    source: SourceRow
    result: RowResult


def row_results(
    store: Store,
    settings: Settings,
    batch: str,
    which: RowFilter | None = None,
    offset: int = 0,
    limit: int | None = None,
) -> list[RowResult]:
    """The matching rows, by task. `offset` and `limit` count tasks, so no group is split."""
    rows = _read(store, settings, batch, store.results.page(batch, which, offset, limit))
    return [row.result for row in rows]


def file_rows(store: Store, settings: Settings, batch: str) -> list[FileRow]:
    """Every row, in the order of its file. The rows of a group need not be adjacent there."""
    rows = _read(store, settings, batch, store.results.page(batch))
    return sorted(
        rows, key=lambda row: (not row.source.cells, row.source.entry, row.source.position)
    )


def format_cost(runs: Sequence[Run]) -> str:
    """What these runs cost together, in the words of `deskfleet show`."""
    return format_usd(total_cost(runs), at_least=any(run.unreported_requests for run in runs))


def _read(
    store: Store, settings: Settings, batch_id: str, tasks: Sequence[TaskAttempts]
) -> list[FileRow]:
    batch, rows = store.batches.find(batch_id), []
    for task in tasks:
        run, writes = task.run, unsettled_writes(store, task.run)
        unknown = [
            UnknownWrite(each.id, each.name, store.writes.find(each.id).key, each.attempt)
            for each in writes
            if each.state == "unknown"
        ]
        done = run.status in SUCCESS_STATUSES
        held_back = run.answer.get("dry_run") if isinstance(run.answer, dict) else None
        would_send = held_back if batch.dry_run and isinstance(held_back, list) else None
        can_redo = bool(batch.ended and not done and task.cells is not None)
        sources = load_rows(task.cells, run.position)
        can_correct = can_redo and bool(sources) and not why_not_correctable(run, writes)
        files = _files(store, settings, task) if task.collects_files else []
        earlier = [*map(_earlier_attempt, task.earlier)]
        for source in sources or [SourceRow((), position=run.position)]:
            result = RowResult(
                task=run.task,
                line=source.line,
                position=source.position,
                cells={name: str(cell) for name, cell in source.cells},
                run=run.id,
                status=run.status,
                done=done,
                cause=run.cause,
                reason=current_reason(run, writes),
                message=run.message,
                doing=run.doing,
                waiting_on=run.waiting_on,
                operator=run.operator,
                driver=run.driven_by,
                steps=run.steps,
                started=run.started,
                ended=run.ended,
                values=run.values,
                answer=run.answer if would_send is None else None,
                would_send=would_send,
                files=files,
                cost=format_cost([*task.earlier, run]),
                unknown_writes=unknown,
                can_redo=can_redo,
                can_correct=can_correct,
                earlier=earlier,
            )
            rows.append(FileRow(source, result))
    return rows


def _earlier_attempt(run: Run) -> EarlierAttempt:
    return EarlierAttempt(
        run=run.id,
        status=run.status,
        cause=run.cause,
        reason=run.reason,
        message=run.message,
        driver=run.driven_by,
        started=run.started,
        ended=run.ended,
        corrected_by=run.corrected_by,
        changes=[CellChange(**change) for change in run.changes or ()],
    )


def _files(store: Store, settings: Settings, task: TaskAttempts) -> list[str]:
    """Those of the last attempt that collected any, since one that finds it done boots nothing."""
    for run in (task.run, *reversed(task.earlier)):
        if not (run.started and run.ended):
            continue
        if store.remote_log_copy(run.id):
            events = (event for event, _ in read_events(store, settings, run).entries)
            names = [event.name for event in events if isinstance(event, FileEvent)]
        else:
            folder = run_folder(settings.home, run.batch, run.id) / FILES_DIR
            names = [path.name for path in folder.glob("*")]
        if names:
            return [f"{run.id}/{name}" for name in sorted(names)]
    return []
