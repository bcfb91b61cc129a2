"""Reads and restores the browser's state."""

import json
import re
from contextlib import suppress

from deskfleet_guest.agent._errors import ActionFailed, AgentError
from deskfleet_guest.agent._loop import Deadline
from deskfleet_guest.agent.browser.cdp import CdpEvent, CdpTarget, Json, QueryFailed
from deskfleet_guest.agent.browser.storage import _cookies
from deskfleet_guest.agent.browser.storage._empty_page import (
    answer_request,
    answering_requests,
    run_at,
)
from deskfleet_guest.agent.browser.storage._limits import encode_state, not_copied
from deskfleet_guest.agent.browser.tabs import ActiveTab
from deskfleet_guest.protocol import MAX_ORIGINS, MAX_STATE_BYTES

_WEB_ORIGIN = re.compile(r"https?://[\w.:\[\]-]{1,290}", re.ASCII)


class BrowserStorage:
    """Notes the origins that pages are loaded from, since the browser does not list them."""

    def __init__(self, active: ActiveTab) -> None:
        self._active = active
        self._tabs = active.tabs
        self._visited: dict[str, bool] = {}
        """The latest last, each with whether a tab, and not only a frame, has shown it."""
        self._received: list[str] = []
        self._tabs.listeners.append(self._on_event)

    def read(self) -> bytes:
        """The state as JSON. The active tab's page is left as it is."""
        deadline = Deadline(self._active.timeouts.start)
        origins: list[Json] = []
        notes: list[Json] = []
        visited = sorted(self._visited, key=self._visited.__getitem__)[-MAX_ORIGINS:]
        with self._active.use() as page:
            tab, has_session_storage = self._open_tab_beside(page, deadline)
            if visited and not has_session_storage:
                notes.append(not_copied(visited[-1], "sessionStorage", "", "unreadable"))
            try:
                with answering_requests(tab, deadline):
                    for origin in reversed(visited):
                        origins.insert(0, _read_origin(tab, origin, deadline, notes))
            finally:
                closing = Deadline(self._active.timeouts.settle)
                self._tabs.command(closing, "Target.closeTarget", targetId=tab.id)
                tab.connection.wait(lambda: tab.gone, closing)
                page.bring_to_front(closing)
        cookies = self._tabs.command(deadline, "Storage.getCookies").get("cookies")
        if cookies is None:
            raise ActionFailed("The browser's cookies and storage could not be read in time.")
        lasting = [cookie for cookie in cookies if not cookie.get("partitionKeyOpaque")]
        return encode_state(list(map(_cookies.from_cdp, lasting)), origins, notes)

    def restore(self, chunk: str, last: bool) -> None:
        """Takes the state's JSON in chunks. The first tab is used, for its sessionStorage."""
        self._received.append(chunk)
        if not last:
            return
        state, self._received = json.loads("".join(self._received)), []
        deadline, tab = Deadline(self._active.timeouts.start), self._tabs.all()[0]
        for cookie in state["cookies"]:  # singly, or one that it refuses would spoil the rest
            tab.connection.send(None, "Storage.setCookies", cookies=[_cookies.to_cdp(cookie)])
        try:
            if state["origins"]:
                _restore_origins(tab, state["origins"], deadline)
            if not self._tabs.command(deadline, "Storage.getCookies"):  # answered after the others
                raise QueryFailed
        except QueryFailed:
            raise AgentError("the login's storage was not restored within timeouts.start") from None

    def _open_tab_beside(self, page: CdpTarget, deadline: Deadline) -> tuple[CdpTarget, bool]:
        """A new tab, and whether it has a copy of the page's sessionStorage of every origin.

        The page's own tab is not used, since a page may sign out as it is left.
        """
        before = set(self._tabs.all())
        page.connection.wait(lambda: not page.pending_queries or page.blocked, deadline)
        if not (is_copy := page.evaluate(deadline, "!!open('about:blank')")):
            self._tabs.command(deadline, "Target.createTarget", url="about:blank")
        page.connection.wait(lambda: set(self._tabs.all()) - before, deadline)
        if not (opened := [tab for tab in self._tabs.all() if tab not in before]):
            raise QueryFailed
        return opened[-1], is_copy

    def _on_event(self, event: CdpEvent, target: CdpTarget) -> None:
        if event.method == "Fetch.requestPaused":
            answer_request(target, event.params)
        elif event.method == "Page.frameNavigated":
            frame = event.params["frame"]
            if _WEB_ORIGIN.fullmatch(origin := frame.get("securityOrigin", "")):
                was_top = self._visited.pop(origin, False)
                self._visited[origin] = was_top or "parentId" not in frame


def _read_origin(tab: CdpTarget, origin: str, deadline: Deadline, notes: list[Json]) -> Json:
    storage = {"origin": origin, "local": {}, "session": {}, "databases": []}
    with suppress(QueryFailed):
        read = json.loads(run_at(tab, origin, deadline, "readStorage", MAX_STATE_BYTES))
        notes += [not_copied(origin, "IndexedDB", *each) for each in read.pop("skipped")]
        return {**storage, **read}
    notes.append(not_copied(origin, "localStorage", "", "unreadable"))
    return storage


def _restore_origins(tab: CdpTarget, origins: list[Json], deadline: Deadline) -> None:
    """The origin that the login ended on comes last, so the start page can reuse its process."""
    with answering_requests(tab, deadline):
        for storage in origins:
            if error := run_at(tab, storage["origin"], deadline, "restoreStorage", storage):
                raise AgentError(f"the storage of {storage['origin']} was not restored ({error})")
    tab.command(deadline, "Page.resetNavigationHistory")
    tab.network_log.drain()
    tab.document = None
