"""Observes the guest: all that a model gets to see of it. Secrets are scrubbed from any text."""

import asyncio
from dataclasses import dataclass, fields, replace
from typing import Self
from urllib.parse import urlsplit

from deskfleet.actions import (
    Find,
    ListTabs,
    PageRead,
    Read,
    ReadConsole,
    ReadNetwork,
    ReadPage,
    ReadText,
)
from deskfleet.agent._browser_notes import BrowserNotes
from deskfleet.agent._context import AttemptContext
from deskfleet.agent._reads import read_value
from deskfleet.evidence import Recorder
from deskfleet.providers import ActionResult, TurnInput, provider_of
from deskfleet.sandbox.desktop import ActionFailed, DesktopClient
from deskfleet.screen import BrowserState, Control, Observation, Prompt, ScreenContext
from deskfleet.secrets import Vault
from deskfleet.writes import WriteGuard

_DIALOG_NOTE = (
    "The page has opened a dialog, and takes no other input until it is closed. Enter accepts it "
    "and Escape dismisses it. It says: {text!r}"
)


class ScreenObserver:
    """Captures and logs the screen, and reads pages. It reuses a capture until `invalidate`."""

    def __init__(
        self,
        attempt: AttemptContext,
        desktop: DesktopClient,
        recorder: Recorder,
        guard: WriteGuard,
        vault: Vault,
    ) -> None:
        self._task = attempt.task
        self._progress = attempt.progress
        self._desktop = desktop
        self._recorder = recorder
        self._guard = guard
        self._vault = vault
        self._notes = BrowserNotes(attempt.task, recorder, lambda text: vault.page_scrubber()(text))
        self._cached: Observation | None = None

    async def observe(self) -> Observation:
        """The screen once it has settled, and no declared write is held or in flight."""
        if self._cached is None:
            self._cached = await self._desktop.observe()
            if await self.wait_for_writes():
                self._cached = await self._desktop.observe()
            await self._recorder.record_observation(self._progress.steps, self._cached)
            self._notes.on_observation(self._progress.steps, self._cached.context)
        return self._cached

    @property
    def prompt(self) -> Prompt | None:
        """What the browser showed outside the page when the screen was last observed."""
        return self._notes.prompt

    def invalidate(self) -> None:
        """Forgets the last capture, since the screen may have changed."""
        self._cached = None

    async def wait_for_writes(self) -> bool:
        """Waits while a declared write or a one-time code is held or in flight. True if one was."""
        if has_code := self._vault.code_lock.locked():
            async with self._vault.code_lock:
                pass
        idle = asyncio.ensure_future(self._guard.wait_until_idle())
        await asyncio.sleep(0)
        busy = not idle.done()
        await idle
        return busy or has_code

    async def turn_input(self) -> TurnInput:
        """The screen, and what the task's interface shows beside it: tabs or controls."""
        turn_input, task = await self._for_interface(), self._task
        notes = self._notes.take(turn_input.observation.context)
        turn_input = replace(turn_input, notes=[*turn_input.notes, *notes])
        if turn_input.browser is None and provider_of(task).always_sees_tabs and task.start_url:
            return replace(turn_input, browser=await self.browser_state())
        return turn_input

    async def _for_interface(self) -> TurnInput:
        observation, interface = await self.observe(), self._task.interface
        if interface == "browser":
            return TurnInput(observation, browser=await self.browser_state())
        if interface == "desktop" or (page := observation.context.page) is None:
            return TurnInput(observation)
        if page.dialog is not None:
            text = self._vault.page_scrubber()(page.dialog)
            return TurnInput(observation, notes=[_DIALOG_NOTE.format(text=text)])
        return TurnInput(observation, controls=await self._controls())

    async def browser_state(self) -> BrowserState:
        """The browser's tabs, downloads and dialog."""
        state, scrub = await self._desktop.pages.state(), self._vault.page_scrubber()
        return replace(
            state,
            tabs=tuple(replace(t, title=scrub(t.title), url=scrub(t.url)) for t in state.tabs),
            downloads=tuple(
                replace(each, name=scrub(each.name), url=scrub(each.url))
                for each in state.downloads
            ),
            dialog=state.dialog and scrub(state.dialog),
        )

    async def read_page(self, action: PageRead) -> ActionResult:
        """Runs an action that reads a page. Its element must have a ref. Raises ActionFailed."""
        desktop = self._desktop
        match action:
            case ListTabs():
                return ActionResult("ok", browser=await self.browser_state())
            case Read():
                return await read_value(desktop, action, self._vault, self._progress.reads)
            case ReadPage():
                ref = action.element.ref if action.element else None
                text = await desktop.reader.outline(action.filter, action.depth, ref)
            case Find():
                text = await desktop.reader.find(action.query)
            case ReadText():
                text = await desktop.reader.text()
            case ReadConsole():
                text = await desktop.pages.console()
            case ReadNetwork():
                text = await desktop.pages.network()
        return ActionResult("ok", text=self._vault.page_scrubber()(text))

    async def _controls(self) -> list[Control]:
        """The controls in view. A page that cannot be read has none, but still its screenshot."""
        try:
            controls = await self._desktop.reader.controls()
        except ActionFailed:
            return []
        scrub = self._vault.page_scrubber()
        return [
            replace(
                c,
                role=scrub(c.role),
                name=scrub(c.name),
                detail=scrub(c.detail, c.name),
                label=scrub(c.label),
                within=scrub(c.within),
                column=scrub(c.column),
            )
            for c in controls
        ]


@dataclass(frozen=True)
class ScreenIdentity:
    """The window, origin and dialog that an action was chosen for. On others it is dropped."""

    window: int | None
    origin: str | None
    dialog: str | None

    @classmethod
    def of(cls, context: ScreenContext) -> Self:
        window, page, modal = context.window, context.page, context.modal
        return cls(
            window=window.id if window else None,
            origin=_origin(page.url) if page else None,
            dialog=modal.name if modal else None,
        )

    def first_difference(self, other: "ScreenIdentity") -> str | None:
        """The name of the first field that differs, if any."""
        names = (field.name for field in fields(self))
        return next((name for name in names if getattr(self, name) != getattr(other, name)), None)


def _origin(url: str) -> str:
    """The scheme and the authority as written. They are only compared with each other."""
    try:
        parts = urlsplit(url.removeprefix("blob:"))
    except ValueError:
        return url
    return f"{parts.scheme}://{parts.netloc}"
