"""A node as a screen reader would announce it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from deskfleet_guest.agent._windows import Box
from deskfleet_guest.agent.browser._node import Node
from deskfleet_guest.agent.browser._pipe import CannotTell, Json

_NAME_LENGTH = 500

_CONTROLS = {
    *("button", "link", "checkbox", "radio", "switch", "slider", "spinbutton"),
    *("textbox", "searchbox", "combobox", "listbox", "option", "tab", "treeitem"),
    *("menuitem", "menuitemcheckbox", "menuitemradio", "DisclosureTriangle"),
}

_TEXT = """function () {
    const element = this.element ?? this;  // a ::before or ::after stands for its element
    if (element.nodeType != 1 || ["HTML", "BODY"].includes(element.tagName)) return "";
    if (["submit", "image"].includes(element.type))  // one that is hidden still submits
        return element.ariaLabel || element.textContent || element.alt || element.value;
    const pointing = node => node && getComputedStyle(node).cursor == "pointer";
    let whole = element.closest("label");
    for (let node = element; pointing(node); node = node.parentElement) whole = node;
    if (whole) return whole.innerText || whole.title || "";
    return [...element.childNodes].filter(n => n.nodeType == 3).map(n => n.data).join(" ");
}"""
"""Many pages make a button from a `div`. It has no accessible name, but it does show text."""


_LABELLED = """function () {
    return (this.element ?? this).closest?.("label")?.control ?? null;
}"""

_DEFAULT_BUTTON = """function () {
    if (!["INPUT", "SELECT"].includes(this.tagName) || !this.form) return null;
    if (["submit", "image", "reset", "button"].includes(this.type)) return null;
    return [...this.getRootNode().querySelectorAll("button, input")].find(
        control => control.form == this.form && ["submit", "image"].includes(control.type));
}"""


@dataclass(frozen=True)
class Element:
    role: str
    name: str
    box: Box | None
    password: bool
    submits: "Element | None" = None


TOOLBAR = Element("toolbar", "", None, password=False)
"""Any of the browser's own controls, which are known not to be part of the page."""


def describe(node: Node) -> Element:
    """The text or icon inside a control stands for that control."""
    lineage = list(_lineage(node))
    control = next((entry for entry in lineage if _value(entry, "role") in _CONTROLS), None)
    entry = control or lineage[0]
    name = _value(entry, "name")
    if control and control.get("backendDOMNodeId", node.id) != node.id:
        node = Node(node.view, control["backendDOMNodeId"])
    elif not control and not name:
        name = str(node.call(_TEXT) or "")
    role = "generic" if entry["ignored"] else _value(entry, "role")
    return Element(role, " ".join(name.split())[:_NAME_LENGTH], _box(node), is_password(node.facts))


def describe_target(node: Node) -> Element:
    """A click on a label is a click on the control that it is for."""
    element = describe(node)
    if element.role in _CONTROLS or not (handle := node.call(_LABELLED, by_value=False)):
        return element
    control = describe(node.view.node(handle))
    names = [control.name] + ([] if element.name in control.name else [element.name])
    return replace(control, name=" ".join(names).strip(), box=element.box)


def describe_focus(node: Node) -> Element:
    """Enter in a form's field presses the form's first submit button, so that is named too."""
    element = describe(node)
    if not (handle := node.call(_DEFAULT_BUTTON, by_value=False)):
        return element
    return replace(element, submits=replace(describe(node.view.node(handle)), role="button"))


def _lineage(node: Node) -> Iterator[Json]:
    """The node's entry in the accessibility tree, then those of its ancestors."""
    entries = node.view.ask("Accessibility.getPartialAXTree", backendNodeId=node.id)["nodes"]
    if not entries:
        raise CannotTell
    by_id = {entry["nodeId"]: entry for entry in entries}
    parents = {child: entry for entry in entries for child in entry.get("childIds", ())}
    entry = next((e for e in entries if e.get("backendDOMNodeId") == node.id), entries[0])
    while entry and by_id.pop(entry["nodeId"], None):
        yield entry
        entry = by_id.get(entry.get("parentId")) or parents.get(entry["nodeId"])


def _value(entry: Json, key: str) -> str:
    return str(entry.get(key, {}).get("value", ""))


def _box(node: Node) -> Box | None:
    with suppress(CannotTell):
        return in_view(node)
    return None


def in_view(node: Node) -> Box | None:
    """The part of it that is on the screen, if any is."""
    left, top, right, bottom = map(round, node.edges("border"))
    view = node.view.visible
    box = Box(
        max(left, view.left), max(top, view.top), min(right, view.right), min(bottom, view.bottom)
    )
    return box if box.left < box.right and box.top < box.bottom else None


def is_password(facts: Json) -> bool:
    flat = facts.get("attributes", [])
    attributes = dict(zip(flat[0::2], flat[1::2], strict=True))
    return (facts["localName"], attributes.get("type", "").lower()) == ("input", "password")
