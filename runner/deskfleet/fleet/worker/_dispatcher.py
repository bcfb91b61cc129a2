"""The scheduler's dispatcher on a worker, which claims under a lease and unpacks files first."""

from deskfleet.errors import DeskfleetError, HostError
from deskfleet.fleet import bundles
from deskfleet.fleet.worker._lease import WorkerLease
from deskfleet.manifest import Resources, Task
from deskfleet.scheduler.admission import AdmissionControl, measure_host
from deskfleet.scheduler.dispatcher import Assignment, Blocker, Dispatcher
from deskfleet.settings import Settings
from deskfleet.store import AccountClaim, Holder, Run, Store


class UnpackError(HostError):
    """A task's files cannot be put on this host."""


class WorkerDispatcher(Dispatcher):
    """Chooses tasks by the rules of `Dispatcher`. Its methods block."""

    def __init__(
        self, store: Store, settings: Settings, admission: AdmissionControl, lease: WorkerLease
    ) -> None:
        super().__init__(store, settings, admission)
        self._lease = lease
        self._last_size = Resources()

    def has_capacity(self) -> bool:
        """Whether the host could take a sandbox as large as the last one that was asked for."""
        if not self._lease.accepting:
            return False
        host = measure_host(self._settings.home)
        if host.is_disk_full(self._settings.admission):
            return False
        return self._admission.fits(self._last_size, host)

    def claim_next_task(self, batch: str) -> Assignment | Blocker | None:
        """A worker never queues for room, since another host may have some."""
        try:
            return super().claim_next_task(batch) if self._lease.accepting else None
        finally:
            self._admission.stop_waiting()

    def load_task(self, run: Run) -> Task:
        task = super().load_task(run)
        try:
            task = bundles.unpack(task, self._store, self._settings)
        except HostError as error:
            raise UnpackError(error.cause) from None
        self._last_size = task.sandbox
        return task

    def claim(self, run: Run, account: AccountClaim | None, *, past_breaker: bool) -> Run | None:
        if not (worker := self._lease.accepting):
            return None
        try:
            return self._store.queue.claim(
                run.batch, run.position, worker, past_breaker=past_breaker, account=account
            )
        except DeskfleetError:
            self._lease.give_up("it could not tell whether it had claimed a run")
            return None

    def holder(self, batch: str) -> Holder:
        return Holder.of(batch, row.lease if (row := self._lease.row) else None)

    def count_workers(self) -> int:
        return max(1, sum(w.alive and not w.draining for w in self._store.workers.list_all()))
