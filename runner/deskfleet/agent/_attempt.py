"""One attempt at one task, in its phases: reconcile, set up, act, verify, tear down."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import AsyncExitStack, closing
from dataclasses import replace
from traceback import format_exc
from typing import Any, TypeGuard, TypeVar

from pydantic import JsonValue

from deskfleet.agent._audit_replicator import AuditReplicator
from deskfleet.agent._context import AttemptContext, RunProgress
from deskfleet.agent._entered_values import check_entered_values
from deskfleet.agent._expiry import explain_by_expiry, keep_alive
from deskfleet.agent._hooks import Hooks
from deskfleet.agent._proofs import ProofTracker
from deskfleet.agent._reruns import check_earlier_runs, withhold_unsafe_retry
from deskfleet.agent._result import AbortRun, AttemptResult, Finished
from deskfleet.agent._row_versions import RowVersions
from deskfleet.agent._sandbox_run import SandboxRun
from deskfleet.agent._values import gather_values
from deskfleet.agent._verifier import Verifier
from deskfleet.checks import CheckContext, TaskSession
from deskfleet.errors import DeskfleetError, EvidenceError
from deskfleet.evidence import Recorder
from deskfleet.evidence.events import EndEvent, RunTotals
from deskfleet.http.client import HostHttp
from deskfleet.secrets import Vault
from deskfleet.sessions import SessionUnavailable
from deskfleet.status import STOPPED_STATUSES, SUCCESS_STATUSES, outranks
from deskfleet.store import stall_timer
from deskfleet.util.aio import entered_in_thread, first_of
from deskfleet.writes import unknown_writes

T = TypeVar("T")

_log = logging.getLogger(__name__)


async def run_attempt(attempt: AttemptContext) -> AttemptResult:
    """Runs one attempt, for `deskfleet run` or for a worker.

    Whatever goes wrong becomes the result. By the time this returns, the sandbox's network is cut
    and the audit log is closed.
    """
    replicator, vault = AuditReplicator(attempt), Vault(attempt.task, attempt.settings)
    batch = await asyncio.to_thread(attempt.store.batches.find, attempt.batch.id)
    await vault.reload_files()
    try:
        recorder = await asyncio.to_thread(
            Recorder,
            attempt.settings.home,
            attempt.batch.id,
            attempt.run,
            attempt.task,
            on_checkpoint=replicator.store_checkpoint,
            listener=attempt.observe_event,
            scrub_secrets=vault.scrub,
            submitter=batch.submitter,
        )
        async with entered_in_thread(closing(recorder)), replicator.replicating(recorder.head):
            with stall_timer():
                # A run may have been claimed while a kill was on its way.
                result = await attempt.pending_stop()
                result = result or await AttemptPhases(attempt, recorder, vault).run()
            result, totals = _scrub_result(result, vault), _totals(attempt.progress)
            if attempt.sign_in and (event := attempt.sign_in.event(result)):
                recorder.record(event)
            await recorder.record_end(
                EndEvent(
                    status=result.status, reason=result.reason, cause=result.cause, totals=totals
                )
            )
        await replicator.finish()
        attempt.progress.audit_head = recorder.head
    except EvidenceError as error:
        # The log cannot take its end, but the metrics must still count the run.
        attempt.on_event(EndEvent(status="error", totals=_totals(attempt.progress)))
        return AttemptResult.from_error(error)
    return result


class AttemptPhases:
    """Runs an attempt's phases in order, and turns a stop or an error in any into its result."""

    def __init__(self, attempt: AttemptContext, recorder: Recorder, vault: Vault) -> None:
        self._attempt = attempt
        self._recorder = recorder
        self._vault = vault
        http, timeouts = HostHttp.from_settings(attempt.settings), attempt.settings.timeouts
        self._login = TaskSession(attempt.login) if attempt.login else None
        self._check_context = CheckContext(
            attempt.task,
            timeouts.check,
            vault,
            http,
            login=self._login,
            late_commit=timeouts.late_commit,
        )
        self._lacked_session = False
        """A phase was cut short for want of a session, which the next attempt may have."""
        self._hooks = Hooks(attempt, recorder, vault)
        self._proofs = ProofTracker()
        self._verifier = Verifier(attempt, recorder, self._proofs)
        self._row_versions: RowVersions | None = None

    async def run(self) -> AttemptResult:
        attempt = self._attempt
        if attempt.login:
            attempt.login.log_to(self._recorder.record)
        if result := await self._until_stopped(self._reconcile()):
            return await self._catch(self._finalise(result))
        if attempt.batch.dry_run:
            return await self._catch(self._finalise(await self._catch(self._act_and_verify())))
        result = await self._until_stopped(self._hooks.set_up())
        if self._login and attempt.task.setup:
            self._login.forget()
        # This comes after `setup`, which may reset the target.
        result = result or await self._until_stopped(
            check_earlier_runs(
                attempt, self._verifier, self._proofs, self._check_context, self._row_versions
            )
        )
        result = result or await self._catch(self._act_and_verify())
        return await self._hooks.tear_down(await self._catch(self._finalise(result)))

    async def _reconcile(self) -> AttemptResult | None:
        await self._proofs.load(self._attempt)
        rows = self._row_versions = await asyncio.to_thread(RowVersions.load, self._attempt)
        if rows and (refused := await asyncio.to_thread(rows.edited_result)):
            return refused
        return await self._verifier.before_run(self._check_context)

    async def _act_and_verify(self) -> AttemptResult:
        if not (login := self._login):
            return await self._run_sandbox(self._check_context)
        session = await self._until_stopped(login.current())
        if isinstance(session, AttemptResult):
            return session
        result = await self._run_sandbox(replace(self._check_context, session=session))
        if _is_stop(result):
            return result
        return await self._until_stopped(explain_by_expiry(result, login))

    async def _run_sandbox(self, context: CheckContext) -> AttemptResult:
        async with AsyncExitStack() as cleanup:
            sandbox_run = SandboxRun(self._attempt, self._recorder, context, cleanup)
            phases: list[Coroutine[Any, Any, Finished | AttemptResult]] = [sandbox_run.run()]
            if self._login:
                cleanup.enter_context(self._login.held())
                phases.append(keep_alive(self._login, self._attempt.progress))
            outcome = await self._until_stopped(first_of(*phases))
            stop = outcome if _is_stop(outcome) else None
            if not stop:
                await self._until_stopped(sandbox_run.wait_for_write_responses())
        if stop:
            await sandbox_run.wait_destroyed()
        if self._attempt.batch.dry_run:
            dry_run_result = sandbox_run.dry_run_result(outcome)
            return await (dry_run_result if stop else self._until_stopped(dry_run_result))
        return stop or await self._until_stopped(self._verify(sandbox_run, outcome))

    async def _verify(
        self, sandbox_run: SandboxRun, outcome: Finished | AttemptResult
    ) -> AttemptResult:
        writes = await sandbox_run.final_write_status()
        result = await self._verifier.after_run(outcome, sandbox_run.check_context, writes)
        return sandbox_run.explain_failure(result)

    async def _finalise(self, result: AttemptResult) -> AttemptResult:
        """Applies the precedence of statuses, and adds what was proved and whether to retry."""
        attempt = self._attempt
        if outranks("killed", result.status):  # the error may be a kill's doing
            result = await attempt.pending_stop() or result
        values = await gather_values(attempt, result, self._verifier.captured, self._vault)
        result = replace(result, values=values)
        if attempt.replay and result.status == "verified" and result.reason is None:
            result = replace(result, reason=attempt.replay.stop_reason)
        if attempt.batch.dry_run:
            return result
        proved = self._proofs.proved
        if proved and result.status in SUCCESS_STATUSES:
            result = await asyncio.to_thread(check_entered_values, attempt, result, proved)
        result = replace(result, proved=proved)
        if not attempt.task.writes:
            return withhold_unsafe_retry(attempt, result, self._verifier.presence)
        unknown = await asyncio.to_thread(unknown_writes, attempt.task, attempt.store, attempt.run)
        with_unknown = result.with_unknown_writes(unknown, attempt.run)
        if self._lacked_session and not _is_stop(result):  # so that it is queued again
            return replace(with_unknown, cause=result.cause)
        return with_unknown

    async def _until_stopped(self, phase: Coroutine[Any, Any, T]) -> T | AttemptResult:
        """Runs a phase as `_catch` does, and cancels it if the tracker orders a stop."""
        race: list[Coroutine[Any, Any, T | AttemptResult]]
        race = [self._catch(phase), self._attempt.tracker.wait_for_stop()]
        return await first_of(*race)

    async def _catch(self, phase: Coroutine[Any, Any, T]) -> T | AttemptResult:
        """Runs a phase, and turns any exception into a result."""
        try:
            return await phase
        except AbortRun as abort:
            return abort.result
        except DeskfleetError as error:
            self._lacked_session |= isinstance(error, SessionUnavailable)
            return AttemptResult.from_error(error)
        except Exception as error:  # a bug that one run meets must not end the batch
            trace = self._vault.scrub(self._recorder.scrub(format_exc()))
            _log.error("A run hit a fault in deskfleet\n%s", trace)
            reason = f"a fault in deskfleet ({type(error).__name__})"
            return AttemptResult("error", "internal_error", reason, str(error))


def _is_stop(outcome: Finished | AttemptResult) -> TypeGuard[AttemptResult]:
    return isinstance(outcome, AttemptResult) and outcome.status in STOPPED_STATUSES


def _totals(progress: RunProgress) -> RunTotals:
    return RunTotals(
        steps=progress.steps,
        refusals=progress.refusals,
        tokens=progress.tokens,
        cost_usd=progress.cost_usd,
        unreported_requests=progress.unreported_requests,
        driver=progress.driver,
    )


def _scrub_result(result: AttemptResult, vault: Vault) -> AttemptResult:
    """Removes secrets from a result: a model can read one off a page that shows it."""
    return replace(
        result,
        detail=result.detail and vault.scrub(result.detail),
        otherwise=result.otherwise and vault.scrub(result.otherwise),
        message=result.message and vault.scrub(result.message),
        answer=_scrub_json(result.answer, vault),
    )


def _scrub_json(value: JsonValue, vault: Vault) -> JsonValue:
    match value:
        case str():
            return vault.scrub(value)
        case list():
            return [_scrub_json(item, vault) for item in value]
        case dict():
            return {name: _scrub_json(item, vault) for name, item in value.items()}
    return value
