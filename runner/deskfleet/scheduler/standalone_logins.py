"""Sessions outside any batch, for `reconcile` and `deskfleet login`.

A sign-in needs a batch for its row and its evidence, so the first one stores a batch that has no
tasks. Until then nothing is prepared, and a kept session needs no sandbox at all.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from pathlib import Path

from deskfleet.approvals import WebhookSender
from deskfleet.checks import CheckContext
from deskfleet.errors import DeskfleetError
from deskfleet.logins import Logins, SignedIn, SignInRequest, check_probe, login_command
from deskfleet.manifest import Account, BatchSpec, Login, Manifest, Task
from deskfleet.monitoring import RunMonitor
from deskfleet.sandbox.pool import Pool
from deskfleet.scheduler.admission import AdmissionControl
from deskfleet.scheduler.batch_runner import BatchRunner
from deskfleet.scheduler.locks import batch_lock
from deskfleet.scheduler.preflight import BatchPlan, prepare
from deskfleet.scheduler.resources import SharedResources
from deskfleet.sessions import SessionSource, SessionUnavailable
from deskfleet.settings import Settings
from deskfleet.store import Run, Store
from deskfleet.util.aio import entered_in_thread, finish_in_thread

_WEBHOOK_FLUSH_SECONDS = 2


class StandaloneLogins:
    """An async context manager, whose sessions and batch end with it."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        backend: str,
        *,
        manifest: Path = Path("sign-in"),
        on_change: Callable[[Run], None] = lambda _: None,
        notify: Callable[[str], None] = lambda _: None,
    ) -> None:
        """`manifest` names the batch. `on_change` gets each run's row as it changes."""
        self._store = store
        self._settings = settings
        self._backend = backend
        self._manifest = manifest
        self._on_change = on_change
        self._notify = notify
        self._logins = Logins(store, settings, self)
        self._cleanup = AsyncExitStack()
        self._opening = asyncio.Lock()
        self._plan: BatchPlan | None = None
        self._runner: BatchRunner | None = None
        self._failures: dict[str, DeskfleetError] = {}
        """By account. No queue backs off here, so whoever asks next gets the same answer."""

    async def __aenter__(self) -> "StandaloneLogins":
        return self

    async def __aexit__(self, *_: object) -> None:
        async with self._cleanup:
            await self._logins.close()

    def source(self, task: Task, account: int = 0) -> AbstractAsyncContextManager[SessionSource]:
        """The source for a task that names a login. It signs in only if no session is kept."""
        assert task.login, "only a task with a login has a session"
        return self._logins.source(task.login, account)

    async def sign_in(self, login: Login, account: Account) -> SignedIn:
        """Signs in once, whatever is kept. Raises DeskfleetError, and may be cancelled."""
        await check_probe(login, account, CheckContext.from_settings(account.task, self._settings))
        runner, request = await self._runner_for(account), SignInRequest(login, account, once=True)

        async def run() -> SignedIn | None:
            signed_in = await runner.sign_ins.try_once(request)
            if not signed_in:
                self._notify(
                    "Waiting for another run that signs in to this account. See `deskfleet ps`."
                )
            while not (signed_in or request.abandoned.is_set()):
                signed_in = await runner.sign_ins.try_once(request)
            return signed_in

        running = asyncio.create_task(run())
        try:
            signed_in = await asyncio.shield(running)
        finally:
            request.abandoned.set()
            await asyncio.gather(running, return_exceptions=True)
        assert signed_in, "it is abandoned only after this"
        return signed_in

    # The `SignInRunner` of its sources

    async def try_once(self, request: SignInRequest) -> SignedIn | None:
        login, account = request.login, request.account
        if login.by == "person":
            cure = f"Run `{login_command(login, account)}`"
            raise await self.give_up(request, f"no live session is kept for it. {cure}")
        if failure := self._failures.get(account.identity):
            raise failure
        try:
            return await (await self._runner_for(account)).sign_ins.try_once(request)
        except DeskfleetError as error:
            self._failures[account.identity] = error
            raise

    async def give_up(self, request: SignInRequest, why: str) -> SessionUnavailable:
        error = SessionUnavailable("login_failed", f"the login `{request.login.name}` failed", why)
        self._failures[request.account.identity] = error
        return error

    async def _runner_for(self, account: Account) -> BatchRunner:
        """The batch's runner, once this host is ready for the account's sign-in."""
        needs = Manifest(self._manifest, (account.task,), BatchSpec(), is_stored=True)
        async with self._opening:
            plan = await asyncio.to_thread(
                prepare, needs, self._backend, self._settings, self._notify
            )
            if not (self._plan and self._runner):
                self._plan = plan
                self._runner = await self._cleanup.enter_async_context(self._open_batch(plan))
            self._plan.images.update(plan.images)
            return self._runner

    @asynccontextmanager
    async def _open_batch(self, plan: BatchPlan) -> AsyncIterator[BatchRunner]:
        store, settings, batch = self._store, self._settings, self._store.batches.new_id()
        empty = Manifest(self._manifest, (), BatchSpec())
        pool, webhooks = Pool(plan.backend, settings), WebhookSender.from_settings(settings)
        admission = AdmissionControl(settings, batch, empty.batch.priority)
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(
                entered_in_thread(batch_lock(settings.home, batch, None))
            )
            await finish_in_thread(store.batches.create, batch, empty, plan.backend.name)
            stack.push_async_callback(finish_in_thread, store.pauses.lift, batch)
            stack.push_async_callback(finish_in_thread, store.batches.close, batch, None)
            stack.push_async_callback(webhooks.close, _WEBHOOK_FLUSH_SECONDS)
            stack.push_async_callback(pool.drain)
            monitor = stack.enter_context(RunMonitor(settings.home, None))
            resources = SharedResources(store, settings, pool, admission, monitor, webhooks)
            stored = await asyncio.to_thread(store.batches.find, batch)
            runner = BatchRunner(stored, plan, resources, self._on_change)
            await stack.enter_async_context(runner)
            stack.callback(asyncio.create_task(self._poll_kills(runner)).cancel)
            yield runner

    async def _poll_kills(self, runner: BatchRunner) -> None:
        try:
            while True:
                await asyncio.sleep(self._settings.timeouts.poll)
                await runner.apply_kills()
        except DeskfleetError as error:
            runner.stop(error.cause)
