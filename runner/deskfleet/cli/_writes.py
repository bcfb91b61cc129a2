"""`writes` and `reconcile`."""

import asyncio
from dataclasses import asdict
from enum import StrEnum
from typing import Annotated

import typer

from deskfleet.cli._operate import opened
from deskfleet.cli._output import (
    JsonOption,
    new_table,
    one_line,
    printable,
    show,
    show_json,
    show_table,
)
from deskfleet.errors import InputError
from deskfleet.fleet.control import operator
from deskfleet.settings import Settings
from deskfleet.store import Entry, Store
from deskfleet.writes import Looked, decide, look_again, what_is_known

_AT_ONCE = 8


class _State(StrEnum):
    unknown = "unknown"
    confirmed = "confirmed"
    freed = "freed"


def writes(
    state: Annotated[_State | None, typer.Option(help="Only the writes in this state.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List the write ledger: what may have happened, what did, and what may be sent again.

    Example: deskfleet writes --state unknown
    """
    with opened() as (store, _):
        entries = store.writes.listed(state.value if state else None)
        if as_json:
            show_json({"writes": [_row(entry, store) for entry in entries]})
            return
        table = new_table("WRITE", "STATE", "NAME", "TARGET", "SCOPE", "TASK", "KEY", "WHY")
        for entry in entries:
            key = ", ".join(f"{name}={value}" for name, value in (entry.key or {}).items())
            cells = entry.id, entry.state, entry.name, entry.origin, entry.scope, entry.task, key
            table.add_row(*map(one_line, (*cells, _why(entry, store))))
    if entries:
        show_table(table)
    else:
        show(f"No write is {state}." if state else "The ledger is empty.")


def reconcile(
    write: Annotated[
        str | None,
        typer.Argument(metavar="[ID]", help="A write's id, or its start. Default: all unknown."),
    ] = None,
    committed: Annotated[bool, typer.Option("--committed", help="It happened.")] = False,
    not_committed: Annotated[
        bool, typer.Option("--not-committed", help="It did not and will not: allow it again.")
    ] = False,
    reason: Annotated[str, typer.Option(help="How you know, for the record.")] = "",
    as_json: JsonOption = False,
) -> None:
    """Look for the receipts of unknown writes, or record your own decision about one.

    Exits with 1 if any of them is still unknown.

    Example: deskfleet reconcile w-3f9a --not-committed --reason "not in the bank's journal"
    """
    deciding = committed or not_committed
    if committed and not_committed:
        raise InputError("--committed and --not-committed contradict each other.", "Give one.")
    if deciding and write is None:
        raise InputError("A decision is about one write.", "Give its id from `deskfleet writes`.")
    if deciding and not reason.strip():
        raise InputError("A decision needs a reason.", 'Add --reason "what you checked".')
    if reason and not deciding:
        raise InputError("--reason goes with a decision.", "Add --committed or --not-committed.")
    with opened() as (store, settings):
        ledger = store.writes
        entries = ledger.listed("unknown") if write is None else [ledger.find(printable(write))]
        if deciding:
            entry = decide(
                entries[0], store, committed=committed, by=operator(), why=printable(reason)
            )
            results = [Looked(entry, None)]
        else:
            results = asyncio.run(_look_for_all(entries, store, settings))
        _report(results, store, as_json)
    if any(result.entry.state == "unknown" for result in results):
        raise typer.Exit(1)


async def _look_for_all(entries: list[Entry], store: Store, settings: Settings) -> list[Looked]:
    room = asyncio.Semaphore(_AT_ONCE)

    async def look(entry: Entry) -> Looked:
        async with room:
            return await look_again(entry, store, settings, operator())

    return await asyncio.gather(*map(look, entries))


def _report(results: list[Looked], store: Store, as_json: bool) -> None:
    if as_json:
        rows = [
            _row(each.entry, store) | {"receipt": each.receipt and asdict(each.receipt)}
            for each in results
        ]
        show_json({"writes": rows})
        return
    for each in results:
        entry = each.entry
        line = f"{entry.id} ({entry.name}) is {entry.state}: {_why(entry, store)}."
        show(one_line(f"{line} {_receipt(each)}" if entry.state == "unknown" else line))
    if not results:
        show("No write is unknown.")
    elif any(each.entry.state == "unknown" for each in results):
        show("Look at the target, then: deskfleet reconcile ID --[not-]committed --reason WHY")
    else:
        show("Run the manifest again to finish its tasks. What is confirmed is not repeated.")


def _receipt(looked: Looked) -> str:
    if (receipt := looked.receipt) is None:
        return "It declares no receipt."
    detail = f" ({receipt.detail})" if receipt.detail else ""
    return f"Receipt: {receipt.answer.replace('_', ' ')}{detail}."


def _why(entry: Entry, store: Store) -> str:
    if entry.state == "unknown":
        return what_is_known(entry)
    last = [step for step in store.writes.history(entry.id) if step.event == entry.state][-1]
    return f"{last.why} (by {last.by})"


def _row(entry: Entry, store: Store) -> dict[str, object]:
    row = {k: v for k, v in asdict(entry).items() if k not in ("lookup", "terms", "run_ended")}
    return row | {"history": [asdict(step) for step in store.writes.history(entry.id)]}
