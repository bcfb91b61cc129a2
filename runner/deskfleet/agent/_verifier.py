"""Decides whether a task is done, from its writes' receipts and its checks."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

from deskfleet.agent._context import AttemptContext
from deskfleet.agent._proofs import ProofTracker
from deskfleet.agent._result import AttemptResult, Finished
from deskfleet.checks import CheckContext, CheckResult, Presence, needs_run, run_check
from deskfleet.evidence import Recorder
from deskfleet.evidence.events import CheckEvent
from deskfleet.manifest import Check
from deskfleet.status import CAUSE_KINDS, Cause, Status
from deskfleet.util.captured import Values
from deskfleet.writes import (
    WriteProblem,
    WriteStatus,
    last_seen_message,
    needs_session,
    reconcile_task,
    unmet_precondition,
    unsafe_update,
)

_ADD_TO_RECEIPT = "Add that to the receipt, so that the record can show it."


class Verifier:
    """Verifies one attempt, before and after its run, by what the target shows at that time.

    Neither the model's word nor the ledger's memory makes a task `verified`.
    """

    def __init__(self, attempt: AttemptContext, recorder: Recorder, proofs: ProofTracker) -> None:
        self._attempt = attempt
        self._task = attempt.task
        self._progress = attempt.progress
        self._recorder = recorder
        self._proofs = proofs
        self._checks = dict(enumerate(attempt.task.verify, 1))
        self.presence: dict[int, Presence] = {}
        """By number, what each check last said of the record."""
        self._by_receipts: Values = {}
        self._by_checks: dict[int, Values] = {}

    @property
    def captured(self) -> Values:
        """What the receipts and checks captured when they were last read."""
        by_checks = (each.items() for each in self._by_checks.values())
        return self._by_receipts | dict(chain(*by_checks))

    def _record_writes(self, writes: WriteStatus) -> None:
        self._proofs.record_writes(writes)
        receipts = (each.receipt for each in writes.confirmed if each.receipt)
        self._by_receipts = dict(chain(*(each.values.items() for each in receipts)))

    # Before the run

    async def before_run(self, context: CheckContext) -> AttemptResult | None:
        """Reconciles a task's declared writes with the target.

        Returns the result of a task that must not run, or need not. None means that it is to run.
        """
        attempt, task = self._attempt, self._task
        if not task.writes or attempt.batch.dry_run:
            return None
        await attempt.set_activity("reconciling")
        writes = await reconcile_task(task, attempt.store, context)
        self._record_writes(writes)
        if writes.unknown:
            # Only the run itself could sign in to read it, and the guard stops any repeat.
            entries = filter(None, (each.entry for each in writes.unknown))
            if not task.login and any(map(needs_session, entries)):
                return None
            detail = writes.problem.detail if writes.problem else None
            return AttemptResult("error", "maybe_done", "It was not sent again", detail)
        if writes.pending and task.setup:  # which may put the target right
            return None
        problem = (
            writes.conflict
            or await asyncio.to_thread(self._find_unsafe_update, writes)
            or await _find_unmet_precondition(writes, context)
        )
        if problem:
            return _problem_result(problem)
        return await self._already_done_result(writes, context) if writes.done else None

    def _find_unsafe_update(self, writes: WriteStatus) -> WriteProblem | None:
        store, run = self._attempt.store, self._attempt.run
        problems = (unsafe_update(each.write, self._task, store, run) for each in writes.pending)
        return next(filter(None, problems), None)

    async def _already_done_result(
        self, writes: WriteStatus, context: CheckContext
    ) -> AttemptResult | None:
        """The result of a task whose writes are all confirmed, without running it.

        None if only a run can tell. The ledger then keeps that run from repeating a write.
        """
        if any(
            each.entry and each.entry.has_other_terms(each.identity) for each in writes.unverified
        ):
            return None
        task, checks = self._task, self._checks
        receipts = [write.receipt.without_capture for write in task.writes if write.receipt]
        standalone = {number: each for number, each in checks.items() if not needs_run(each, task)}
        skipped = [
            each
            for each in task.verify
            if needs_run(each, task) and each.without_capture not in receipts
        ]
        was_verified = self._attempt.store.history.was_verified
        if skipped and not await asyncio.to_thread(was_verified, self._attempt.run, any_task=True):
            return None
        checked = await self._run_checks(standalone, context)
        if checked.cause == "check_failed":
            return None
        if checked.status != "verified":
            return checked
        return (
            self._unread_receipt_result(writes, bool(standalone), signed_in=False)
            or self._unproved_value_result(writes)
            or already_done("its writes are confirmed", skipped)
        )

    # After the run

    async def after_run(
        self, outcome: Finished | AttemptResult, context: CheckContext, writes: WriteStatus
    ) -> AttemptResult:
        """The result of a run, given how its loop ended and what became of its writes.

        A run that was cut off by a limit stays `limit`, but says whether its work got done.
        """
        self._record_writes(writes)
        finished, problem = isinstance(outcome, Finished), writes.problem
        result = outcome.unverified() if isinstance(outcome, Finished) else outcome
        if problem and writes.unknown:
            return _unknown_write_result(result, problem)
        gave_up = result.status in ("failed", "limit") and result.cause_kind == "model"
        if problem and problem.cause != "write_not_made" and (finished or gave_up):
            return replace(_problem_result(problem), answer=result.answer)
        can_be_checked = self._checks or writes.done or problem
        if not (can_be_checked and (finished or result.status == "limit")):
            return result
        checked = await self._check_work(replace(context, answer=result.answer), writes)
        if finished:
            return replace(checked, answer=result.answer)
        if checked.status == "verified":
            return replace(result, reason=f"{result.reason}, though its checks pass")
        return result

    async def _check_work(self, context: CheckContext, writes: WriteStatus) -> AttemptResult:
        """Runs all the checks, and combines their result with that of the writes."""
        result = await self._run_checks(self._checks, context, context.late_commit)
        if writes.problem and result.status != "failed":
            result = _problem_result(writes.problem)
        elif result.status == "verified":
            unread = self._unread_receipt_result(writes, bool(self._checks))
            result = unread or self._unproved_value_result(writes) or result
        if result.status == "failed" and (refusal := self._progress.first_refusal):
            return replace(result, detail=f"{result.detail or ''} (earlier: {refusal})".lstrip())
        return result

    # Checks

    async def _run_checks(
        self, checks: Mapping[int, Check], context: CheckContext, grace: float = 0
    ) -> AttemptResult:
        await self._attempt.set_activity("checking")
        return self.judge_checks(
            {number: await run_check(check, context, grace) for number, check in checks.items()}
        )

    def judge_checks(self, results: Mapping[int, CheckResult]) -> AttemptResult:
        """Logs the results of checks, given by number, and returns the one that counts.

        A duplicate record outranks any other failure, and a failure outranks an error.
        """
        failures: list[AttemptResult] = []
        errors: list[AttemptResult] = []
        for number, result in results.items():
            kind, self.presence[number] = self._checks[number].kind, result.answer
            self._recorder.record(CheckEvent(number=number, kind=kind, outcome=result.outcome))
            self._by_checks[number] = result.values
            self._proofs.record_check(number, passed=result.outcome == "passed")
            if result.outcome == "passed":
                continue
            if result.outcome == "error":
                errors.append(
                    self._unreadable_result(
                        f"check {number} could not run", result.detail, site_down=result.site_down
                    )
                )
            elif result.answer == "duplicated":
                failures.insert(0, self._duplicate_result(number, result))
            else:
                failures.append(self._failed_check_result(number, result))
        return [*failures, *errors, AttemptResult("verified")][0]

    def _duplicate_result(self, number: int, result: CheckResult) -> AttemptResult:
        """A copy that this run may have made is not bad data, and must count for the breaker."""
        cause: Cause = "wrong_values" if self._progress.sent_input else "duplicate_records"
        reason = f"check {number} found several records"
        return AttemptResult("failed", cause, reason, result.detail, may_retry=False)

    def _failed_check_result(self, number: int, result: CheckResult) -> AttemptResult:
        """If the record is there with other values, an unguarded retry could enter it twice."""
        guarded = bool(self._task.writes) or self._task.repeatable
        may_retry = guarded or result.answer != "mismatched"
        reason = f"check {number} failed"
        return AttemptResult("failed", "check_failed", reason, result.detail, may_retry=may_retry)

    def _unreadable_result(self, reason: str, detail: str, *, site_down: bool) -> AttemptResult:
        """The target could not be read. A run that has sent no input can wait for the site."""
        can_wait = site_down and not self._progress.sent_input
        cause: Cause = "site_down" if can_wait else "check_unavailable"
        return AttemptResult("error", cause, reason, detail)

    # Confirmed writes that do not make a task `verified`

    def _unread_receipt_result(
        self, writes: WriteStatus, has_checks: bool, *, signed_in: bool = True
    ) -> AttemptResult | None:
        """The result of a task with a write that only the ledger, and no receipt, confirms."""
        for check in writes.unverified:
            write, receipt = check.write, check.receipt
            last_seen = last_seen_message(check.entry) if check.entry else None
            if (
                receipt
                and write.receipt
                and (signed_in or not needs_run(write.receipt, self._task))
            ):
                reason = f"the write {write.name} was made, but its receipt cannot be read now"
                detail = f"{receipt.detail}. {last_seen}"
                return self._unreadable_result(reason, detail, site_down=receipt.site_down)
            if write.receipt or not has_checks:
                lack = "a login to read its receipt" if write.receipt else "a receipt to be read"
                reason = f"already done, but the write {write.name} needs {lack}"
                return AttemptResult("unverified", "already_done", reason, last_seen)
        return None

    def _unproved_value_result(self, writes: WriteStatus) -> AttemptResult | None:
        """The result of a task with a value that only `require` covers, and no request has had."""
        for index, check in enumerate(writes.checks):
            name, entry = check.write.name, check.entry
            columns = ", ".join(self._proofs.unproved_required_columns(index))
            if not (columns and entry and entry.state == "confirmed"):
                continue
            detail = f"nothing shows that the record has this row's {columns}. {_ADD_TO_RECEIPT}"
            if entry.phase and entry.place:
                reason = f"the write {name} was made earlier, with other values than the row has"
                return _problem_result(WriteProblem("record_changed", reason, detail))
            if check.write.effective_kind == "update" and entry.place:
                reason = f"the write {name} was not sent, since its receipt was there before"
                return _problem_result(WriteProblem("record_differs", reason, detail))
            reason = f"already done, but the write {name} was not seen to be sent with these values"
            return AttemptResult("unverified", "already_done", reason, detail)
        return None


def already_done(why: str, skipped: Sequence[Check]) -> AttemptResult:
    """The result of a task that need not run.

    `skipped` are the checks that passed in an earlier run, and that only a run can make.
    """
    if any(check.http for check in skipped):
        reason = "already done, but a check that needs the task's login was not made again"
        return AttemptResult("unverified", "already_done", reason)
    return AttemptResult("verified", "already_done", f"already done: {why}")


async def _find_unmet_precondition(
    writes: WriteStatus, context: CheckContext
) -> WriteProblem | None:
    """Checks the `before` of the next write only: an earlier write could change a later one's."""
    upcoming = next((each for each in writes.checks if each not in writes.confirmed), None)
    if upcoming is None or upcoming not in writes.pending:
        return None
    write = upcoming.write
    if write.before and not needs_run(write.before, context.task):
        return await unmet_precondition(write, context)
    return None


def _unknown_write_result(result: AttemptResult, problem: WriteProblem) -> AttemptResult:
    """Explains a write that may have happened. A failure of the system keeps its own cause."""
    detail = "; ".join(filter(None, (problem.detail, result.explanation))) or None
    if result.cause_kind != "system" or result.status == "unknown":
        result = replace(result, status="unknown", cause=problem.cause)
    return replace(result, reason=problem.reason, detail=detail)


def _problem_result(problem: WriteProblem) -> AttemptResult:
    kind = CAUSE_KINDS[problem.cause]
    status: Status = "error" if kind == "system" else "failed"
    may_retry = kind != "data"
    return AttemptResult(status, problem.cause, problem.reason, problem.detail, may_retry=may_retry)
