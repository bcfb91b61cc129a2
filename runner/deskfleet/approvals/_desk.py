"""Asking and waiting, whatever is asked for."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from deskfleet.approvals._question import Question
from deskfleet.approvals._webhook import Announcer
from deskfleet.evidence import Recorder, shred_screens
from deskfleet.store import Approval, Shown, Store

_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Desk:
    """One run's way to a person, for one question at a time."""

    run: str
    home: Path
    seconds: float
    store: Store
    recorder: Recorder
    announcer: Announcer
    without_secrets: Callable[[str], str]
    """A page can put a typed secret in its title, its address or the name of an element."""

    @contextmanager
    def ticket(self) -> Iterator["Ticket"]:
        """However the block is left, nothing of it can be read, answered or used afterwards.

        The clean-up blocks, so that a second cancellation cannot cut it short.
        """
        ticket = Ticket(self)
        try:
            yield ticket
        except BaseException:
            try:
                ticket.withdraw("its run has ended")
            finally:
                ticket.erase()
            raise


class Ticket:
    """One request, from the question to its use."""

    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._approvals = desk.store.approvals
        self.id = self._approvals.new_id()

    async def ask(self, question: Question, step: int) -> None:
        desk = self._desk
        details = {name: desk.without_secrets(text) for name, text in question.details.items()}
        shown = Shown(details, question.png)
        await asyncio.to_thread(desk.store.exhibits.put, self.id, desk.run, shown)
        approval = await asyncio.to_thread(
            self._approvals.create,
            self.id,
            run=desk.run,
            step=step,
            action=question.action,
            rule=question.rule,
            seconds=desk.seconds,
        )
        self._record(approval)
        desk.announcer.announce(approval)

    async def answer(self, meanwhile: Callable[[], Awaitable[None]]) -> Approval:
        """Wait until it is no longer pending. `meanwhile` runs between polls, never cut short."""
        while (approval := await asyncio.to_thread(self._poll)).state == "pending":
            await meanwhile()
            await asyncio.sleep(_POLL_SECONDS)
        self._record(approval)
        await asyncio.to_thread(self.erase)
        return approval

    async def use(self) -> bool:
        return await asyncio.to_thread(self._approvals.use, self.id)

    def withdraw(self, why: str) -> None:
        if approval := self._approvals.withdraw(self.id, why):
            self._record(approval)

    def erase(self) -> None:
        """Blocks while it removes what was shown, from the database and from this host."""
        store = self._desk.store
        shred_screens(self._desk.home, [self.id])
        if store.exhibits.erase(self.id):
            store.runs.purge()

    def _poll(self) -> Approval:
        approval = self._approvals.find(self.id)
        return approval if time.time() < approval.expires else self._approvals.lapse(self.id)

    def _record(self, approval: Approval) -> None:
        self._desk.recorder.note(
            "approval",
            id=approval.id,
            step=approval.step,
            phase="asked" if approval.state == "pending" else approval.state,
            by=None if approval.state == "void" else approval.by,
            why=approval.why,
        )
