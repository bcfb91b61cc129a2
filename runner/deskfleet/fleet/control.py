"""The kill switch. It imports little, so that it starts quickly."""

import os
import pwd
import socket
from concurrent.futures import ThreadPoolExecutor

from deskfleet.sandbox.keeper_client import kill_sandbox
from deskfleet.settings import Settings
from deskfleet.store import KillOrder, Run, Store

_AT_ONCE = 32


def operator() -> str:
    """Who is running this command, for the record."""
    try:
        user = pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        user = f"uid {os.getuid()}"
    return f"{os.environ.get('SUDO_USER', user)}@{socket.gethostname()}"


def kill(
    store: Store,
    settings: Settings,
    why: str | None,
    *,
    run: str | None = None,
    batch: str | None = None,
) -> list[Run]:
    """Stop a run, a batch, or with neither everything; returns what was still unfinished.

    The order is recorded first, so that a runner knows why its sandbox died. The keepers are then
    told directly, which works even if the runner is wedged.
    """
    runs = store.runs.order_kill(KillOrder(operator(), why), run=run, batch=batch)
    keepers = [run.keeper for run in runs if run.keeper]
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(lambda keeper: kill_sandbox(keeper, settings.timeouts.teardown), keepers))
    return runs
