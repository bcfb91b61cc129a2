"""A check, asked as an entry of `verify` or as a write's receipt."""

import asyncio
from contextlib import suppress
from urllib.parse import urlsplit

from deskfleet.errors import DeskfleetError
from deskfleet.manifest import Check, Task
from deskfleet.outcomes._command import ask_command
from deskfleet.outcomes._findings import CheckResult, Finding, Receipt, Verdict
from deskfleet.outcomes._http import ask_site
from deskfleet.outcomes._remains import judge_answer, judge_files, judge_page
from deskfleet.outcomes._surroundings import Surroundings
from deskfleet_network.allowlist import normalise_host

_MAX_DETAIL = 240
_FIRST_PAUSE = 0.2
_LONGEST_PAUSE = 5.0


async def run_check(check: Check, around: Surroundings) -> CheckResult:
    finding = await _poll(check, around, _wait(check))
    return CheckResult(finding.verdict.outcome, _detail(finding, around))


async def look_up(check: Check, around: Surroundings, *, wait: bool) -> Receipt:
    """With `wait`, a record that is not there yet has the check's own `wait` to appear."""
    finding = await _poll(check, around, _wait(check) if wait else 0)
    return Receipt(finding.verdict.answer, _detail(finding, around))


def needs_run(check: Check) -> bool:
    """Whether it needs a run's session, page, answer or files."""
    return check.http.session if check.http else check.command is None


def session_hosts(task: Task) -> frozenset[str]:
    """The hosts whose cookies a check will want, and which the proxy must therefore inspect."""
    checks = [*task.verify, *(write.receipt for write in task.writes if write.receipt)]
    addresses = (check.http.url for check in checks if check.http and check.http.session)
    return frozenset(normalise_host(urlsplit(address).hostname or "") for address in addresses)


def _wait(check: Check) -> float:
    polled = check.http or check.command
    return polled.wait if polled else 0


async def _poll(check: Check, around: Surroundings, seconds: float) -> Finding:
    """The first look has its whole timeout. The deadline cuts any later one short."""
    now = asyncio.get_running_loop().time
    deadline = now() + seconds
    finding = await _look(check, around)
    pause = _FIRST_PAUSE
    with suppress(TimeoutError):
        async with asyncio.timeout_at(deadline):
            while finding.verdict is not Verdict.PRESENT and (left := deadline - now()) > 0:
                await asyncio.sleep(max(_FIRST_PAUSE, min(pause, left / 2)))
                pause = min(pause * 1.5, _LONGEST_PAUSE)
                finding = await _look(check, around)
    return finding


async def _look(check: Check, around: Surroundings) -> Finding:
    writes = [write for write in around.task.writes if write.receipt == check]
    key = tuple(writes[0].key.values()) if writes else ()
    try:
        if check.http:
            return await ask_site(check.http, around, key)
        if check.command:
            return await ask_command(check.command, around, key)
        return await asyncio.to_thread(_look_at_remains, check, around)
    except DeskfleetError as error:
        return Finding(Verdict.UNAVAILABLE, error.cause)
    except TimeoutError:
        return Finding(Verdict.UNAVAILABLE, "the pattern took too long on this text")
    except OSError as error:
        return Finding(Verdict.UNAVAILABLE, str(error))


def _look_at_remains(check: Check, around: Surroundings) -> Finding:
    if check.file:
        return judge_files(check.file, around.files)
    if check.page:
        return judge_page(check.page, around.page)
    assert check.answer, "a check is of exactly one kind"
    return judge_answer(check.answer, around.answer)


def _detail(finding: Finding, around: Surroundings) -> str:
    """One short, printable line without secrets."""
    text = " ".join(around.vault.scrub(finding.detail).split())
    text = text if len(text) <= _MAX_DETAIL else text[: _MAX_DETAIL - 1] + "…"
    return "".join(character if character.isprintable() else "?" for character in text)
