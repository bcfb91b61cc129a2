"""Reads the receipts of unknown writes outside any batch, for `reconcile` and the console."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass

from deskfleet.checks import Receipt, gather_lookups
from deskfleet.errors import DeskfleetError, InputError
from deskfleet.manifest import Task
from deskfleet.scheduler.standalone_logins import StandaloneLogins
from deskfleet.secrets import Vault
from deskfleet.settings import Settings
from deskfleet.store import LedgerEntry, Store
from deskfleet.util.captured import missing_value, scrub_values
from deskfleet.writes import RecheckResult, needs_session, recheck_write, stored_write

_NOT_SHOWN = "a person confirmed the write, but its receipt did not show the record"


@dataclass(frozen=True)
class _Writer:
    """The task, the account and the backend with which a write was sent."""

    task: Task
    account: int
    backend: str


async def recheck_writes(
    entries: Sequence[LedgerEntry],
    store: Store,
    settings: Settings,
    by: str,
    *,
    wait: bool = True,
    notify: Callable[[str], None] = lambda _: None,
) -> list[RecheckResult]:
    """Reads each receipt and applies it. Each account that one of them needs signs in once."""
    by_backend: dict[str, StandaloneLogins] = {}

    async def recheck(entry: LedgerEntry) -> RecheckResult:
        result = await read_receipt(entry)
        if result.entry.state == "confirmed":
            await _keep_values(entry, result.receipt, store, settings)
        return result

    async def read_receipt(entry: LedgerEntry) -> RecheckResult:
        try:
            if not (writer := await asyncio.to_thread(_find_writer, entry, store)):
                return await recheck_write(entry, store, settings, by, wait=wait)
            if writer.backend not in by_backend:
                logins = StandaloneLogins(store, settings, writer.backend, notify=notify)
                by_backend[writer.backend] = cleanup.push_async_exit(logins)
            async with by_backend[writer.backend].source(writer.task, writer.account) as source:
                return await recheck_write(entry, store, settings, by, wait=wait, source=source)
        except DeskfleetError as error:
            if not needs_session(entry):
                raise
            detail = " ".join(str(error).split()).rstrip(".")
            return RecheckResult(entry, Receipt("cannot_tell", detail, was_read=False))

    async with AsyncExitStack() as cleanup:
        return await gather_lookups(recheck, entries)


def capture_after_settling(
    entries: Sequence[LedgerEntry], store: Store, settings: Settings, by: str
) -> None:
    """Reads the values of writes that a person has confirmed. `entries` are from before that."""
    if capturing := [entry for entry in entries if _captures(entry)]:
        asyncio.run(recheck_writes(capturing, store, settings, by, wait=False))


def _captures(entry: LedgerEntry) -> list[str]:
    """The names that an unknown write's receipt captures."""
    receipt = stored_write(entry.lookup).receipt if entry.lookup else None
    return list(receipt.capture) if receipt else []


async def _keep_values(
    entry: LedgerEntry, receipt: Receipt | None, store: Store, settings: Settings
) -> None:
    """Gives what a confirmed write's receipt captured to the runs that left the write unknown."""
    if not (entry.run and (names := _captures(entry))):
        return
    try:
        run = await asyncio.to_thread(store.runs.find, entry.run)
        task = await asyncio.to_thread(store.batches.task_of, run)
    except InputError:  # its row has expired, and values expire with it
        return
    vault = Vault(task, settings)  # the ledger's copy of the task has only the receipt's secrets
    await vault.reload_files()
    values = {name: missing_value("record", _NOT_SHOWN) for name in names}
    values |= scrub_values(receipt.values if receipt else {}, vault.value_scrubber())
    await asyncio.to_thread(store.runs.add_values, entry.run, entry.id, values)


def _find_writer(entry: LedgerEntry, store: Store) -> _Writer | None:
    """None if its receipt needs no session, or its task signed in by itself.

    The ledger keeps no login, whose prompt and script must expire with their batch.
    """
    if not (entry.run and needs_session(entry)):
        return None
    run = store.runs.find(entry.run)
    try:
        task = store.batches.task_of(run)
    except InputError:
        cause = "it needs a session, and its task has expired."
        raise InputError(cause, "Run the manifest again, which reads it") from None
    if not task.login:
        return None
    accounts = [each.identity for each in task.login.accounts]
    account = accounts.index(run.account) if run.account in accounts else 0
    return _Writer(task, account, run.backend)
