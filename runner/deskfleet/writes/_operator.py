"""Settling a write by hand, or long after its run."""

from dataclasses import dataclass

from deskfleet.errors import InputError
from deskfleet.outbound import Outbound
from deskfleet.outcomes import Receipt, Surroundings
from deskfleet.secrets import Vault
from deskfleet.settings import Settings
from deskfleet.store import Entry, Store
from deskfleet.writes._lookup import task_of
from deskfleet.writes._receipts import reconcile


@dataclass(frozen=True)
class Looked:
    entry: Entry
    receipt: Receipt | None
    """None if the write is settled, or declares none."""


async def look_again(entry: Entry, store: Store, settings: Settings, by: str) -> Looked:
    if entry.lookup is None:
        return Looked(entry, None)
    with task_of(entry.lookup) as task:
        around = Surroundings(task, settings.timeouts.check, Vault(task), Outbound.of(settings))
        found = await reconcile(task.writes[0], store, around, by, wait=True)
    return Looked(found.entry or entry, found.receipt)


def decide(entry: Entry, store: Store, *, committed: bool, by: str, why: str) -> Entry:
    """An operator's word outranks any receipt, but cannot call back a request on its way."""
    if entry.state == ("confirmed" if committed else "freed"):
        raise InputError(f"{entry.id} is already {entry.state}.", "Nothing was changed.")
    if committed:
        return store.writes.confirm(entry, by, why)
    after = store.writes.free(entry, by, why)
    if after.in_flight:
        raise InputError(
            f"{entry.id} is on its way to the target now, in run {after.run}.",
            "Wait for that run or kill it, and look at the target again.",
        )
    if after.state != "freed":
        raise InputError(f"{entry.id} has just changed.", "Look at `deskfleet writes` again.")
    return after
