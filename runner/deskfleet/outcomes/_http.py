"""The `http` check. A wrong "present" verifies a task, and a wrong "absent" can free a key."""

import asyncio
import re

from deskfleet.manifest import Absent, HttpCheck
from deskfleet.outcomes._block_page import doubt
from deskfleet.outcomes._document import Document
from deskfleet.outcomes._echoes import Control, expected_values
from deskfleet.outcomes._fetch import Unreachable, fetch
from deskfleet.outcomes._findings import PRESENT, Finding, Verdict
from deskfleet.outcomes._json_records import NOT_JSON, judge_json
from deskfleet.outcomes._sought import Sought
from deskfleet.outcomes._surroundings import Surroundings
from deskfleet.outcomes._text_records import Wanted, judge_contains, judge_selected
from deskfleet.outcomes._words import shows
from deskfleet_network.proxy import Response

_REFUSED = (401, 403, 407)
_BUSY = (408, 425, 429)
_FOUND = (Verdict.PRESENT, Verdict.DUPLICATED)
_ABSENT_CURE = "give `absent`, for how the target says that there is none"
_CONTAINER = re.compile(r"([\w\s.#>-]*(?:[.#][\w-]+|\b(?:table|tbody|ul|ol)))[\s>]+[^\s>]")
"""The start of a selector, if it names the list that holds the records."""
_DOWN = (429, 502, 503, 504)


async def ask_site(check: HttpCheck, around: Surroundings, sought: Sought) -> Finding:
    try:
        reply = await fetch(check, around)
    except Unreachable as error:
        return Finding(Verdict.UNAVAILABLE, str(error), site_down=error.may_pass)
    finding = await asyncio.to_thread(_judge, check, reply.response, sought)
    if reply.lacked_session and (finding.verdict is not Verdict.PRESENT or not _reads(check)):
        # A site may show a stranger a 404, an empty list or its front page.
        detail = f"there is no login session for this address; {finding.detail}"
        return Finding(Verdict.UNAVAILABLE, detail.removesuffix("; "))
    if finding.verdict is Verdict.PRESENT and reply.response.through_proxy:
        reason = await asyncio.to_thread(doubt, check, reply.response, reply.url)
        if reason:
            return Finding(Verdict.UNAVAILABLE, reason)
    if finding.verdict in _FOUND and (control := Control.of(check, sought)):
        return await _ask_control(check, around, sought, control, reply.response) or finding
    if finding.verdict is Verdict.UNLISTED and (
        why := await asyncio.to_thread(_may_hide_it, check, reply.response, finding, sought)
    ):
        return Finding(Verdict.NOT_SHOWN, f"{finding.detail}, but {why}")
    return finding


async def _ask_control(
    check: HttpCheck, around: Surroundings, sought: Sought, control: Control, response: Response
) -> Finding | None:
    """What the answer says once its echoes are left out. None if the first finding stands."""
    failed = f"the answer may only repeat the key, and a request for {control.made_up!r} failed"
    try:
        other = (await fetch(control.request(check), around)).response
    except Unreachable as error:
        return Finding(Verdict.UNAVAILABLE, f"{failed}: {error}")
    if other.status >= 500 or other.status in _BUSY:
        cure = "expect another value of the record too"
        return Finding(Verdict.UNAVAILABLE, f"{failed} with status {other.status}; {cure}")
    if other.status != response.status:
        return None
    return await asyncio.to_thread(_compare, check, sought, control, _read(response), _read(other))


def _compare(
    check: HttpCheck, sought: Sought, control: Control, page: Document, other: Document
) -> Finding | None:
    expects_key = bool(expected_values(check))
    if (sought.is_own_page or not expects_key) and _says_absent(check.absent, other):
        return None
    if not expects_key and _judge_body(check, other, sought).verdict not in _FOUND:
        return None
    finding = _judge_body(check, control.without_echoes(page, other), sought)
    is_listed = expects_key and not sought.is_own_page
    if finding.verdict in _FOUND and (is_listed or control.says_more(page, other)):
        return finding
    detail = f"the answer shows no more of a record than that for the made-up {control.made_up!r}"
    return Finding(Verdict.NOT_SHOWN, f"{detail}; expect another value of it, and {_ABSENT_CURE}")


def _read(response: Response) -> Document:
    return Document.read(response.body, response.header("Content-Type"))


def _may_hide_it(
    check: HttpCheck, response: Response, finding: Finding, sought: Sought
) -> str | None:
    """Why an answer that does not list the record still does not rule it out."""
    if re.search(r'rel="?next', response.header("Link") or ""):
        return "the list has more pages"
    if finding.lists_others:
        return None
    if response.through_proxy:
        return "the answer may be the upstream proxy's own"
    if check.absent.selector or check.absent.contains:
        return "the page does not show what `absent` names either"
    if _is_the_list(check.selector, _read(response), sought):
        return None
    return f"nothing shows that the answer is the list; {_ABSENT_CURE}"


def _is_the_list(selector: str | None, page: Document, sought: Sought) -> bool:
    """Whether it has a list's frame or repeats the search, as a maintenance page does not."""
    if not page.is_html:
        return re.search(r'(^|":)\s*\[', page.source) is not None
    container = _CONTAINER.match(selector or "")
    frames = ["th + th, tr + tr > td + td", selector, container and container[1]]
    if any(page.elements(frame) for frame in frames if frame):
        return True
    searched = [term for term in sought.terms if sought.is_name(term)]
    texts = [page.text, *page.select("input:not([type=hidden i])")]
    return any(shows(text, term) for text in texts for term in searched)


def _reads(check: HttpCheck) -> bool:
    wanted = (check.contains, check.selector, check.json_, check.fields or None)
    return any(each is not None for each in wanted)


def _judge(check: HttpCheck, response: Response, sought: Sought) -> Finding:
    page = _read(response)
    if obstacle := _obstacle(check, response, page):
        anonymous = response.status < 404 and not (
            check.session or check.headers or check.basic_auth
        )
        cure = "; if it needs a login, give it `session: true` or `headers`" if anonymous else ""
        return Finding(Verdict.UNAVAILABLE, obstacle + cure, site_down=response.status in _DOWN)
    if response.status != check.status:
        verdict = Verdict.ABSENT if response.status in check.absent.status else Verdict.NOT_SHOWN
        return Finding(verdict, f"the status is {response.status}, not {check.status}")
    finding = _judge_body(check, page, sought)
    if finding is NOT_JSON and page.is_html:
        return Finding(Verdict.UNAVAILABLE, "the answer is HTML, not JSON: perhaps a login page")
    if finding is NOT_JSON or not _says_absent(check.absent, page):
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
    wanted = Wanted(check.text, check.contains, check.fields, check.count, check.partial)
    if check.json_ is not None:
        finding = judge_json(check.json_, page.source, sought, check.count)
        if finding is not PRESENT:
            return finding
        if check.contains is not None and not shows(page.text, check.contains):
            return Finding(Verdict.MISMATCHED, f"the answer does not contain {check.contains!r}")
        if check.selector is None:
            return PRESENT
    if check.selector is None and not check.fields:
        return PRESENT if check.contains is None else judge_contains(wanted, page, sought)
    finding = judge_selected(wanted, page, check.selector or "body", sought)
    if finding.verdict is Verdict.UNLISTED and not page.is_html:
        return Finding(Verdict.NOT_SHOWN, "the answer is not HTML")
    return finding


def _says_absent(absent: Absent, page: Document) -> bool:
    if absent.selector is None and absent.contains is None:
        return False
    places = [page.text] if absent.selector is None else page.select(absent.selector)
    return any(absent.contains is None or shows(place, absent.contains) for place in places)


def _shows_a_record(check: HttpCheck, page: Document, finding: Finding, sought: Sought) -> bool:
    """Whether the page belies its own "no such record", which may be about another of its lists."""
    if finding.verdict is Verdict.DUPLICATED:
        return True
    if check.selector is not None:
        names = list(sought.key.values()) or ([check.text] if check.text else [])
        elements = page.select(check.selector)
        named = bool(names) and any(all(shows(e, name) for name in names) for e in elements)
        return named or finding is PRESENT
    if check.json_ is not None or check.fields:
        return finding.verdict in (Verdict.PRESENT, Verdict.MISMATCHED)
    echo = check.contains is None or sought.asks_for(check.contains)
    return finding is PRESENT and not echo
