"""The phase of an attempt that has a sandbox: boot it, start the proxy, and run the agent loop."""

import asyncio
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from functools import partial

from pydantic import JsonValue

from deskfleet.agent._approver import Approver
from deskfleet.agent._connection_log import ConnectionLog
from deskfleet.agent._context import AttemptContext
from deskfleet.agent._executor import ActionExecutor
from deskfleet.agent._expiry import ExpiryWatch
from deskfleet.agent._inspector import ProxyAbort, RequestInspector, approve_held_request
from deskfleet.agent._limits import RunClock
from deskfleet.agent._login import LoginMonitor
from deskfleet.agent._loop import AgentLoop
from deskfleet.agent._model import MeteredModel
from deskfleet.agent._observer import ScreenObserver
from deskfleet.agent._pause import wait_while_paused
from deskfleet.agent._person import PersonSignIn
from deskfleet.agent._result import AbortRun, AttemptResult, Finished
from deskfleet.agent._sign_in import SignInCheck, as_login_failure
from deskfleet.agent._start_page import StartPageCheck
from deskfleet.agent._takeover import Takeover
from deskfleet.checks import CheckContext, one_line, session_hosts
from deskfleet.errors import GuestLost, SandboxError
from deskfleet.evidence import FILES_DIR, Recorder, run_folder
from deskfleet.evidence.events import FileEvent, SandboxEvent
from deskfleet.live.screen import LiveScreen
from deskfleet.live.server import ControlServer
from deskfleet.live.takeover_lock import TakeoverLock
from deskfleet.manifest import Task
from deskfleet.providers import Conversation
from deskfleet.sandbox.base import Sandbox
from deskfleet.sandbox.desktop import DesktopClient
from deskfleet.sandbox.image import Image
from deskfleet.sandbox.pool import PoolKey, Spare
from deskfleet.sandbox.transfer import collect_outputs, put_inputs
from deskfleet.sessions import RunSession
from deskfleet.status import SUCCESS_STATUSES
from deskfleet.util.aio import first_of
from deskfleet.writes import WriteGuard, WriteStatus
from deskfleet_network.proxy import ConnectionEvent, Inspector, Proxy

_EXIT_REPORT_SECONDS = 1
"""After the guest is lost, how long its keeper has to say why."""


def pool_key(task: Task, image: Image, *, signs_in: bool = False) -> PoolKey:
    """What a sandbox from the warm pool must have in common with a task."""
    browser, is_inspected = task.start_url is not None, signs_in or _is_inspected(task)
    return PoolKey(image, task.sandbox, task.screen, is_inspected, browser, task.regional)


def _is_inspected(task: Task) -> bool:
    """Whether the proxy reads some of the task's requests, so that its guest must trust the CA."""
    has_session = task.login or session_hosts(task)
    return bool(task.writes or task.secrets or task.egress.read_only or has_session)


class SandboxRun:
    """Builds and runs the parts of an attempt that need a sandbox, and keeps what they learnt.

    What it opens goes on `cleanup`, so that a stop cannot interrupt the teardown.
    """

    def __init__(
        self,
        attempt: AttemptContext,
        recorder: Recorder,
        check_context: CheckContext,
        cleanup: AsyncExitStack,
    ) -> None:
        task = attempt.task
        self.check_context = check_context
        """What the checks may use. The run adds its last page and its output files."""
        self._attempt = attempt
        self._task = task
        self._timeouts = attempt.settings.timeouts
        self._recorder = recorder
        self._cleanup = cleanup
        self._vault = check_context.vault
        self._http = check_context.http
        self._clock = RunClock(task.limits.seconds)
        hint = self._http.proxy_hint(task.start_url, task.egress.allow_list())
        self._start_page = StartPageCheck(task.start_url, hint)
        self._connections = ConnectionLog(
            recorder, attempt.progress, self._start_page, self._vault.scrub
        )
        self._takeover_lock = TakeoverLock(self._timeouts.takeover)
        self._logins = LoginMonitor(self._vault)
        self._session: RunSession | None = check_context.session
        self._sign_in: SignInCheck | None = None
        if sign_in := attempt.sign_in:
            self._sign_in = check = SignInCheck(sign_in, check_context, self._timeouts)
            self._logins, self._session = check.monitor, check.session
            cleanup.callback(check.close)
        self._spare: Spare | None = None
        self._sandbox: Sandbox | None = None
        self._guard: WriteGuard | None = None
        self._loop_started = False
        self._page_errors: list[str] = []

    async def run(self) -> Finished | AttemptResult:
        """Returns when the model has finished, or a limit or a failure has ended the run."""
        model = await asyncio.to_thread(MeteredModel, self._attempt, self._recorder, self._clock)
        self._cleanup.push_async_callback(model.close)
        sandbox = self._sandbox = await self._boot()
        try:
            return await first_of(self._run_in(sandbox, model), _abort_on_exit(sandbox))
        except GuestLost:
            with suppress(TimeoutError):
                await asyncio.wait_for(_abort_on_exit(sandbox), _EXIT_REPORT_SECONDS)
            raise

    async def _boot(self) -> Sandbox:
        attempt, spare, backend = self._attempt, self._attempt.spare, self._attempt.pool.backend
        if not (spare and spare.prepared):  # a ready sandbox should not wait for the store
            await attempt.set_activity("booting")
        if spare and (sandbox := await spare.sandbox()):
            self._spare = spare
        else:
            sandbox = await backend.boot(attempt.image, self._task.sandbox)
        self._cleanup.callback(attempt.pool.destroy, sandbox)
        self._recorder.record(
            SandboxEvent(
                backend=backend.name,
                shares_host_kernel=backend.shares_kernel,
                warm=self._spare is not None,
                restored=sandbox.restored,
                keeper=sandbox.keeper.address,
                image=attempt.image.name,
                image_digest=attempt.image.digest,
                timezone=self._task.regional.timezone,
                locale=self._task.regional.locale,
                **self._task.sandbox.model_dump(),
            )
        )
        attempt.progress.keeper = sandbox.keeper.address
        await attempt.set_activity("starting")
        return sandbox

    async def _run_in(self, sandbox: Sandbox, model: Conversation) -> Finished | AttemptResult:
        attempt, desktop, recorder = self._attempt, sandbox.desktop, self._recorder
        abort = ProxyAbort()
        approver = Approver(
            attempt, desktop, recorder, self._clock, self._vault, self._takeover_lock
        )
        guard = self._guard = WriteGuard(
            self._task,
            attempt.run,
            attempt.store,
            self.check_context,
            recorder.record,
            partial(approve_held_request, approver, abort),
            dry_run=attempt.batch.dry_run,
            read_page=partial(_page_text, desktop),
            flush_log=recorder.flush,
            learnt=attempt.replay.requirements if attempt.replay else None,
        )
        if attempt.replay:
            attempt.replay.attach(guard, partial(self._lacks_session, desktop))
        if attempt.tracer:
            attempt.tracer.attach(desktop, guard, self._vault)
        if check := self._sign_in:
            lock, passes = self._takeover_lock, partial(check.passes, desktop)
            model = PersonSignIn(model, check.login, self._task, lock, passes)
        watch = ExpiryWatch(model, self.check_context)
        inspector = RequestInspector(
            self._task,
            guard,
            self._vault,
            self.check_context.cookies,
            self._logins,
            abort,
            session=self._session,
            on_response=watch.on_response,
            is_person_signing_in=lambda: bool(check and self._takeover_lock.operator),
        )
        await self._start_proxy(sandbox, inspector)
        await put_inputs(desktop, self._task)
        observer = ScreenObserver(attempt, desktop, recorder, guard, self._vault)
        executor = ActionExecutor(
            attempt,
            desktop=desktop,
            observer=observer,
            approver=approver,
            guard=guard,
            vault=self._vault,
            recorder=recorder,
            takeover_lock=self._takeover_lock,
        )
        takeover = Takeover(attempt, self._takeover_lock, executor, observer, recorder, self._clock)
        loop = AgentLoop(
            attempt,
            model=watch,
            executor=executor,
            observer=observer,
            approver=approver,
            takeover=takeover,
            take_notes=partial(self._take_notes, guard),
            wait_while_paused=partial(
                wait_while_paused, attempt, recorder, self._clock, takeover.yield_to_operator
            ),
        )
        outcome = await first_of(
            abort.wait(),
            self._run_loop(desktop, observer, loop),
            self._wait_for_time_limit(),
            self._wait_for_revocation(),
        )
        if isinstance(outcome, Finished):
            await self._collect_from_guest(desktop)
        return outcome

    async def _lacks_session(self, desktop: DesktopClient) -> bool:
        """Whether this is a sign-in that has not come to its end. A refused one has."""
        check = self._sign_in
        return check is not None and not (check.is_refused or await check.passes(desktop))

    def _take_notes(self, guard: WriteGuard) -> list[str]:
        of_session = self._session.take_notes() if self._session else []
        return self._connections.take_notes() + guard.take_notes() + of_session

    def _on_connection(self, event: ConnectionEvent) -> None:
        self._connections.log(event)
        if self._attempt.watcher:
            self._attempt.watcher.on_connection(event)
        if self._sign_in:
            self._sign_in.monitor.on_connection(event)

    async def _start_proxy(self, sandbox: Sandbox, inspector: Inspector) -> None:
        """Configures a sandbox that is not from the pool, and opens its one way out."""
        task, egress = self._task, self._task.egress
        key = pool_key(task, self._attempt.image, signs_in=bool(self._sign_in))
        if watcher := self._attempt.watcher:
            key = replace(key, trusts_authority=True)
            inspector = watcher.wrap(inspector, self._vault)
        if self._spare:
            authority = self._spare.authority
        else:
            authority = await key.configure(sandbox, self._attempt.settings)
        proxy = partial(
            Proxy,
            egress.allow_list(),
            self._on_connection,
            caps=replace(
                egress.caps(),
                upload_bytes=task.limits.file_bytes,
                spool_folder=self._attempt.settings.home,
            ),
            upstream=self._http.proxy(),
        )
        if key.trusts_authority:
            trust = await asyncio.to_thread(self._http.server_trust, task.image.authorities)
            proxy = partial(proxy, inspector=inspector, authority=authority, trust=trust)
        await self._cleanup.enter_async_context(proxy().serving(sandbox.listener))
        if self._session:  # a refresh that is cut off would lose the rotated token for every run
            self._cleanup.push_async_callback(self._session.tokens.end_refreshes)

    async def _run_loop(
        self, desktop: DesktopClient, observer: ScreenObserver, loop: AgentLoop
    ) -> Finished | AttemptResult:
        attempt, task, lock = self._attempt, self._task, self._takeover_lock
        await self._start_application(desktop, observer)
        screen = LiveScreen(task, desktop, lock)
        server = ControlServer(attempt.run, task.screen, attempt.settings, screen, lock)
        await self._cleanup.enter_async_context(server.serving())
        self._loop_started = True
        try:
            outcome = await loop.run()
        except AbortRun as abort:
            # The page may show why the model failed, but must not be read while an operator has it.
            if abort.result.cause_kind != "model" or lock.session:
                raise
            outcome = abort.result
        await observer.wait_for_writes()  # a page may send one by itself, after the last look
        if self._sign_in:
            with self._clock.paused():
                outcome = await self._sign_in.result(desktop, outcome)
        if task.start_url and (task.writes or task.verify or self._sign_in):
            self._page_errors = await desktop.page_errors()
        return outcome

    async def _start_application(self, desktop: DesktopClient, observer: ScreenObserver) -> None:
        """Opens the start page or the program. Raises AbortRun unless it is fit to work on."""
        task = self._task
        masked = task.evidence.frames == "masked"
        if task.start_url and not self._spare:
            await desktop.open_browser()  # so that the guest sees the start page's request
        if task.start_url and self._session and not self._sign_in:
            state = await asyncio.to_thread(self._session.browser_state)
            await desktop.restore_browser_state(state.within(task.egress.allow_list()))
        painted = await desktop.start(url=task.start_url, launch=task.launch, find_passwords=masked)
        await observer.observe()
        self._attempt.pool.allow_boots()
        if task.start_url:
            self._start_page.check(await desktop.start_page())
        if not painted:
            what = "start page" if task.start_url else "program ended, or"
            reason = f"the {what} did not paint within {self._timeouts.start:g} s (timeouts.start)"
            raise AbortRun("error", "site_down" if task.start_url else "sandbox_failed", reason)

    async def _wait_for_time_limit(self) -> AttemptResult:
        await self._clock.wait_expired()
        when = "" if self._loop_started else " before anything had painted"
        reason = f"out of time{when} (limits.seconds is {self._task.limits.seconds:g})"
        return AttemptResult("limit", "out_of_time", reason)

    async def _wait_for_revocation(self) -> AttemptResult:
        source, session = self._attempt.login, self._session
        await (source.wait_revoked(session) if source and session else asyncio.Event().wait())
        return AttemptResult("error", "session_expired", "the kept session was revoked or expired")

    async def _collect_from_guest(self, desktop: DesktopClient) -> None:
        """Fetches the last page and the output files, before the sandbox is destroyed."""
        attempt, task = self._attempt, self._task
        if any(check.page for check in task.verify):
            page = await desktop.page_text_with_pdfs()
            self.check_context = replace(self.check_context, page=page)
        if task.outputs:
            await attempt.set_activity("collecting files")
            folder = run_folder(attempt.settings.home, attempt.batch.id, attempt.run) / FILES_DIR
            for file in await collect_outputs(desktop, task, folder):
                self._recorder.record(FileEvent(name=file.name, size=file.size, sha256=file.sha256))
            self.check_context = replace(self.check_context, files=folder)

    # After `run` has returned

    async def wait_for_write_responses(self) -> None:
        """Waits for writes in flight, since closing the proxy would lose their responses."""
        if self._guard:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._guard.wait_for_responses(), self._timeouts.action)

    async def wait_destroyed(self) -> None:
        """Waits until the sandbox is gone. Whoever stopped a run takes its end to mean that."""
        if self._sandbox:
            await self._sandbox.close()

    async def final_write_status(self) -> WriteStatus:
        return await self._guard.final_status() if self._guard else WriteStatus()

    def explain_failure(self, result: AttemptResult) -> AttemptResult:
        """Adds why a run failed: a refused login or request, or the page's own error messages."""
        result = self._logins.explain_failure(result)
        if self._guard and result.status not in SUCCESS_STATUSES:
            result = replace(result, message=self._guard.site_message)
        lacks_message = self._sign_in and result.cause == "login_failed" and not result.detail
        # After a takeover, a request or the page could quote what the operator typed.
        if (result.cause_kind == "model" or lacks_message) and not self._takeover_lock.ever_claimed:
            result = self._with_findings(result)
        return as_login_failure(result) if self._sign_in else result

    def _with_findings(self, result: AttemptResult) -> AttemptResult:
        page_errors = one_line(self._vault.page_scrubber()("; ".join(self._page_errors)))
        refusal = self._guard.last_refusal if self._guard else None
        details = [
            result.detail,
            page_errors and f"the page says: {page_errors}",
            refusal if refusal and refusal not in (result.detail or "") else None,
            self._session.advice() if self._session else None,
        ]
        message = result.message or page_errors or None
        return replace(result, detail="; ".join(filter(None, details)) or None, message=message)

    async def dry_run_result(self, outcome: Finished | AttemptResult) -> AttemptResult:
        """The result of a dry run, whose answer lists the writes that were stopped.

        It fails, as a real run would, if a write that the task needs was refused or never tried.
        """
        result = outcome.unverified() if isinstance(outcome, Finished) else outcome
        finished = isinstance(outcome, Finished)
        if self._guard and (finished or result.cause_kind == "model"):
            problem = await self._guard.dry_run_problem()
            if problem and (finished or problem.cause != "write_not_made"):
                cause, reason, detail = problem.cause, problem.reason, problem.detail
                result = AttemptResult("failed", cause, reason, detail, may_retry=False)
            result = self.explain_failure(result) if problem else result
        writes: list[JsonValue] = [
            {"write": write.name, "fields": [list(field) for field in write.fields]}
            for write in (self._guard.dry_run_writes if self._guard else [])
        ]
        reason = result.reason or f"dry run: stopped {len(writes)} of its writes"
        return replace(result, reason=reason, answer={"dry_run": writes})


async def _abort_on_exit(sandbox: Sandbox) -> AttemptResult:
    raise AbortRun("error", "sandbox_failed", "the sandbox died", await sandbox.keeper.ended())


async def _page_text(desktop: DesktopClient) -> str | None:
    """The whole text of the page, if it can be read.

    PDFs are left out: a word in the document that a write brings up is not the site's rejection.
    """
    try:
        page = await desktop.page_text()
    except SandboxError:  # the run has ended since the input, and its receipt is still to be read
        return None
    return page.text if page and not page.truncated else None
