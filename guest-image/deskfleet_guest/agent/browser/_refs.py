"""The references by which a model names elements, and the nodes that they stand for."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

from deskfleet_guest.agent._errors import Failed
from deskfleet_guest.agent.browser._node import Node, View
from deskfleet_guest.agent.browser._pipe import CannotTell, Json
from deskfleet_guest.agent.browser._target import Target
from deskfleet_guest.agent.browser._views import owner_of, view_of

_REMEMBERED = 200_000
_IS_IN_DOCUMENT = "function () { return this.isConnected && this.ownerDocument === document }"
_READ_AGAIN = "Read the page again for a current reference."


class Stale(Failed):
    def __init__(self, ref: str) -> None:
        super().__init__(f"{ref} is stale: its element is no longer on the page. {_READ_AGAIN}")


class Place(NamedTuple):
    target: Target
    frame: str
    document: str
    """The id of the load. A node's id alone can come again in the next page's process."""
    node: int


@dataclass(frozen=True)
class Held(Node):
    """A node whose frame is known, so that scripts can reach it from the agent's own world."""

    frame: str

    @cached_property
    def handle(self) -> str:
        world = self.view.ask("Page.createIsolatedWorld", frameId=self.frame, worldName="agent")
        found = self.view.ask(
            "DOM.resolveNode",
            backendNodeId=self.id,
            executionContextId=world["executionContextId"],
            objectGroup="agent",
        )
        if "objectId" not in found["object"]:
            raise CannotTell
        return str(found["object"]["objectId"])

    def call(self, function: str, *arguments: object, by_value: bool = True) -> Any:
        result = self.view.ask(
            "Runtime.callFunctionOn",
            objectId=self.handle,
            functionDeclaration=function,
            arguments=[{"value": argument} for argument in arguments],
            returnByValue=by_value,
            awaitPromise=True,
        )["result"]
        return result.get("value" if by_value else "objectId")


class Refs:
    """No reference is given out twice. Those not seen for longest are forgotten, and so stale."""

    def __init__(self) -> None:
        self._numbers = count(1)
        self._refs: dict[Place, str] = {}
        self._places: dict[str, Place] = {}

    def name(self, place: Place) -> str:
        ref = self._refs.pop(place, None) or f"ref_{next(self._numbers)}"
        self._refs[place], self._places[ref] = ref, place
        if len(self._refs) > _REMEMBERED:
            del self._places[self._refs.pop(next(iter(self._refs)))]
        return ref

    def place(self, ref: str, tab: Target) -> Place:
        if not (place := self._places.get(ref)):
            raise Failed(f"There is no {ref}. {_READ_AGAIN}")
        if place.target.gone or place.target.tab.gone:
            raise Stale(ref)
        if place.target.tab is not tab:
            raise Failed(f"{ref} is in another tab. Switch to that tab, or read this one.")
        return place

    def node(self, ref: str, top: View) -> Held:
        """Raises Failed if the reference is no good, and CannotTell if the page is silent.

        The geometry of a frame in another process is that of this moment: ask anew after a scroll.
        """
        place = self.place(ref, top.target)
        frames = frames_of(place.target.ask(top.deadline, "Page.getFrameTree"))
        if frames.get(place.frame, {}).get("loaderId") != place.document:
            raise Stale(ref)
        node = Held(view_of(top, place.target), place.node, place.frame)
        try:
            present = node.call(_IS_IN_DOCUMENT)
        except CannotTell:
            if place.target.unanswered or place.target.blocked or not top.deadline.left:
                raise
            present = False
        if not present:
            raise Stale(ref)
        return node


def frames_of(reply: Json) -> dict[str, Json]:
    """The frames in a reply to `Page.getFrameTree`, by id."""
    frames, waiting = {}, [reply["frameTree"]]
    while waiting:
        tree = waiting.pop()
        frames[tree["frame"]["id"]] = tree["frame"]
        waiting += tree.get("childFrames", ())
    return frames


def owners(node: Held, top: View) -> Iterator[Held]:
    """The `iframe` elements around a node, from the inside out."""
    view, frame = node.view, node.frame
    while parent := frames_of(view.ask("Page.getFrameTree")).get(frame, {}).get("parentId"):
        if frame == view.target.id and view.target.parent:
            view = view_of(top, view.target.parent)
        yield Held(view, owner_of(view, frame).id, parent)
        frame = parent
