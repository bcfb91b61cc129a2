"""The browser's tabs and open requests, kept up to date from its events."""

import socket
from dataclasses import dataclass

from deskfleet_guest.agent._loop import Deadline, Loop
from deskfleet_guest.agent.browser._pipe import Event, Json, Pipe
from deskfleet_guest.agent.browser._target import Target

_STREAMS = ("EventSource", "Media", "Ping", "Prefetch")
_PAINTS = ("firstContentfulPaint", "load")


@dataclass(frozen=True)
class _Request:
    target: Target
    loader: str
    worth_waiting: Deadline


class Tabs:
    def __init__(self, loop: Loop, sock: socket.socket, long_request: float) -> None:
        """A request that has been open for `long_request` seconds is taken for a long poll."""
        self._pipe = Pipe(loop, sock, self._on_event)
        self._long_request = long_request
        self._targets: dict[str | None, Target] = {}
        self._requests: dict[str, _Request] = {}
        self._pipe.send(None, "Target.setDiscoverTargets", discover=True)
        self._attach_to_children(None, filter=[{"type": "page"}])

    def all(self) -> list[Target]:
        return [] if self._pipe.closed else [t for t in self._targets.values() if t.is_tab]

    def find(self, target_id: str | None) -> Target | None:
        return next((target for target in self._targets.values() if target.id == target_id), None)

    def frames_in(self, parent: Target) -> list[Target]:
        """Those of its frames that run in another process."""
        return [t for t in self._targets.values() if t.parent is parent and t.is_frame]

    @property
    def fetching(self) -> bool:
        self._forget_stale_requests()
        awake = [tab for tab in self.all() if not tab.blocked]
        waited_for = {request.target.tab for request in self._requests.values()}
        return any(tab.loading or tab in waited_for for tab in awake)

    def _on_event(self, event: Event) -> None:
        params, target = event.params, self._targets.get(event.session)
        match event.method:
            case "Target.attachedToTarget":
                self._attached(params["sessionId"], params["targetInfo"], target)
            case "Target.detachedFromTarget":
                if detached := self._targets.pop(params["sessionId"], None):
                    detached.gone = True
            case "Target.targetInfoChanged":
                info = params["targetInfo"]
                if changed := self.find(info["targetId"]):
                    changed.url, changed.title = info["url"], info["title"]
            case "Network.loadingFinished" | "Network.loadingFailed":
                self._requests.pop(params["requestId"], None)
            case _ if target:
                self._on_target_event(target, event.method, params)

    def _on_target_event(self, target: Target, method: str, params: Json) -> None:
        on_top = params.get("frameId") == target.id
        match method:
            case "Network.requestWillBeSent" if params.get("type") not in _STREAMS:
                self._forget_stale_requests()
                request = _Request(target, params["loaderId"], Deadline(self._long_request))
                self._requests[params["requestId"]] = request
            case "Page.frameStartedLoading" if on_top:
                target.loading = True
            case "Page.frameStoppedLoading" if on_top:
                target.loading = False
            case "Page.frameNavigated" if params["frame"]["id"] == target.id:
                self._left_page(target, params["frame"]["loaderId"])
            case "Page.lifecycleEvent" if on_top and params["name"] in _PAINTS:
                self._confirm_paint(target, params["loaderId"])
            case "Page.javascriptDialogOpening":
                target.tab.dialog = params["message"]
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
        if is_tab:
            self._pipe.send(session, "Inspector.enable")
            self._pipe.send(session, "Page.enable")
            self._pipe.send(session, "Page.setLifecycleEventsEnabled", enabled=True)
        self._attach_to_children(session, filter=[{"type": "iframe"}, {"type": "worker"}])
        self._pipe.send(session, "Runtime.runIfWaitingForDebugger")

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

    def _left_page(self, tab: Target, loader: str) -> None:
        """The old page's requests are dropped without a word."""
        self._requests = {
            key: request
            for key, request in self._requests.items()
            if request.target.tab is not tab or request.loader == loader
        }

    def _forget_stale_requests(self) -> None:
        self._requests = {
            key: request
            for key, request in self._requests.items()
            if request.worth_waiting.left and request.target.session in self._targets
        }
