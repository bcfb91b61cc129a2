"""Submits a batch to the fleet, submits it again for `resume`, and waits for it to end."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import count

from deskfleet import __version__
from deskfleet.approvals import WebhookSender
from deskfleet.errors import HostError, InputError
from deskfleet.fleet import bundles
from deskfleet.fleet.recovery import recover_lost_workers
from deskfleet.fleet.submitted_batch import SubmittedBatch, fleet_notifier
from deskfleet.fleet.temporal import TemporalClient, WorkflowInput
from deskfleet.logins import one_session_warning
from deskfleet.manifest import Manifest, with_sign_ins
from deskfleet.providers import check_task
from deskfleet.routines import RoutineFiles, open_routines, routines_to_play
from deskfleet.sandbox.transfer import check_inputs
from deskfleet.scheduler.cost_estimate import check_priced, one_task_per_model
from deskfleet.scheduler.dispatcher import Paused, Waiting, eligible_tasks
from deskfleet.scheduler.limits import PauseTimeout
from deskfleet.scheduler.preflight import unattended_approval_warning
from deskfleet.scheduler.results import BatchOutcome, load_batch_outcome
from deskfleet.scheduler.resume import ResumePlan
from deskfleet.settings import Settings
from deskfleet.store import PAUSE_ALL, Store
from deskfleet.util.aio import finish_in_thread

_POLL_SECONDS = 0.25
_POLLS_PER_UPKEEP = 8
_NO_WORKER = Paused("waiting for a worker", "`deskfleet worker` starts one.")

_log = logging.getLogger(__name__)


def check_configured(settings: Settings) -> None:
    """Raises InputError unless the settings name both servers, and safe times for a fleet."""
    if not (settings.database_url or "").startswith("postgres"):
        raise InputError(
            "A fleet needs a PostgreSQL database.",
            "Set DESKFLEET_DATABASE_URL to postgresql://USER@HOST/NAME. "
            "docs/reference/fleet.md says more.",
        )
    if not settings.temporal.address:
        raise InputError(
            "A fleet needs a Temporal server.",
            "Set DESKFLEET_TEMPORAL_ADDRESS to its HOST:PORT. docs/reference/fleet.md says more.",
        )
    times = settings.fleet
    lifetime = times.cut_off + settings.timeouts.lease  # see worker/_lease.py
    if lifetime >= 0.9 * min(times.lease, times.heartbeat):
        raise InputError(
            f"A lost worker's sandboxes can live for {lifetime:g} s (fleet.cut_off and "
            "timeouts.lease), so a task could run in two places.",
            f"Set fleet.lease and fleet.heartbeat to more than {lifetime / 0.9:.1f}.",
        )


async def submit(
    manifest: Manifest,
    store: Store,
    settings: Settings,
    *,
    backend: str,
    dry_run: bool = False,
    submitter: str | None = None,
    batch: str | None = None,
    routines: RoutineFiles | None = None,
) -> str:
    """Stores the batch with its files, starts its workflow, and returns its id.

    Keys and secrets are read on the workers, so none is checked here. `batch` is an id that has
    been reserved for it.
    """
    check_configured(settings)
    await asyncio.to_thread(_check_manifest, manifest, settings)
    if routines is None:
        routines = await asyncio.to_thread(routines_to_play, manifest)
    client = await TemporalClient.connect(settings.temporal)
    batch = batch or store.batches.new_id()
    await asyncio.to_thread(open_routines, store, batch, routines)
    manifest = await asyncio.to_thread(bundles.pack, manifest, store, batch)
    await finish_in_thread(
        store.batches.create,
        batch,
        manifest,
        backend,
        dry_run=dry_run,
        submitted=True,
        submitter=submitter,
    )
    await _start_workflow(client, store, settings, batch)
    return batch


def _check_manifest(manifest: Manifest, settings: Settings) -> None:
    tasks = with_sign_ins(manifest.tasks)
    for task in one_task_per_model(tasks):
        check_task(task, settings)
    check_priced(tasks, manifest.batch, settings)
    for task in tasks:
        check_inputs(task)
    if warning := unattended_approval_warning(manifest.tasks, settings):
        _log.warning("%s", warning)


async def resubmit(resumes: ResumePlan, store: Store, settings: Settings) -> None:
    """Queues the tasks of an ended batch again, under a new workflow."""
    check_configured(settings)
    batch = resumes.batch
    if batch.version != __version__:
        raise InputError(
            f"Batch {batch.id} is deskfleet {batch.version}'s, and this is {__version__}.",
            "Submit its manifest again. The ledger still knows which writes were made.",
        )
    client = await TemporalClient.connect(settings.temporal)
    await finish_in_thread(store.batches.requeue, batch.id, resumes.runs, again=resumes.again)
    await _start_workflow(client, store, settings, batch.id)


async def _start_workflow(
    client: TemporalClient, store: Store, settings: Settings, batch: str
) -> None:
    if not (submitted := await asyncio.to_thread(SubmittedBatch.load, store, settings, batch)):
        return  # it has been killed already
    spec, fleet = submitted.spec, settings.fleet
    start = WorkflowInput(
        submitted.id,
        submitted.batch.backend,
        await asyncio.to_thread(submitted.progress),
        window=min(fleet.window, spec.max_parallel or fleet.window),
        heartbeat=fleet.heartbeat,
        history_events=fleet.history_events,
    )
    try:
        await client.start_workflow(start, spec.priority)
    except HostError as error:
        await asyncio.to_thread(submitted.stop, "its workflow could not be started")
        if submitted := await asyncio.to_thread(SubmittedBatch.load, store, settings, batch):
            await submitted.close()
        cure = f"{error.cure} The batch is stored, and `deskfleet resume {batch}` submits it."
        raise HostError(error.cause, cure) from None


async def wait_for_batch(
    store: Store, settings: Settings, batch: str, notify: Callable[[str], None] = lambda _: None
) -> BatchOutcome:
    """Waits for a submitted batch to end. The batch goes on if the wait is cut short.

    Meanwhile it does the batch's upkeep, in case there is no worker to do it.
    """
    client = await TemporalClient.connect(settings.temporal)
    webhooks = WebhookSender.from_settings(settings)
    if submitted := await asyncio.to_thread(SubmittedBatch.load, store, settings, batch):
        notifier = fleet_notifier(batch, submitted.spec.name, webhooks, notify)
        no_worker_timeout = PauseTimeout(settings.timeouts.held, notifier)
    polls, last_pause, warn_once = count(), None, cache(notify)
    while submitted:
        if next(polls) % _POLLS_PER_UPKEEP == 0:
            await _stop_if_no_worker_comes(store, submitted, no_worker_timeout)
            await recover_lost_workers(store, settings, client)
            with suppress(HostError):  # Temporal may come back
                await submitted.end_if_abandoned(client)
            pause = await asyncio.to_thread(store.pauses.on, PAUSE_ALL, batch)
            if pause and pause != last_pause:
                notify(f"The batch is {pause}")  # the webhook hears of it from a worker
            last_pause = pause
            if isinstance(outage := await asyncio.to_thread(eligible_tasks, store, batch), Waiting):
                notifier.waiting(outage)
            await asyncio.to_thread(_warn_of_one_session, store, batch, warn_once)
        await asyncio.sleep(_POLL_SECONDS)
        submitted = await asyncio.to_thread(SubmittedBatch.load, store, settings, batch)
    await asyncio.to_thread(_warn_of_one_session, store, batch, warn_once)
    await webhooks.close()
    return await asyncio.to_thread(load_batch_outcome, store, settings.home, batch)


def _warn_of_one_session(store: Store, batch: str, notify: Callable[[str], None]) -> None:
    """Passes on what a worker has found out about a login, and has told only its own log."""
    with suppress(HostError):  # an ended batch's logins may have been erased already
        for login in filter(None, store.batches.specs.logins(batch).values()):
            identities = [account.identity for account in login.accounts]
            if not login.one_session and store.accounts.found_to_allow_one_session(identities):
                notify(one_session_warning(login))


async def _stop_if_no_worker_comes(
    store: Store, submitted: SubmittedBatch, timeout: PauseTimeout
) -> None:
    """Having no worker counts as a pause, which only the waiting command is there to time."""
    workers, version = await asyncio.to_thread(store.workers.list_all), submitted.batch.version
    has_worker = any(each.alive and each.version == version for each in workers)
    timeout.observe(None if has_worker or submitted.stop_reason else _NO_WORKER)
    if timeout.has_expired:
        await asyncio.to_thread(submitted.stop, "no worker came for it")
