"""The tree of what a tab renders, through frames and shadow roots.

The scripts beside this file run in the agent's own world, where a page cannot alter what they call.
"""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from deskfleet_guest.agent._loop import Deadline
from deskfleet_guest.agent._windows import Box
from deskfleet_guest.agent.browser._node import View
from deskfleet_guest.agent.browser._pipe import CannotTell, Json
from deskfleet_guest.agent.browser._records import ROWS, Table
from deskfleet_guest.agent.browser._refs import Place, frames_of
from deskfleet_guest.agent.browser._tabs import Tabs
from deskfleet_guest.agent.browser._target import Target
from deskfleet_guest.agent.browser.reading._item import Item, drawn
from deskfleet_guest.agent.browser.reading._names import name_all

_SCRIPT = "function (options, focus, ...closedRoots) {{\n{}\n{}\n}}".format(
    ROWS,
    "\n".join(
        Path(__file__).with_name(f"{name}.js").read_text(encoding="utf-8")
        for name in ("space", "ink", "facts", "letters", "describe", "walk", "survey")
    ),
)
_WITH_NODE_IDS = {"serialization": "deep", "maxDepth": 2}
_MOST_ITEMS, _MOST_FRAMES, _MOST_CLOSED_ROOTS, _DEEPEST = 20_000, 100, 1000, 250
_CLICKS = {"click", "dblclick", "mousedown", "mouseup", "pointerdown", "pointerup"}
_MOST_KINDS = 15
"""An element that listens for more kinds of event than this is a framework's root."""
_TOP = {"ground": [[255, 255, 255, 1]], "opacity": 1, "depth": 0}


@dataclass(frozen=True)
class Scope:
    in_view: bool = False
    focus: Mapping[str, int] = field(default_factory=dict)
    """For a frame on the way to a subtree, the only node of it that is wanted."""
    words: Sequence[str] | None = None
    """Among hundreds of siblings, only the first and those with one of these are wanted."""
    covers: bool = False
    """Whether to find out which controls lie under something else."""
    letters: int = 1_000_000
    spoken: bool = False
    """Whether to find out each control's accessible name."""
    errors: bool = False
    """Whether to find out which elements are error messages."""


class Survey:
    """Raises CannotTell if the tab's own document is silent. A silent frame is only marked."""

    def __init__(self, tabs: Tabs, top: View, scope: Scope) -> None:
        self._tabs = tabs
        self._scope = scope
        self._items_left, self._frames_left = _MOST_ITEMS, _MOST_FRAMES
        self._frames: dict[Target, dict[str, Json]] = {}
        self._listening: dict[Target, set[int]] = {}
        self.cut = False
        """There was more than a survey takes in."""
        self.root = Item({})
        try:
            self._document(self.root, top, top.target.id, _TOP)
        finally:
            for target in self._frames:
                target.pipe.send(target.session, "Runtime.releaseObjectGroup", objectGroup="survey")
        name_all(self.root)

    def _document(self, holder: Item, view: View, frame: str, around: Json) -> None:
        """Here the view is the frame's own, even if it shares a process with its parent."""
        target = view.target
        if target not in self._frames:
            self._frames[target] = frames_of(view.ask("Page.getFrameTree"))
        if frame not in self._frames[target]:
            raise CannotTell
        document = self._frames[target][frame]["loaderId"]
        world = view.ask("Page.createIsolatedWorld", frameId=frame, worldName="agent")
        found, nodes = self._run(view, frame, world["executionContextId"], around)
        if target not in self._listening:
            self._listening[target] = _listening(view)
        self.cut |= found.get("cut", False)
        self._items_left -= len(found["items"])
        items: list[Item] = []
        table = Table(json.loads(found["rows"]))
        ids = (node["backendNodeId"] for node in nodes)
        for facts in found["items"]:
            parent = items[facts["parent"]] if facts["parent"] >= 0 else holder
            box = _on_screen(view, facts.get("box"))
            item = Item(facts, None, box, parent, len(parent.children))
            if "tag" in facts:
                item.place = Place(target, frame, document, next(ids))
                item.records = table.around(facts)
                item.role = facts.get("role", "")
                facts["listens"] = item.place.node in self._listening[target]
            else:
                item.text = drawn(facts.get("text", ""))
            parent.children.append(item)
            items.append(item)
        elements = [item for item in items if item.place]
        for item, node in zip(elements, nodes, strict=True):
            item.labels = [elements[number] for number in item.facts.get("labels", ())]
            if "frame" in item.facts:
                self._frame(item, view, node["backendNodeId"])

    def _frame(self, owner: Item, outer: View, node: int) -> None:
        self._frames_left -= 1
        if self._frames_left < 0 or self._items_left < 0:
            self.cut = True
            return
        facts = owner.facts["frame"]
        try:
            frame = outer.ask("DOM.describeNode", backendNodeId=node)["node"].get("frameId", "")
            view = replace(
                outer,
                target=self._tabs.find(frame) or outer.target,
                deadline=Deadline(outer.deadline.left / 2),
                left=outer.left + facts["origin"][0] * outer.zoom,
                top=outer.top + facts["origin"][1] * outer.zoom,
                zoom=outer.zoom * facts["scale"],
            )
            self._document(owner, view, frame, facts["around"])
        except CannotTell:
            owner.facts["states"] = ["unreadable"]

    def _run(self, view: View, frame: str, world: int, around: Json) -> tuple[Json, list[Json]]:
        """A script cannot see a closed shadow root, so it is run again with those that it met."""
        scope = self._scope

        def handle(node: int) -> Json:
            options = {"executionContextId": world, "objectGroup": "survey"}
            found = view.ask("DOM.resolveNode", backendNodeId=node, **options)
            return {"objectId": found["object"].get("objectId")}

        focus = handle(scope.focus[frame]) if frame in scope.focus else {"value": None}
        roots: list[Json] = []
        patience = Deadline(view.deadline.left / 2)
        while True:
            options = {
                "around": around,
                "inView": scope.in_view and frame not in scope.focus,
                "words": scope.words,
                "covers": scope.covers,
                "spoken": scope.spoken,
                "errors": scope.errors,
                "letters": scope.letters,
                "items": self._items_left,
                "deepest": _DEEPEST,
                "milliseconds": view.deadline.left * 1000 / 3,
            }
            text, *values = view.ask(
                "Runtime.callFunctionOn",
                functionDeclaration=_SCRIPT,
                executionContextId=world,
                arguments=[{"value": options}, focus, *roots],
                serializationOptions=_WITH_NODE_IDS,
                objectGroup="survey",
            )["result"]["deepSerializedValue"]["value"]
            found, nodes = json.loads(text["value"]), [value["value"] for value in values]
            elements = (facts for facts in found["items"] if "tag" in facts)
            closed = [
                node["shadowRoot"]["value"]["backendNodeId"]
                for facts, node in zip(elements, nodes, strict=True)
                if facts.get("host") and node.get("shadowRoot")
            ]
            if not closed:
                return found, nodes
            if len(roots) >= _MOST_CLOSED_ROOTS or not patience.left:
                return found | {"cut": True}, nodes
            roots += map(handle, closed[: _MOST_CLOSED_ROOTS - len(roots)])


def _listening(view: View) -> set[int]:
    """The nodes with a handler for clicks. In an object group, each would come with its source.

    This is asked in the page's world, where `document` cannot be replaced. Asked in the agent's,
    it crashes a page that has an `onclick` attribute.
    """
    document = view.ask("Runtime.evaluate", expression="document")["result"]
    kinds: defaultdict[int, set[str]] = defaultdict(set)
    with suppress(CannotTell):
        options = {"objectId": document["objectId"], "depth": -1, "pierce": True}
        for listener in view.ask("DOMDebugger.getEventListeners", **options)["listeners"]:
            kinds[listener.get("backendNodeId", 0)].add(listener["type"])
    target = view.target
    target.pipe.send(target.session, "Runtime.releaseObject", objectId=document["objectId"])
    return {node for node, heard in kinds.items() if heard & _CLICKS and len(heard) <= _MOST_KINDS}


def _on_screen(view: View, edges: Sequence[float] | None) -> Box | None:
    if not edges:
        return None
    xs = [round(view.left + x * view.zoom) for x in edges[0::2]]
    ys = [round(view.top + y * view.zoom) for y in edges[1::2]]
    left, top, right, bottom = view.visible
    box = Box(max(xs[0], left), max(ys[0], top), min(xs[1], right), min(ys[1], bottom))
    return box if box.left < box.right and box.top < box.bottom else None
