"""Decides whether this worker can run a batch. It refuses whatever `run` would refuse here."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from deskfleet import __version__
from deskfleet.errors import DeskfleetError
from deskfleet.fleet import bundles
from deskfleet.fleet.submitted_batch import SubmittedBatch
from deskfleet.fleet.temporal import SubmissionId
from deskfleet.logins import check_kept
from deskfleet.manifest import Manifest, Task, logins_of, with_sign_ins
from deskfleet.sandbox.base import Backend
from deskfleet.sandbox.image import Image
from deskfleet.scheduler.preflight import BatchPlan, check_host, ready_image
from deskfleet.settings import Settings
from deskfleet.store import Store

_log = logging.getLogger(__name__)


class WorkerPreflight:
    """Holds a plan or a refusal for each submitted batch.

    Either stands until the batch is resumed, or the worker joins again or has disk space again.
    """

    def __init__(
        self,
        name: str,
        backend: Backend,
        store: Store,
        settings: Settings,
        notify: Callable[[str], None],
    ) -> None:
        self._name = name
        self._backend = backend
        self._store = store
        self._settings = settings
        self._notify = notify
        self._checks: dict[SubmissionId, asyncio.Task[BatchPlan | None]] = {}
        self.refused: dict[SubmissionId, str] = {}

    @property
    def plans(self) -> dict[str, BatchPlan]:
        """The plans that are ready, by batch."""
        return {
            id_.batch: plan
            for id_, check in self._checks.items()
            if check.done() and not check.cancelled() and not check.exception()
            if id_ not in self.refused and (plan := check.result())
        }

    async def plan(self, submitted: SubmittedBatch) -> BatchPlan | None:
        """None if the batch is refused. The first call takes minutes if an image must be built."""
        id_ = submitted.id
        if id_ in self.refused:
            return None
        if id_ not in self._checks:
            self._checks[id_] = asyncio.create_task(self._plan_or_refuse(submitted))
        try:
            return await asyncio.shield(self._checks[id_])
        except DeskfleetError:  # of the database, so nothing is decided yet
            self._checks.pop(id_, None)
            raise

    async def refuse_if_incompatible(
        self, submitted: SubmittedBatch, host_problem: str | None
    ) -> None:
        """Refuses a batch of which this worker would never be offered a slot, or ask for one."""
        batch, backend = submitted.batch, self._backend.name
        if submitted.id in self.refused:
            return
        if batch.version != __version__:
            await self.refuse(submitted, f"It is deskfleet {__version__}, not {batch.version}.")
        elif batch.backend != backend:
            await self.refuse(submitted, f"It has the {backend} backend, not {batch.backend}.")
        elif host_problem:
            await self.refuse(submitted, host_problem)

    async def refuse(self, submitted: SubmittedBatch, why: str) -> None:
        """Records the refusal in the database too, so that a batch which all refuse is paused."""
        batch = submitted.batch.id
        await asyncio.to_thread(self._store.submissions.refuse, batch, self._name, why)
        self.refused[submitted.id] = f"It cannot run batch {batch}. {why}"

    def keep_only(self, ids: set[SubmissionId]) -> None:
        self._checks = {id_: check for id_, check in self._checks.items() if id_ in ids}
        self.refused = {id_: why for id_, why in self.refused.items() if id_ in ids}

    async def forget_all(self) -> None:
        await asyncio.to_thread(self._store.submissions.forget_refusals, self._name)
        self.keep_only(set())

    async def _plan_or_refuse(self, submitted: SubmittedBatch) -> BatchPlan | None:
        try:
            return await self._make_plan(submitted)
        except DeskfleetError:
            raise
        except Exception as error:
            _log.exception("A fault in deskfleet")
            await self.refuse(submitted, f"A fault in deskfleet ({type(error).__name__}).")
            return None

    async def _make_plan(self, submitted: SubmittedBatch) -> BatchPlan | None:
        """Checks a slice of tasks at a time, so that a large batch takes no more memory.

        A failure to read them is no refusal. Images come last, since a build takes minutes.
        """
        batch = submitted.batch
        manifest = Manifest(Path(batch.manifest), (), submitted.spec)
        by_image: dict[str, Task] = {}
        last = None
        while tasks := await asyncio.to_thread(self._store.batches.tasks_left, batch.id, last):
            async with self._refusing_on_error(submitted):
                await asyncio.to_thread(self._check, replace(manifest, tasks=tasks))
            if submitted.id in self.refused:
                return None
            by_image |= {task.image.name: task for task in with_sign_ins(tasks)}
            last = tasks[-1]
        async with self._refusing_on_error(submitted):
            images = await asyncio.to_thread(self._ready_images, by_image)
            return BatchPlan(manifest, self._backend, images, batch.dry_run)
        return None

    @asynccontextmanager
    async def _refusing_on_error(self, submitted: SubmittedBatch) -> AsyncIterator[None]:
        try:
            yield
        except DeskfleetError as error:
            await self.refuse(submitted, " ".join(str(error).splitlines()))

    def _check(self, manifest: Manifest) -> None:
        check_host(manifest, self._settings)
        for login in logins_of(manifest.tasks):
            check_kept(login, self._settings)

    def _ready_images(self, by_image: dict[str, Task]) -> dict[str, Image]:
        store, settings = self._store, self._settings
        return {
            name: ready_image(
                bundles.unpack(task, store, settings).image, self._backend, settings, self._notify
            )
            for name, task in by_image.items()
        }
