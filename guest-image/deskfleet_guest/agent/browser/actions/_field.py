"""A form field that is being filled: focusing, setting, leaving and reading it."""

import json
from dataclasses import replace
from typing import Any

from deskfleet_guest.agent._errors import ActionFailed
from deskfleet_guest.agent._loop import Deadline
from deskfleet_guest.agent.browser._messages import quote
from deskfleet_guest.agent.browser.actions import _fill_scripts as scripts
from deskfleet_guest.agent.browser.actions._input_masks import (
    is_equivalent,
    is_formatted_number,
    without_unit,
)
from deskfleet_guest.agent.browser.cdp import FrameNode, Json
from deskfleet_guest.agent.browser.elements import Element, EnclosingRecords
from deskfleet_guest.agent.browser.tabs import NEXT_FRAME, ActiveTab, timer_is_pending

_PROBLEMS = {
    "no field": "is not a field, a list or a checkbox. Click it instead.",
    "file": "takes files, which have to be uploaded.",
    "disabled": "is disabled.",
    "read-only": "is read-only.",
    "needs truth": "takes true or false.",
    "needs text": "takes text, and not true or false.",
    "radio": "is a radio button, which is cleared only by choosing another.",
    "no option": "has no such option. Its options include {}.",
    "twins": "has several such options, so none was chosen. Give one of their values: {}.",
    "option disabled": "has that option, but it is disabled.",
    "one line": "takes one line, and the value has a line break.",
    "too long": "takes at most {} characters.",
    "too short": "takes at least {} characters.",
    "range": "takes a number from {}.",
    "format": "takes a value such as {}.",
}
_EXAMPLES = {
    "number": "1234.5",
    "date": "2031-12-24",
    "time": "18:30",
    "datetime-local": "2031-12-24T18:30",
    "month": "2031-12",
    "week": "2031-W52",
    "color": "#3366cc",
    "email": "ann@example.com",
    "url": "https://example.com/",
}
_MAX_DETAIL_LENGTH = 2000
_AFTER_PROMISES = f"""(async () => {{
    for (let hop = 0; hop < 20 && !document.hidden; hop++) await new Promise(go => setTimeout(go));
    await {NEXT_FRAME};
}})()"""
"""An answer may reach the page through a chain of timers. This one keeps step with it."""


def find_option(node: FrameNode, value: str | bool) -> Element | None:
    """The option of a `select` that this value selects: by label, value, or label in any case."""
    label = node.call(scripts.OPTION, value)
    return None if label is None else Element("option", label, None, password=False)


def takes_plain_value(node: FrameNode) -> bool:
    """Whether it is a native date or number input, which takes one form in every locale."""
    return bool(node.call(scripts.TAKES_PLAIN_VALUE))


def plan_fill(node: FrameNode, ref: str, value: str | bool) -> Json:
    """The field's kind and its target value. Raises ActionFailed if the value does not fit."""
    plan: Json = node.call(scripts.PLAN, value)
    if problem := plan.get("problem"):
        detail = plan["detail"][:_MAX_DETAIL_LENGTH]
        raise ActionFailed(f"{ref} {_PROBLEMS[problem].format(_EXAMPLES.get(detail, detail))}")
    return plan


class Field:
    """One field and the value meant for it. The page may replace it with another at any step."""

    def __init__(
        self,
        active: ActiveTab,
        node: FrameNode,
        records: EnclosingRecords,
        ref: str,
        value: str | bool,
    ) -> None:
        self.timeouts = active.timeouts
        self.tab = node.tab
        self.ref = ref
        self.value = value
        self.plan = plan_fill(node, ref, value)
        self.password: bool = self.plan["password"]
        self.has_kept_page_busy = False
        """Whether the page has reacted to it with a timer or a request."""
        self._tabs = active.tabs
        self._records = records
        self._original_id = node.id
        self._node = node
        self._reaction_deadline = Deadline(self.timeouts.settle)
        self._keeps_decimal_point = False
        """Whether its mask was seen to take the first digit for a whole number."""

    @property
    def node(self) -> FrameNode:
        """The field, with a new deadline for the next query."""
        view = replace(self._node.view, deadline=Deadline(self.timeouts.settle))
        return replace(self._node, view=view)

    def call(self, script: str, *arguments: object) -> Any:
        return self.node.call(script, *arguments)

    def focus(self) -> bool:
        """Focus the field. True if the page replaced it with another, which then has the focus."""
        self.call(scripts.FOCUS, False)
        self.wait_for_reaction()  # which also lets an editor see the selection
        if not self.read():
            raise ActionFailed(
                f"The page replaced {self.ref} when it got the focus. Read it again."
            )
        if swapped := self._node.id != self._original_id:
            self.call(scripts.FOCUS, True)
            self.wait_for_reaction()
        self.plan = plan_fill(self.node, self.ref, self.value) | {"before": self.plan["before"]}
        self.password |= self.plan["password"]
        return swapped

    def set(self, text: str | None = None) -> str | bool:
        """Set the value, or this text in its place. Returns what the field then holds."""
        arguments = (self.value, self.plan["wanted"]) if text is None else (text, text)
        kept: str | bool = self._enter(scripts.SET, *arguments)
        return kept

    def type_characters(self) -> str:
        """Enter the value one character at a time, for a mask that takes no whole value."""
        first, kept = self._enter(scripts.TYPE, self.plan["wanted"])
        self._keeps_decimal_point = without_unit(first) == self.plan["wanted"][0]
        return str(kept)

    def blur(self) -> None:
        self.call(scripts.BLUR)
        self.wait_for_reaction()

    def restart_clock(self) -> None:
        """Give the page's reactions another `timeouts.settle`, which covers them all together."""
        self._reaction_deadline = Deadline(self.timeouts.settle)

    def wait_for_reaction(self) -> None:
        """Wait for a frame, and for the short timers and the requests that the page has begun."""
        tab, timeouts = self.tab, self.timeouts

        def is_busy() -> bool:
            waits = self._tabs.is_fetching or timer_is_pending(tab, Deadline(timeouts.settle))
            return waits and not tab.blocked

        answered_at = self._tabs.requests.answered_at
        tab.evaluate(Deadline(timeouts.settle), NEXT_FRAME)
        while self._reaction_deadline.remaining and (
            is_busy() or answered_at != self._tabs.requests.answered_at
        ):
            while self._reaction_deadline.remaining and is_busy():
                tab.connection.wait(
                    lambda: tab.blocked, self._reaction_deadline.at_most(timeouts.quiet / 4)
                )
            answered_at, self.has_kept_page_busy = self._tabs.requests.answered_at, True
            tab.evaluate(Deadline(timeouts.settle), _AFTER_PROMISES)

    def read(self) -> Json | None:
        """The state of the field that is now in this place. None if there is none."""
        node = self.node
        if not (handle := node.call(scripts.SUCCESSOR, by_value=False)):
            return None
        self._node = replace(node, id=node.view.node(handle).id)
        state: Json | None = self._node.call(scripts.READ)
        # Suggestions change the text of their row, which still is the one that has the value.
        holds_value = state and self.plan["kind"] != "toggle" and state["kept"] == self.value
        if not (holds_value or self.is_in_record()):
            return None
        self.password |= bool(state and state["password"])
        return state

    def is_in_record(self) -> bool:
        """False if the page now uses the field for another row, as after sorting by it."""
        node = self.node
        reused = node.id == self._original_id and node.call(scripts.IS_CONNECTED)
        return not reused or self._records.still_contain(node, by_values=False)

    def is_value(self, kept: str | bool, *, blurred: bool) -> bool:
        """Whether this is the value that is meant, if perhaps in another format."""
        wanted = self.plan["wanted"]
        if self.password or self.plan["kind"] != "text" or not isinstance(kept, str):
            return bool(kept == wanted)
        if is_equivalent(wanted, kept):
            return True
        parsed = blurred or self._keeps_decimal_point or is_equivalent(wanted, without_unit(kept))
        return parsed and is_formatted_number(wanted, kept)

    def quote(self, kept: str | bool) -> str:
        if self.password:
            return "something else"
        return quote(kept) if isinstance(kept, str) else json.dumps(kept)

    def _enter(self, script: str, *arguments: object) -> Any:
        """Run it as a user's gesture: otherwise the page cannot warn of unsaved changes."""
        node = self.node
        result = node.view.query(
            "Runtime.callFunctionOn",
            objectId=node.handle,
            functionDeclaration=script,
            arguments=[{"value": each} for each in arguments],
            returnByValue=True,
            awaitPromise=True,
            userGesture=True,
        )["result"].get("value")
        if result is None:
            raise ActionFailed(
                f"The page took the focus away from {self.ref}, so nothing was entered."
            )
        return result
