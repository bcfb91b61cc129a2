"""Firecracker's API through `firecracker-python`, of which only the `Api` class is safe to use."""

import asyncio
import importlib
import importlib.util
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import Any

from deskfleet.errors import SandboxError
from deskfleet.sandbox.firecracker._sockets import path_of

_importing = threading.Lock()


def load_client() -> Any:
    """The module `firecracker.api`, without running its package's `__init__`.

    That would load Docker, SSH and netlink clients, extend `sys.path`, print on stdout
    and create folders under /var/lib.
    """
    with _importing:
        if "firecracker" not in sys.modules and (spec := importlib.util.find_spec("firecracker")):
            sys.modules["firecracker"] = importlib.util.module_from_spec(spec)
        return importlib.import_module("firecracker.api")


async def call_api(pinned: int, timeout: float, calls: Callable[[Any], object]) -> None:
    """Give `calls` an `Api` on this socket, in a thread. A failure becomes SandboxError.

    The thread outlives a cancellation, so it has a descriptor of its own: the caller's number
    might by then be another VM's.
    """
    own = os.dup(pinned)
    pool = ThreadPoolExecutor(1)
    work = pool.submit(_call, path_of(own), timeout, calls)
    work.add_done_callback(lambda _: os.close(own))
    pool.shutdown(wait=False)
    await asyncio.wrap_future(work)


def _call(path: str, timeout: float, calls: Callable[[Any], object]) -> None:
    client = load_client()
    with closing(client.Api(path)) as api:
        api.session.trust_env = False  # Otherwise http_proxy makes every call fail.
        api.session.mount("http://", client.UnixAdapter(timeout=timeout, max_retries=0))
        api.session.request = partial(api.session.request, timeout=timeout)
        try:
            calls(api)
        except client.APIError as error:
            raise SandboxError(f"Firecracker did not accept a request: {error}") from None
