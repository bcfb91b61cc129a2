"""An empty page at any origin, on which the agent runs its storage scripts."""

import base64
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from deskfleet_guest.agent._loop import Deadline
from deskfleet_guest.agent.browser.cdp import CdpTarget, Json, QueryFailed

EMPTY_PATH = "/.deskfleet-empty-page"

_BODY = base64.b64encode(b'<!doctype html><link rel="icon" href="data:,">').decode()
"""Without an icon of its own, the browser would ask the site for one."""
_HEADERS = [
    {"name": "Content-Type", "value": "text/html"},
    {"name": "Cache-Control", "value": "no-store"},
]
_SCRIPTS = "".join(
    Path(__file__).with_name(name).read_text(encoding="utf-8")
    for name in ("values.js", "storage.js")
)


@contextmanager
def answering_requests(tab: CdpTarget, deadline: Deadline) -> Iterator[None]:
    """Holds the tab's requests for `answer_request`, and keeps them from service workers."""
    tab.connection.send(tab.session, "Network.setBypassServiceWorker", bypass=True)
    tab.query(deadline, "Fetch.enable")
    try:
        yield
    finally:
        tab.connection.send(tab.session, "Network.setBypassServiceWorker", bypass=False)
        tab.command(deadline, "Fetch.disable")


def answer_request(tab: CdpTarget, paused: Json) -> None:
    answer = {"responseCode": 200, "responseHeaders": _HEADERS, "body": _BODY}
    tab.connection.send(
        tab.session, "Fetch.fulfillRequest", None, requestId=paused["requestId"], **answer
    )


def run_at(tab: CdpTarget, origin: str, deadline: Deadline, function: str, argument: object) -> Any:
    """Opens the origin's empty page, and calls a function of storage.js. Raises QueryFailed."""
    navigations = tab.navigations
    if tab.query(deadline, "Page.navigate", url=origin + EMPTY_PATH).get("errorText"):
        raise QueryFailed
    tab.connection.wait(
        lambda: tab.gone or (tab.navigations > navigations and not tab.loading), deadline
    )
    call = f"{function}(JSON.parse({json.dumps(json.dumps(argument))}))"
    script = f"(async () => {{ {_SCRIPTS}\nif (origin === {json.dumps(origin)}) return {call} }})()"
    if (result := tab.evaluate(deadline, script)) is None:
        raise QueryFailed
    return result
