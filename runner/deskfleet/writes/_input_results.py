"""Finds out what became of the inputs that are writes, from the receipt, the page and the proxy."""

import asyncio
import time
from dataclasses import dataclass

from deskfleet.checks import CheckContext, one_line
from deskfleet.manifest import Write
from deskfleet.store import LedgerEntry
from deskfleet.writes._input_traffic import InputTraffic
from deskfleet.writes._ledger import RunLedger
from deskfleet.writes._responses import ReadPage, rejections_on_page

_REJECTION_WAIT_SECONDS = 5
"""How long a page has to show that it rejects an input."""
_REJECTION_POLL_SECONDS = 0.25


@dataclass
class _DispatchedInput:
    """An input that counts as a write."""

    write: Write
    entry: LedgerEntry
    """As it was last read."""
    earlier_rejections: list[str] | None
    """Messages that the page showed before the input. None if it cannot show a rejection."""


class InputResults:
    """One run's dispatched inputs, each until its result has been looked for."""

    def __init__(self, ledger: RunLedger, context: CheckContext, read_page: ReadPage) -> None:
        self.traffic = InputTraffic(context)
        self._ledger = ledger
        self._scrub = context.scrub
        self._read_page = read_page
        self._unchecked: list[_DispatchedInput] = []
        self._latest: _DispatchedInput | None = None

    def add(self, write: Write, entry: LedgerEntry, earlier_rejections: list[str] | None) -> None:
        """Call it just before the input is sent."""
        self._latest = _DispatchedInput(write, entry, earlier_rejections)
        self._unchecked.append(self._latest)
        self.traffic.restart()

    async def check(self) -> None:
        """Looks for the result of each input that is new."""
        while self._unchecked:
            await self._check_one(self._unchecked.pop())
            await self.note_if_signed_out()

    async def note_if_signed_out(self) -> None:
        """Records that the latest input came too late for the session, if its requests show so."""
        latest, ledger = self._latest, self._ledger
        if not latest or (latest.entry.state, latest.entry.phase) != ("unknown", "dispatched"):
            return
        if await self.traffic.was_refused_as_signed_out():
            ledger.note_failure(latest.write, "signed_out")
            latest.entry = await ledger.record_phase(latest.write, latest.entry, "signed_out")

    async def _check_one(self, sent: _DispatchedInput) -> None:
        """Polls the receipt of an input, and the page for a new rejection message.

        The page is untrusted, but may help to free the write: nothing reads what the program
        sends, so a hostile guest could repeat the input anyway.
        """
        ledger, write, earlier = self._ledger, sent.write, sent.earlier_rejections
        sent.entry = await ledger.conclude(write, sent.entry)
        deadline = time.monotonic() + _REJECTION_WAIT_SECONDS
        while earlier is not None and sent.entry.state == "unknown" and time.monotonic() < deadline:
            shown = await rejections_on_page(write, self._read_page) or []
            if new := [line for line in shown if line not in earlier]:
                message = one_line(self._scrub(new[0]))
                ledger.note_failure(write, "rejected", message, message)
                sent.entry = await ledger.record_phase(write, sent.entry, "rejected")
                await ledger.conclude(write, sent.entry)
                return
            await asyncio.sleep(_REJECTION_POLL_SECONDS)
            sent.entry = await ledger.conclude(write, sent.entry)
