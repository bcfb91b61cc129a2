"""The `http` check: fetches a page or an API's answer, and decides whether it shows the record.

A wrong "present" verifies a task that was not done, and a wrong "absent" can let a write be sent
twice. So every doubt ends as "cannot tell".
"""

import asyncio
import re
from dataclasses import replace
from functools import partial

from deskfleet.checks._context import CheckContext
from deskfleet.checks._decoys import rule_out_decoys
from deskfleet.checks._document import Document
from deskfleet.checks._echoes import ControlRequest, suspect_block_page
from deskfleet.checks._expectation import Expectation
from deskfleet.checks._fetch import FetchError, fetch
from deskfleet.checks._html_lines import lines_problem
from deskfleet.checks._json_match import NOT_JSON, match_json
from deskfleet.checks._record_query import RecordQuery
from deskfleet.checks._results import ABSENT_CURE, PRESENT, Conclusion, Lookup
from deskfleet.checks._text import contains_word, may_contain
from deskfleet.checks._text_match import ExpectedText, match_contains, match_selector
from deskfleet.manifest import Absent, HttpCheck, Task
from deskfleet_network.proxy import Response

_UNAUTHORISED_STATUSES = (401, 403, 407)
BUSY_STATUSES = (408, 425, 429)
_SITE_DOWN_STATUSES = (429, 502, 503, 504)
_FOUND = (Conclusion.PRESENT, Conclusion.DUPLICATED)
_LIST_CONTAINER = re.compile(r"([\w\s.#>-]*(?:[.#][\w-]+|\b(?:table|tbody|ul|ol)))[\s>]+[^\s>]")
"""The start of a selector, if it names the list that holds the records."""


async def run_http_check(check: HttpCheck, context: CheckContext, query: RecordQuery) -> Lookup:
    """Makes the request once, evaluates the answer, and then looks for reasons to doubt it."""
    try:
        fetched = await fetch(check, context)
    except FetchError as error:
        return Lookup(Conclusion.UNAVAILABLE, str(error), site_down=error.is_transient)
    response = fetched.response
    lookup = await asyncio.to_thread(evaluate_response, check, response, query)
    is_present = lookup.conclusion is Conclusion.PRESENT
    if lookup.may_need_login:
        lookup = replace(lookup, detail=lookup.detail + _login_cure(check, context.task))
    if fetched.lacked_session and not (is_present and _expects_content(check)):
        # Without a login, a site may answer with a 404, an empty list or its front page.
        detail = f"there is no login session for this address; {lookup.detail}"
        return Lookup(Conclusion.UNAVAILABLE, detail.removesuffix("; "), may_need_login=True)
    if is_present and response.through_proxy:
        doubt = await asyncio.to_thread(suspect_block_page, check, response, fetched.url)
        if doubt:
            return Lookup(Conclusion.UNAVAILABLE, doubt)
    is_found = lookup.conclusion in _FOUND
    if is_found and (control := ControlRequest.for_check(check, query, response.body)):
        without_echoes = await _rule_out_echo(check, context, query, control, response)
        if without_echoes:
            return await asyncio.to_thread(_with_lines, without_echoes, check, response, query)
    if is_present:
        page = Document.from_response(response)
        lookup = await asyncio.to_thread(_rule_out_decoys, check, page, query)
        return await asyncio.to_thread(_with_lines, lookup, check, response, query)
    if lookup.conclusion is Conclusion.UNLISTED:
        if re.search(r'rel="?next', response.header("Link") or ""):
            return Lookup(Conclusion.NOT_SHOWN, f"{lookup.detail}, but the list has more pages")
        if doubt := await asyncio.to_thread(_why_not_the_list, check, response, lookup, query):
            return Lookup(Conclusion.NOT_SHOWN, f"{lookup.detail}, but {doubt}", unrecognised=True)
    return lookup


def evaluate_response(check: HttpCheck, response: Response, query: RecordQuery) -> Lookup:
    """What a response says of the record, by its status, its body and the check's `absent`."""
    page = Document.from_response(response)
    if reason := _why_not_about_record(check, response, page):
        is_down = response.status in _SITE_DOWN_STATUSES
        return Lookup(
            Conclusion.UNAVAILABLE, reason, site_down=is_down, may_need_login=response.status < 404
        )
    if response.status != check.status:
        is_absent = response.status in check.absent.status
        detail = f"the status is {response.status}, not {check.status}"
        return Lookup(Conclusion.ABSENT if is_absent else Conclusion.NOT_SHOWN, detail)
    lookup = match_body(check, page, query)
    if lookup is NOT_JSON and page.is_html:
        detail = "the answer is HTML, not JSON: perhaps a login page"
        return Lookup(Conclusion.UNAVAILABLE, detail, may_need_login=True)
    if lookup is NOT_JSON or not _says_absent(check.absent, page):
        return lookup
    if _contradicts_absent(check, page, lookup, query):
        detail = "the page shows the record, and also what `absent` names"
        return Lookup(Conclusion.UNAVAILABLE, detail)
    return Lookup(Conclusion.ABSENT, "the page says that there is no such record")


def _with_lines(lookup: Lookup, check: HttpCheck, response: Response, query: RecordQuery) -> Lookup:
    """A record that is present is mismatched if its `lines` are not exactly those expected."""
    if check.lines is None or lookup.conclusion is not Conclusion.PRESENT:
        return lookup
    page = Document.from_response(response)
    return lines_problem(check.lines, page, Expectation(check, query)) or lookup


def _login_cure(check: HttpCheck, task: Task) -> str:
    if check.session:
        return ""
    if task.login:
        return "; to send it with the session of the task's login, give it `session: true`"
    has_credentials = check.headers or check.basic_auth
    return "" if has_credentials else "; if it needs a login, give it `session: true` or `headers`"


def _why_not_about_record(check: HttpCheck, response: Response, page: Document) -> str | None:
    """Recognises a login page, a redirect, a refusal and a server's error.

    A check that expects such a status gets past this only if it also tests the body.
    """
    status = response.status
    if page.is_login_page:
        return f"the answer is a login page (status {status})"
    if status == check.status and _expects_content(check):
        return None
    if 300 <= status < 400:
        location = (response.header("Location") or "nowhere").partition("?")[0]
        return f"the answer is a redirect, perhaps to a login page: {status} to {location}"
    if status in _UNAUTHORISED_STATUSES:
        return f"the status is {status}: the check is not logged in, or may not look"
    if status != check.status and (status >= 500 or status in BUSY_STATUSES):
        return f"the status is {status}, not {check.status}"
    return None


def _expects_content(check: HttpCheck) -> bool:
    """Whether the check tests the body, and not only the status."""
    conditions = (check.contains, check.selector, check.json_, check.fields or None)
    return any(each is not None for each in conditions)


def match_body(check: HttpCheck, page: Document, query: RecordQuery) -> Lookup:
    if check.json_ is not None:
        lookup = match_json(check.json_, page.source, query, check.count)
        if not lookup.is_present:
            return lookup
        if check.contains is not None and not contains_word(page.text, check.contains):
            return Lookup(Conclusion.MISMATCHED, f"the answer does not contain {check.contains!r}")
        if check.selector is None:
            return lookup
    expected = ExpectedText(check.text, check.contains, check.fields, check.count, check.partial)
    if check.selector is None and not check.fields:
        return PRESENT if check.contains is None else match_contains(expected, page, query)
    lookup = match_selector(expected, page, check.selector or "body", query)
    if lookup.conclusion is Conclusion.UNLISTED and not page.is_html:
        return Lookup(Conclusion.NOT_SHOWN, "the answer is not HTML")
    return lookup


def _says_absent(absent: Absent, page: Document) -> bool:
    """Whether the page has the element or text by which the target says "no such record"."""
    if absent.selector is None and absent.contains is None:
        return False
    texts = [page.text] if absent.selector is None else page.select(absent.selector)
    return any(absent.contains is None or contains_word(text, absent.contains) for text in texts)


def _contradicts_absent(
    check: HttpCheck, page: Document, lookup: Lookup, query: RecordQuery
) -> bool:
    """Whether the page shows the record after all. Its "none" may be about another of its lists."""
    if lookup.conclusion is Conclusion.DUPLICATED:
        return True
    if check.selector is not None:
        identifiers = list(query.key.values()) or ([check.text] if check.text else [])
        texts = page.select(check.selector) if identifiers else []
        is_listed = any(all(may_contain(text, each) for each in identifiers) for text in texts)
        return is_listed or lookup.is_present
    if check.json_ is not None or check.fields:
        return lookup.conclusion in (Conclusion.PRESENT, Conclusion.MISMATCHED)
    may_be_echo = check.contains is None or query.requests(check.contains)
    return lookup.is_present and not may_be_echo


async def _rule_out_echo(
    check: HttpCheck,
    context: CheckContext,
    query: RecordQuery,
    control: ControlRequest,
    response: Response,
) -> Lookup | None:
    """Sends the control request, and compares its answer. None if the first result stands."""
    failed = f"the answer may only repeat the key, and a request for {control.made_up!r} failed"
    try:
        control_response = (await fetch(control.apply(check), context)).response
    except FetchError as error:
        return Lookup(Conclusion.UNAVAILABLE, f"{failed}: {error}")
    status = control_response.status
    if status >= 500 or status in BUSY_STATUSES:
        cure = "expect another value of the record too"
        return Lookup(Conclusion.UNAVAILABLE, f"{failed} with status {status}; {cure}")
    if status != response.status:
        return None
    page, control_page = map(Document.from_response, (response, control_response))
    return await asyncio.to_thread(_match_without_echoes, check, query, control, page, control_page)


def _match_without_echoes(
    check: HttpCheck,
    query: RecordQuery,
    control: ControlRequest,
    page: Document,
    control_page: Document,
) -> Lookup | None:
    """Matches again, without what the control's page shows too. None if that changes nothing."""
    expects_key = bool(Expectation(check, query).values)
    if (query.is_record_page or not expects_key) and _says_absent(check.absent, control_page):
        return None
    may_echo = expects_key and (control.key in page.source or may_contain(page.text, control.key))
    if not may_echo and match_body(check, control_page, query).conclusion not in _FOUND:
        return None
    cleaned = control.remove_echoes(page, control_page)
    lookup = match_body(check, cleaned, query)
    is_in_list = expects_key and not query.is_record_page
    if lookup.conclusion in _FOUND and (is_in_list or control.has_more_text(page, control_page)):
        return _rule_out_decoys(check, cleaned, query) if lookup.is_present else lookup
    detail = f"the answer shows no more of a record than that for the made-up {control.made_up!r}"
    return Lookup(Conclusion.NOT_SHOWN, f"{detail}; expect another value of it, and {ABSENT_CURE}")


def _rule_out_decoys(check: HttpCheck, page: Document, query: RecordQuery) -> Lookup:
    match = partial(match_body, check, query=query)
    return rule_out_decoys(Expectation(check, query), page, match)


def _why_not_the_list(
    check: HttpCheck, response: Response, lookup: Lookup, query: RecordQuery
) -> str | None:
    """Why an answer that does not list the record may be some other page."""
    if lookup.lists_others:
        return None
    if response.through_proxy:
        return "the answer may be the upstream proxy's own"
    if check.absent.selector or check.absent.contains:
        return "the page does not show what `absent` names either"
    if _looks_like_list(check.selector, Document.from_response(response), query):
        return None
    return f"nothing shows that the answer is the list; {ABSENT_CURE}"


def _looks_like_list(selector: str | None, page: Document, query: RecordQuery) -> bool:
    """Whether it has a list's markup or repeats the search, as a maintenance page does not."""
    if not page.is_html:
        return re.search(r'(^|":)\s*\[', page.source) is not None
    container = _LIST_CONTAINER.match(selector or "")
    list_selectors = ["th + th, tr + tr > td + td", selector, container and container[1]]
    if any(page.elements(each) for each in list_selectors if each):
        return True
    searched = [term for term in query.terms if query.is_identifier(term)]
    texts = [page.text, *page.select("input:not([type=hidden i])")]
    return any(contains_word(text, term) for text in texts for term in searched)
