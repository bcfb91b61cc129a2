"""The order of an attempt: reconcile, set up, act, look for receipts, check, tear down."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import AsyncExitStack
from dataclasses import replace
from traceback import format_exc
from typing import Any, TypeVar

from deskfleet.agent._hooks import Hooks
from deskfleet.agent._job import Ended, Ending, Job
from deskfleet.agent._race import first_of
from deskfleet.agent._repeats import unless_done_before, with_retry_withheld
from deskfleet.agent._session import Session
from deskfleet.agent._verify import Verifier
from deskfleet.errors import DeskfleetError
from deskfleet.evidence import Recorder
from deskfleet.outbound import Outbound
from deskfleet.outcomes import Surroundings
from deskfleet.secrets import Vault
from deskfleet.writes import unknown_writes

T = TypeVar("T")

_log = logging.getLogger(__name__)


class Course:
    def __init__(self, job: Job, recorder: Recorder, vault: Vault) -> None:
        self._job = job
        self._recorder = recorder
        outbound, timeouts = Outbound.of(job.settings), job.settings.timeouts
        self._around = Surroundings(
            job.task, timeouts.check, vault, outbound, late_commit=timeouts.late_commit
        )
        self._hooks = Hooks(job, recorder, vault)
        self._verifier = Verifier(job, recorder)

    async def run(self) -> Ending:
        job = self._job
        if early := await self._stoppable(self._verifier.beforehand(self._around)):
            return await self._ranked(early)
        if job.dry_run:
            return await self._ranked(await self._settled(self._act()))
        ending = await self._stoppable(self._hooks.set_up())
        # After `setup`, which may reset the target.
        ending = ending or await self._stoppable(
            unless_done_before(job, self._verifier, self._around)
        )
        ending = await self._ranked(ending or await self._settled(self._act()))
        return await self._hooks.tear_down(ending)

    async def _act(self) -> Ending:
        async with AsyncExitStack() as cleanup:
            session = Session(self._job, self._recorder, self._around, cleanup)
            ending = await self._stoppable(session.run())
            if not (stopped := ending.status in ("killed", "interrupted")):
                await self._stoppable(session.await_answers())
        if stopped:
            await session.sandbox_gone()
        if self._job.dry_run:
            return session.as_dry_run(ending)
        if stopped:
            return ending
        return await self._stoppable(self._judge(session, ending))

    async def _judge(self, session: Session, ending: Ending) -> Ending:
        standing = await session.settle_writes()
        return session.explain(await self._verifier.afterwards(ending, session.around, standing))

    async def _ranked(self, ending: Ending) -> Ending:
        return await self._settled(self._rank(ending))

    async def _rank(self, ending: Ending) -> Ending:
        """A kill explains an error, and a write that may have happened outranks everything."""
        job = self._job
        if ending.status == "error":
            ending = await job.supervisor.stop_order() or ending
        if job.dry_run:
            return ending
        ending = replace(ending, proved=self._verifier.proved)
        if not job.task.writes:
            return with_retry_withheld(job, ending, self._verifier.answers)
        unknown = await asyncio.to_thread(unknown_writes, job.task, job.store, job.run)
        return ending.leaving(unknown, job.run)

    async def _stoppable(self, work: Coroutine[Any, Any, T]) -> T | Ending:
        rivals: list[Coroutine[Any, Any, T | Ending]]
        rivals = [self._settled(work), self._job.supervisor.stopped()]
        return await first_of(*rivals)

    async def _settled(self, work: Coroutine[Any, Any, T]) -> T | Ending:
        try:
            return await work
        except Ended as ended:
            return ended.ending
        except DeskfleetError as error:
            return Ending.of(error)
        except Exception as error:  # a fault in one run must not take the batch with it
            trace = self._around.vault.scrub(self._recorder.redact.scrub(format_exc()))
            _log.error("A run hit a fault in deskfleet\n%s", trace)
            reason = f"a fault in deskfleet ({type(error).__name__})"
            return Ending("error", "internal_error", reason, str(error))
