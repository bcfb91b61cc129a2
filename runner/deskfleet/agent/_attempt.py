"""The one function that runs one attempt, whichever scheduler calls it."""

import asyncio
from dataclasses import replace
from functools import partial

from deskfleet.agent._course import Course
from deskfleet.agent._job import Ending, Job, Progress
from deskfleet.errors import AccountError, EvidenceError
from deskfleet.evidence import Recorder
from deskfleet.secrets import Vault


async def run_attempt(job: Job) -> Ending:
    """Whatever goes wrong becomes the ending. By then the sandbox is gone and the log is closed."""
    keep_head = partial(_keep_head, job)
    try:
        recorder = await asyncio.to_thread(
            Recorder, job.settings.home, job.batch, job.run, job.task, keep_head, job.watch
        )
        job.progress.audit_head = recorder.head
        vault = Vault(job.task)
        ending = _without_secrets(await Course(job, recorder, vault).run(), vault)
        await recorder.end(ending.status, ending.reason, **_totals(job.progress))
        job.progress.audit_head = recorder.head
    except EvidenceError as error:
        job.watch("end", {"status": "error", **_totals(job.progress)})  # the log cannot say it
        return Ending("error", str(error))
    return _scrubbed(ending, recorder)


def _totals(progress: Progress) -> dict[str, object]:
    names = "steps", "refusals", "tokens", "cost_usd", "unreported_requests"
    return {name: getattr(progress, name) for name in names}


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
