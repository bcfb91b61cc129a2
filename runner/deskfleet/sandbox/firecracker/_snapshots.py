"""When to restore, when to make a snapshot first, and when to leave it to a cold boot."""

import asyncio
import logging
import shutil
import time
from pathlib import Path

from deskfleet.errors import SandboxError
from deskfleet.manifest import Shape
from deskfleet.sandbox.base import Sandbox
from deskfleet.sandbox.firecracker._key import snapshot_key
from deskfleet.sandbox.firecracker._launcher import Launcher
from deskfleet.sandbox.firecracker._shelf import Shelf
from deskfleet.sandbox.image import Machine
from deskfleet.sandbox.keeper._firecracker import SCRATCH_FOLDER

_log = logging.getLogger(__name__)
_PAUSE = 600
"""Seconds without a new try, after a snapshot could not be made or its first clone failed."""


class Snapshots:
    def __init__(self, launcher: Launcher, shelf: Shelf, firecracker: Path, spare_mib: int) -> None:
        self._launcher = launcher
        self._shelf = shelf
        self._firecracker = firecracker
        self._spare_mib = spare_mib
        self._paused_until: dict[str, float] = {}
        self._checking = asyncio.Lock()  # so that boots which start together read a snapshot once

    async def clone(self, machine: Machine, shape: Shape) -> Sandbox | None:
        """None means "boot cold". No trouble with a snapshot is ever the task's."""
        try:
            key = await asyncio.to_thread(snapshot_key, self._firecracker, machine, shape)
            if snapshot := self._shelf.find(key):
                return await self._restore(snapshot, machine, shape)
            if time.monotonic() >= self._paused_until.get(key, 0):
                return await self._first_clone(key, machine, shape)
        except (SandboxError, OSError) as error:
            _log.warning("Booting without a snapshot: %s", error)
        return None

    async def _first_clone(self, key: str, machine: Machine, shape: Shape) -> Sandbox | None:
        try:
            with self._shelf.turn() as ours:
                if not ours:
                    return None
                snapshot = self._shelf.find(key) or await self._make(key, machine, shape)
            return await self._restore(snapshot, machine, shape)
        except (SandboxError, OSError):
            self._paused_until[key] = time.monotonic() + _PAUSE
            raise

    async def _make(self, key: str, machine: Machine, shape: Shape) -> Path:
        await asyncio.to_thread(self._shelf.prune)
        needed_mib = 2 * shape.memory_mib + self._spare_mib  # The two may be on one disk.
        for folder in (SCRATCH_FOLDER, self._shelf.folder):
            if shutil.disk_usage(folder).free >> 20 < needed_mib:
                raise SandboxError(f"Making one needs {needed_mib} MiB free in {folder}.")
        async with self._launcher.snapshot(machine, shape) as files:
            return await asyncio.to_thread(self._shelf.add, key, files)

    async def _restore(self, snapshot: Path, machine: Machine, shape: Shape) -> Sandbox:
        try:
            async with self._checking:
                if not await asyncio.to_thread(self._shelf.is_whole, snapshot):
                    raise SandboxError(f"{snapshot} is damaged, and will be made again.")
            return await self._launcher.restore(machine, shape, snapshot)
        except SandboxError:
            await asyncio.to_thread(self._shelf.remove, snapshot)
            raise
