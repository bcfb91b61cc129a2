"""Runs a login's own run, and decides what follows when it fails.

An account is tried twice, and its password is sent twice in all, on whatever hosts. It is then
given up, and with a login's last account the batch is paused. An outage is no try: the tasks that
wait go back to the queue with its cause, and the batch backs off as for any other.
"""

import asyncio
import logging
from collections import Counter
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Protocol

from deskfleet.agent import AttemptContext, AttemptResult, SignIn, run_attempt
from deskfleet.errors import DeskfleetError
from deskfleet.logins import SignedIn, SignInRequest, login_command
from deskfleet.manifest import Task
from deskfleet.operations.recovery import close_dead_runners_batches
from deskfleet.routines import BatchRoutines
from deskfleet.scheduler.breaker import CURES
from deskfleet.scheduler.resources import SharedResources
from deskfleet.scheduler.run_tracker import Interruption, RunTracker
from deskfleet.sessions import Session, SessionUnavailable
from deskfleet.store import Batch, LoginTries, Run
from deskfleet.util.aio import finish_in_thread

_MAX_TRIES = 2
_BUSY_POLL_SECONDS = 0.5
_LEFT_TO_A_PERSON = ("person_needed", "nobody_approved", "declined", "killed")
"""Another try would overrule somebody, or wait for them once more."""
_CURE = "Check the login's `prompt` or script, and its `signed_in`"

_log = logging.getLogger(__name__)


class AttemptHost(Protocol):
    """The batch's runner, which stops a login's run as it stops any other."""

    routines: BatchRoutines

    @property
    def stop_reason(self) -> str | None: ...

    def open_attempt(
        self, run: Run, task: Task
    ) -> AbstractContextManager[tuple[RunTracker, AttemptContext]]: ...

    def report(self, run: Run) -> None: ...


class BatchSignIns:
    """The `SignInRunner` of one batch in one process."""

    def __init__(self, batch: Batch, host: AttemptHost, resources: SharedResources) -> None:
        self.fault: DeskfleetError | None = None
        """Why a run's end could not be stored. It would keep its account for ever."""
        self._batch = batch
        self._host = host
        self._store = resources.store
        self._home = resources.settings.home

    async def try_once(self, request: SignInRequest) -> SignedIn | None:
        login, account = request.login, request.account
        if reason := self._host.stop_reason:
            raise SessionUnavailable("login_failed", f"nobody signed in: {reason}")
        start = await finish_in_thread(
            self._store.batches.logins.start, self._batch.id, login.name, account, request.waiter
        )
        if start.is_refused:
            raise _failed(request)
        if start.given_up:
            raise await self.give_up(request, start.given_up)
        if not start.run:  # the run that has the account may be a dead runner's
            await asyncio.to_thread(close_dead_runners_batches, self._store, self._home)
            await asyncio.sleep(_BUSY_POLL_SECONDS)
            return None
        sign_in = SignIn(login, account, Session(login, account), Counter(start.sent))
        try:
            result, given_up = await self._run(start.run, sign_in, request)
        except DeskfleetError as error:
            self.fault = error
            raise
        if result.status == "verified":
            return SignedIn(sign_in.session, start.run.id)
        if request.once:
            reason = f"Nobody signed in to `{login.name}`: {result.explanation}"
            raise result.fatal or DeskfleetError(reason, f"See `deskfleet show {start.run.id}`.")
        if given_up:
            _warn_of_pool(request, given_up)
            quote = result.detail and not request.waiter  # a command has no pause to show it
            raise _failed(
                request, f"{given_up}, which says: {result.detail}" if quote else given_up
            )
        if result.cause and (result.fatal or result.is_outage):
            reason = f"nobody could sign in to `{login.name}`: {result.reason}"
            raise SessionUnavailable(result.cause, reason, result.detail, fatal=result.fatal)
        return None

    async def give_up(self, request: SignInRequest, why: str) -> SessionUnavailable:
        logins = self._store.batches.logins
        await finish_in_thread(logins.give_up, self._batch.id, request.login, request.account, why)
        _warn_of_pool(request, why)
        return _failed(request, why)

    async def _run(
        self, run: Run, sign_in: SignIn, request: SignInRequest
    ) -> tuple[AttemptResult, str | None]:
        """Runs the attempt and stores it. Returns its result, and why the account is given up."""
        login, account = request.login, request.account
        with self._host.open_attempt(run, account.task) as (tracker, context):
            batch = replace(context.batch, dry_run=False)
            context = replace(context, batch=batch, program=None, sign_in=sign_in)
            watcher = asyncio.create_task(_interrupt_when(request.abandoned, tracker))
            try:
                context = await self._host.routines.prepare(context)
                result = await run_attempt(context)
            finally:
                watcher.cancel()
            await self._host.routines.record(context, result)
            if result.status == "verified" and request.on_success:
                await request.on_success()
            was_cut_short = bool(tracker.interruption or self._host.stop_reason or result.fatal)
            rule = partial(self._count, run, sign_in, result, was_cut_short)
            columns = await tracker.final_columns(result)
            ended, given_up = await asyncio.to_thread(
                self._store.batches.logins.finish, run, login, account, rule, **columns
            )
        if not result.fatal:
            self._host.report(ended)
        return result, given_up

    def _count(
        self,
        run: Run,
        sign_in: SignIn,
        result: AttemptResult,
        was_cut_short: bool,
        tries: LoginTries,
    ) -> str | None:
        """Adds a run to its account's tries, and returns why to give that up, if it is due."""
        if result.status == "verified":
            tries.failures, tries.sent = 0, {}
            return None
        is_a_try = not (was_cut_short or result.is_outage)
        if not (is_a_try or sign_in.was_refused):
            return None
        tries.failures, tries.sent = tries.failures + is_a_try, dict(sign_in.sent)
        is_spent = tries.failures >= _MAX_TRIES or sign_in.is_out_of_tries
        if is_spent or result.cause in _LEFT_TO_A_PERSON:
            return self._explain(run, sign_in, result)
        return None

    def _explain(self, run: Run, sign_in: SignIn, result: AttemptResult) -> str:
        """The cause and its cure. The site's message stays with the run, so that it expires."""
        login, account = sign_in.login, sign_in.account
        if result.cause == "person_needed":
            cure = f"Sign in with `{login_command(login, account, self._batch.manifest)}`"
        elif result.cause_kind == "operator":
            cure = "Its tasks cannot start without it"
        elif result.cause == "login_failed" and not any(sign_in.sent.values()):
            cure = _CURE
        elif result.cause == "login_failed" and not sign_in.was_refused:
            cure = "Check the password, the login's `prompt` or script, and its `signed_in`"
        else:
            cure = CURES.get(result.cause or "", _CURE)
        return (
            f"nobody could sign in to `{login.name}`: {result.reason} ({result.cause}). "
            f"{cure}. See `deskfleet show {run.id}`"
        )


async def _interrupt_when(abandoned: asyncio.Event, tracker: RunTracker) -> None:
    await abandoned.wait()
    tracker.interrupt(Interruption("no run was left that needed the login"))


def _failed(request: SignInRequest, why: str | None = None) -> SessionUnavailable:
    return SessionUnavailable("login_failed", f"the login `{request.login.name}` failed", why)


def _warn_of_pool(request: SignInRequest, why: str) -> None:
    """While a pool has other accounts, no pause tells of this one."""
    accounts = request.login.accounts
    if len(accounts) > 1:
        number = accounts.index(request.account) + 1
        _log.warning("Warning: account %d is used no more, since %s.", number, why)
