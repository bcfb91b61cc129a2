"""Asks a login's `signed_in` check whether a session is alive."""

import asyncio
from dataclasses import dataclass, replace
from typing import Literal

from deskfleet.checks._context import CheckContext
from deskfleet.checks._document import Document
from deskfleet.checks._fetch import FetchError, fetch
from deskfleet.checks._http import BUSY_STATUSES, match_body
from deskfleet.checks._record_query import RecordQuery
from deskfleet.checks._text import contains_word, one_line
from deskfleet.errors import DeskfleetError
from deskfleet.manifest import Check, HttpCheck
from deskfleet.sessions import RunSession
from deskfleet_network.proxy import Response

_PROXY_WANTS_LOGIN = 407


@dataclass(frozen=True)
class Probe:
    """What `signed_in` says of a session."""

    state: Literal["signed_in", "signed_out", "cannot_tell"]
    detail: str = ""
    """Why it is not `signed_in`. It may quote the site."""
    site_down: bool = False
    """It cannot tell now, and may later."""


async def probe_session(signed_in: Check, context: CheckContext, session: RunSession) -> Probe:
    """Asks `signed_in` once. The context is that of the login's own task.

    Any answer of the site's that does not pass means signed out, unless it says that it is down.
    """
    assert signed_in.http, "`signed_in` is an `http` check"
    check = signed_in.http.model_copy(update={"session": True})
    try:
        response = (await fetch(check, replace(context, session=session))).response
    except FetchError as error:
        probe = Probe("cannot_tell", str(error), site_down=True)
    except DeskfleetError as error:
        probe = Probe("cannot_tell", error.cause)
    else:
        probe = await asyncio.to_thread(_evaluate, check, response)
    return replace(probe, detail=one_line(session.scrub(context.scrub(probe.detail))))


def _evaluate(check: HttpCheck, response: Response) -> Probe:
    status = response.status
    is_down = status >= 500 or status in BUSY_STATUSES
    if status != check.status and (is_down or status == _PROXY_WANTS_LOGIN):
        return Probe("cannot_tell", f"the status is {status}", is_down)
    why = _why_signed_out(check, response)
    return Probe("signed_out" if why else "signed_in", why or "")


def _why_signed_out(check: HttpCheck, response: Response) -> str | None:
    """A user's name is no record, so its text counts anywhere and any number of times."""
    page = Document.from_response(response)
    if response.status != check.status:
        return f"the status is {response.status}, not {check.status}"
    if page.is_login_page:
        return "the answer is a login page"
    if check.contains is not None:
        texts = page.select(check.selector) if check.selector else [page.text]
        if not any(contains_word(text, check.contains) for text in texts):
            return f"the answer does not contain {check.contains!r}"
    rest = check.model_copy(update={"contains": None, "count": "any"})
    if rest.selector and rest.text is None and not rest.fields:
        if not page.elements(rest.selector):
            return f"nothing in the answer matches {rest.selector!r}"
        rest = rest.model_copy(update={"selector": None})
    lookup = match_body(rest, page, RecordQuery())
    return None if lookup.is_present else lookup.detail or "the answer is not as expected"
