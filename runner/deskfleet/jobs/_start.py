"""Starts a job's batch, here or on the fleet, once however often it is asked for."""

import asyncio
import hashlib
import json
import logging
from dataclasses import dataclass, replace

from deskfleet.approvals import signing_key
from deskfleet.errors import InputError
from deskfleet.fleet.remote_kill import close_unattended_batches
from deskfleet.jobs._errors import BadRequest, Busy, Conflict, JobRemoved
from deskfleet.jobs._local import LocalJobBatches
from deskfleet.jobs._rows import load_rows
from deskfleet.manifest import Manifest, RowFile
from deskfleet.scheduler.preflight import prepare
from deskfleet.settings import Settings, WebhookSettings
from deskfleet.store import Job, JobBatch, Store

MAX_OPEN_PER_JOB = 20
MAX_OPEN = 60
MAX_OPEN_TASKS = 100_000

_BUSY_CURE = "Try again when one has ended."

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class JobRequest:
    """A request to run a job on some rows."""

    job: Job
    rows: RowFile
    digest: str
    """Of the rows."""
    submitter: str
    key: str
    """The submitter's name for this request, which each repeat of it shares."""
    uploaded: bool = False
    """The rows are a person's file, which is run only once unless they say `again`."""
    again: bool = False
    dry_run: bool = False
    limit: int | None = None


@dataclass(frozen=True)
class Started:
    """The batch of a request."""

    batch: str
    tasks: int
    repeated: bool
    """An earlier copy of the request started it."""


class JobStarter:
    """Starts batches for a server. It blocks, and must be given a job's requests one at a time."""

    def __init__(self, store: Store, settings: Settings, local: LocalJobBatches) -> None:
        self._store = store
        self._settings = settings
        self._local = local

    def start(self, request: JobRequest) -> Started:
        """Raises RowsError, having started nothing, if any row is at fault."""
        job, digest = request.job, request.digest
        if started := self.earlier(job.name, request.submitter, request.key, request):
            return started
        self._check_job(request)
        if request.uploaded and not (request.dry_run or request.again):
            self._check_not_run(job, digest)
        manifest = load_rows(job, request.rows)
        manifest = replace(manifest, tasks=manifest.tasks[: request.limit])
        self._check_manifest(manifest, job)
        origin = JobBatch(
            self._store.batches.new_id(),
            job.name,
            job.version,
            request.rows.name if request.uploaded else None,
            digest,
            _request_id(job.name, request.submitter, request.key),
            announces=bool(job.webhook) and not request.dry_run,
        )
        run = self._run_here if self._settings.temporal.address is None else self._submit
        batch = run(manifest, request, origin)
        facts = {"event": "submit", "by": request.submitter, "batch": batch, "job": job.name}
        _log.info(
            "%s started %s as %s.", request.submitter, job.name, batch, extra={"facts": facts}
        )
        return Started(batch, len(manifest.tasks), repeated=False)

    def earlier(
        self, job: str, submitter: str, key: str, repeat: JobRequest | None = None
    ) -> Started | None:
        """The batch that this key has started. Raises Conflict if `repeat` asks for another."""
        origin, batch = self._store.jobs.requested(_request_id(job, submitter, key)) or (None, None)
        if origin and repeat and origin.digest != repeat.digest:
            raise _key_reused()
        if batch and repeat and batch.dry_run != repeat.dry_run:
            raise _key_reused()
        if not batch:
            return None
        if batch.storing and not batch.ended:
            raise Busy("This request's batch is still being stored.", "Send it again shortly.")
        if batch.storing:
            self._store.jobs.forget(batch.id)
            return None
        return Started(batch.id, sum(self._store.reports.summary(batch).counts.values()), True)

    def _check_job(self, request: JobRequest) -> None:
        job, counts = request.job, self._store.jobs.open_batches()
        if job.removed:
            raise JobRemoved(f"{job.name} has been removed.", "Ask whoever published it.")
        if request.dry_run and not job.can_dry_run:
            cause = f"{job.name} declares no writes, so a dry run would stop nothing."
            raise BadRequest(cause, "Whoever published it can add `writes`.")
        if counts.get(job.name, 0) >= MAX_OPEN_PER_JOB:
            raise Busy(
                f"{job.name} has {MAX_OPEN_PER_JOB} batches that have not ended.", _BUSY_CURE
            )
        if sum(counts.values()) >= MAX_OPEN:
            raise Busy(f"Jobs have {MAX_OPEN} batches that have not ended.", _BUSY_CURE)

    def _check_not_run(self, job: Job, digest: str) -> None:
        for _, batch in self._store.jobs.batches_of_rows(job.name, digest, limit=1):
            raise Conflict(
                f"{batch.submitter} has already run this file, as batch {batch.id}.",
                "Redo rows from that batch, or confirm with `again` that the file is to run anew.",
            )

    def _check_manifest(self, manifest: Manifest, job: Job) -> None:
        name, default_days = manifest.batch.name, self._settings.retention_days
        if self._store.jobs.open_tasks() + len(manifest.tasks) > MAX_OPEN_TASKS:
            cause = f"Jobs' unfinished batches would have more than {MAX_OPEN_TASKS:,} tasks."
            raise Busy(cause, _BUSY_CURE)
        kept = {task.evidence.days for task in manifest.tasks}
        if 0 in {default_days if days is None else days for days in kept}:
            cause = f"The rows of {job.name} are kept for 0 days, so nobody could read a result."
            raise InputError(cause, "Give its task `evidence: {days: 1}`, and publish it again.")
        if job.webhook:
            signing_key(WebhookSettings(url=job.webhook, secret_env=job.secret_env))
        if name and any(batch.name == name for batch in self._store.batches.unfinished()):
            raise Busy(f"{job.name} takes one batch at a time, and has one.", _BUSY_CURE)

    def _run_here(self, manifest: Manifest, request: JobRequest, origin: JobBatch) -> str:
        job = request.job
        plan = prepare(manifest, job.backend, self._settings, _log.info)
        batch = self._reserve(replace(origin, running_since=self._store.now()))
        plan = replace(plan, dry_run=request.dry_run, submitter=request.submitter, batch=batch)
        return self._local.start(plan, job)

    def _submit(self, manifest: Manifest, request: JobRequest, origin: JobBatch) -> str:
        from deskfleet.fleet import submission  # needs the `fleet` extra

        close_unattended_batches(self._store, self._settings)
        submitting = submission.submit(
            manifest,
            self._store,
            self._settings,
            backend=request.job.backend,
            dry_run=request.dry_run,
            submitter=request.submitter,
            batch=self._reserve(origin),
        )
        return asyncio.run(submitting)

    def _reserve(self, origin: JobBatch) -> str:
        """Two servers that get one request at once get one id, which only one of them can store."""
        reserved = self._store.jobs.reserve(origin)
        if reserved.digest != origin.digest:
            raise _key_reused()
        return reserved.batch


def _request_id(job: str, submitter: str, key: str) -> str:
    return hashlib.sha256(json.dumps([job, submitter, key]).encode()).hexdigest()


def _key_reused() -> Conflict:
    return Conflict(
        "This Idempotency-Key has been used for another request.",
        "Repeat a request exactly, and give each new one a new key.",
    )
