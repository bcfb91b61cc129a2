"""Where a tab's page, and each frame that runs in another process, lies on the screen."""

from dataclasses import replace

from deskfleet_guest.agent._loop import Deadline
from deskfleet_guest.agent._windows import Box
from deskfleet_guest.agent.browser._node import Node, View
from deskfleet_guest.agent.browser._pipe import CannotTell
from deskfleet_guest.agent.browser._target import Target

_WIDEST_BORDER = 16


def top_view(tab: Target, window: Box, deadline: Deadline) -> View:
    width, height, zoom = tab.evaluate(deadline, "[innerWidth, innerHeight, devicePixelRatio]")
    return fitted(tab, window, deadline, (width, height, zoom))


def fitted(tab: Target, window: Box, deadline: Deadline, size: tuple[float, float, float]) -> View:
    """The page fills its window, but for the bars above it and an even border."""
    width, height, zoom = size
    left, _, right, bottom = window
    border = max(0, int((right - left - width * zoom) / 2))
    if border > _WIDEST_BORDER:
        raise CannotTell
    top = round(bottom - border - height * zoom)
    visible = Box(max(0, left + border), max(0, top), right - border, bottom - border)
    return View(tab, deadline, left + border, top, zoom, visible)


def view_inside(owner: Node, target: Target) -> View:
    """The viewport of the target that this `iframe` holds."""
    left, top, right, _ = owner.edges("content")
    if right <= left or not (width := target.evaluate(owner.view.deadline, "innerWidth")):
        raise CannotTell
    return replace(owner.view, target=target, left=left, top=top, zoom=(right - left) / width)


def owner_of(view: View, frame: str) -> Node:
    return Node(view, view.ask("DOM.getFrameOwner", frameId=frame)["backendNodeId"])


def view_of(top: View, target: Target) -> View:
    if target is top.target or not target.parent:
        return top
    return view_inside(owner_of(view_of(top, target.parent), target.id), target)
