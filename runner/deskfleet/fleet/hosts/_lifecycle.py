"""Bringing a host's worker up to date, and taking it out of service."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from deskfleet.errors import HostError, InputError
from deskfleet.fleet.hosts import _steps
from deskfleet.fleet.hosts._remote import Progress, connect
from deskfleet.fleet.hosts._service import Service, service_of, unit_text
from deskfleet.fleet.hosts._site import Site
from deskfleet.fleet.hosts._steps import Release
from deskfleet.settings import Settings
from deskfleet.store import Host, Store

_STARTED = "started"
"""Holds a digest of everything that the worker was last started with."""
_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Caretaker:
    store: Store
    settings: Settings
    progress: Progress

    def sync(self, host: Host, release: Release) -> bool:
        """False if nothing had to change."""
        with self._visit(host) as (site, service):
            site.ask("claim")
            config = _steps.config_for(site, self.settings)
            inputs = [release.wheel.digest, release.image.digest, config, unit_text(host)]
            inputs.append(site.ask("environment_digest"))
            wanted = hashlib.sha256("\0".join(inputs).encode()).hexdigest()
            current = site.read(_STARTED) == wanted and service.running() and self._serving(host)
            if not current:
                self._wind_down(host, service)
                site.ask("discard", _STARTED)
                _steps.install(site, release.wheel, self.progress)
                site.write(_steps.CONFIG, config.encode())
            _steps.examine(site, self.progress)
            _steps.copy_image(site, release.image, self.progress)
            if not current:
                site.write(_STARTED, wanted.encode())
                self._start(host, service)
            return not current

    def remove(self, name: str, *, force: bool) -> None:
        """Evidence stays on the host. The settings go, since they hold the database's password."""
        host = self.store.hosts.named(name)
        if not force:
            self._refuse_if_busy(name)
        self.store.workers.drain(name)
        if not force:
            self._refuse_if_busy(name)  # It may have taken a run just before it was drained.
        if host:
            try:
                self._clear(host)
            except HostError as error:
                if not force:
                    cure = f"{error.cure or ''} To forget the host anyway, add --force."
                    raise HostError(error.cause, cure.strip()) from None
                self.progress(f"{error.cause} Its worker may still be running there.")
            self.store.hosts.remove(name)
        if self.store.workers.get(name) and not self.store.workers.remove(name):
            self.progress(
                "Its worker is drained, and is listed until it is removed once it is down"
            )

    def _clear(self, host: Host) -> None:
        with self._visit(host) as (site, service):
            service.stop()
            service.uninstall()
            site.ask("discard", _steps.CONFIG)

    @contextmanager
    def _visit(self, host: Host) -> Iterator[tuple[Site, Service]]:
        with connect(host.destination, self.settings) as remote:
            site = Site(host, remote)
            yield site, service_of(site, self.settings.timeouts.teardown, self.progress)

    def _live_runs(self, name: str) -> int:
        worker = self.store.workers.get(name)
        return worker.running if worker and worker.alive else 0

    def _serving(self, host: Host) -> bool:
        worker = self.store.workers.get(host.name)
        return bool(worker and worker.alive and not worker.draining)

    def _refuse_if_busy(self, name: str) -> None:
        if count := self._live_runs(name):
            raise InputError(
                f"{name} still has live runs: {count}.",
                f"Run `deskfleet hosts drain {name} --wait`, or hand them to others with --force.",
            )

    def _wind_down(self, host: Host, service: Service) -> None:
        """A drained worker exits by itself. One that lingers with nothing to do is stopped."""
        if not service.running():
            return
        self.progress(f"Draining. Live runs: {self._live_runs(host.name)}")
        self.store.workers.drain(host.name)
        busy_at = time.monotonic()
        while service.running() and time.monotonic() < busy_at + self.settings.timeouts.teardown:
            if self._live_runs(host.name):
                busy_at = time.monotonic()
            time.sleep(_POLL_SECONDS)
        service.stop()

    def _start(self, host: Host, service: Service) -> None:
        """The wait allows for the lease of a crashed forerunner to lapse."""
        self.progress("Starting the worker")
        before = self.store.workers.get(host.name)
        service.start()
        deadline = time.monotonic() + self.settings.fleet.lease + self.settings.timeouts.boot
        while service.running() and time.monotonic() < deadline:
            worker = self.store.workers.get(host.name)
            if worker and worker.alive and not (before and before.lease == worker.lease):
                return
            time.sleep(_POLL_SECONDS)
        raise HostError(
            f"The worker on {host.destination} has not joined. It said:\n{service.log()}",
            f"Mend that, then run `deskfleet hosts sync {host.name}`.",
        )
