"""From what the model says to what the target shows."""

import asyncio
from dataclasses import replace

from deskfleet.agent._job import Ending, Job
from deskfleet.evidence import Recorder
from deskfleet.manifest import Check
from deskfleet.outcomes import Surroundings, needs_run, run_check
from deskfleet.writes import Standing, standing_of


class Verifier:
    def __init__(self, job: Job, recorder: Recorder) -> None:
        self._job = job
        self._recorder = recorder
        self._checks = dict(enumerate(job.task.verify, 1))

    async def beforehand(self, around: Surroundings) -> Ending | None:
        """The ending of a task that must not run, or need not."""
        job = self._job
        if not job.task.writes or job.dry_run:
            return None
        await job.doing("reconciling")
        standing = await standing_of(job.task, job.store, around)
        receipts = [write.receipt for write in job.task.writes]
        if standing.unknown:
            # A receipt behind a login can be read only by a run, and the guard stops any repeat.
            readable = any(receipt and needs_run(receipt) for receipt in receipts)
            return None if readable else Ending("error", "It was not started.")
        if not standing.done:
            return None
        possible = {number: check for number, check in self._checks.items() if not needs_run(check)}
        rest = [check for check in self._checks.values() if needs_run(check)]
        if any(check not in receipts for check in rest) and not await self._verified_before():
            return None  # only a run can make those checks, and the ledger keeps it harmless
        if (await self._check(possible, around)).status == "verified":
            return Ending("verified", "already done: its writes are confirmed")
        return None

    async def afterwards(self, ending: Ending, around: Surroundings, standing: Standing) -> Ending:
        """A run that was cut off by a limit stays `limit`, but says whether its work got done."""
        job = self._job
        if ending.status not in ("unverified", "limit"):
            return ending
        if not (self._checks or standing.done or standing.unmade):
            return ending
        checked = await self._check(self._checks, replace(around, answer=ending.answer))
        if standing.unmade and checked.status != "failed":
            checked = Ending("failed", standing.unmade[0])
        if checked.status == "failed" and (refusal := job.progress.first_refusal):
            checked = replace(checked, quote=f"{checked.quote or ''} (earlier: {refusal})".lstrip())
        if ending.status == "unverified":
            return replace(checked, answer=ending.answer)
        if checked.status == "verified":
            return replace(ending, reason=f"{ending.reason}, though its checks pass")
        return ending

    async def _verified_before(self) -> bool:
        job = self._job
        return await asyncio.to_thread(job.store.batches.ever_verified, job.task)

    async def _check(self, checks: dict[int, Check], around: Surroundings) -> Ending:
        await self._job.doing("checking")
        failed: list[Ending] = []
        unable: list[Ending] = []
        for number, check in checks.items():
            result = await run_check(check, around)
            self._recorder.note("check", number=number, kind=check.kind, outcome=result.outcome)
            if result.outcome == "failed":
                failed.append(Ending("failed", f"check {number} failed", result.detail))
            elif result.outcome == "error":
                unable.append(Ending("error", f"check {number} could not run", result.detail))
        return [*failed, *unable, Ending("verified")][0]
