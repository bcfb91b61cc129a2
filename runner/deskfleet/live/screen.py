"""The live view of a run's screen. Nothing is captured or encoded unless somebody asks."""

import asyncio
import math
import secrets
import time
from dataclasses import dataclass, field

from deskfleet.actions import Region, Size
from deskfleet.evidence import regions_to_mask
from deskfleet.live.protocol import LiveRequest, Screen
from deskfleet.live.takeover_lock import TakeoverLock
from deskfleet.manifest import Task
from deskfleet.sandbox.desktop import DesktopClient
from deskfleet.screen import Frame

_CAPTURE_SECONDS = 0.2
"""One capture serves every watcher for this long, so that a crowd cannot slow the run."""
_MAX_CACHED_WIDTHS = 4


@dataclass(frozen=True)
class _Picture:
    """A captured frame with its masked regions, encoded on demand at each width."""

    frame: Frame
    masked: tuple[Region, ...]
    name: str = field(default_factory=lambda: secrets.token_hex(8), compare=False)
    """Random, since a hash would let a watcher test guesses at what is masked."""
    _pngs: dict[int, bytes] = field(default_factory=dict, compare=False, repr=False)

    def png(self, width: int) -> bytes:
        """Blocks the first time for each width."""
        if not (png := self._pngs.get(width)):
            whole = self.frame.size
            size = Size(width, max(1, round(whole.height * width / whole.width)))
            if len(self._pngs) >= _MAX_CACHED_WIDTHS:
                self._pngs.clear()
            png = self._pngs[width] = self.frame.blacked_out(self.masked).resized(size).png
        return png


class LiveScreen:
    """Serves one run's screen. During a takeover the operator sees it all, and others nothing."""

    def __init__(self, task: Task, desktop: DesktopClient, lock: TakeoverLock) -> None:
        self._task = task
        self._desktop = desktop
        self._lock = lock
        self._watchers_picture: _Picture | None = None
        self._operators_picture: _Picture | None = None
        self._captured_at = -math.inf
        self._capturing = asyncio.Lock()

    async def screen(self, request: LiveRequest) -> Screen:
        size, operator = self._task.screen, self._lock.operator
        picture = None
        if operator is None and not self._lock.stays_private:
            picture = await self._for_watchers()
        elif operator and operator == request.by:
            picture = self._operators_picture = _reuse_if_unchanged(
                self._operators_picture, await self._desktop.capture(), ()
            )
        if (current := self._lock.operator) not in (None, request.by):
            return Screen(state="taken", size=size, operator=current)
        if picture is None:
            return Screen(state="withheld", size=size, operator=current)
        width = min(request.width or size.width, size.width)
        left = self._lock.seconds_left if current else None
        if (tag := f"{picture.name}-{width}") == request.unless:
            return Screen(
                state="unchanged", size=size, operator=current, tag=tag, seconds_left=left
            )
        png = await asyncio.to_thread(picture.png, width)
        return Screen(
            state="shown", size=size, operator=current, tag=tag, seconds_left=left, png=png
        )

    async def _for_watchers(self) -> _Picture | None:
        """The picture for watchers, who see no more than `evidence.frames` lets be stored.

        Password fields are found only on a screen at rest, and waiting for one would hold up the
        run. So under `masked` the picture is the run's own last observation.
        """
        spec, observation = self._task.evidence, self._desktop.last_observation
        if observation is None or (masked := regions_to_mask(spec, observation)) is None:
            return None
        if spec.frames == "masked":
            self._watchers_picture = _reuse_if_unchanged(
                self._watchers_picture, observation.frame, masked
            )
            return self._watchers_picture
        async with self._capturing:
            if time.monotonic() - self._captured_at >= _CAPTURE_SECONDS and not self._lock.operator:
                self._watchers_picture = _reuse_if_unchanged(
                    self._watchers_picture, await self._desktop.capture(), masked
                )
                self._captured_at = time.monotonic()
        return self._watchers_picture


def _reuse_if_unchanged(
    last: _Picture | None, frame: Frame, masked: tuple[Region, ...]
) -> _Picture:
    """An unchanged screen keeps its name, and is not encoded again."""
    picture = _Picture(frame, masked)
    return last if last and last == picture else picture
