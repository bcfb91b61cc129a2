"""Keeping an eye on the screen while a person decides."""

import asyncio
import time
from collections.abc import Sequence

from deskfleet.agent._aim import context_if_there
from deskfleet.approvals import Proposal, ScreenWatch, context_change
from deskfleet.sandbox.desktop import Desktop
from deskfleet.screen import Observation

_GLANCE_SECONDS = 0.7
"""Out of step with what changes once or twice a second."""
_LAST_LOOKS = 6
"""After a quick answer, a clock has yet to show that it is one."""


class Vigil:
    def __init__(self, desktop: Desktop, shown: Observation, proposals: Sequence[Proposal]) -> None:
        self._desktop = desktop
        self._shown = shown
        self._proposals = proposals
        areas = [area for proposal in proposals for area in proposal.areas(shown.frame.size)]
        self._watch = ScreenWatch(shown.frame, areas, block_cursor=shown.context.page is None)
        self._looked = time.monotonic()

    async def glance(self) -> None:
        """Look, if it is time to. A guest that has hung is found out by this too."""
        if time.monotonic() - self._looked >= _GLANCE_SECONDS:
            await self._look()

    async def change(self) -> str | None:
        """The name of what is no longer as the approver saw it."""
        for _ in range(_LAST_LOOKS):
            if change := await self._context_change(await self._look()):
                return change
            if await asyncio.to_thread(self._watch.is_same):
                return None
            if not await asyncio.to_thread(self._watch.might_be_excused):
                break
            await asyncio.sleep(_GLANCE_SECONDS)
        return "screen"

    async def _look(self) -> Observation:
        seen = await self._desktop.observe()
        await asyncio.to_thread(self._watch.see, seen.frame)
        self._looked = time.monotonic()
        return seen

    async def _context_change(self, seen: Observation) -> str | None:
        for proposal in self._proposals:
            now = await context_if_there(self._desktop, proposal.action)
            if change := context_change(proposal.context, now):
                return change
        return context_change(self._shown.context, seen.context)
