import asyncio
import os
import socket
from contextlib import ExitStack

from deskfleet.errors import HostError, SandboxError
from deskfleet.manifest import Shape
from deskfleet.sandbox.base import Finding, Sandbox
from deskfleet.sandbox.container import _program
from deskfleet.sandbox.desktop import Desktop
from deskfleet.sandbox.firecracker._api import load_client
from deskfleet.sandbox.firecracker._inspect import binaries_in_use, inspect_host
from deskfleet.sandbox.firecracker._installation import Installation
from deskfleet.sandbox.firecracker._machine import start_machine
from deskfleet.sandbox.image import Image
from deskfleet.sandbox.keeper._firecracker import BINARIES_VARIABLE, SOCKETS
from deskfleet.sandbox.keeper_client import Keeper, booting
from deskfleet.settings import Settings


class FirecrackerBackend:
    name = "firecracker"
    shares_kernel = False

    def __init__(self, settings: Settings) -> None:
        self._timeouts = settings.timeouts
        self._chosen = settings.firecracker_dir
        self._place = Installation()
        if os.geteuid() == 0:
            binaries = binaries_in_use(self._place, self._chosen)
            self._command = [*_program.PYTHON, "deskfleet.sandbox.keeper", self.name]
            self._environment = _program.environment() | {BINARIES_VARIABLE: str(binaries)}
        else:
            self._command = self._place.through_sudo
            self._environment = {"PATH": os.defpath}

    def inspect(self) -> list[Finding]:
        return inspect_host(self._place, self._chosen)

    async def prepare(self, image: Image) -> None:
        for finding in await asyncio.to_thread(self.inspect):
            if not finding.ok:
                raise HostError(finding.detail, finding.cure)
        await asyncio.to_thread(image.machine)
        await asyncio.to_thread(load_client)

    async def boot(self, image: Image, shape: Shape) -> Sandbox:
        machine = await asyncio.to_thread(image.machine)
        async with booting(
            self._command,
            environment=self._environment,
            fields=shape.model_dump(include={"vcpus", "memory_mib", "scratch_mib"}),
            files={"kernel": machine.kernel, "initrd": machine.initrd, "disk": machine.disk},
            timeouts=self._timeouts,
        ) as keeper:
            with ExitStack() as unless_booted:
                listener = socket.socket(fileno=keeper.take("listener"))
                unless_booted.enter_context(listener)
                agent = unless_booted.enter_context(await self._reach_agent(keeper, shape))
                desktop = await Desktop.connect(agent, self._timeouts)
                unless_booted.pop_all()
            return Sandbox(desktop, listener, keeper)

    async def _reach_agent(self, keeper: Keeper, shape: Shape) -> socket.socket:
        seconds, sockets = self._timeouts.boot, keeper.take(SOCKETS)
        ended = asyncio.create_task(keeper.ended())
        try:
            async with asyncio.timeout(seconds):
                return await start_machine(sockets, shape, ended, seconds)
        except TimeoutError:
            raise SandboxError(
                f"The guest's agent did not answer within {seconds:g} s.",
                "On a slow host, raise `timeouts.boot` in config.yaml.",
            ) from None
        finally:
            ended.cancel()
            os.close(sockets)
