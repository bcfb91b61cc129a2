"""An operator's hold on one run. It takes effect between actions, and never within one."""

import asyncio
from collections.abc import Awaitable, Callable

from deskfleet.agent._clock import Clock
from deskfleet.agent._job import Job
from deskfleet.evidence import Recorder

_POLL_SECONDS = 0.2


async def sit_out_pause(
    job: Job, recorder: Recorder, clock: Clock, meanwhile: Callable[[], Awaitable[object]]
) -> bool:
    """Wait while the run is paused. True if it was."""
    holds, step = job.store.holds, job.progress.steps
    if not (hold := await asyncio.to_thread(holds.on, job.run)):
        return False

    async def wait() -> None:
        while await asyncio.to_thread(holds.on, job.run):
            await meanwhile()
            await asyncio.sleep(_POLL_SECONDS)

    with clock.paused():
        before = job.progress.doing, job.progress.waiting_on
        if job.progress.waiting_on == "pause":  # a held write and the loop both wait; one logs it
            await wait()
            return True
        recorder.note("pause", step=step, phase="paused", by=hold.by, why=hold.why)
        await job.doing("paused", "pause")
        await wait()
        release = await asyncio.to_thread(holds.last_release, job.run)
        by, why = (release.by, release.why) if release else (None, None)
        recorder.note("pause", step=step, phase="unpaused", by=by, why=why)
        await job.doing(*before)
    return True
