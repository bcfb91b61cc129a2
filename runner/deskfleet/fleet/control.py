"""The kill switch. It imports little, so that it starts quickly."""

import os
import pwd
import socket
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

from deskfleet.errors import HostError
from deskfleet.fleet._keepers import listed_keepers
from deskfleet.sandbox.keeper_client import kill_sandbox
from deskfleet.settings import Settings
from deskfleet.store import EVERYTHING, KillOrder, Run, Store, this_machine

_AT_ONCE = 32
_RECORD_SECONDS = 0.5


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
    by: str | None = None,
) -> list[Run]:
    """Stop a run, a batch, or with neither everything; returns what was still unfinished.

    The order is recorded first, so that a runner knows why its sandbox died. The keepers are then
    told directly, which works even if the runner is wedged. Killing everything also holds every
    queue, or the next batch from cron would carry on with the harm.
    """
    who = by or operator()

    def record() -> list[Run]:
        if not (run or batch):
            store.holds.put(EVERYTHING, who, f"kill --all ({why})" if why else "kill --all")
        return store.runs.order_kill(KillOrder(who, why), run=run, batch=batch)

    with ThreadPoolExecutor(1) as pool:
        order = pool.submit(record)
        if wait([order], _RECORD_SECONDS).not_done or order.exception():
            # A runner that froze in a transaction, or a full disk, must not delay the kill.
            live = store.runs.listed()
            _destroy(
                [r for r in live if run in (None, r.id) and batch in (None, r.batch)], settings
            )
    try:
        runs = order.result()
    except HostError as error:
        cause = f"The sandboxes are destroyed, but queued runs may still start. {error.cause}"
        raise HostError(cause, error.cure) from None
    _destroy(runs, settings)
    if afar := [each for each in runs if each.keeper and each.machine != this_machine()]:
        from deskfleet.fleet.hosts import enforce_kill  # the ordinary kill does without it

        enforce_kill(store, settings, afar)
    return runs


def close_unattended(store: Store, settings: Settings) -> None:
    """End the submitted batches that are killed or overdue, if no worker is there to do it."""
    if store.shared and store.submissions.open():
        if any(worker.alive for worker in store.workers.listed()):
            return
        from deskfleet.fleet.temporal import close_those_over

        close_those_over(store, settings)


@contextmanager
def even_without_database(settings: Settings) -> Iterator[None]:
    """If the block cannot kill everything, this home's workers still lose their sandboxes."""
    try:
        yield
    except HostError as error:
        if not (count := _tell(listed_keepers(settings.home), settings)):
            raise
        done = f"Sandboxes of this home's workers destroyed: {count}. Other runs may go on."
        raise HostError(f"{done} {error.cause}", error.cure) from None


def _destroy(runs: list[Run], settings: Settings) -> None:
    """Other hosts read the order."""
    _tell([run.keeper for run in runs if run.keeper and run.machine == this_machine()], settings)


def _tell(keepers: Iterable[str], settings: Settings) -> int:
    """How many were alive. Every keeper is told before any failure is raised."""
    timeout = settings.timeouts.teardown
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        kills = [pool.submit(kill_sandbox, keeper, timeout) for keeper in keepers]
    return [each.result() for each in kills].count(True)
