"""Finds the element at a point or in focus, and password fields, in frames and shadow roots."""

from collections.abc import Iterator
from functools import cached_property

from deskfleet_guest.agent._loop import Deadline
from deskfleet_guest.agent.browser.cdp import (
    CdpTarget,
    DomNode,
    PageViewport,
    PrefetchedNode,
    QueryFailed,
    fit_viewport,
    frame_viewport,
)
from deskfleet_guest.agent.browser.elements._describe import (
    TOOLBAR,
    Element,
    describe_focus,
    describe_target,
    is_password,
    visible_box,
)
from deskfleet_guest.agent.browser.tabs import TabTracker
from deskfleet_guest.agent.x11 import Box

_ACTIVE_ELEMENT = "function () { return this.activeElement }"
_HAS_AREA = "function () { const r = this.getBoundingClientRect(); return r.width * r.height > 0 }"


class ElementFinder:
    """Queries one tab within one deadline. Each method may raise QueryFailed."""

    def __init__(self, tabs: TabTracker, tab: CdpTarget, window: Box, deadline: Deadline) -> None:
        self._tabs = tabs
        self._tab = tab
        self._window = window
        self._deadline = deadline
        self._queried: set[CdpTarget] = set()

    def at(self, x: int, y: int) -> Element:
        """The element at a screen point. A prompt that Chromium draws over it is not noticed."""
        node = self.node_at(x, y)
        return describe_target(node) if node else TOOLBAR

    def node_at(self, x: int, y: int) -> DomNode | None:
        """None if the point is above the page."""
        view: PageViewport | None = self._top
        left, top, right, bottom = self._top.visible
        if y < top:
            return None
        if not (left <= x < right and y < bottom):
            raise QueryFailed
        while view:
            scroll_x, scroll_y = self._scroll(view.target)
            hit = view.query(
                "DOM.getNodeForLocation",
                x=round((x - view.left) / view.zoom + scroll_x),
                y=round((y - view.top) / view.zoom + scroll_y),
            )
            node = PrefetchedNode(view, hit["backendNodeId"])
            view = self._frame_viewport(node)
        return node

    def in_focus(self) -> Element:
        node = self.focused_node()
        return describe_focus(node) if node else TOOLBAR

    def focused_node(self) -> DomNode | None:
        """None if the focus is not in the page."""
        if not self._tab.evaluate(self._deadline, "document.hasFocus()"):
            return None
        expression = "document.activeElement"
        node = self._top.node(self._tab.evaluate(self._deadline, expression, by_value=False))
        while inner := self._focus_inside(node):
            node = inner
        return node

    def passwords(self) -> list[Box]:
        """Every password field that is in view."""
        return list(self._passwords_in(self._top))

    def _passwords_in(self, view: PageViewport) -> Iterator[Box]:
        stack = [view.query("DOM.getDocument", depth=-1, pierce=True)["root"]]
        view.query("DOM.disable")  # or every later change to the page would be reported
        while stack:
            description = stack.pop()
            stack += [*description.get("children", ()), *description.get("shadowRoots", ())]
            node = DomNode(view, description["backendNodeId"])
            if "contentDocument" in description:
                stack.append(description["contentDocument"])
            elif is_password(description):
                if node.call(_HAS_AREA) and (box := visible_box(node)):
                    yield box
            elif (
                description.get("frameId")
                and description["localName"] != "html"
                and node.call(_HAS_AREA)
            ):
                if not (inner := self._frame_viewport(node)):
                    raise QueryFailed
                yield from self._passwords_in(inner)

    def release(self) -> None:
        """Let the pages free the nodes that were queried."""
        for target in self._queried:
            target.connection.send(
                target.session, "Runtime.releaseObjectGroup", objectGroup="agent"
            )

    def _scroll(self, target: CdpTarget) -> list[float]:
        if target is self._tab:
            return self._metrics[3:]
        return list(target.evaluate(self._deadline, "[scrollX, scrollY]"))

    @cached_property
    def _metrics(self) -> list[float]:
        """Size, zoom and scroll position, in one query: a click waits for each round trip."""
        self._queried.add(self._tab)
        expression = "[innerWidth, innerHeight, devicePixelRatio, scrollX, scrollY]"
        return list(self._tab.evaluate(self._deadline, expression))

    @cached_property
    def _top(self) -> PageViewport:
        width, height, zoom = self._metrics[:3]
        return fit_viewport(self._tab, self._window, self._deadline, (width, height, zoom))

    def _frame_viewport(self, node: DomNode) -> PageViewport | None:
        """If the node is a frame that runs in another process, that frame's viewport."""
        target = self._tabs.find(node.description.get("frameId"))
        if not target or target is node.view.target:
            return None
        self._queried.add(target)
        return frame_viewport(node, target)

    def _focus_inside(self, node: DomNode) -> DomNode | None:
        if view := self._frame_viewport(node):
            expression = "document.activeElement"
            return view.node(view.target.evaluate(self._deadline, expression, by_value=False))
        roots = [*node.description.get("shadowRoots", []), node.description.get("contentDocument")]
        for root in roots:
            if root and root.get("shadowRootType") != "user-agent":
                inside = DomNode(node.view, root["backendNodeId"])
                if handle := inside.call(_ACTIVE_ELEMENT, by_value=False):
                    return node.view.node(handle)
        return None
