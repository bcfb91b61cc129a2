"""Runs jobs' batches in the server's own process, and resumes those that a restart cut short."""

import logging
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial

from deskfleet.errors import DeskfleetError
from deskfleet.scheduler.background import BackgroundBatches
from deskfleet.scheduler.preflight import BatchPlan, prepare
from deskfleet.scheduler.results import BatchOutcome
from deskfleet.scheduler.resume import ResumeFilter, plan_resume
from deskfleet.settings import Settings
from deskfleet.store import Batch, Job, JobBatch, Store

_CUT_SHORT = ("queued", "interrupted", "unknown")

_log = logging.getLogger(__name__)


class LocalJobBatches:
    """The jobs' batches that run without a fleet.

    Each is marked as running until it ends by itself or is killed. A mark on a batch that has
    ended therefore means that its server stopped.
    """

    def __init__(self, store: Store, settings: Settings, background: BackgroundBatches) -> None:
        self._store = store
        self._settings = settings
        self._background = background

    def start(self, plan: BatchPlan, job: Job) -> str:
        """Stores a new or redone batch, which runs after the job's earlier ones. Returns its id."""
        since = self._store.now()
        thread = self._background.start_thread(plan, job.parallel, queue=job.name)
        batch = thread.stored.result()
        self._store.jobs.mark_running(batch, since)
        thread.ended.add_done_callback(partial(self._on_end, batch, since))
        return batch

    def resume_interrupted(self) -> None:
        """Resumes what this home's last server left, oldest first, as `deskfleet resume` would."""
        for origin, batch in self._store.jobs.interrupted(self._store.home):
            try:
                self._resume(origin, batch)
            except DeskfleetError as error:
                _log.error("Error: batch %s cannot go on. %s", batch.id, error)
            self._store.jobs.unmark_running(batch.id, origin.running_since)

    def unmark_paused(self) -> None:
        """Call it before the server stops, since that lifts the pauses on its batches."""
        with suppress(DeskfleetError):  # without the database, no pause is lifted either
            for pause in self._store.pauses.active():
                self._store.jobs.unmark_running(pause.target)

    def _resume(self, origin: JobBatch, batch: Batch) -> None:
        """A resume would lift a batch's pause and restart its deadline, so a person must do it."""
        store, settings = self._store, self._settings
        if batch.storing or batch.killed_at or batch.deadline or store.pauses.on(batch.id):
            return
        tasks = {
            run.task
            for run in store.runs.latest(batch.id)
            if run.status in _CUT_SHORT and (run.ended or 0) >= (origin.running_since or 0)
            if not (run.corrected_by or run.killed_by)
        }
        if tasks:
            resumes = plan_resume(store, settings, batch.id, ResumeFilter(_CUT_SHORT, tasks=tasks))
            plan = prepare(resumes.manifest, batch.backend, settings, _log.info)
            plan = replace(plan, dry_run=batch.dry_run, resumes=resumes)
            self.start(plan, store.jobs.version(origin.version))

    def _on_end(self, batch: str, since: float, ended: Future[BatchOutcome]) -> None:
        if ended.exception() or not ended.result().interrupted:
            self._store.jobs.unmark_running(batch, since)
