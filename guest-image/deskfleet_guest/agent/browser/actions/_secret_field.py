"""Tells the host what text a field takes, and types the text that the host then chooses.

The host shapes a secret's placeholder with this. A row of one-character boxes counts as one field.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from deskfleet_guest.agent._errors import ActionFailed
from deskfleet_guest.agent._loop import AgentTimeouts, Deadline
from deskfleet_guest.agent.browser.cdp import DomNode, Json, QueryFailed
from deskfleet_guest.agent.browser.tabs import NEXT_FRAME
from deskfleet_guest.protocol import MAX_TEXT

_PROBE = "Se"
"""The start of every placeholder, so that the host holds it back if the page sends it."""
_KIND_BY_KEPT = {"SE": "upper", "se": "lower"}
_BACKSPACE = {"key": "Backspace", "code": "Backspace", "windowsVirtualKeyCode": 8}

_BOXES = """
    const field = this.localName == "label" && this.control || this;
    const isText = node => node.localName == "input" && !node.readOnly && !node.disabled
        && /^(text|password|tel|number|email|search)$/.test(node.type);
    const rect = node => node.getBoundingClientRect();
    const isBox = node => isText(node) && rect(node).width > 4 && (node.maxLength == 1
        || rect(node).width <= 80 && rect(node).width <= 2 * rect(node).height
            && Math.abs(rect(node).top - rect(field).top) < 8);
    const inside = root => [...root?.querySelectorAll("*") ?? []]
        .flatMap(node => [node, ...inside(node.shadowRoot)]);
    let boxes = [];
    for (let node = field, up = 0; node && isBox(field) && up < 8 && boxes.length < 4; up++)
        boxes = inside(node = node.parentNode ?? node.host).filter(isBox);
    if (boxes.length < 4 || boxes.length > 12 || !boxes.includes(field)) boxes = [];
"""
_RULES = f"""function (replaces) {{ {_BOXES}
    if (!isText(field)) return null;
    const selected = field.selectionStart == null
        ? String(getSelection()) == field.value
        : field.selectionEnd - field.selectionStart == field.value.length;
    if (/[\\p{{L}}\\p{{N}}]/u.test(field.value) && !(replaces || selected || boxes.length))
        return null;
    const isNumber = field.type == "number";
    const isCode = /^(numeric|decimal|tel)$/.test(field.inputMode) || field.type == "tel"
        || /one-time-code/.test(field.autocomplete);
    const length = text => /^\\d+$/.test(text) ? text.length : null;
    const example = field.placeholder.replace(/[ -]/g, "");
    const longest = isNumber && length(field.max) || (field.maxLength > 0 ? field.maxLength
        : isCode && /^[\\d_x#•*]{{4,10}}$/i.test(example) ? example.length : null);
    return {{
        kind: isNumber || isCode ? "digits" : field.type == "email" ? "email" : "text",
        min_length: isNumber ? length(field.min) ?? 0 : Math.max(0, field.minLength),
        max_length: longest,
        pattern: boxes.length || isNumber ? "" : field.pattern,
        boxes: boxes.length,
    }};
}}"""
_SELECT = f"""function (index) {{ {_BOXES}
    const target = boxes[index] ?? field;
    target.focus();
    if (target.getRootNode().activeElement != target) return null;
    target.select();
    return target.value;
}}"""
"""Focuses a box, or the one field, and returns its text. None if it does not get the focus."""
_VALUES = f"""function () {{ {_BOXES}
    return (boxes.length ? boxes : [field]).map(each => each.value);
}}"""


class SecretField:
    """One text field or row of boxes. Keys go through the browser, so the page's filters run."""

    def __init__(self, node: DomNode, timeouts: AgentTimeouts) -> None:
        self._node = node
        self._timeouts = timeouts

    def rules(self, *, replaces: bool) -> Json | None:
        """What the field takes. Unless it `replaces` the text, None if there is text to keep."""
        rules: Json | None = self._call(_RULES, replaces)
        if not rules:
            return None
        if rules["kind"] == "text" and not rules["boxes"]:
            rules["kind"] = self._probe()
        return rules | {"pattern": rules["pattern"] * (len(rules["pattern"]) <= MAX_TEXT)}

    def type(self, text: str) -> str:
        """Replace what the field holds. Returns what it then holds, or "" if the page has left."""
        boxes = self._clear()
        for index, character in enumerate(text):
            if boxes > 1 or not index:
                self._select(index)
            if index == len(text) - 1:
                with suppress(QueryFailed):  # the page may submit the form by itself
                    self._type(character)
                    return "".join(self._call(_VALUES))[:MAX_TEXT]
            else:
                self._type(character)
        return ""

    def _probe(self) -> str:
        """Type two letters and delete them, to see what the page's own script makes of letters."""
        kept = self.type(_PROBE)
        self._clear()
        is_dropped = not set(kept) & set("Ss•●*")
        return "digits" if is_dropped else _KIND_BY_KEPT.get(kept, "text")

    def _clear(self) -> int:
        """Empty the field, and return how many boxes it has."""
        values = self._call(_VALUES)
        for index in reversed(range(len(values))):
            if values[index] and self._select(index):
                self._press(_BACKSPACE)
        return len(values)

    def _select(self, index: int) -> str:
        text: str | None = self._call(_SELECT, index)
        if text is None:
            raise ActionFailed("The page took the focus away from the field.")
        return text

    def _type(self, character: str) -> None:
        key: Json = {"key": character, "text": character}
        if character.isascii() and character.isalnum():
            code = f"Digit{character}" if character.isdigit() else f"Key{character.upper()}"
            key |= {"code": code, "windowsVirtualKeyCode": ord(character.upper())}
        self._press(key)

    def _press(self, key: Json) -> None:
        """Press a key, and give the page a frame in which to move the focus or the caret."""
        tab, deadline = self._node.tab, Deadline(self._timeouts.settle)
        tab.query(deadline, "Input.dispatchKeyEvent", type="keyDown", **key)
        tab.query(deadline, "Input.dispatchKeyEvent", type="keyUp", **key | {"text": ""})
        tab.evaluate(deadline, NEXT_FRAME)

    def _call(self, script: str, argument: int = 0) -> Any:
        view = replace(self._node.view, deadline=Deadline(self._timeouts.settle))
        function = f"function () {{ return ({script}).call(this, {argument:d}) }}"
        return replace(self._node, view=view).call(function)
