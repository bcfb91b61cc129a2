"""The registered hosts, joined with what the workers say of themselves."""

from dataclasses import dataclass

from deskfleet.store import Host, Store, Worker


@dataclass(frozen=True)
class Member:
    name: str
    destination: str | None
    """None for a worker that was started by hand."""
    state: str
    note: str | None = None
    version: str | None = None
    running: int = 0
    slots: int | None = None
    seen: float | None = None


def roster(store: Store) -> list[Member]:
    hosts = {host.name: host for host in store.hosts.listed()}
    workers = {worker.name: worker for worker in store.workers.listed()}
    return [_member(name, hosts.get(name), workers.get(name)) for name in sorted(hosts | workers)]


def _member(name: str, host: Host | None, worker: Worker | None) -> Member:
    destination = host.destination if host else None
    if worker is None:
        return Member(name, destination, "new", "Its worker has never joined.")
    return Member(
        name=name,
        destination=destination,
        state=_state(worker),
        note=worker.unfit,
        version=worker.version,
        running=worker.running,
        slots=worker.slots,
        seen=worker.seen,
    )


def _state(worker: Worker) -> str:
    if worker.draining:
        return "draining" if worker.alive else "drained"
    if not worker.alive:
        return "down"
    return "unfit" if worker.unfit else "up"
