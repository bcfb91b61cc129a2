"""A check, asked as an entry of `verify` or as a write's receipt."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import urlsplit

from deskfleet.errors import DeskfleetError
from deskfleet.manifest import Check, Task
from deskfleet.outcomes._command import ask_command
from deskfleet.outcomes._findings import PRESENT, Answer, CheckResult, Finding, Receipt, Verdict
from deskfleet.outcomes._http import ask_site
from deskfleet.outcomes._remains import judge_answer, judge_files, judge_page
from deskfleet.outcomes._sought import Sought, checks_of
from deskfleet.outcomes._surroundings import Surroundings
from deskfleet.outcomes._words import one_line
from deskfleet_network.allowlist import normalise_host

_FIRST_PAUSE = 0.2
_LONGEST_PAUSE = 5.0
_PRESENT: Collection[Answer] = {"present"}


async def run_check(check: Check, around: Surroundings, patience: float = 0) -> CheckResult:
    """`patience` is for a check that could not run, and for one whose session ends with the run."""
    finding = await _poll(check, around, _wait(check))
    if patience and (check.http or check.command):
        may_be_late = needs_run(check) and finding.verdict.answer in ("absent", "unlisted")
        if may_be_late or finding.verdict is Verdict.UNAVAILABLE:
            finding = await _poll(check, around, patience)
    verdict = finding.verdict
    return CheckResult(verdict.outcome, _detail(finding, around), verdict.answer, finding.site_down)


async def look_up(
    check: Check,
    around: Surroundings,
    *,
    wait: bool,
    patience: float = 0,
    until: Collection[Answer] = _PRESENT,
) -> Receipt:
    """With `wait`, the target has the check's own `wait`, or `patience`, to answer so."""
    finding = await _poll(check, around, max(_wait(check), patience) if wait else 0, until)
    was_read = finding.verdict is not Verdict.UNAVAILABLE
    return Receipt(finding.verdict.answer, _detail(finding, around), finding.site_down, was_read)


def needs_run(check: Check) -> bool:
    """Whether it needs a run's session, page, answer or files."""
    return check.http.session if check.http else check.command is None


def session_hosts(task: Task) -> frozenset[str]:
    """The hosts whose cookies a check will want, and which the proxy must therefore inspect."""
    checks = [*task.verify, *(check for write in task.writes for check in checks_of(write))]
    addresses = (check.http.url for check in checks if check.http and check.http.session)
    return frozenset(normalise_host(urlsplit(address).hostname or "") for address in addresses)


def _wait(check: Check) -> float:
    polled = check.http or check.command
    return polled.wait if polled else 0


async def _poll(
    check: Check, around: Surroundings, seconds: float, until: Collection[Answer] = _PRESENT
) -> Finding:
    """The first look has its whole timeout. The deadline cuts any later one short."""
    now = asyncio.get_running_loop().time
    deadline = now() + seconds
    finding = await _look(check, around)
    pause = _FIRST_PAUSE
    with suppress(TimeoutError):
        async with asyncio.timeout_at(deadline):
            while finding.verdict.answer not in until and (left := deadline - now()) > 0:
                await asyncio.sleep(max(_FIRST_PAUSE, min(pause, left / 2)))
                pause = min(pause * 1.5, _LONGEST_PAUSE)
                finding = await _look(check, around)
    return finding


async def _look(check: Check, around: Surroundings) -> Finding:
    try:
        if check.http:
            finding = await ask_site(check.http, around, Sought.of(check, around.task))
            return _reversed(finding) if check.http.count == 0 else finding
        if check.command:
            finding = await ask_command(check.command, around, Sought.of(check, around.task))
            return _reversed(finding) if check.command.count == 0 else finding
        return await asyncio.to_thread(_look_at_remains, check, around)
    except DeskfleetError as error:
        return Finding(Verdict.UNAVAILABLE, error.cause)
    except TimeoutError:
        return Finding(Verdict.UNAVAILABLE, "the pattern took too long on this text")
    except OSError as error:
        return Finding(Verdict.UNAVAILABLE, str(error))


def _reversed(finding: Finding) -> Finding:
    """`count: 0`, for a deleted record. A page that lists nothing at all may be any page."""
    if finding.verdict is Verdict.ABSENT or finding.lists_others:
        return PRESENT
    if finding.verdict is Verdict.UNLISTED:
        cure = "give `absent`, for how the target says that there is none"
        return Finding(Verdict.NOT_SHOWN, f"{finding.detail}; {cure}")
    if finding.verdict in (Verdict.PRESENT, Verdict.MISMATCHED, Verdict.DUPLICATED):
        return Finding(Verdict.MISMATCHED, "the record is there, and `count` is 0")
    return finding


def _look_at_remains(check: Check, around: Surroundings) -> Finding:
    if check.file:
        return judge_files(check.file, around.files)
    if check.page:
        return judge_page(check.page, around.page)
    assert check.answer, "a check is of exactly one kind"
    return judge_answer(check.answer, around.answer)


def _detail(finding: Finding, around: Surroundings) -> str:
    return one_line(around.vault.scrub(finding.detail))
