"""The one function that runs one attempt, whichever scheduler calls it."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import AsyncExitStack
from typing import Any

from deskfleet.agent._job import Ended, Ending, Job
from deskfleet.agent._race import first_of
from deskfleet.agent._session import Session
from deskfleet.agent._verify import verify
from deskfleet.errors import AccountError, DeskfleetError, EvidenceError
from deskfleet.evidence import Recorder

_log = logging.getLogger(__name__)


async def run_attempt(job: Job) -> Ending:
    """Whatever goes wrong becomes the ending. By then the sandbox is gone and the log is closed."""
    try:
        recorder = await asyncio.to_thread(
            Recorder, job.settings.home, job.batch, job.run, job.task
        )
        ending = await _settled(_act_and_verify(job, recorder))
        if ending.status == "error":
            ending = await job.supervisor.stop_order() or ending
        progress = job.progress
        await recorder.end(
            status=ending.status,
            reason=ending.reason,
            steps=progress.steps,
            refusals=progress.refusals,
            tokens=progress.tokens,
            cost_usd=progress.cost_usd,
            unreported_requests=progress.unreported_requests,
        )
        progress.audit_head = recorder.head
    except EvidenceError as error:
        return Ending("error", str(error))
    return ending


async def _act_and_verify(job: Job, recorder: Recorder) -> Ending:
    async with AsyncExitStack() as cleanup:
        session = Session(job, recorder, cleanup)
        ending = await first_of(_settled(session.run()), job.supervisor.stopped())
    return await first_of(verify(job, recorder, ending), job.supervisor.stopped())


async def _settled(work: Coroutine[Any, Any, Ending]) -> Ending:
    try:
        return await work
    except Ended as ended:
        return ended.ending
    except AccountError as error:
        return Ending("error", error.cause, fatal=error)
    except DeskfleetError as error:
        return Ending("error", str(error))
    except Exception as error:  # a fault in one run must not take the batch with it
        _log.exception("A run hit a fault in deskfleet")
        return Ending("error", f"a fault in deskfleet ({type(error).__name__})", str(error))
