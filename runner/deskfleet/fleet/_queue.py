"""Which run of a batch may start now, or why none may."""

from dataclasses import dataclass
from typing import Self

from deskfleet.fleet._locks import Lock
from deskfleet.fleet._room import Room
from deskfleet.fleet.capacity import Host, measure
from deskfleet.manifest import Task
from deskfleet.settings import Settings
from deskfleet.store import EVERYTHING, Hold, Run, Store


@dataclass(frozen=True)
class Start:
    """A claimed run, which has its room and its lock."""

    run: Run
    task: Task
    lock: Lock | None


@dataclass(frozen=True)
class Wait:
    """For something that another run will give back."""

    what: str


@dataclass(frozen=True)
class Held:
    """Until a person does something."""

    reason: str
    cure: str

    @classmethod
    def by(cls, hold: Hold) -> Self:
        which = "--all" if hold.target == EVERYTHING else f"--batch {hold.target}"
        return cls(str(hold), f"`deskfleet unpause {which}` lets it go on.")


class Queue:
    """Its methods block."""

    def __init__(self, store: Store, settings: Settings, batch: str, room: Room) -> None:
        self._store = store
        self._settings = settings
        self._batch = batch
        self._room = room

    def next(self) -> Start | Wait | Held | None:
        """None when nothing is queued. A task whose lock is taken is passed over."""
        host = measure(self._settings.home)
        taken: list[str] = []
        held = None
        while run := self._store.batches.first_queued(self._batch, without_locks=taken):
            if held := self._held(host):
                break
            task = self._store.batches.task_of(run)
            lock = Lock(self._settings.home, "task", task.lock) if task.lock else None
            if task.lock and lock and (self._store.runs.locked_elsewhere(run) or not lock.take()):
                taken.append(task.lock)
            elif outcome := self._start(Start(run, task, lock), host):
                return outcome
        self._room.leave_line()
        return held or (Wait("a lock that another task holds") if taken else None)

    def done(self, start: Start, *, wants_more: bool) -> None:
        if start.lock:
            start.lock.release()
        self._room.give_back(start.run.id, wants_more=wants_more)

    def _start(self, wanted: Start, host: Host) -> Start | Wait | None:
        """None if the run was killed in the meantime."""
        run = None
        try:
            if lacking := self._room.take(wanted.run.id, wanted.task.sandbox, host):
                return Wait(lacking)
            if run := self._store.runs.claim(self._batch, wanted.run.id):
                return Start(run, wanted.task, wanted.lock)
            self._room.give_back(wanted.run.id)
            return None
        finally:
            if wanted.lock and not run:
                wanted.lock.release()

    def _held(self, host: Host) -> Held | None:
        if hold := self._store.holds.on(EVERYTHING, self._batch):
            return Held.by(hold)
        if host.is_full(self._settings.admission):
            spare = self._settings.admission.spare_disk_mib
            cure = f"It goes on when {self._settings.home} has {spare:,} MiB free."
            return Held("paused because the disk is full", cure)
        return None
