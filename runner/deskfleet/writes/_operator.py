"""Settles an unknown write outside its run: by reading its receipt again, or on a person's word."""

from dataclasses import dataclass

from deskfleet.checks import CheckContext, Receipt, uses_session
from deskfleet.errors import InputError
from deskfleet.sessions import SessionSource
from deskfleet.settings import Settings
from deskfleet.store import LedgerEntry, Store, WriteState
from deskfleet.util.aio import entered_in_thread
from deskfleet.writes._receipts import reconcile
from deskfleet.writes._stored_check import stored_task, stored_write

_LOOK_AGAIN_CURE = "Look at the target again, and at `deskfleet writes`."


@dataclass(frozen=True)
class RecheckResult:
    """A write's ledger entry after its receipt was read again, and that receipt."""

    entry: LedgerEntry
    receipt: Receipt | None
    """None if the write is settled, or declares none."""


async def recheck_write(
    entry: LedgerEntry,
    store: Store,
    settings: Settings,
    by: str,
    *,
    wait: bool = True,
    source: SessionSource | None = None,
) -> RecheckResult:
    """Reads an unknown write's receipt with the check that the ledger stored, and applies it.

    `source` has the session of the task's login, for a receipt that needs it.
    """
    if entry.lookup is None:
        return RecheckResult(entry, None)
    async with entered_in_thread(stored_task(entry.lookup)) as task:
        context = CheckContext.from_settings(task, settings, source)
        check = await reconcile(task.writes[0], entry, store, context, by, wait=wait)
    return RecheckResult(check.entry or entry, check.receipt)


def needs_session(entry: LedgerEntry) -> bool:
    """Whether this unknown write's receipt can be read only when signed in."""
    return entry.lookup is not None and uses_session(stored_write(entry.lookup).receipt)


def settle_manually(
    entry: LedgerEntry,
    store: Store,
    *,
    committed: bool,
    by: str,
    why: str,
    attempt: int | None = None,
    state: WriteState | None = None,
) -> LedgerEntry:
    """Confirms or frees a write on a person's word about the `attempt` and `state` that they saw.

    That outranks any receipt, but cannot free a request that is still in flight.
    """
    wanted = "confirmed" if committed else "freed"
    if attempt not in (None, entry.attempt):
        cause = f"{entry.id} is at attempt {entry.attempt} now, not {attempt}, and {entry.state}."
        raise InputError(cause, f"Nothing was changed. {_LOOK_AGAIN_CURE}")
    if entry.state == wanted or state not in (None, entry.state):
        raise InputError(f"{entry.id} is already {entry.state}.", "Nothing was changed.")
    if attempt is None and entry.attempt > 1 and not committed:
        raise InputError(
            f"{entry.id} has had {entry.attempt} attempts, and is {entry.state}.",
            f"If you have checked on the last one, by {entry.run}, add --attempt {entry.attempt}.",
        )
    updated = (store.writes.confirm if committed else store.writes.free)(entry, by, why)
    if updated.in_flight and not committed:
        raise InputError(
            f"{entry.id} is on its way to the target now, in run {updated.run}.",
            "Wait for that run or kill it, and look at the target again.",
        )
    if updated.state != wanted:
        raise InputError(f"{entry.id} has just changed.", _LOOK_AGAIN_CURE)
    return updated
