"""A step's own `wait`: for its element to appear and be ready, before the step is judged."""

import asyncio
import time

from deskfleet.actions import Action, Click, Fill, Locator, Move, Read
from deskfleet.live.takeover_lock import TakeoverLock
from deskfleet.sandbox.desktop import ActionFailed, DesktopClient
from deskfleet.util.aio import first_of

_MIN_INTERVAL, _MAX_INTERVAL = 0.1, 1.0


async def wait_for_element(
    desktop: DesktopClient, action: Action, locator: Locator, seconds: float, lock: TakeoverLock
) -> bool:
    """Whether it had to wait. Raises ActionFailed with the last reason, or Preempted.

    The guest is asked for one look at a time, so that a takeover never waits for it.
    """
    began, waited = time.monotonic(), False
    while True:
        lock.raise_if_claimed()
        try:
            ref = await desktop.reader.resolve_locator(
                locator, field=isinstance(action, Fill), value=isinstance(action, Read), timeout=0
            )
            if isinstance(action, Click | Move | Fill):
                await desktop.pages.wait_actionable(ref, seconds=0)
        except ActionFailed as error:
            if (spent := time.monotonic() - began) >= seconds:
                raise ActionFailed(f"after {seconds:g} s: {error}") from None
            pause = min(max(spent / 10, _MIN_INTERVAL), _MAX_INTERVAL, seconds - spent)
            await first_of(asyncio.sleep(pause), lock.wait_claimed())
            waited = True
        else:
            return waited
