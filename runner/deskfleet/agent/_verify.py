"""From what the model says to what the target shows."""

from dataclasses import replace

from deskfleet.agent._job import Ending, Job
from deskfleet.evidence import Recorder
from deskfleet.outcomes import run_check


async def verify(job: Job, recorder: Recorder, ending: Ending) -> Ending:
    """A run that was cut off by a limit stays `limit`, but says whether its work got done."""
    if not job.task.verify or ending.status not in ("unverified", "limit"):
        return ending
    await job.doing("checking")
    checked = await _check_all(job, recorder)
    if checked.status == "failed" and (refusal := job.progress.first_refusal):
        checked = replace(checked, quote=f"{checked.quote} (earlier: {refusal})")
    if ending.status == "unverified":
        return replace(checked, answer=ending.answer)
    if checked.status == "verified":
        return replace(ending, reason=f"{ending.reason}, though its checks pass")
    return ending


async def _check_all(job: Job, recorder: Recorder) -> Ending:
    failed: list[Ending] = []
    unable: list[Ending] = []
    for number, check in enumerate(job.task.verify, 1):
        result = await run_check(check, job.task, job.settings.timeouts.check)
        url = recorder.redact.address(check.http.url)
        recorder.note("check", number=number, kind="http", url=url, outcome=result.outcome)
        if result.outcome == "failed":
            failed.append(Ending("failed", f"check {number} failed", result.detail))
        elif result.outcome == "error":
            unable.append(Ending("error", f"check {number} could not run", result.detail))
    return [*failed, *unable, Ending("verified")][0]
