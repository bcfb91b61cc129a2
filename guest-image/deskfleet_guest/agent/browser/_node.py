"""A DOM node, and where the document that holds it lies on the screen."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from deskfleet_guest.agent._loop import Deadline
from deskfleet_guest.agent._windows import Box
from deskfleet_guest.agent.browser._pipe import CannotTell, Json
from deskfleet_guest.agent.browser._target import Target

ACCESSIBILITY = "Accessibility.getPartialAXTree"
_FACTS = "DOM.describeNode"
_BOXES = "DOM.getBoxModel"
_OPTIONS: dict[str, Json] = {_FACTS: {"depth": 0}, ACCESSIBILITY: {}, _BOXES: {}}


@dataclass(frozen=True)
class View:
    """A target's viewport."""

    target: Target
    deadline: Deadline
    left: float
    top: float
    zoom: float
    """Screen pixels for each CSS pixel."""
    visible: Box
    """The part of the screen that shows the tab."""

    def ask(self, method: str, /, **params: object) -> Json:
        return self.target.ask(self.deadline, method, **params)

    def node(self, handle: str | None) -> "Node":
        if not handle:
            raise CannotTell
        return Node(self, self.ask("DOM.describeNode", objectId=handle)["node"]["backendNodeId"])


@dataclass(frozen=True)
class Node:
    view: View
    id: int

    def ask(self, method: str) -> Json:
        return self.view.ask(method, backendNodeId=self.id, **_OPTIONS[method])

    @cached_property
    def facts(self) -> Json:
        return dict(self.ask(_FACTS)["node"])

    def call(self, function: str, *, by_value: bool = True) -> Any:
        found = self.view.ask("DOM.resolveNode", backendNodeId=self.id, objectGroup="agent")
        result = self.view.ask(
            "Runtime.callFunctionOn",
            objectId=found["object"]["objectId"],
            functionDeclaration=function,
            returnByValue=by_value,
        )["result"]
        return result.get("value" if by_value else "objectId")

    def edges(self, layer: str) -> tuple[float, float, float, float]:
        """Left, top, right and bottom of its `border` or `content` box, on the screen."""
        view = self.view
        quad = self.ask(_BOXES)["model"][layer]
        xs = [view.left + x * view.zoom for x in quad[0::2]]
        ys = [view.top + y * view.zoom for y in quad[1::2]]
        return min(xs), min(ys), max(xs), max(ys)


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
            arguments=[
                {"objectId": each.handle} if isinstance(each, Held) else {"value": each}
                for each in arguments
            ],
            returnByValue=by_value,
            awaitPromise=True,
        )["result"]
        return result.get("value" if by_value else "objectId")


class Glimpsed(Node):
    """A node as it was at the first question. A click waits for them all, so they go together."""

    def ask(self, method: str) -> Json:
        if (answer := self._answers[method]) is None:
            raise CannotTell
        return answer

    @cached_property
    def _answers(self) -> dict[str, Json | None]:
        methods = {method: {"backendNodeId": self.id, **rest} for method, rest in _OPTIONS.items()}
        return self.view.target.ask_each(self.view.deadline, methods)
