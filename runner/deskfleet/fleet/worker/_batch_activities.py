"""The activities that look after a batch as a whole. They need no slot, and no backend."""

import asyncio
from collections.abc import Callable
from functools import lru_cache

from deskfleet.approvals import WebhookSender
from deskfleet.fleet.submitted_batch import FINISHED, SubmittedBatch, fleet_notifier
from deskfleet.fleet.temporal import BatchProgress, SubmissionId, WaitRequest, sleep_or_hand_over
from deskfleet.scheduler.accounts import BatchAccounts
from deskfleet.scheduler.dispatcher import ACCOUNT_IN_USE, LOCK_HELD, Paused, find_blocker
from deskfleet.scheduler.late_commits import LateCommits
from deskfleet.scheduler.limits import PauseTimeout
from deskfleet.scheduler.notifier import BatchNotifier
from deskfleet.settings import Settings
from deskfleet.store import Store

_POLL_SECONDS = 0.25
_MAX_POLL_SECONDS = 1
"""A waiter slows to this, since every waiting batch has one and each poll is a dozen queries."""
_MAX_NOTIFIERS = 256


class BatchActivities:
    """Waits for, stops and closes submitted batches."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        webhooks: WebhookSender,
        notify: Callable[[str], None],
    ) -> None:
        self._store = store
        self._settings = settings
        self._webhooks = webhooks
        self._notify = notify
        self._notifier = lru_cache(_MAX_NOTIFIERS)(self._new_notifier)
        """Kept from one waiter to the next, so that an outage is announced once."""

    async def wait_for_work(self, request: WaitRequest) -> BatchProgress:
        """Watches the database until more tasks can start, or none is left.

        A pause or an outage is announced and timed only by a waiter for a demand of 0, which the
        workflow keeps until it is over. Any other waiter returns, to be replaced by such a one.
        """
        store, batch = self._store, request.submission.batch
        if not (submitted := await self._current(request.submission)):
            return FINISHED
        notifier = self._notifier(submitted.id, submitted.spec.name)
        timeout = PauseTimeout(self._settings.timeouts.held, notifier)
        late_commits = LateCommits(store, self._settings, batch)
        seconds = _POLL_SECONDS
        while submitted:
            progress = await asyncio.to_thread(submitted.progress)
            if progress.demand > request.demand or not progress.left:
                return progress
            blocker = (
                None if progress.demand else await asyncio.to_thread(find_blocker, store, batch)
            )
            if request.demand and blocker not in (None, LOCK_HELD, ACCOUNT_IN_USE):
                return progress
            if blocker == ACCOUNT_IN_USE:
                accounts = await asyncio.to_thread(BatchAccounts, store, batch)
                await asyncio.to_thread(accounts.pause_if_none_is_left)
            timeout.observe(blocker)
            if isinstance(blocker, Paused):
                idle = not await asyncio.to_thread(submitted.count, "running")
                if await timeout.should_end(late_commits, idle=idle):
                    await asyncio.to_thread(submitted.stop, blocker.reason)
            await sleep_or_hand_over(seconds)
            seconds = min(seconds * 1.25, _MAX_POLL_SECONDS)
            submitted = await self._current(request.submission)
        return FINISHED

    async def requeue_late_commits(self, submission: SubmissionId) -> BatchProgress:
        submitted = await self._current(submission)
        if not submitted or submitted.stop_reason:
            return FINISHED
        await LateCommits(self._store, self._settings, submission.batch).requeue()
        return await asyncio.to_thread(submitted.progress)

    async def stop_batch(self, submission: SubmissionId) -> None:
        if submitted := await self._current(submission):
            await asyncio.to_thread(submitted.stop, "its workflow was canceled in Temporal")

    async def close_batch(self, submission: SubmissionId) -> None:
        """Returns once the batch's last run has ended, and the batch with it."""
        while submitted := await self._current(submission):
            if await submitted.close():
                return
            await sleep_or_hand_over(_POLL_SECONDS)

    def _new_notifier(self, submission: SubmissionId, name: str | None) -> BatchNotifier:
        return fleet_notifier(submission.batch, name, self._webhooks, self._notify)

    async def _current(self, submission: SubmissionId) -> SubmittedBatch | None:
        return await SubmittedBatch.current(self._store, self._settings, submission)
