"""A node as a screen reader would announce it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from deskfleet_guest.agent._windows import Box
from deskfleet_guest.agent.browser._captions import captions, says_it_all
from deskfleet_guest.agent.browser._node import ACCESSIBILITY, Node
from deskfleet_guest.agent.browser._pipe import CannotTell, Json

_NAME_LENGTH = 500

_CONTROLS = {
    *("button", "link", "checkbox", "radio", "switch", "slider", "spinbutton"),
    *("textbox", "searchbox", "combobox", "listbox", "option", "tab", "treeitem"),
    *("menuitem", "menuitemcheckbox", "menuitemradio", "DisclosureTriangle"),
}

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
    shown: str = ""
    """What a person or an outline would call it, if that is not its name."""


TOOLBAR = Element("toolbar", "", None, password=False)
"""Any of the browser's own controls, which are known not to be part of the page."""


def describe(node: Node, *, whole: bool = False) -> Element:
    """The text or icon inside a control stands for that control.

    With `whole`, the node is known to be all that is meant, and not a part of it.
    """
    lineage = list(_lineage(node))
    control = next((entry for entry in lineage if _value(entry, "role") in _CONTROLS), None)
    entry = control or lineage[0]
    name = _value(entry, "name")
    if control and control.get("backendDOMNodeId", node.id) != node.id:
        node = Node(node.view, control["backendDOMNodeId"])
    shown = ""
    if not (control and says_it_all(control, node)):
        text, shown = captions(node, whole=whole or bool(control))
        name = name if control or name else text
    name, shown = (" ".join(words.split())[:_NAME_LENGTH] for words in (name, shown))
    role = "generic" if entry["ignored"] else _value(entry, "role")
    shown = "" if shown == name else shown
    return Element(role, name, _box(node), is_password(node.facts), shown=shown)


def describe_target(node: Node, *, whole: bool = False) -> Element:
    """A click on a label is a click on the control that it is for."""
    element = describe(node, whole=whole)
    if element.role in _CONTROLS or not (handle := node.call(_LABELLED, by_value=False)):
        return element
    control = describe(node.view.node(handle))
    names = [control.name] + ([] if element.name in control.name else [element.name])
    name = " ".join(names).strip()
    return replace(
        control, name=name, box=element.box, shown=control.shown * (control.shown != name)
    )


def describe_focus(node: Node) -> Element:
    """Enter in a form's field presses the form's first submit button, so that is named too."""
    element = describe(node)
    if not (handle := node.call(_DEFAULT_BUTTON, by_value=False)):
        return element
    return replace(element, submits=replace(describe(node.view.node(handle)), role="button"))


def _lineage(node: Node) -> Iterator[Json]:
    """The node's entry in the accessibility tree, then those of its ancestors."""
    entries = node.ask(ACCESSIBILITY)["nodes"]
    if not entries:
        raise CannotTell
    by_id = {entry["nodeId"]: entry for entry in entries}
    roles = {entry["nodeId"]: _value(entry, "role") for entry in entries}
    parents = {child: entry for entry in entries for child in entry.get("childIds", ())}
    entry = next((e for e in entries if e.get("backendDOMNodeId") == node.id), entries[0])
    while entry and by_id.pop(entry["nodeId"], None):
        inside = [roles.get(child) for child in entry.get("childIds", ())]
        yield entry | {"holdsText": inside == ["StaticText"]}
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
