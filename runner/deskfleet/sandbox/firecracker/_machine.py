"""From a Firecracker that waits in its jail to a running guest, and a connection to its agent."""

import asyncio
import os
import socket
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, TypeVar

from deskfleet.errors import SandboxError
from deskfleet.manifest import Shape
from deskfleet.sandbox.firecracker._api import call_api
from deskfleet.sandbox.firecracker._sockets import dial, pin
from deskfleet.sandbox.image import BOOT_ARGS
from deskfleet.sandbox.keeper._firecracker import API_SOCKET, SOCKETS, VSOCK_SOCKET
from deskfleet_guest.protocol import VSOCK_PORT
from deskfleet_network.namespace import GUEST_MAC, TAP

_T = TypeVar("_T")
_FIRST_PAUSE, _LONGEST_PAUSE = 0.005, 0.5


def _per_second(mib: int, operations: int) -> dict[str, dict[str, int]]:
    return {
        "bandwidth": {"size": mib << 20, "refill_time": 1000},
        "ops": {"size": operations, "refill_time": 1000},
    }


# Far above what a desktop needs, and far below what would starve its neighbours.
_ROOT_LIMIT = _per_second(mib=1024, operations=50_000)
_SCRATCH_LIMIT = _per_second(mib=200, operations=10_000)
_NETWORK_LIMIT = _per_second(mib=64, operations=50_000)


async def start_machine(
    sockets: int, shape: Shape, ended: asyncio.Future[str], timeout: float
) -> socket.socket:
    """Goes on until the agent answers or the sandbox has `ended`, so the caller bounds it."""
    with ExitStack() as pinned:
        api = await _until(partial(pin, sockets, API_SOCKET), ended)
        pinned.callback(os.close, api)
        await call_api(api, timeout, partial(_configure, shape=shape))
        vsock = await _until(partial(pin, sockets, VSOCK_SOCKET), ended)
        pinned.callback(os.close, vsock)
        await call_api(api, timeout, lambda api: api.actions.put(action_type="InstanceStart"))
        return await _until(partial(dial, vsock, VSOCK_PORT), ended)


async def _until(attempt: Callable[[], Awaitable[_T | None]], ended: asyncio.Future[str]) -> _T:
    """Nothing announces that a socket listens, so try, ever less often."""
    pause = _FIRST_PAUSE
    while (result := await attempt()) is None:
        if ended.done():
            raise SandboxError(ended.result())
        await asyncio.sleep(pause)
        pause = min(pause * 1.05, _LONGEST_PAUSE)
    return result


def _configure(api: Any, shape: Shape) -> None:
    """Only fields that Firecracker 1.12.1 knows. Paths are the jail's."""
    api.machine_config.put(vcpu_count=shape.vcpus, mem_size_mib=shape.memory_mib)
    api.boot.put(kernel_image_path="kernel", initrd_path="initrd", boot_args=BOOT_ARGS)
    for name, limit in (("disk", _ROOT_LIMIT), ("scratch", _SCRATCH_LIMIT)):  # vda, vdb
        api.drive.put(
            drive_id=name,
            path_on_host=name,
            is_root_device=False,  # the initrd mounts it
            is_read_only=name == "disk",
            rate_limiter=limit,
        )
    api.network.put(
        iface_id="eth0",
        host_dev_name=TAP,
        guest_mac=GUEST_MAC,
        rx_rate_limiter=_NETWORK_LIMIT,
        tx_rate_limiter=_NETWORK_LIMIT,
    )
    api.vsock.put(guest_cid=3, uds_path=f"{SOCKETS}/{VSOCK_SOCKET}")
