"""Taking a tab to an address, or through its history."""

import re

from deskfleet_guest.agent._errors import Failed
from deskfleet_guest.agent._loop import Deadline, Timeouts
from deskfleet_guest.agent.browser._pipe import Json
from deskfleet_guest.agent.browser._script import interrupt
from deskfleet_guest.agent.browser._target import Target
from deskfleet_guest.agent.browser._words import dialog_advice, quoted

EMPTY_TAB = "about:blank"

_WEB_ADDRESS = re.compile(r"https?://[^\s/\\]", re.IGNORECASE | re.ASCII)
_STEPS = {"back": -1, "forward": 1}


def navigate(tab: Target, url: str, timeouts: Timeouts) -> str:
    deadline = Deadline(timeouts.action)
    method, params = _command(tab, url, deadline)
    if tab.unanswered:  # it waits for a slow site, or is hung and would never let go
        tab.command(deadline, "Page.stopLoading")
        interrupt(tab, Deadline(timeouts.settle / 2))
    arrivals, stops = tab.arrivals, tab.stops
    replies: list[Json] = []

    def is_over() -> bool:
        if tab.dialog is not None:
            return True
        ended = tab.stops > stops and not tab.loading and method != "Page.navigate"
        return bool(replies) and (tab.arrivals > arrivals or ended or bool(_error(replies[0])))

    tab.pipe.send(tab.session, method, replies.append, **params)
    tab.pipe.wait(is_over, deadline)
    if not is_over():
        tab.command(Deadline(timeouts.settle), "Page.stopLoading")
        raise Failed(f"The site did not answer within {timeouts.action:g} s.")
    tab.pipe.wait(lambda: not tab.loading or tab.blocked, Deadline(timeouts.settle))
    if tab.dialog is not None:
        where = "The page is open" if tab.arrivals > arrivals else "The page has not been left yet"
        return f"{where}. {dialog_advice(tab.dialog)}"
    tab.bring_to_front(Deadline(timeouts.settle))  # or the address bar may keep the focus
    return _report(tab, replies[0] if replies else {}, arrived=tab.arrivals > arrivals)


def _command(tab: Target, url: str, deadline: Deadline) -> tuple[str, Json]:
    if url == "reload":
        if tab.document and tab.document.method != "GET":
            raise Failed(
                "This page is the answer to a form, and reloading it would send the form again. "
                "Navigate to an address instead."
            )
        return "Page.reload", {}
    if url in _STEPS:
        history = tab.command(deadline, "Page.getNavigationHistory")
        entries, index = history.get("entries", []), history.get("currentIndex", 0) + _STEPS[url]
        if not 0 <= index < len(entries):
            raise Failed(f"There is no page to go {url} to.")
        if entries[index]["url"] != EMPTY_TAB:
            _check(entries[index]["url"])
        return "Page.navigateToHistoryEntry", {"entryId": entries[index]["id"]}
    _check(url)
    return "Page.navigate", {"url": url, "transitionType": "typed"}


def _check(url: str) -> None:
    if not _WEB_ADDRESS.match(url):
        raise Failed(f"Only http and https addresses can be opened, and not {quoted(url)}.")


def _error(reply: Json) -> str:
    return str(
        reply.get("error", {}).get("message") or reply.get("result", {}).get("errorText", "")
    )


def _report(tab: Target, reply: Json, *, arrived: bool) -> str:
    if reply.get("result", {}).get("isDownload"):
        return "That address is a download. The tab still shows its page."
    document = tab.document if arrived else None
    status = f" (HTTP {document.status})" if document and (document.status or 0) >= 400 else ""
    error = _error(reply)
    if arrived and tab.unreachable:
        error = error or (document.error if document else "") or "the site cannot be reached"
    if error or not arrived:
        raise Failed(f"The page did not open: {error or 'the browser gave up'}{status}.")
    return f"Opened {quoted(tab.url, 1000)}{status}.{' It is still loading.' * tab.loading}"
