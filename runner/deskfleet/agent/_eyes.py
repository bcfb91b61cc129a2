"""All that a model gets to see of the guest. What is text comes without secrets."""

import asyncio
from dataclasses import replace

from deskfleet.actions import (
    Find,
    ListTabs,
    PageRead,
    ReadConsole,
    ReadNetwork,
    ReadPage,
    ReadText,
)
from deskfleet.agent._customs import Customs
from deskfleet.agent._job import Job
from deskfleet.evidence import Recorder
from deskfleet.providers import Feedback, Outcome
from deskfleet.sandbox.desktop import ActionFailed, Desktop
from deskfleet.screen import BrowserState, Control, Observation

_DIALOG = (
    "The page has opened a dialog, and takes no other input until it is closed. Enter accepts it "
    "and Escape dismisses it. It says: {text!r}"
)


class Eyes:
    def __init__(self, job: Job, desktop: Desktop, recorder: Recorder, customs: Customs) -> None:
        self._job = job
        self._desktop = desktop
        self._recorder = recorder
        self._customs = customs
        self._fresh: Observation | None = None

    async def look(self) -> Observation:
        """The screen since the last request was dealt with."""
        if self._fresh is None:
            self._fresh = await self._desktop.observe()
            if await self.wait_for_writes():
                self._fresh = await self._desktop.observe()
            await self._recorder.observation(self._job.progress.steps, self._fresh)
        return self._fresh

    def forget_screen(self) -> None:
        self._fresh = None

    async def wait_for_writes(self) -> bool:
        """Nothing goes on while a write is held or in flight. True if there was one."""
        idle = asyncio.ensure_future(self._customs.guard.idle())
        await asyncio.sleep(0)
        busy = not idle.done()
        await idle
        return busy

    async def view(self) -> Feedback:
        """The screen, and what the task's interface shows beside it. A program gets the tabs."""
        view, task = await self._by_interface(), self._job.task
        if view.browser is None and task.model.provider == "python" and task.start_url:
            return replace(view, browser=await self.browser())
        return view

    async def _by_interface(self) -> Feedback:
        seen, interface = await self.look(), self._job.task.interface
        if interface == "browser":
            return Feedback(seen, browser=await self.browser())
        if interface == "desktop" or (page := seen.context.page) is None:
            return Feedback(seen)
        if page.dialog is not None:
            text = self._customs.vault.scrubber()(page.dialog)
            return Feedback(seen, notes=[_DIALOG.format(text=text)])
        return Feedback(seen, controls=await self._controls())

    async def browser(self) -> BrowserState:
        state, scrub = await self._desktop.pages.state(), self._customs.vault.scrubber()
        return replace(
            state,
            tabs=tuple(replace(t, title=scrub(t.title), url=scrub(t.url)) for t in state.tabs),
            downloads=tuple(
                replace(each, name=scrub(each.name), url=scrub(each.url))
                for each in state.downloads
            ),
            dialog=state.dialog and scrub(state.dialog),
        )

    async def read(self, action: PageRead) -> Outcome:
        """Raises ActionFailed. An element must have its reference."""
        desktop = self._desktop
        match action:
            case ListTabs():
                return Outcome("ok", browser=await self.browser())
            case ReadPage():
                ref = action.element.ref if action.element else None
                text = await desktop.reading.outline(action.filter, action.depth, ref)
            case Find():
                text = await desktop.reading.find(action.query)
            case ReadText():
                text = await desktop.reading.text()
            case ReadConsole():
                text = await desktop.pages.console()
            case ReadNetwork():
                text = await desktop.pages.network()
        return Outcome("ok", text=self._customs.vault.scrubber()(text))

    async def _controls(self) -> list[Control]:
        """A page that cannot be read still has its picture."""
        try:
            controls = await self._desktop.reading.controls()
        except ActionFailed:
            return []
        scrub = self._customs.vault.scrubber()
        return [
            replace(c, role=scrub(c.role), name=scrub(c.name), detail=scrub(c.detail, c.name))
            for c in controls
        ]
