"""The one function that runs one attempt, whichever scheduler calls it."""

import asyncio
from dataclasses import replace
from functools import partial

from deskfleet.agent._course import Course
from deskfleet.agent._job import Ending, Job
from deskfleet.errors import AccountError, EvidenceError
from deskfleet.evidence import Recorder
from deskfleet.secrets import Vault


async def run_attempt(job: Job) -> Ending:
    """Whatever goes wrong becomes the ending. By then the sandbox is gone and the log is closed."""
    try:
        recorder = await asyncio.to_thread(
            Recorder, job.settings.home, job.batch, job.run, job.task, partial(_keep_head, job)
        )
        job.progress.audit_head = recorder.head
        vault = Vault(job.task)
        ending = _without_secrets(await Course(job, recorder, vault).run(), vault)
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
    return _scrubbed(ending, recorder)


def _keep_head(job: Job, head: str) -> None:
    job.progress.audit_head = head
    job.store.runs.note(job.run, audit_head=head)


def _without_secrets(ending: Ending, vault: Vault) -> Ending:
    reason, quote = (text and vault.scrub(text) for text in (ending.reason, ending.quote))
    return replace(ending, reason=reason, quote=quote)


def _scrubbed(ending: Ending, recorder: Recorder) -> Ending:
    """The answer is left whole: it is what the task was run for."""
    scrub, fatal = recorder.redact.scrub, ending.fatal
    return replace(
        ending,
        reason=ending.reason and recorder.redact.reason(ending.status, ending.reason),
        quote=ending.quote and scrub(ending.quote),
        fatal=fatal and AccountError(scrub(fatal.cause), fatal.cure),
    )
