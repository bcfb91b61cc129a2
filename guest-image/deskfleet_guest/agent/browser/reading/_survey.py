"""Surveys a page for a routine to be learnt from: its digest, its controls, and one element."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict

from deskfleet_guest.agent._loop import Deadline
from deskfleet_guest.agent.browser.cdp import DomNode, FrameNode, Json, PageViewport, viewport_of
from deskfleet_guest.agent.browser.elements import NodeAddress
from deskfleet_guest.agent.browser.reading._anchors import MAX_LONE_RECORD_LENGTH
from deskfleet_guest.agent.browser.reading._data_records import data_record
from deskfleet_guest.agent.browser.reading._item import (
    CELL_ROLES,
    CONTROL_ROLES,
    SnapshotItem,
    collapse_spaces,
    truncate,
)
from deskfleet_guest.agent.browser.reading._matching import candidates
from deskfleet_guest.agent.browser.reading._naming import ElementNamer
from deskfleet_guest.agent.browser.reading._snapshot import PageSnapshot
from deskfleet_guest.protocol import (
    MAX_CONTROL_NAME,
    MAX_CONTROL_NAMES,
    MAX_RECORD_TEXT,
    MAX_RECORD_TEXTS,
    MAX_REPORT,
)

FieldReader = Callable[[FrameNode], Json | None]
"""Gives the `value` of a field that a fill can set, and None for anything else."""

_LASTING_STATES = {"checked", "mixed", "pressed", "expanded", "filled", "selected"}
_PARENT = "function () { return this.element ?? this.parentElement ?? this.getRootNode().host }"
_MAX_UNSEEN_ANCESTORS = 10


class PageSurveyor:
    """Answers a survey from one snapshot of the whole page."""

    def __init__(self, snapshot: PageSnapshot, top: PageViewport) -> None:
        self._snapshot = snapshot
        self._top = top
        self._elements = {
            (item.address.target, item.address.node): item
            for item in (*snapshot.root.walk(), *candidates(snapshot.root))
            if item.address
        }

    def digest(self) -> str:
        """A hash of the texts, values and states, without what the pointer or the focus changes."""
        shown: list[object] = []
        stack = [self._snapshot.root]
        while stack:
            if (item := stack.pop()).role == "tooltip":
                continue
            stack += reversed(item.children)
            states = _LASTING_STATES.intersection(item.props.get("states", ()))
            if item.role == "option" and item.tag != "option":  # there it may mean highlighted
                states.discard("selected")
            text = item.prop("caption") if item.address else collapse_spaces(item.text)
            if text or states or item.takes_value:
                shown.append([text, item.prop("value"), *sorted(states)])
        return hashlib.sha256(json.dumps(shown).encode()).hexdigest()

    def controls(self) -> list[tuple[str, str]]:
        """Each role and name that no dialog covers. If there are too many, a list's are cut."""
        items = [i for i in self._snapshot.root.walk() if i.is_control and i.covered != "modal"]
        items.sort(key=lambda item: item.record is not None)
        found = ((i.role, truncate(i.name or i.label, MAX_CONTROL_NAME)) for i in items)
        return list(dict.fromkeys(found))[:MAX_CONTROL_NAMES]

    def element_of(self, address: NodeAddress) -> SnapshotItem | None:
        """The element that a reference names, if it is still shown."""
        item = self._elements.get((address.target, address.node))
        return item if item and item.role else item and item.labelled

    def element_around(self, node: DomNode) -> SnapshotItem | None:
        """What a person means by input on this node: its control, or else its text, cell or row."""
        for _ in range(_MAX_UNSEEN_ANCESTORS):
            if item := self._elements.get((node.view.target, node.id)):
                return self._meant_by(item)
            if not (parent := node.call(_PARENT, by_value=False)):
                break
            node = node.view.node(parent)
        return None

    def describe(self, item: SnapshotItem, address: NodeAddress, read_field: FieldReader) -> Json:
        """The element's role, locators, record and value."""
        field = None
        if item.takes_value or (item.is_control and item.label):
            view = viewport_of(self._top, address.target)
            field = read_field(FrameNode(view, address.node, address.frame))
        deadline = Deadline(self._top.deadline.remaining / 2)
        namer = ElementNamer(self._snapshot, item, deadline, is_field=field is not None)
        record = data_record(item)
        texts = [
            truncate(line.text, MAX_RECORD_TEXT)
            for line in (record.lines if record else ())
            if line.kind != "button" and not (field and item.holds(line.parts[0]))
        ]
        value = field["value"] if field else None
        keys = ("role", "name", "label", "within", "column", "nth")
        return {
            "role": item.role,
            "locators": [{key: asdict(each)[key] for key in keys} for each in namer.locators()],
            "record": texts[:MAX_RECORD_TEXTS],
            "is_field": field is not None,
            "value": None if isinstance(value, str) and len(value) > MAX_REPORT else value,
        }

    def _meant_by(self, hit: SnapshotItem) -> SnapshotItem | None:
        text = None
        for item in (hit, *hit.ancestors()):
            if item.role in ("canvas", "iframe") or item.tag in ("body", "html", ""):
                break
            if item.labelled and item.role not in CONTROL_ROLES:
                return item.labelled
            if item.role in CONTROL_ROLES:
                return _whole_field(item)
            if item.clickable and not _is_a_region(item):
                return item.closest({"button", "link"}) or item
            if not text and any(not c.address and c.text.strip() for c in item.children):
                text = item.address and self.element_of(item.address)
            if item.role in (*CELL_ROLES, "row") and data_record(item):
                return text or item
        return text


def _whole_field(control: SnapshotItem) -> SnapshotItem:
    """The list around a native option, or the drop-down around the part that shows its choice."""
    if control.tag == "option":
        return control.closest({"listbox"}) or control
    if control.parent and "readonly" in control.props.get("states", ()):
        return control.parent.closest({"combobox"}) or control
    return control


def _is_a_region(item: SnapshotItem) -> bool:
    """Whether it listens for clicks on behalf of a large part of the page."""
    if item.props.get("pointer") or (item.record and item in item.record.parts):
        return False
    controls = sum(inner.role in CONTROL_ROLES for inner in item.walk())
    return controls > 2 or len(item.text) > MAX_LONE_RECORD_LENGTH
