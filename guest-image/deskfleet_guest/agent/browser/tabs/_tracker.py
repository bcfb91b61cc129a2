"""Tracks the browser's tabs, frames and downloads from its CDP events."""

import socket
import time
from collections.abc import Callable
from itertools import count

from deskfleet_guest.agent._download_folder import DownloadFolder
from deskfleet_guest.agent._loop import AgentTimeouts, Deadline, EventLoop
from deskfleet_guest.agent._process import desk_user
from deskfleet_guest.agent.browser.cdp import (
    CONSOLE_EVENTS,
    CdpConnection,
    CdpEvent,
    CdpTarget,
    Json,
)
from deskfleet_guest.agent.browser.tabs._downloads import DownloadTracker
from deskfleet_guest.agent.browser.tabs._file_chooser import FileChoosers
from deskfleet_guest.agent.browser.tabs._notices import NoticeLog, install_page_hooks
from deskfleet_guest.agent.browser.tabs._pending_requests import PendingRequests
from deskfleet_guest.agent.browser.tabs._timers import watch_timers

_GRANTED = (
    *("clipboardReadWrite", "clipboardSanitizedWrite", "storageAccess", "topLevelStorageAccess"),
    *("backgroundSync", "durableStorage", "wakeLockScreen", "pointerLock", "keyboardLock"),
)
"""The browser denies every other permission, and so never shows a prompt for one."""
_LOCAL_NETWORK = ("local-network-access", "local-network", "loopback-network")
"""Granted too, since the proxy decides what can be reached. Each version knows only some names."""

_CHILD_TYPES = ("iframe", "worker", "worklet")
"""A worklet starts paused whatever the filter, so it has to be attached to and resumed."""
_PAINT_EVENTS = ("firstContentfulPaint", "load")
_BEFOREUNLOAD_TEXT = "Leave this page? Changes that you made may not be saved."
"""The browser words a `beforeunload` dialog itself, and reports no text for it."""


class TabTracker:
    """Attaches to every tab, frame and worker, and keeps each `CdpTarget` up to date."""

    def __init__(self, loop: EventLoop, sock: socket.socket, timeouts: AgentTimeouts) -> None:
        self._connection = CdpConnection(loop, sock, self._on_event)
        self._timeouts = timeouts
        self._targets: dict[str | None, CdpTarget] = {}
        self.requests = PendingRequests(timeouts)
        self.notices = NoticeLog()
        self.choosers = FileChoosers()
        folder = DownloadFolder(desk_user())
        self.downloads = DownloadTracker(folder, self.notices, timeouts)
        self.listeners: list[Callable[[CdpEvent, CdpTarget], None]] = []
        """Each is told of every event of a tab, frame or worker."""
        self._numbers = count(1)
        self._console_enabled = False
        self._connection.send(
            None,
            "Browser.setDownloadBehavior",
            behavior="allowAndName",
            downloadPath=folder.path,
            eventsEnabled=True,
        )
        self._connection.send(None, "Browser.grantPermissions", permissions=_GRANTED)
        for name in _LOCAL_NETWORK:
            self._connection.send(
                None, "Browser.setPermission", permission={"name": name}, setting="granted"
            )
        self._connection.send(None, "Target.setDiscoverTargets", discover=True)
        self._attach_to_children(None, filter=[{"type": "page"}])

    def all(self) -> list[CdpTarget]:
        return [] if self._connection.closed else [t for t in self._targets.values() if t.is_tab]

    def find(self, target_id: str | None) -> CdpTarget | None:
        return next((target for target in self._targets.values() if target.id == target_id), None)

    def frames_in(self, parent: CdpTarget) -> list[CdpTarget]:
        """The parent's child frames that run in another process."""
        return [t for t in self._targets.values() if t.parent is parent and t.is_frame]

    def targets_in(self, tab: CdpTarget) -> list[CdpTarget]:
        """The tab, and all of its frames that run in another process."""
        return [t for t in self._targets.values() if t.tab is tab and (t.is_tab or t.is_frame)]

    def command(self, deadline: Deadline, method: str, /, **params: object) -> Json:
        return self._connection.command(None, deadline, method, **params)

    def refresh(self, deadline: Deadline) -> None:
        """Read every target's title and address again, since not each change is announced."""
        for info in self.command(deadline, "Target.getTargets").get("targetInfos", ()):
            self._update_info(info)

    def enable_console_events(self) -> None:
        """Start listening to consoles. Each page then repeats the messages that it has kept.

        A page can detect this, so it is put off until the console is first read.
        """
        if not self._console_enabled:
            self._console_enabled = True
            for target in self._targets.values():
                self._enable_console(target)

    def intercept_choosers(self, *, enabled: bool) -> None:
        """Without interception, a page's request for a file opens the browser's own dialog."""
        if enabled != self.choosers.intercepting:
            self.choosers.intercepting = enabled
            self.choosers.cancel()
            for tab in self.all():
                for target in self.targets_in(tab):
                    self.choosers.intercept(target)

    @property
    def is_fetching(self) -> bool:
        """Whether a tab is loading or printing, or has a request open, that settling waits for."""
        if self.downloads.is_printing:
            return True
        loading = {tab for tab in self.all() if tab.loading and not tab.endless_load}
        return self._any_can_run(loading | self.requests.tabs_to_wait_for())

    @property
    def has_open_request(self) -> bool:
        return self._any_can_run(self.requests.tabs_with_open_requests())

    def before_input(self) -> None:
        """Mark requests and page loads that have long been going on as background."""
        self.requests.before_input()
        self.notices.before_input()
        long_ago = time.monotonic() - self._timeouts.settle
        for tab in self.all():
            tab.endless_load = tab.committed_at is not None and tab.committed_at < long_ago

    def _any_can_run(self, tabs: set[CdpTarget]) -> bool:
        return any(tab in tabs and not tab.blocked for tab in self.all())

    def _on_event(self, event: CdpEvent) -> None:
        params, target = event.params, self._targets.get(event.session)
        if target:
            for listener in self.listeners:
                listener(event, target)
        match event.method:
            case "Target.attachedToTarget":
                self._on_attached(params["sessionId"], params["targetInfo"], target)
            case "Target.detachedFromTarget":
                if detached := self._targets.pop(params["sessionId"], None):
                    detached.gone = True
                    self.requests.on_detached(detached)
            case "Target.targetInfoChanged":
                self._update_info(params["targetInfo"])
                self.downloads.on_target_changed(params["targetInfo"])
            case "Target.targetDestroyed":
                self.downloads.on_target_destroyed(params["targetId"])
            case "Browser.downloadWillBegin" | "Browser.downloadProgress":
                self.downloads.on_event(event.method, params)
            case method if target and method.startswith("Network."):
                self.requests.on_event(target, method, params)
                target.tab.network_log.on_event(method, params)
                self.notices.on_network_event(target.tab, method, params)
            case "Console.messageAdded":
                self.notices.on_console_message(params["message"]["text"])
            case "Page.fileChooserOpened" if target:
                self.choosers.on_opened(target, params)
            case "Page.frameDetached":
                self.choosers.on_frame_left(params["frameId"])
            case method if target and method in CONSOLE_EVENTS:
                target.tab.console.on_event(target.session, method, params)
            case _ if target:
                self._on_target_event(target, event.method, params)

    def _on_target_event(self, target: CdpTarget, method: str, params: Json) -> None:
        if method == "Page.frameNavigated":
            self.choosers.on_frame_left(params["frame"]["id"])
        if target.is_frame and method.startswith("Page."):  # its tab reports dialogs and loading
            return
        on_top = params.get("frameId") == target.id
        match method:
            case "Page.frameStartedLoading" if on_top:
                target.loading, target.committed_at, target.endless_load = True, None, False
            case "Page.frameStoppedLoading" if on_top:
                target.loading = False
                target.load_stops += 1
            case "Page.frameNavigated" if params["frame"]["id"] == target.id:
                target.committed_at, target.endless_load = time.monotonic(), False
                self.requests.on_navigated(target, params["frame"]["loaderId"])
                target.navigations += 1
                target.document = target.network_log.find(params["frame"]["loaderId"])
                target.unreachable = "unreachableUrl" in params["frame"]
            case "Page.navigatedWithinDocument" if on_top:
                target.navigations += 1
            case "Page.lifecycleEvent" if on_top and params["name"] in _PAINT_EVENTS:
                self._confirm_paint(target, params["loaderId"])
            case "Page.javascriptDialogOpening":
                leaving = params["type"] == "beforeunload"
                target.tab.dialog = _BEFOREUNLOAD_TEXT if leaving else params["message"]
            case "Page.javascriptDialogClosed":
                target.tab.dialog = None
            case "Inspector.targetCrashed":
                target.gone, target.loading = True, False
            case "Inspector.targetReloadedAfterCrash":
                target.gone = False

    def _on_attached(self, session: str, info: Json, parent: CdpTarget | None) -> None:
        is_tab = info["type"] == "page" and not parent and not info.get("subtype")
        self._targets[session] = CdpTarget(
            self._connection, session, info["targetId"], parent, is_tab, info["url"], info["title"]
        )
        self._targets[session].is_frame = info["type"] == "iframe"
        self._connection.send(session, "Network.enable", maxTotalBufferSize=0, maxPostDataSize=1)
        if self._console_enabled:
            self._enable_console(self._targets[session])
        if is_tab or self._targets[session].is_frame:
            self._connection.send(session, "Page.enable")
            self.choosers.intercept(self._targets[session])
            install_page_hooks(self._targets[session])
        if is_tab:
            self._targets[session].number = next(self._numbers)
            self._connection.send(session, "Inspector.enable")
            self._connection.send(session, "Page.setLifecycleEventsEnabled", enabled=True)
            watch_timers(self._targets[session])
        self._attach_to_children(session, filter=[{"type": kind} for kind in _CHILD_TYPES])
        self._connection.send(session, "Runtime.runIfWaitingForDebugger")

    def _update_info(self, info: Json) -> None:
        if target := self.find(info["targetId"]):
            target.url, target.title = info["url"], info["title"]

    def _enable_console(self, target: CdpTarget) -> None:
        if target.is_tab or target.is_frame:
            self._connection.send(target.session, "Log.enable")
            self._connection.send(target.session, "Runtime.enable")

    def _attach_to_children(self, session: str | None, filter: list[Json]) -> None:
        """Children start paused until attached, so that no request or dialog is missed."""
        options = {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True}
        self._connection.send(session, "Target.setAutoAttach", None, filter=filter, **options)

    def _confirm_paint(self, tab: CdpTarget, loader: str) -> None:
        """Mark the tab as painted, unless the paint was that of its initial blank page."""

        def on_reply(reply: Json) -> None:
            frame = reply.get("result", {}).get("frameTree", {}).get("frame", {})
            tab.painted |= frame.get("loaderId") == loader and frame["url"] not in ("", ":")

        if not tab.painted:
            self._connection.send(tab.session, "Page.getFrameTree", on_reply)
