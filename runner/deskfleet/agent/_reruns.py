"""Decides whether a task without declared writes may run again.

No ledger guards such a task. So once a run of it has sent input, it runs again only if its checks
say that it is not done, or the user says so.
"""

import asyncio
import shlex
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace

from deskfleet.agent._context import AttemptContext
from deskfleet.agent._proofs import ProofTracker
from deskfleet.agent._result import AttemptResult
from deskfleet.agent._row_versions import RowVersions
from deskfleet.agent._verifier import Verifier, already_done
from deskfleet.checks import CheckContext, CheckResult, Presence, needs_run, run_check, uses_session
from deskfleet.errors import InputError
from deskfleet.manifest import Check, Task
from deskfleet.status import SUCCESS_STATUSES
from deskfleet.store import Run
from deskfleet.util.timestamps import format_utc

_POLL_SECONDS = 2
_NOT_DONE = {"absent", "unlisted"}
_REPEATABLE_HINT = "If running it twice does no harm, give it `repeatable: true`."


def standalone_checks(task: Task) -> dict[int, Check]:
    """By number, the checks that work without a run. A command may need the run's output files."""
    return {
        number: check
        for number, check in enumerate(task.verify, 1)
        if not needs_run(check, task) and not (check.command and task.outputs)
    }


@dataclass(frozen=True)
class _EarlierRun:
    """The last run with the task's id that sent input, and how its task compares with this one."""

    run: Run
    same_prompt: bool
    same_checks: bool
    verified: bool
    """That run or a later one has passed this task's checks."""
    finished_before: bool
    """Its batch had ended when the user started this one."""
    forced: bool
    """The user has asked for the task to run anyway, with `--again`."""


async def check_earlier_runs(
    attempt: AttemptContext,
    verifier: Verifier,
    proofs: ProofTracker,
    context: CheckContext,
    rows: RowVersions | None,
) -> AttemptResult | None:
    """The result of a task that an earlier run, of any batch, has done or may have done.

    None means that the task is to run.
    """
    result = None
    if _is_unguarded(attempt):
        result = await _judge_earlier_run(attempt, verifier, proofs, context)
    return result or (_judge_by_results_file(attempt, rows) if rows else None)


def _judge_by_results_file(attempt: AttemptContext, rows: RowVersions) -> AttemptResult | None:
    """For rows of a results workbook that nothing else keeps from running."""
    task = attempt.task
    if task.writes and (rows.earlier or all(write.receipt for write in task.writes)):
        return None  # the ledger or the receipts have told
    if rows.is_done:
        reason = "its results file says that it is done, and it was not checked again"
        hint = _rerun_hint(attempt, "unverified")
        return AttemptResult("unverified", "already_done", reason, hint)
    if (run := rows.unknown_run) and not standalone_checks(task):
        return _maybe_done(attempt, run, "no check can tell without running it")
    return None


async def _judge_earlier_run(
    attempt: AttemptContext, verifier: Verifier, proofs: ProofTracker, context: CheckContext
) -> AttemptResult | None:
    if not (earlier := await asyncio.to_thread(_find_earlier_run, attempt)):
        return None
    # Ids such as `row-1` get reused for other work. Only checks that use the row tell it apart.
    may_be_other_work = not (earlier.same_prompt or proofs.identifies_row)
    if may_be_other_work and not (earlier.same_checks and attempt.task.verify):
        return None
    if not (checks := standalone_checks(attempt.task)):
        return _result_without_checks(attempt, earlier)
    results = await _check_after_late_commits(attempt, checks, context, earlier.run)
    checked = verifier.judge_checks(results)
    if checked.status == "verified" and not may_be_other_work:
        skipped = [
            check for number, check in enumerate(attempt.task.verify, 1) if number not in checks
        ]
        if not skipped or earlier.verified:
            hint = "" if proofs.identifies_row else f" {_REPEATABLE_HINT}"
            detail = f"{earlier.run.id} ran it.{hint}"
            return replace(already_done("its checks pass", skipped), detail=detail)
    if earlier.forced:
        return None
    is_absent = {each.answer for each in results.values()} <= _NOT_DONE
    if checked.cause == "duplicate_records":
        return checked
    if checked.status == "error":
        return replace(checked, reason=f"it was not run again, since {checked.reason}")
    if is_absent and _may_be_hidden(checks, context, earlier.run):
        finding = (
            "its checks find no record, but it may have run as another account, which sees more"
        )
        return _maybe_done(attempt, earlier.run, finding)
    was_there = earlier.verified and not (may_be_other_work or attempt.task.setup)
    if was_there and checked.status == "failed":
        reason = "it was verified earlier, and its record has changed since"
        detail = f"{checked.detail}. {_rerun_hint(attempt, 'failed')}"
        return AttemptResult("failed", "record_changed", reason, detail, may_retry=False)
    finding = checked.explanation or "its checks cannot tell that from this task's work"
    if any(each.answer == "mismatched" for each in results.values()):
        finding += " (to change a record, declare a write with `kind: update`)"
    return None if is_absent else _maybe_done(attempt, earlier.run, finding)


def _may_be_hidden(checks: Mapping[int, Check], context: CheckContext, earlier: Run) -> bool:
    """Whether the earlier run's record may be one that these checks' account is not shown."""
    login = context.login if any(map(uses_session, checks.values())) else None
    return bool(login and login.may_see_less_than(earlier.account))


def _find_earlier_run(attempt: AttemptContext) -> _EarlierRun | None:
    history = attempt.store.history
    can_look = bool(attempt.task.login) and any(map(uses_session, attempt.task.verify))
    if not (run := history.last_with_input(attempt.run, has_login=can_look)):
        return None
    try:
        task = attempt.store.batches.task_of(run)
    except InputError:  # the stored task has expired, and the safer guess is the same task
        task = attempt.task
    return _EarlierRun(
        run,
        same_prompt=task.prompt == attempt.task.prompt,
        same_checks=[c.without_capture for c in task.verify]
        == [c.without_capture for c in attempt.task.verify],
        verified=history.was_verified(attempt.run),
        finished_before=history.ended_before(run.batch, attempt.batch.id),
        forced=attempt.store.runs.find(attempt.run).again,
    )


def withhold_unsafe_retry(
    attempt: AttemptContext, result: AttemptResult, presence: Mapping[int, Presence]
) -> AttemptResult:
    """Forbids a retry of a run that sent input, unless a check can tell that it is not done.

    Such a retry would only end as `unknown`, and hide this result.
    """
    task = attempt.task
    if not (_is_unguarded(attempt) and attempt.progress.sent_input):
        return result
    if standalone_checks(task):
        return result if result.may_retry else _without_retry(task, result)
    by_session = [n for n, check in enumerate(task.verify, 1) if check.http and check.http.session]
    if by_session and {presence.get(number) for number in by_session} <= _NOT_DONE:
        attempt.progress.sent_input = False  # its checks waited for the record, and found none
        return result
    return _without_retry(task, result)


def _without_retry(task: Task, result: AttemptResult) -> AttemptResult:
    would_retry = task.retry.times and result.status in task.retry.on
    if result.cause == "session_expired" or (would_retry and result.cause != "login_failed"):
        note = f"It is not tried again, since no check says that it is not done. {_REPEATABLE_HINT}"
        result = replace(result, detail=" ".join(filter(None, (result.detail, f"({note})"))))
    return replace(result, may_retry=False)


def _is_unguarded(attempt: AttemptContext) -> bool:
    """Whether these rules apply. A program decides for itself what it does twice."""
    return not (attempt.task.writes or attempt.task.repeatable or attempt.program)


async def _check_after_late_commits(
    attempt: AttemptContext, checks: dict[int, Check], context: CheckContext, earlier: Run
) -> dict[int, CheckResult]:
    """Runs the checks until they pass, or until the earlier run's save can no longer commit."""
    await attempt.set_activity("checking")
    now = await asyncio.to_thread(attempt.store.now)
    age = now - (earlier.ended or now)
    left = 0 if earlier.status == "verified" else attempt.settings.timeouts.late_commit - age
    deadline = time.monotonic() + left
    while True:
        left = deadline - time.monotonic()
        results = {number: await run_check(check, context) for number, check in checks.items()}
        if left <= 0 or all(each.outcome == "passed" for each in results.values()):
            return results
        await asyncio.sleep(min(_POLL_SECONDS, left))


def _result_without_checks(attempt: AttemptContext, earlier: _EarlierRun) -> AttemptResult | None:
    """For a task that no check can tell about without a run.

    If it has no check on the target at all, starting its manifest anew counts as the user's order
    to repeat it.
    """
    run, has_session_check = earlier.run, any(check.http for check in attempt.task.verify)
    if earlier.forced or (earlier.finished_before and not has_session_check):
        return None
    is_the_same = earlier.same_prompt and earlier.same_checks
    if not (is_the_same and run.status in SUCCESS_STATUSES):
        return _maybe_done(attempt, run, "no check can tell without running it")
    when = format_utc(run.ended or time.time())
    detail = f"{run.id} ended {run.status} at {when}. {_rerun_hint(attempt, 'unverified')}"
    return AttemptResult("unverified", "already_done", "already run, and not checked again", detail)


def _maybe_done(attempt: AttemptContext, earlier: Run, finding: str | None) -> AttemptResult:
    detail = f"{earlier.id} sent input, and {finding}. Look at the target. {_rerun_hint(attempt)}"
    return AttemptResult("unknown", "maybe_done", "an earlier run may have done it", detail)


def _rerun_hint(attempt: AttemptContext, status: str | None = None) -> str:
    which = f" --status {status}" if status else ""
    command = (
        f"deskfleet resume {attempt.batch.id}{which} --again --only {shlex.quote(attempt.task.id)}"
    )
    return f"To run it all the same: `{command}`. {_REPEATABLE_HINT}"
