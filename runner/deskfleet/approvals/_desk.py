"""Asking and waiting, whatever is asked for."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from deskfleet.approvals._question import Question, write_exhibit
from deskfleet.approvals._webhook import Announcer
from deskfleet.evidence import Recorder, shred_pending
from deskfleet.store import Approval, Store

_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Desk:
    """One run's way to a person, for one question at a time."""

    run: str
    run_dir: Path
    seconds: float
    store: Store
    recorder: Recorder
    announcer: Announcer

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
                shred_pending(self.run_dir)
            finally:
                ticket.withdraw("its run has ended")
            raise


class Ticket:
    """One request, from the question to its use."""

    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._approvals = desk.store.approvals
        self.id = self._approvals.new_id()

    async def ask(self, question: Question, step: int) -> None:
        desk = self._desk
        write_exhibit(desk.run_dir, self.id, question)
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
        await asyncio.to_thread(shred_pending, self._desk.run_dir)
        return approval

    async def use(self) -> bool:
        return await asyncio.to_thread(self._approvals.use, self.id)

    def withdraw(self, why: str) -> None:
        if approval := self._approvals.withdraw(self.id, why):
            self._record(approval)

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
