"""The `http` check. A wrong "present" verifies a task, and a wrong "absent" can free a key."""

import asyncio
from urllib.parse import unquote, urlsplit

from deskfleet.manifest import Absent, HttpCheck
from deskfleet.outcomes._block_page import doubt
from deskfleet.outcomes._document import Document
from deskfleet.outcomes._fetch import Unreachable, fetch
from deskfleet.outcomes._findings import PRESENT, Finding, Verdict
from deskfleet.outcomes._records import Sought, judge_json
from deskfleet.outcomes._surroundings import Surroundings
from deskfleet.outcomes._words import shows
from deskfleet_network.proxy import Response

_REFUSED = (401, 403, 407)
_BUSY = (408, 425, 429)


async def ask_site(check: HttpCheck, around: Surroundings, key: tuple[str, ...]) -> Finding:
    try:
        reply = await fetch(check, around)
    except Unreachable as error:
        return Finding(Verdict.UNAVAILABLE, str(error))
    parts = urlsplit(check.url)
    sought = Sought(key, unquote(f"{parts.path}?{parts.query}"))
    finding = await asyncio.to_thread(_judge, check, reply.response, sought)
    if reply.lacked_session and (finding.verdict is not Verdict.PRESENT or not _reads(check)):
        # A site may show a stranger a 404, an empty list or its front page.
        why = "there is no login session for this address"
        return Finding(Verdict.UNAVAILABLE, f"{why}; {finding.detail}".removesuffix("; "))
    if finding.verdict is Verdict.PRESENT and reply.response.through_proxy:
        reason = await asyncio.to_thread(doubt, check, reply.response, reply.url)
        return Finding(Verdict.UNAVAILABLE, reason) if reason else finding
    return finding


def _reads(check: HttpCheck) -> bool:
    return any(wanted is not None for wanted in (check.contains, check.selector, check.json_))


def _judge(check: HttpCheck, response: Response, sought: Sought) -> Finding:
    page = Document.read(response.body, response.header("Content-Type"))
    if obstacle := _obstacle(check, response, page):
        anonymous = response.status < 404 and not (check.session or check.headers)
        cure = "; if it needs a login, give it `session: true` or `headers`" if anonymous else ""
        return Finding(Verdict.UNAVAILABLE, obstacle + cure)
    if response.status != check.status:
        verdict = Verdict.ABSENT if response.status in check.absent.status else Verdict.NOT_SHOWN
        return Finding(verdict, f"the status is {response.status}, not {check.status}")
    finding = _judge_body(check, page, sought)
    if finding.verdict is Verdict.UNAVAILABLE and page.is_html:
        return Finding(Verdict.UNAVAILABLE, "the answer is HTML, not JSON: perhaps a login page")
    if finding.verdict is Verdict.UNAVAILABLE or not _says_absent(check.absent, page):
        return finding
    if _shows_a_record(check, page, finding, sought):
        return Finding(
            Verdict.UNAVAILABLE, "the page shows the record, and also what `absent` names"
        )
    return Finding(Verdict.ABSENT, "the page says that there is no such record")


def _obstacle(check: HttpCheck, response: Response, page: Document) -> str | None:
    """Why this answer is not about the record at all."""
    status = response.status
    if page.asks_to_log_in:
        return f"the answer is a login page (status {status})"
    if status == check.status and _reads(check):
        return None
    if 300 <= status < 400:
        place = (response.header("Location") or "nowhere").partition("?")[0]
        return f"the answer is a redirect, perhaps to a login page: {status} to {place}"
    if status in _REFUSED:
        return f"the status is {status}: the check is not logged in, or may not look"
    if status != check.status and (status >= 500 or status in _BUSY):
        return f"the status is {status}, not {check.status}"
    return None


def _judge_body(check: HttpCheck, page: Document, sought: Sought) -> Finding:
    finding = PRESENT if check.json_ is None else judge_json(check.json_, page.source, sought)
    if finding is not PRESENT:
        return finding
    if check.selector is not None:
        return _judge_elements(check, page.select(check.selector), sought)
    if check.contains is None or shows(page.text, check.contains):
        return PRESENT
    # A page of search results shows the key whether or not it has the record.
    its_own_page = not urlsplit(check.url).query and all(shows(page.text, v) for v in sought.key)
    there = its_own_page and sought.is_among([page.text], [check.contains])
    verdict = Verdict.MISMATCHED if there else Verdict.NOT_SHOWN
    return Finding(verdict, f"the response does not contain {check.contains!r}")


def _judge_elements(check: HttpCheck, elements: list[str], sought: Sought) -> Finding:
    """One element must show everything, or one row's key and another's amount would pass."""
    if not elements:
        return Finding(Verdict.NOT_SHOWN, f"nothing matches {check.selector!r}")
    wanted = [text for text in (check.text, check.contains) if text is not None]
    nearest = max(elements, key=lambda element: [shows(element, text) for text in wanted])
    missing = [text for text in wanted if not shows(nearest, text)]
    if not missing:
        return PRESENT
    verdict = Verdict.MISMATCHED if sought.is_among(elements, wanted) else Verdict.NOT_SHOWN
    return Finding(verdict, f'{check.selector!r} does not show {missing[0]!r}, but "{nearest}"')


def _says_absent(absent: Absent, page: Document) -> bool:
    if absent.selector is None and absent.contains is None:
        return False
    places = [page.text] if absent.selector is None else page.select(absent.selector)
    return any(absent.contains is None or shows(place, absent.contains) for place in places)


def _shows_a_record(check: HttpCheck, page: Document, finding: Finding, sought: Sought) -> bool:
    """Whether the page belies its own "no such record", which may be about another of its lists."""
    if check.selector is not None:
        names = sought.key or ([check.text] if check.text else [])
        elements = page.select(check.selector)
        named = bool(names) and any(all(shows(e, name) for name in names) for e in elements)
        return named or finding is PRESENT
    if check.json_ is not None:
        return finding.verdict in (Verdict.PRESENT, Verdict.MISMATCHED)
    echo = check.contains is None or shows(sought.asked, check.contains)
    return finding is PRESENT and not echo
