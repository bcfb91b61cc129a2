"""What a click at a point would land on, from the point of view of the element that is meant."""

from dataclasses import dataclass
from typing import Literal

from deskfleet_guest.agent.browser._describe import describe_target
from deskfleet_guest.agent.browser._node import Held, View
from deskfleet_guest.agent.browser._refs import owners
from deskfleet_guest.agent.browser._tabs import Tabs
from deskfleet_guest.agent.browser._views import view_inside
from deskfleet_guest.agent.browser._words import named

_RELATION = """function (hit) {
    const CONTROLS = `a[href], button, input, select, textarea, summary, iframe, label[for],
        [onclick], [role=button], [role=link], [role=checkbox], [role=radio], [role=switch],
        [role=menuitem], [role=option], [role=tab], [role=treeitem]`;
    if (!(hit instanceof Node)) hit = hit.element;  // a ::before or ::after
    // A closed shadow root hides its slots from what is in them, and text stands for its parent.
    const slotted = [...this.querySelectorAll("slot")]
        .flatMap(slot => slot.assignedNodes({flatten: true}));
    if (slotted.some(node => node.nodeType == Node.TEXT_NODE && node.parentNode == hit))
        return "itself";
    let inner = false, bar = false;
    for (let node = hit; node;
            node = node.assignedSlot ?? node.parentElement ?? node.getRootNode().host) {
        if (node == this || (!inner && node.localName == "label" && node.control == this))
            return inner ? "inner" : "itself";
        inner ||= node != this.control && node.matches(CONTROLS);
        if (slotted.includes(node)) return inner ? "inner" : "itself";
        if (["fixed", "sticky"].includes(getComputedStyle(node).position) && !node.contains(this))
            bar ||= node.getBoundingClientRect().height < innerHeight * 0.95;
    }
    return bar ? "bar" : "other";
}"""

_IS_BAR = f"function () {{ return ({_RELATION}).call(document.createElement('p'), this) == 'bar' }}"

_TAG = "function () { return (this instanceof Node ? this : this.element).localName }"

Relation = Literal["itself", "inner", "bar", "other"]
"""`inner` is another control inside the element. A `bar` stays in place while the page scrolls."""


@dataclass(frozen=True)
class Hit:
    node: Held
    relation: Relation

    def __str__(self) -> str:
        element = describe_target(self.node)
        if element.name:
            return named(element)
        return f"an unnamed <{self.node.call(_TAG)[:40]}>"


def hit_at(tabs: Tabs, top: View, meant: Held, x: int, y: int) -> Hit:
    node = _node_at(tabs, top, x, y)
    peer: Held | None = node
    if node.frame != meant.frame:
        peer = next((owner for owner in owners(node, top) if owner.frame == meant.frame), None)
    if not peer:
        return Hit(node, "bar" if node.call(_IS_BAR) else "other")
    if peer.id == meant.id:
        return Hit(node, "itself")
    return Hit(node, meant.call(_RELATION, peer))


def _node_at(tabs: Tabs, view: View, x: int, y: int) -> Held:
    while True:
        scroll_x, scroll_y = view.target.evaluate(view.deadline, "[scrollX, scrollY]")
        found = view.ask(
            "DOM.getNodeForLocation",
            x=round((x - view.left) / view.zoom + scroll_x),
            y=round((y - view.top) / view.zoom + scroll_y),
        )
        node = Held(view, found["backendNodeId"], found["frameId"])
        inner = tabs.find(node.facts.get("frameId"))
        if not inner or inner is view.target:
            return node
        view = view_inside(node, inner)
