"""Finding the node at a point or in focus, through frames and shadow roots."""

from collections.abc import Iterator
from functools import cached_property

from deskfleet_guest.agent._loop import Deadline
from deskfleet_guest.agent._windows import Box
from deskfleet_guest.agent.browser._describe import (
    TOOLBAR,
    Element,
    describe_focus,
    describe_target,
    in_view,
    is_password,
)
from deskfleet_guest.agent.browser._node import Glimpsed, Node, View
from deskfleet_guest.agent.browser._pipe import CannotTell
from deskfleet_guest.agent.browser._tabs import Tabs
from deskfleet_guest.agent.browser._target import Target
from deskfleet_guest.agent.browser._views import fitted, view_inside

_ACTIVE_ELEMENT = "function () { return this.activeElement }"
_HAS_AREA = "function () { const r = this.getBoundingClientRect(); return r.width * r.height > 0 }"


class Locator:
    """Answers questions about one tab, all within one deadline, or raises CannotTell."""

    def __init__(self, tabs: Tabs, tab: Target, window: Box, deadline: Deadline) -> None:
        self._tabs = tabs
        self._tab = tab
        self._window = window
        self._deadline = deadline
        self._asked: set[Target] = set()

    def at(self, x: int, y: int) -> Element:
        view: View | None = self._top
        left, top, right, bottom = self._top.visible
        if y < top:
            return TOOLBAR
        if not (left <= x < right and y < bottom):
            raise CannotTell
        while view:
            scroll_x, scroll_y = self._scroll(view.target)
            hit = view.ask(
                "DOM.getNodeForLocation",
                x=round((x - view.left) / view.zoom + scroll_x),
                y=round((y - view.top) / view.zoom + scroll_y),
            )
            node = Glimpsed(view, hit["backendNodeId"])
            view = self._view_inside(node)
        return describe_target(node)

    def in_focus(self) -> Element:
        if not self._tab.evaluate(self._deadline, "document.hasFocus()"):
            return TOOLBAR
        expression = "document.activeElement"
        node = self._top.node(self._tab.evaluate(self._deadline, expression, by_value=False))
        while inner := self._focus_inside(node):
            node = inner
        return describe_focus(node)

    def passwords(self) -> list[Box]:
        """Every password field that is in view."""
        return list(self._passwords_in(self._top))

    def _passwords_in(self, view: View) -> Iterator[Box]:
        waiting = [view.ask("DOM.getDocument", depth=-1, pierce=True)["root"]]
        view.ask("DOM.disable")  # or every later change to the page would be reported
        while waiting:
            facts = waiting.pop()
            waiting += [*facts.get("children", ()), *facts.get("shadowRoots", ())]
            node = Node(view, facts["backendNodeId"])
            if "contentDocument" in facts:
                waiting.append(facts["contentDocument"])
            elif is_password(facts):
                if node.call(_HAS_AREA) and (box := in_view(node)):
                    yield box
            elif facts.get("frameId") and facts["localName"] != "html" and node.call(_HAS_AREA):
                if not (inner := self._view_inside(node)):
                    raise CannotTell
                yield from self._passwords_in(inner)

    def release(self) -> None:
        """Let the pages free the nodes that were looked at."""
        for target in self._asked:
            target.pipe.send(target.session, "Runtime.releaseObjectGroup", objectGroup="agent")

    def _scroll(self, target: Target) -> list[float]:
        if target is self._tab:
            return self._viewport[3:]
        return list(target.evaluate(self._deadline, "[scrollX, scrollY]"))

    @cached_property
    def _viewport(self) -> list[float]:
        """In one question, since each is a round trip that a click waits for."""
        self._asked.add(self._tab)
        expression = "[innerWidth, innerHeight, devicePixelRatio, scrollX, scrollY]"
        return list(self._tab.evaluate(self._deadline, expression))

    @cached_property
    def _top(self) -> View:
        width, height, zoom = self._viewport[:3]
        return fitted(self._tab, self._window, self._deadline, (width, height, zoom))

    def _view_inside(self, node: Node) -> View | None:
        """If the node is a frame that runs in another process, that frame's viewport."""
        target = self._tabs.find(node.facts.get("frameId"))
        if not target or target is node.view.target:
            return None
        self._asked.add(target)
        return view_inside(node, target)

    def _focus_inside(self, node: Node) -> Node | None:
        if view := self._view_inside(node):
            expression = "document.activeElement"
            return view.node(view.target.evaluate(self._deadline, expression, by_value=False))
        roots = [*node.facts.get("shadowRoots", []), node.facts.get("contentDocument")]
        for root in roots:
            if root and root.get("shadowRootType") != "user-agent":
                inside = Node(node.view, root["backendNodeId"])
                if handle := inside.call(_ACTIVE_ELEMENT, by_value=False):
                    return node.view.node(handle)
        return None
