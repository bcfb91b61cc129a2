"""The browser's tabs and open requests, kept up to date from its events."""

import socket
import time
from itertools import count

from deskfleet_guest.agent._loop import Deadline, Loop, Timeouts
from deskfleet_guest.agent.browser import _console
from deskfleet_guest.agent.browser._downloads import Downloads
from deskfleet_guest.agent.browser._pipe import Event, Json, Pipe
from deskfleet_guest.agent.browser._requests import Requests
from deskfleet_guest.agent.browser._target import Target
from deskfleet_guest.agent.browser._timers import watch_timers

_PAINTS = ("firstContentfulPaint", "load")
_LEAVING = "Leave this page? Changes that you made may not be saved."
"""The browser words a `beforeunload` dialog itself, and reports no text for it."""


class Tabs:
    def __init__(self, loop: Loop, sock: socket.socket, timeouts: Timeouts) -> None:
        self._pipe = Pipe(loop, sock, self._on_event)
        self._timeouts = timeouts
        self._targets: dict[str | None, Target] = {}
        self.requests = Requests(timeouts)
        self.downloads = Downloads()
        self._numbers = count(1)
        self._hears_consoles = False
        self._pipe.send(None, "Browser.setDownloadBehavior", behavior="default", eventsEnabled=True)
        self._pipe.send(None, "Target.setDiscoverTargets", discover=True)
        self._attach_to_children(None, filter=[{"type": "page"}])

    def all(self) -> list[Target]:
        return [] if self._pipe.closed else [t for t in self._targets.values() if t.is_tab]

    def find(self, target_id: str | None) -> Target | None:
        return next((target for target in self._targets.values() if target.id == target_id), None)

    def frames_in(self, parent: Target) -> list[Target]:
        """Those of its frames that run in another process."""
        return [t for t in self._targets.values() if t.parent is parent and t.is_frame]

    def within(self, tab: Target) -> list[Target]:
        """The tab, and all of its frames that run in another process."""
        return [t for t in self._targets.values() if t.tab is tab and (t.is_tab or t.is_frame)]

    def command(self, deadline: Deadline, method: str, /, **params: object) -> Json:
        return self._pipe.command(None, deadline, method, **params)

    def refresh(self, deadline: Deadline) -> None:
        """Not every change of a title is announced."""
        for info in self.command(deadline, "Target.getTargets").get("targetInfos", ()):
            self._retitle(info)

    def hear_consoles(self) -> None:
        """A page can detect this, so it waits for the first read. Each repeats what it has kept."""
        if not self._hears_consoles:
            self._hears_consoles = True
            for target in self._targets.values():
                self._hear_console(target)

    @property
    def fetching(self) -> bool:
        loading = {tab for tab in self.all() if tab.loading and not tab.loads_for_ever}
        return self._any_can_run(loading | self.requests.waiting())

    @property
    def expects_answer(self) -> bool:
        return self._any_can_run(self.requests.unanswered())

    def before_input(self) -> None:
        """A page that is on show and still loading, after so long, is not this input's effect."""
        self.requests.before_input()
        long_ago = time.monotonic() - self._timeouts.settle
        for tab in self.all():
            tab.loads_for_ever = tab.arrived_at is not None and tab.arrived_at < long_ago

    def _any_can_run(self, tabs: set[Target]) -> bool:
        return any(tab in tabs and not tab.blocked for tab in self.all())

    def _on_event(self, event: Event) -> None:
        params, target = event.params, self._targets.get(event.session)
        match event.method:
            case "Target.attachedToTarget":
                self._attached(params["sessionId"], params["targetInfo"], target)
            case "Target.detachedFromTarget":
                if detached := self._targets.pop(params["sessionId"], None):
                    detached.gone = True
                    self.requests.left_target(detached)
            case "Target.targetInfoChanged":
                self._retitle(params["targetInfo"])
            case "Browser.downloadWillBegin" | "Browser.downloadProgress":
                self.downloads.note(event.method, params)
            case method if target and method.startswith("Network."):
                self.requests.note(target, method, params)
                target.tab.traffic.note(method, params)
            case method if target and method in _console.EVENTS:
                target.tab.console.note(target.session, method, params)
            case _ if target:
                self._on_target_event(target, event.method, params)

    def _on_target_event(self, target: Target, method: str, params: Json) -> None:
        on_top = params.get("frameId") == target.id
        match method:
            case "Page.frameStartedLoading" if on_top:
                target.loading, target.arrived_at, target.loads_for_ever = True, None, False
            case "Page.frameStoppedLoading" if on_top:
                target.loading = False
                target.stops += 1
            case "Page.frameNavigated" if params["frame"]["id"] == target.id:
                target.arrived_at, target.loads_for_ever = time.monotonic(), False
                self.requests.left_page(target, params["frame"]["loaderId"])
                target.arrivals += 1
                target.document = target.traffic.find(params["frame"]["loaderId"])
                target.unreachable = "unreachableUrl" in params["frame"]
            case "Page.navigatedWithinDocument" if on_top:
                target.arrivals += 1
            case "Page.lifecycleEvent" if on_top and params["name"] in _PAINTS:
                self._confirm_paint(target, params["loaderId"])
            case "Page.javascriptDialogOpening":
                leaving = params["type"] == "beforeunload"
                target.tab.dialog = _LEAVING if leaving else params["message"]
            case "Page.javascriptDialogClosed":
                target.tab.dialog = None
            case "Inspector.targetCrashed":
                target.gone, target.loading = True, False
            case "Inspector.targetReloadedAfterCrash":
                target.gone = False

    def _attached(self, session: str, info: Json, parent: Target | None) -> None:
        is_tab = info["type"] == "page" and not parent and not info.get("subtype")
        self._targets[session] = Target(
            self._pipe, session, info["targetId"], parent, is_tab, info["url"], info["title"]
        )
        self._targets[session].is_frame = info["type"] == "iframe"
        self._pipe.send(session, "Network.enable", maxTotalBufferSize=0, maxPostDataSize=1)
        if self._hears_consoles:
            self._hear_console(self._targets[session])
        if is_tab:
            self._targets[session].number = next(self._numbers)
            self._pipe.send(session, "Inspector.enable")
            self._pipe.send(session, "Page.enable")
            self._pipe.send(session, "Page.setLifecycleEventsEnabled", enabled=True)
            watch_timers(self._targets[session])
        self._attach_to_children(session, filter=[{"type": "iframe"}, {"type": "worker"}])
        self._pipe.send(session, "Runtime.runIfWaitingForDebugger")

    def _retitle(self, info: Json) -> None:
        if target := self.find(info["targetId"]):
            target.url, target.title = info["url"], info["title"]

    def _hear_console(self, target: Target) -> None:
        if target.is_tab or target.is_frame:
            self._pipe.send(target.session, "Log.enable")
            self._pipe.send(target.session, "Runtime.enable")

    def _attach_to_children(self, session: str | None, filter: list[Json]) -> None:
        """Each waits until it is watched, so that none of its requests or dialogs is missed."""
        options = {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True}
        self._pipe.send(session, "Target.setAutoAttach", None, filter=filter, **options)

    def _confirm_paint(self, tab: Target, loader: str) -> None:
        """The blank page that a tab starts with reports a paint too."""

        def note(reply: Json) -> None:
            frame = reply.get("result", {}).get("frameTree", {}).get("frame", {})
            tab.painted |= frame.get("loaderId") == loader and frame["url"] not in ("", ":")

        if not tab.painted:
            self._pipe.send(tab.session, "Page.getFrameTree", note)
