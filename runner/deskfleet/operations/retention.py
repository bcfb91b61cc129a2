"""Retention: erases the texts and files of runs that have been kept for long enough.

Each sweep first recovers from crashes, since only a run that has ended can expire.
"""

import logging
import math
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path

from deskfleet.errors import EvidenceError
from deskfleet.evidence import (
    approvals_with_screenshots,
    expire_run_files,
    read_report_stamps,
    remove_fetched_copy,
    shred_approval_screenshots,
    shred_report,
)
from deskfleet.operations import kill_file
from deskfleet.operations.recovery import backfill_logs, own_batch, recover_dead_runners
from deskfleet.settings import Settings
from deskfleet.store import Run, Store
from deskfleet.store.kept_sessions import KeptSessions

_SWEEP_SECONDS = 2
"""How long a sweep may delay the command that it is part of."""
_GRACE_SECONDS = 60
"""How long after its end another host may still be reading a batch's results."""

_log = logging.getLogger(__name__)


@dataclass
class SweepResult:
    """What a sweep has erased, and what it could not."""

    runs: int = 0
    frames: int = 0
    problems: list[str] = field(default_factory=list)


def sweep(store: Store, settings: Settings) -> None:
    """The brief sweep that commands do on their way. It leaves a large backlog for later."""
    _recover(store, settings.home)
    with suppress(OSError):  # an expired session is never used, and `gc` reports the error
        KeptSessions(settings.home).delete_expired()
    store.runs.set_expiry(settings.retention_days)
    deadline = time.monotonic() + _SWEEP_SECONDS
    result = _Sweep(store, settings.home, deadline, _GRACE_SECONDS).run()
    if expire_bundles(store, settings) or result.runs:
        _purge(store, result)
    if result.problems:
        _log.warning("Warning: expired evidence remains. %s", result.problems[0])


def collect_garbage(store: Store, settings: Settings) -> SweepResult:
    """The full sweep of `gc`: erases everything that is due by the current settings."""
    _recover(store, settings.home)
    KeptSessions(settings.home).delete_expired()
    if store.shared:
        store.logs.set_retention(store.home, settings.retention_days)
    store.runs.set_expiry(settings.retention_days, anew=True)
    result = _Sweep(store, settings.home, deadline=math.inf, grace=0).run()
    expire_bundles(store, settings)
    _purge(store, result)
    return result


def unpacked_bundles_folder(home: Path) -> Path:
    """Where a worker unpacks the files of submitted tasks, with one folder for each digest."""
    return home / "luggage"


def expire_bundles(store: Store, settings: Settings) -> int:
    """Deletes the files of expired batches, from the database and this home. Counts the blobs."""
    deleted = store.blobs.expire()
    for folder in unpacked_bundles_folder(settings.home).glob("*"):
        if not store.blobs.has(folder.name):
            shutil.rmtree(folder, ignore_errors=True)  # the next sweep tries again
    return deleted


def erase_stale_attachments(store: Store, home: Path) -> None:
    """Erases the text and screen of approvals that no longer wait, whichever host answered them."""
    if store.attachments.erase():
        store.runs.purge()
    if with_screenshots := approvals_with_screenshots(home):
        shred_approval_screenshots(
            home, with_screenshots - {each.id for each in store.approvals.waiting()}
        )


def _recover(store: Store, home: Path) -> None:
    kill_file.record_pending(store, home)
    store.runs.finish_kill([batch for batch in store.batches.unfinished() if batch.killed_at])
    recover_dead_runners(store, home)
    store.batches.close_half_stored()
    erase_stale_attachments(store, home)
    if store.shared:
        backfill_logs(store, home)


@dataclass
class _Sweep:
    """One pass. Any host erases the texts that are due, but each removes only its own files."""

    store: Store
    home: Path
    deadline: float
    grace: float
    _result: SweepResult = field(default_factory=SweepResult)
    _cleared: set[str] = field(default_factory=set)
    _batches: set[str] = field(default_factory=set)

    def run(self) -> SweepResult:
        store = self.store
        if store.shared:
            home = store.home
            self._expire(
                store.logs.overdue(home),
                self._remove_held_files,
                partial(store.logs.remove_holder, home),
            )
        self._expire(store.runs.expired(), self._remove_untracked_files, store.runs.erase_texts)
        for batch, expired_when_written in read_report_stamps(self.home).items():
            if batch in self._batches or store.reports.expired_tasks(batch) != expired_when_written:
                self._remove_report(batch)
        self._result.runs = len(self._cleared)
        return self._result

    def _expire(
        self, due: Iterable[Run], remove: Callable[[Run], int], record: Callable[[list[Run]], None]
    ) -> None:
        for batch, runs in groupby(due, lambda run: run.batch):
            if time.monotonic() > self.deadline:
                break
            with self._may_expire(batch) as allowed:
                if allowed:
                    cleared = list(self._clear(runs, remove))
                    record(cleared)
                    self._cleared.update(run.id for run in cleared)
                    self._batches.add(batch)

    def _remove_report(self, batch: str) -> None:
        try:
            shred_report(self.home, batch)
        except EvidenceError as error:
            self._result.problems.append(error.cause)

    @contextmanager
    def _may_expire(self, batch: str) -> Iterator[bool]:
        """Yields False for a batch that is still open, since somebody is yet to get its results."""
        found = self.store.batches.find(batch)
        if found.home != self.store.home:  # the lock in this home says nothing of it
            yield found.ended is not None and found.ended + self.grace <= self.store.now()
        else:
            with own_batch(self.home, batch) as allowed:
                yield allowed

    def _clear(self, runs: Iterable[Run], remove: Callable[[Run], int]) -> Iterator[Run]:
        for run in runs:
            if time.monotonic() > self.deadline:
                break
            try:
                self._result.frames += remove(run)
            except EvidenceError as error:
                self._result.problems.append(error.cause)
            else:
                yield run

    def _remove_held_files(self, run: Run) -> int:
        fetched = self.store.remote_log_copy(run.id)
        return (remove_fetched_copy if fetched else expire_run_files)(self.home, run.batch, run.id)

    def _remove_untracked_files(self, run: Run) -> int:
        """For a run with no log copy in the database, and so no record of who has its files."""
        if not run.started or (self.store.shared and self.store.logs.get(run.id)):
            return 0
        return expire_run_files(self.home, run.batch, run.id)


def _purge(store: Store, result: SweepResult) -> None:
    if not store.runs.purge():
        result.problems.append("Another process holds the database open. Run `deskfleet gc` later.")
