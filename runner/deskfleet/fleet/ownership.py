"""Which batches have a living runner. The kernel drops a dead one's lock, whatever killed it."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from deskfleet.errors import EvidenceError, HostError
from deskfleet.evidence import batch_folder, close_crashed
from deskfleet.store import Run, Store

_DIED = "its runner died"


@contextmanager
def owning(home: Path, batch: str) -> Iterator[bool]:
    """Holds the batch for the block. Yields False if another process does."""
    folder = batch_folder(home, batch)
    try:
        folder.parent.mkdir(0o700, exist_ok=True)
        folder.mkdir(0o700, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise HostError(
            f"{folder} cannot be used: {error.strerror}.",
            "Point DESKFLEET_HOME at a folder that you may write to.",
        ) from None
    try:
        yield _lock(descriptor)
    finally:
        os.close(descriptor)


def _lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def is_foreign(store: Store, home: Path, batch: str) -> bool:
    """Whether the batch is another home's. Its lock is there, so here it would only seem dead."""
    return store.shared and not batch_folder(home, batch).is_dir()


def reclaim(store: Store, home: Path) -> None:
    """Close the batches of dead runners. Their keepers have already destroyed the sandboxes."""
    for batch in store.batches.unfinished():
        if is_foreign(store, home, batch.id):
            continue
        with owning(home, batch.id) as orphaned:
            if orphaned:
                for run in store.runs.running(batch.id):
                    _recover(store, home, run)
                store.batches.close(batch.id, _DIED)


def _recover(store: Store, home: Path, run: Run) -> None:
    order = run.kill_order
    status, reason = ("killed", str(order)) if order else ("interrupted", _DIED)
    told = reason
    if unknown := _unknown_writes(store, run):
        status, told = "unknown", " ".join([f"{reason}, and a write is unsettled:", *unknown])
    try:
        head = close_crashed(home, run.batch, run.id, run.audit_head, status=status, reason=reason)
    except EvidenceError as error:
        head, told = run.audit_head, f"{told}, and its log was not signed: {error.cause}"
    cost = run.cost_usd if run.tokens else 0.0  # unset, if it died before its first report
    store.runs.finish(run.id, status=status, reason=told, audit_head=head, cost_usd=cost)


def _unknown_writes(store: Store, run: Run) -> tuple[str, ...]:
    from deskfleet.writes import unknown_writes  # slow to import, and needed only after a crash

    return unknown_writes(store.batches.task_of(run), store, run.id)
