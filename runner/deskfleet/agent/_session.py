"""The part of an attempt that needs a sandbox."""

import asyncio
from contextlib import AsyncExitStack, suppress

from deskfleet.agent._approval import Approver
from deskfleet.agent._clock import Clock
from deskfleet.agent._egress import EgressWatch
from deskfleet.agent._hands import Hands
from deskfleet.agent._job import Ended, Ending, Job
from deskfleet.agent._loop import Loop
from deskfleet.agent._mind import Mind
from deskfleet.agent._race import first_of
from deskfleet.errors import GuestLost, SandboxError
from deskfleet.evidence import Recorder
from deskfleet.sandbox.base import Sandbox
from deskfleet_network.proxy import Proxy

_LAST_WORD_SECONDS = 1
_TIME_WENT = {
    "starting": " before anything had painted",
    "rate limited": " while waiting out a rate limit",
    "retrying the model": " while the model's vendor was failing",
}


class Session:
    """What it opens goes on `cleanup`, so that a stop cannot interrupt the teardown."""

    def __init__(self, job: Job, recorder: Recorder, cleanup: AsyncExitStack) -> None:
        self._job = job
        self._recorder = recorder
        self._cleanup = cleanup
        self._egress = EgressWatch(recorder, job.progress, job.task.start_url)

    async def run(self) -> Ending:
        mind = Mind(self._job, self._recorder)
        self._cleanup.push_async_callback(mind.close)
        sandbox = await self._boot()
        try:
            return await first_of(self._work(sandbox, mind), _death_of(sandbox))
        except GuestLost:
            with suppress(TimeoutError):
                await asyncio.wait_for(_death_of(sandbox), _LAST_WORD_SECONDS)
            raise

    async def _boot(self) -> Sandbox:
        job, egress = self._job, self._job.task.egress
        await job.doing("booting")
        sandbox = await job.backend.boot(job.image, job.task.sandbox)
        self._cleanup.push_async_callback(sandbox.close)
        proxy = Proxy(egress.rules(), self._egress.log, caps=egress.caps())
        await self._cleanup.enter_async_context(proxy.serving(sandbox.listener))
        self._recorder.note(
            "sandbox",
            backend=job.backend.name,
            shares_host_kernel=job.backend.shares_kernel,
            keeper=sandbox.keeper.address,
            image=job.image.name,
            image_digest=job.image.digest,
            **job.task.sandbox.model_dump(),
        )
        job.progress.keeper = sandbox.keeper.address
        await job.doing("starting")
        return sandbox

    async def _work(self, sandbox: Sandbox, mind: Mind) -> Ending:
        masked = self._job.task.evidence.frames == "masked"
        await sandbox.desktop.configure(self._job.task.screen, find_passwords=masked)
        clock = Clock(self._job.task.limits.seconds)
        return await first_of(self._drive(sandbox, mind, clock), self._deadline(mind, clock))

    async def _drive(self, sandbox: Sandbox, mind: Mind, clock: Clock) -> Ending:
        task = self._job.task
        approver = Approver(self._job, sandbox.desktop, self._recorder, clock)
        hands = Hands(self._job, sandbox.desktop, self._recorder, approver)
        painted = await sandbox.desktop.start(url=task.start_url, launch=task.launch)
        await hands.look()
        if task.start_url and self._egress.first_fault:
            raise Ended("error", f"the start page did not load: {self._egress.first_fault}")
        if not painted:
            what = "start page" if task.start_url else "program"
            seconds = self._job.settings.timeouts.start
            raise Ended("error", f"the {what} did not paint within {seconds:g} s (timeouts.start)")
        return await Loop(self._job, mind, hands, approver, self._egress).run()

    async def _deadline(self, mind: Mind, clock: Clock) -> Ending:
        seconds = self._job.task.limits.seconds
        await clock.run_out()
        when = _TIME_WENT.get(self._job.progress.doing, "")
        return Ending(
            "limit", f"out of time{when} (limits.seconds is {seconds:g})", mind.last_fault
        )


async def _death_of(sandbox: Sandbox) -> Ending:
    raise SandboxError(f"the sandbox died: {await sandbox.keeper.ended()}")
