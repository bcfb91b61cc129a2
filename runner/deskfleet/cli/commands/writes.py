"""The `writes` and `reconcile` commands, which list the write ledger and settle it."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import asdict
from enum import StrEnum
from functools import partial
from typing import Annotated

import typer

from deskfleet.cli._options import JsonOption, batch_ids
from deskfleet.cli._output import (
    new_table,
    one_line,
    print_json,
    print_stderr,
    print_stdout,
    print_table,
    printable,
)
from deskfleet.cli._store import open_store
from deskfleet.errors import InputError
from deskfleet.operations.identity import current_operator
from deskfleet.scheduler.rechecks import capture_after_settling, recheck_writes
from deskfleet.status import parse_cause
from deskfleet.store import LedgerEntry, Store
from deskfleet.writes import RecheckResult, describe_phase, settle_manually

_DEFAULT_ROWS = 50
_PRIVATE_FIELDS = {"lookup", "terms", "run_ended", "record", "place"}
_PRIVATE_FIELDS |= {"untyped_record", "untyped_place", "untyped_terms"}


class _StateChoice(StrEnum):
    unknown = "unknown"
    confirmed = "confirmed"
    freed = "freed"


def writes(
    state: Annotated[
        _StateChoice | None, typer.Option(help="Only the writes in this state.")
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help=f"Rows: {_DEFAULT_ROWS}, or all with --json."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """List the write ledger: what may have happened, what did, and what may be sent again.

    Example: deskfleet writes --state unknown
    """
    with open_store() as (store, _):
        limit = limit or (None if as_json else _DEFAULT_ROWS)
        entries = store.writes.newest(state.value if state else None, limit)
        counts = {name: n for name, n in store.writes.counts().items() if state in (None, name)}
        if as_json:
            print_json({"writes": _writes_as_json(entries, store)})
            return
        table = new_table("WRITE", "STATE", "NAME", "TARGET", "SCOPE", "TASK", "KEY", "WHY")
        for entry in entries:
            key = ", ".join(f"{name}={value}" for name, value in (entry.key or {}).items())
            cells = entry.id, entry.state, entry.name, entry.origin, entry.scope, entry.task, key
            table.add_row(*map(one_line, (*cells, _describe_state(entry, store))))
    if entries:
        print_table(table)
        if len(entries) < sum(counts.values()):
            total = ", ".join(f"{n:,} {name}" for name, n in counts.items())
            print_stdout(f"Showing {len(entries):,} of {total}. --limit N shows more.")
    else:
        print_stdout(f"No write is {state}." if state else "The ledger is empty.")


def reconcile(
    write: Annotated[
        str | None,
        typer.Argument(metavar="[ID]", help="A write's id, or its start. Default: all unknown."),
    ] = None,
    batch: Annotated[
        str | None,
        typer.Option(
            "--batch",
            metavar="BATCH",
            help="The writes that it left unknown.",
            autocompletion=batch_ids,
        ),
    ] = None,
    cause: Annotated[
        str | None, typer.Option(metavar="C", help="The writes that runs with this cause left.")
    ] = None,
    committed: Annotated[bool, typer.Option("--committed", help="It happened.")] = False,
    not_committed: Annotated[
        bool, typer.Option("--not-committed", help="It did not and will not: allow it again.")
    ] = False,
    attempt: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="The attempt that you checked on.")
    ] = None,
    reason: Annotated[str, typer.Option(help="How you know, for the record.")] = "",
    as_json: JsonOption = False,
) -> None:
    """Look for the receipts of unknown writes, or record your own decision about them.

    A decision about a batch or a cause spares each write whose receipt now shows a record.
    A receipt that needs a login signs in once. Exits with 1 if any of them is still unknown.

    Example: deskfleet reconcile w-3f9a --not-committed --reason "not in the bank's journal"
    """
    deciding, in_bulk = committed or not_committed, bool(batch or cause)
    if committed and not_committed:
        raise InputError("--committed and --not-committed contradict each other.", "Give one.")
    if write and in_bulk:
        raise InputError("--batch and --cause choose many writes.", "Give them or an id, not both.")
    if deciding and not (write or in_bulk):
        cure = "Give its id from `deskfleet writes`, or --batch or --cause for many."
        raise InputError("A decision must say which write it is about.", cure)
    if deciding and not reason.strip():
        raise InputError("A decision needs a reason.", 'Add --reason "what you checked".')
    if reason and not deciding:
        raise InputError("--reason goes with a decision.", "Add --committed or --not-committed.")
    if attempt is not None and not (deciding and write):
        raise InputError("--attempt goes with a decision about one write.", "Remove it.")
    with open_store() as (store, settings):
        operator = current_operator()
        settle = partial(
            settle_manually, store=store, committed=committed, by=operator, why=printable(reason)
        )
        if write:
            entries = [store.writes.find(printable(write))]
        else:
            entries = _unknown_writes(store, batch, cause)
        if write and not deciding and entries[0].state != "unknown":
            print_stderr(
                "It is settled, so its receipt is not read now. A new run of its task reads it."
            )
        if deciding and write:
            results = [RecheckResult(settle(entries[0], attempt=attempt), None)]
        else:
            results = asyncio.run(
                recheck_writes(
                    entries, store, settings, operator, wait=not deciding, notify=print_stderr
                )
            )
        if deciding and in_bulk:
            pairs = zip(entries, results, strict=True)
            results = [
                _settle_unless_contradicted(listed, rechecked, settle, committed)
                for listed, rechecked in pairs
            ]
        if committed:
            by_hand = zip(entries, results, strict=True)
            unread = [e for e, now in by_hand if not (now.receipt and now.receipt.values)]
            capture_after_settling(unread, store, settings, operator)
        _print_results(results, store, as_json)
    if any(result.entry.state == "unknown" for result in results):
        raise typer.Exit(1)


def _unknown_writes(store: Store, batch: str | None, cause: str | None) -> list[LedgerEntry]:
    """The unknown writes, or those still at the attempt that a batch's or a cause's runs left."""
    entries = store.writes.list_all("unknown")
    if not (batch or cause):
        return entries
    batch = batch and store.batches.find(printable(batch)).id
    runs = store.history.runs_with_unknown_writes(batch, cause and parse_cause(cause))
    left = {pair for run in runs for pair in (run.unsettled or {}).items()}
    return [entry for entry in entries if (entry.id, entry.attempt) in left]


def _settle_unless_contradicted(
    listed: LedgerEntry,
    rechecked: RecheckResult,
    settle: Callable[..., LedgerEntry],
    committed: bool,
) -> RecheckResult:
    """Applies a bulk decision to one write, unless the target or the ledger contradicts it."""
    entry = rechecked.entry
    if entry.state != "unknown" or (entry.phase == "mismatched" and not committed):
        return rechecked
    try:
        return RecheckResult(settle(entry, attempt=listed.attempt), rechecked.receipt)
    except InputError as error:
        print_stderr(error.cause, "yellow")
        return rechecked


def _print_results(results: list[RecheckResult], store: Store, as_json: bool) -> None:
    if as_json:
        listed = _writes_as_json([each.entry for each in results], store)
        rows = [
            row | {"receipt": each.receipt and asdict(each.receipt)}
            for row, each in zip(listed, results, strict=True)
        ]
        print_json({"writes": rows})
        return
    for each in results:
        entry = each.entry
        line = f"{entry.id} ({entry.name}) is {entry.state}: {_describe_state(entry, store)}."
        was_unread = each.receipt is not None and each.receipt.answer == "cannot_tell"
        is_open = entry.state == "unknown" or was_unread
        print_stdout(one_line(f"{line} {_describe_receipt(each)}" if is_open else line))
    if not results:
        print_stdout("No write is unknown.")
    elif any(each.entry.state == "unknown" for each in results):
        print_stdout(
            "Look at the target, then: deskfleet reconcile ID --[not-]committed --reason WHY"
        )
        print_stdout("To settle many at once, give --batch BATCH in place of the id.")
    else:
        print_stdout(
            "Resume the batch, or run the manifest again. What is confirmed is not repeated."
        )


def _describe_receipt(rechecked: RecheckResult) -> str:
    if (receipt := rechecked.receipt) is None:
        return "It declares no receipt."
    detail = f" ({receipt.detail})" if receipt.detail else ""
    return f"Receipt: {receipt.answer.replace('_', ' ')}{detail}."


def _describe_state(entry: LedgerEntry, store: Store) -> str:
    if entry.state == "unknown":
        which = f"attempt {entry.attempt}: " if entry.attempt > 1 else ""
        return which + describe_phase(entry)
    last = [step for step in store.writes.history(entry.id) if step.event == entry.state][-1]
    return f"{last.why} (by {last.by})"


def _writes_as_json(entries: Sequence[LedgerEntry], store: Store) -> list[dict[str, object]]:
    histories = store.writes.histories([entry.id for entry in entries])
    return [
        {name: value for name, value in vars(entry).items() if name not in _PRIVATE_FIELDS}
        | {"history": list(map(vars, histories[entry.id]))}
        for entry in entries
    ]
