"""A task's `verify` list."""

from dataclasses import dataclass
from typing import Literal

from deskfleet.manifest import Check, HttpCheck, Task
from deskfleet.outcomes._fetch import Reply, Unreachable, fetch
from deskfleet.outcomes._subset import difference, parse_json


@dataclass(frozen=True)
class CheckResult:
    outcome: Literal["passed", "failed", "error"]
    """`error` is a check that could not run. It proves neither success nor failure."""
    detail: str = ""
    """It may quote the target's data, so it stays out of the audit log."""


async def run_check(check: Check, task: Task, timeout: float) -> CheckResult:
    try:
        reply = await fetch(check.http.url, task, timeout)
    except Unreachable as error:
        return CheckResult("error", str(error))
    if reply.status != check.http.status:
        unavailable = reply.status >= 500 or reply.status in (401, 407, 408, 429)
        detail = f"the status is {reply.status}, not {check.http.status}"
        return CheckResult("error" if unavailable else "failed", detail)
    problem = _problem(check.http, reply)
    return CheckResult("failed", problem) if problem else CheckResult("passed")


def _problem(check: HttpCheck, reply: Reply) -> str | None:
    if check.contains is not None and check.contains not in reply.text:
        return f"the response does not contain {check.contains!r}"
    if check.json_ is None:
        return None
    try:
        return difference(check.json_, parse_json(reply.body))
    except (ValueError, RecursionError):
        return "the response is not JSON"
