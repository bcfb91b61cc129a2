"""Temporal's development server, on a free port of loopback."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor

from temporalio.testing import WorkflowEnvironment

_ONE_PARTITION = [
    f"--dynamic-config-value=matching.numTaskqueue{way}Partitions=1" for way in ("Read", "Write")
]
"""As docs/reference/fleet.md has it: priorities hold only within a partition."""


class TemporalServer:
    """DESKFLEET_TEST_TEMPORAL names the `temporal` program. Without it the SDK downloads one."""

    def __init__(self, ip="127.0.0.1"):
        self._ip = ip

    def __enter__(self):
        self._environment = _finished(
            WorkflowEnvironment.start_local(
                ip=self._ip,
                dev_server_existing_path=os.environ.get("DESKFLEET_TEST_TEMPORAL"),
                dev_server_extra_args=_ONE_PARTITION,
                dev_server_log_level="never",
            )
        )
        self.address = self._environment.client.service_client.config.target_host
        self.port = int(self.address.rpartition(":")[2])
        return self

    def __exit__(self, *_):
        _finished(self._environment.shutdown())


def _finished(work):
    """In a thread, since the caller's may have a loop already."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, work).result()
