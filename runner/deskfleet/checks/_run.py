"""Runs a check of any kind, as an entry of `verify` or as a write's receipt, and polls it."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar
from urllib.parse import urlsplit

from deskfleet.checks._capture import capture_values, without_cookies
from deskfleet.checks._command import run_command_check
from deskfleet.checks._context import CheckContext
from deskfleet.checks._expectation import Expectation
from deskfleet.checks._http import run_http_check
from deskfleet.checks._local import check_answer, check_files, check_page
from deskfleet.checks._record_query import RecordQuery, checks_of
from deskfleet.checks._results import (
    ABSENT_CURE,
    PRESENT,
    CheckResult,
    Conclusion,
    DecoyReceipt,
    Lookup,
    Presence,
    Receipt,
    UnrecognisedReceipt,
)
from deskfleet.checks._text import one_line
from deskfleet.errors import DeskfleetError
from deskfleet.manifest import Check, CommandCheck, HttpCheck, Task
from deskfleet.sessions import SessionUnavailable
from deskfleet_network.allowlist import normalise_host

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_MAX_CONCURRENT_LOOKUPS = 8
_MIN_POLL_SECONDS = 0.2
_MAX_POLL_SECONDS = 5.0
_UNTIL_PRESENT: Collection[Presence] = {"present"}
_SIGNED_OUT = Lookup(Conclusion.UNAVAILABLE, "the login's session has ended", signed_out=True)


async def run_check(check: Check, context: CheckContext, grace: float = 0) -> CheckResult:
    """Runs a `verify` check, and polls it for its `wait`.

    It is polled for `grace` more seconds if it could not run, or if it finds no record and needs
    a session, which may be gone when the batch looks for late commits.
    """
    lookup = await _poll(check, context, wait_seconds(check))
    if grace and (check.http or check.command):
        may_be_late = uses_session(check) and lookup.conclusion.answer in ("absent", "unlisted")
        if may_be_late or lookup.conclusion is Conclusion.UNAVAILABLE:
            lookup = await _poll(check, context, grace)
    conclusion, detail = lookup.conclusion, _scrubbed_detail(lookup, context)
    return CheckResult(
        conclusion.outcome, detail, conclusion.answer, lookup.site_down, lookup.values
    )


async def look_up_record(
    check: Check,
    context: CheckContext,
    *,
    wait: bool,
    grace: float = 0,
    until: Collection[Presence] = _UNTIL_PRESENT,
) -> Receipt:
    """Runs a check as a receipt.

    With `wait`, it is polled until it gives one of the answers in `until`, for the check's own
    `wait` or for `grace` seconds, whichever is longer.
    """
    lookup = await _poll(check, context, max(wait_seconds(check), grace) if wait else 0, until)
    conclusion, detail = lookup.conclusion, _scrubbed_detail(lookup, context)
    if lookup.unrecognised:
        return UnrecognisedReceipt(conclusion.answer, detail, was_read=False)
    was_read = conclusion is not Conclusion.UNAVAILABLE
    kind = DecoyReceipt if lookup.only_decoy else Receipt
    return kind(conclusion.answer, detail, lookup.site_down, was_read, lookup.values)


async def gather_lookups(
    look_up: Callable[[_Item], Awaitable[_Result]], items: Iterable[_Item]
) -> list[_Result]:
    """Awaits `look_up` for each item, only a few at a time so as not to flood the target."""
    slots = asyncio.Semaphore(_MAX_CONCURRENT_LOOKUPS)

    async def limited(item: _Item) -> _Result:
        async with slots:
            return await look_up(item)

    return await asyncio.gather(*map(limited, items))


def needs_run(check: Check, task: Task) -> bool:
    """Whether a check needs a run's page, answer or files, or a session that only a run has."""
    return check.http.session and not task.login if check.http else check.command is None


def uses_session(check: Check | None) -> bool:
    """Whether it is a check that says `session: true`."""
    return bool(check and check.http and check.http.session)


def session_hosts(task: Task) -> frozenset[str]:
    """The hosts whose cookies a check needs, and which the proxy must therefore inspect."""
    checks = [*task.verify, *(check for write in task.writes for check in checks_of(write))]
    urls = (check.http.url for check in checks if check.http and check.http.session)
    return frozenset(normalise_host(urlsplit(url).hostname or "") for url in urls)


def wait_seconds(check: Check) -> float:
    """How long the check is polled until it passes."""
    polled = check.http or check.command
    return polled.wait if polled else 0


async def _poll(
    check: Check,
    context: CheckContext,
    seconds: float,
    until: Collection[Presence] = _UNTIL_PRESENT,
) -> Lookup:
    """Outside a sandbox, a session that ends meanwhile is replaced once.

    Raises SessionUnavailable if there is none to be had.
    """
    if not (context.login and uses_session(check)):
        return await _poll_until(check, context, seconds, until)
    for _ in range(2):
        with_session = replace(context, session=await context.login.current())
        lookup = await _poll_until(check, with_session, seconds, until)
        if not lookup.signed_out or context.login.is_held:
            return lookup
    reason = "the login's session ended each time that a check was read with it"
    raise SessionUnavailable("session_expired", reason)


async def _poll_until(
    check: Check, context: CheckContext, seconds: float, until: Collection[Presence]
) -> Lookup:
    """The first try has its whole timeout. The deadline cuts any later one short."""
    now = asyncio.get_running_loop().time
    deadline = now() + seconds
    lookup = await _read(check, context)
    pause = _MIN_POLL_SECONDS
    with suppress(TimeoutError):
        async with asyncio.timeout_at(deadline):
            while lookup.conclusion.answer not in until and (left := deadline - now()) > 0:
                if lookup.signed_out:
                    break
                await asyncio.sleep(max(_MIN_POLL_SECONDS, min(pause, left / 2)))
                pause = min(pause * 1.5, _MAX_POLL_SECONDS)
                lookup = await _read(check, context)
    return lookup


async def _read(check: Check, context: CheckContext) -> Lookup:
    """An answer to a session counts only if that session is alive afterwards.

    Sites show the signed-out an empty list, and even a check that passes may expect just that.
    """
    if not (context.login and context.session and uses_session(check)):
        return await _run_once(check, context)
    # If its values change meanwhile, a page may have renewed a session that the check found dead.
    for _ in range(2):
        version = context.session.version
        lookup = await _run_once(check, context)
        if lookup.site_down:
            break
        try:
            if await context.login.has_expired():
                return _SIGNED_OUT
        except SessionUnavailable as error:
            detail = f"it is not known whether the session was alive, since {error.cause}"
            return Lookup(Conclusion.UNAVAILABLE, detail, site_down=error.code == "site_down")
        if context.session.version == version:
            break
    if await _has_lapsed(check, lookup, context) and await context.login.has_surely_expired():
        return _SIGNED_OUT
    return lookup


async def _has_lapsed(check: Check, lookup: Lookup, context: CheckContext) -> bool:
    """Ends a session that passes `signed_in`, if it can no longer read what it could.

    A check's host may keep a shorter session of its own. A person's sign-in is not given up for
    that, since a task's page may still renew it.
    """
    assert check.http and context.session
    session, host = context.session.session, urlsplit(check.http.url).netloc
    if lookup.conclusion is not Conclusion.UNAVAILABLE:
        session.last_read[host] = check
    elif lookup.may_need_login and host in session.last_read and session.login.by != "person":
        again = await _run_once(session.last_read[host], replace(context, session=session.open()))
        session.has_lapsed |= again.may_need_login
    return session.has_lapsed


async def _run_once(check: Check, context: CheckContext) -> Lookup:
    try:
        if section := check.http or check.command:
            return await _ask_target(section, context, RecordQuery.from_check(check, context.task))
        return await asyncio.to_thread(_run_local_check, check, context)
    except DeskfleetError as error:
        return Lookup(Conclusion.UNAVAILABLE, error.cause)
    except TimeoutError:
        return Lookup(Conclusion.UNAVAILABLE, "the pattern took too long on this text")
    except OSError as error:
        return Lookup(Conclusion.UNAVAILABLE, str(error))


async def _ask_target(
    check: HttpCheck | CommandCheck, context: CheckContext, query: RecordQuery
) -> Lookup:
    if isinstance(check, HttpCheck):
        lookup = await run_http_check(check, context, query)
    else:
        lookup = await run_command_check(check, context, query)
    if check.count == 0:
        return _expect_none(lookup)
    if not (check.capture and lookup.is_present):
        return lookup
    cookies = context.cookies.header_for(check.url) if isinstance(check, HttpCheck) else None

    def scrub(text: str) -> str:
        return context.scrub(without_cookies(text, cookies or ""))

    values = await asyncio.to_thread(capture_values, Expectation(check, query), lookup, scrub)
    return replace(PRESENT, values=values)


def _run_local_check(check: Check, context: CheckContext) -> Lookup:
    if check.file:
        return check_files(check.file, context.files)
    if check.page:
        return check_page(check.page, context.page)
    assert check.answer, "a check is of exactly one kind"
    return check_answer(check.answer, context.answer)


def _expect_none(lookup: Lookup) -> Lookup:
    """Inverts a result for `count: 0`. A page that lists nothing at all may be any page."""
    if lookup.conclusion is Conclusion.ABSENT or lookup.lists_others:
        return PRESENT
    if lookup.conclusion is Conclusion.UNLISTED:
        return Lookup(Conclusion.NOT_SHOWN, f"{lookup.detail}; {ABSENT_CURE}")
    if lookup.conclusion in (Conclusion.PRESENT, Conclusion.MISMATCHED, Conclusion.DUPLICATED):
        return Lookup(Conclusion.MISMATCHED, "the record is there, and `count` is 0")
    return lookup


def _scrubbed_detail(lookup: Lookup, context: CheckContext) -> str:
    return one_line(context.scrub(lookup.detail))
