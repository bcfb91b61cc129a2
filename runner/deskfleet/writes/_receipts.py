"""The one place where a receipt changes the ledger."""

import asyncio
from dataclasses import dataclass

from deskfleet.manifest import Write
from deskfleet.outcomes import Receipt, Surroundings, look_up
from deskfleet.store import Entry, Store
from deskfleet.writes._identity import claim_of, digest_of


@dataclass(frozen=True)
class Finding:
    before: Entry | None
    entry: Entry | None
    """None if the ledger has never heard of the write."""
    receipt: Receipt | None = None
    """None if there was none to look for, or no need."""

    @property
    def answer(self) -> str | None:
        return self.receipt.answer if self.receipt else None


async def reconcile(
    write: Write, store: Store, around: Surroundings, by: str, *, wait: bool = False
) -> Finding:
    """Grounds for freeing must be older than the lookup, or a commit could fall in between."""
    ledger = store.writes
    seen = await asyncio.to_thread(ledger.get, digest_of(write))
    if write.receipt is None or (seen and seen.state == "confirmed"):
        return Finding(seen, seen)
    unknown = seen if seen and seen.state == "unknown" else None
    grounds = unknown and _grounds_to_free(write, unknown, await asyncio.to_thread(store.now))
    expected = unknown is not None and unknown.phase not in ("rejected", "mismatched")
    receipt = await look_up(write.receipt, around, wait=wait and expected)
    if receipt.answer == "present":
        claim = claim_of(write, around.task)
        await asyncio.to_thread(ledger.confirm, claim, by, "its receipt is present")
    elif receipt.answer == "absent" and unknown and grounds:
        await asyncio.to_thread(ledger.free, unknown, by, f"its receipt is absent, and {grounds}")
    elif receipt.answer == "mismatched" and unknown and _is_news(unknown):
        await asyncio.to_thread(ledger.advance, unknown, "mismatched", by)
    return Finding(seen, await asyncio.to_thread(ledger.get, digest_of(write)), receipt)


def _is_news(entry: Entry) -> bool:
    """A write in flight keeps its phase, which is what shields it from being freed."""
    return entry.phase != "mismatched" and not entry.in_flight


def _grounds_to_free(write: Write, entry: Entry, now: float) -> str | None:
    """`now` is the database's, or a host whose clock is fast would free a write too soon."""
    if entry.phase == "rejected":
        return "the response was a rejection"
    if entry.phase == "not_sent":
        return "nothing was sent"
    if write.free_after is None or entry.phase not in ("intent", "lost", "dispatched"):
        return None
    since = entry.run_ended if entry.phase == "intent" else entry.changed
    if since is None or now - since < write.free_after:
        return None
    return f"free_after ({write.free_after:g} s) has passed"
