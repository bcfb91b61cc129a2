"""The one function that runs one attempt, whichever scheduler calls it."""

import asyncio
from contextlib import closing
from dataclasses import replace

from pydantic import JsonValue

from deskfleet.agent._copier import Copier
from deskfleet.agent._course import Course
from deskfleet.agent._job import Ending, Job, Progress
from deskfleet.errors import AccountError, EvidenceError
from deskfleet.evidence import Recorder
from deskfleet.secrets import Vault


async def run_attempt(job: Job) -> Ending:
    """Whatever goes wrong becomes the ending. By then the network is cut and the log is closed."""
    copier, vault = Copier(job), Vault(job.task)
    place = job.settings.home, job.batch, job.run
    batch = await asyncio.to_thread(job.store.batches.find, job.batch)
    try:
        recorder = await asyncio.to_thread(
            Recorder, *place, job.task, copier.keep_head, job.watch, vault.scrub, batch.submitter
        )
        with closing(recorder):
            async with copier.copying(recorder.head):
                ending = _without_secrets(await Course(job, recorder, vault).run(), vault)
                await recorder.end(ending.status, ending.reason, **_totals(job.progress))
        await copier.finish()
        job.progress.audit_head = recorder.head
    except EvidenceError as error:
        job.watch("end", {"status": "error", **_totals(job.progress)})  # the log cannot say it
        return Ending("error", str(error))
    return _scrubbed(ending, recorder)


def _totals(progress: Progress) -> dict[str, object]:
    names = "steps", "refusals", "tokens", "cost_usd", "unreported_requests"
    return {name: getattr(progress, name) for name in names}


def _without_secrets(ending: Ending, vault: Vault) -> Ending:
    reason, quote = (text and vault.scrub(text) for text in (ending.reason, ending.quote))
    return replace(ending, reason=reason, quote=quote, answer=_hidden(ending.answer, vault))


def _hidden(answer: JsonValue, vault: Vault) -> JsonValue:
    """A model can read a secret off a page that shows it."""
    match answer:
        case str():
            return vault.scrub(answer)
        case list():
            return [_hidden(item, vault) for item in answer]
        case dict():
            return {name: _hidden(item, vault) for name, item in answer.items()}
    return answer


def _scrubbed(ending: Ending, recorder: Recorder) -> Ending:
    """The answer keeps what was typed: it is what the task was run for."""
    scrub, fatal = recorder.redact.scrub, ending.fatal
    return replace(
        ending,
        reason=ending.reason and recorder.redact.reason(ending.status, ending.reason),
        quote=ending.quote and scrub(ending.quote),
        fatal=fatal and AccountError(scrub(fatal.cause), fatal.cure),
    )
