"""Filling a field, and reading back what the page shows there once it has reacted."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

from deskfleet_guest.agent._errors import Failed
from deskfleet_guest.agent._loop import Deadline
from deskfleet_guest.agent.browser import _fill_scripts as scripts
from deskfleet_guest.agent.browser._describe import Element
from deskfleet_guest.agent.browser._front import NEXT_FRAME, Front
from deskfleet_guest.agent.browser._masks import is_formatted, means_the_same
from deskfleet_guest.agent.browser._node import Held
from deskfleet_guest.agent.browser._pipe import CannotTell, Json
from deskfleet_guest.agent.browser._records import Records
from deskfleet_guest.agent.browser._timers import timer_is_pending
from deskfleet_guest.agent.browser._words import dialog_advice, quoted

_PROBLEMS = {
    "no field": "is not a field, a list or a checkbox. Click it instead.",
    "file": "takes files, which have to be uploaded.",
    "disabled": "is disabled.",
    "read-only": "is read-only.",
    "needs truth": "takes true or false.",
    "needs text": "takes text, and not true or false.",
    "radio": "is a radio button, which is cleared only by choosing another.",
    "no option": "has no such option. Its options include {}.",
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
_DETAIL_LENGTH = 2000
_FOCUS_MOVED = " The page has moved the focus elsewhere."


def option(node: Held, value: str | bool) -> Element | None:
    label = node.call(scripts.OPTION, value)
    return None if label is None else Element("option", label, None, password=False)


def plan_of(node: Held, ref: str, value: str | bool) -> Json:
    plan: Json = node.call(scripts.PLAN, value)
    if problem := plan.get("problem"):
        detail = plan["detail"][:_DETAIL_LENGTH]
        raise Failed(f"{ref} {_PROBLEMS[problem].format(_EXAMPLES.get(detail, detail))}")
    return plan


class Fill:
    """One value on its way into one field, which the page may swap for another at any step."""

    def __init__(
        self, front: Front, node: Held, records: Records, ref: str, value: str | bool
    ) -> None:
        self._front = front
        self._records = records
        self._first = node.id
        self._field = node
        self._tab = node.view.target.tab
        self._ref = ref
        self._value = value
        self._plan = plan_of(node, ref, value)
        self._password = self._plan["password"]
        self._patience = Deadline(front.timeouts.settle)
        """For all of the page's reactions together."""
        self._suggests = False

    def enter(self) -> str:
        """The report for the model. Raises Failed unless the page then shows the value."""
        self._tab.bring_to_front(self._patience)
        swapped = self._focus()
        try:
            kept = self._set()
        except CannotTell:
            if self._tab.dialog is None:
                why = f"The page stopped answering as {self._ref} was filled. Look at it."
                raise Failed(why) from None
            return self._unread()
        try:
            return self._read_back(refocus=not swapped)
        except CannotTell:  # the change may have led to another page
            self._require(kept)
            return self._unread()

    def confirm_before(self, other: Held) -> None:
        """Raises Failed if the value is lost by now, or would be as input goes to this element."""
        if other.view.target.tab is not self._tab:
            return
        self._patience = Deadline(self._front.timeouts.settle)
        with suppress(CannotTell):
            if other.frame == self._field.frame and self._call(scripts.BELONGS, other):
                return
            if self._suggests:
                self._leave()
            if not (seen := self._look()) or self._means_wanted(seen["kept"], left=True):
                return
            # Anything else may be a part of a secret, which the host would not recognise.
            known = seen["kept"] in ("", self._plan["before"])
            holds = self._told(seen["kept"]) if known else "something else"
            cure = "Fill it again" + ", then click one of its suggestions" * self._suggests
            raise Failed(
                f"Nothing was done, because the page did not keep what {self._ref} was filled "
                f"with: it now holds {holds}. {cure}."
            )

    def _focus(self) -> bool:
        """True if the page has put another field in its place, which then has the focus."""
        self._call(scripts.FOCUS, False)
        self._await_reaction()  # in which an editor also hears of the selection
        if not self._look():
            raise Failed(f"The page replaced {self._ref} when it got the focus. Read it again.")
        if swapped := self._field.id != self._first:
            self._call(scripts.FOCUS, True)
            self._await_reaction()
        self._plan = plan_of(self._fresh(), self._ref, self._value)
        self._password |= self._plan["password"]
        return swapped

    def _set(self) -> str | bool:
        """As a user's gesture, or the page could not warn of unsaved changes when it is left."""
        node = self._fresh()
        kept: str | bool | None = node.view.ask(
            "Runtime.callFunctionOn",
            objectId=node.handle,
            functionDeclaration=scripts.SET,
            arguments=[{"value": self._value}, {"value": self._plan["wanted"]}],
            returnByValue=True,
            userGesture=True,
        )["result"].get("value")
        if kept is None:
            raise Failed(f"The page took the focus away from {self._ref}, so nothing was entered.")
        return kept

    def _read_back(self, *, refocus: bool) -> str:
        self._await_reaction()
        seen, kind = self._look(), self._plan["kind"]
        if seen:
            self._require(seen["kept"])
            self._suggests = seen["suggests"]
        leaves = bool(seen and seen["focused"] and not self._suggests and kind != "toggle")
        if kind == "text" and self._is_in_record():
            leaves &= self._call(scripts.CHANGE)
        if leaves:
            self._leave()
        elif kind == "text":
            self._await_reaction()
        if not (seen := self._look()):
            return self._gone(left=leaves)
        report = self._require(seen["kept"], left=kind == "text")
        if self._suggests:
            return f"{report} The page offers suggestions, and may keep only one that is clicked."
        focused = self._return() if leaves and refocus else seen["focused"]
        return report + _FOCUS_MOVED * (kind in ("text", "editor") and not focused)

    def _gone(self, *, left: bool) -> str:
        """An editor that closes as it is left gives way to its text. Others may lead anywhere."""
        if self._is_in_record() and self._plan["kind"] != "toggle":
            text = self._call(scripts.TEXT_IN_PLACE)
            if left or (text and text == self._plan["before"]):
                return self._require(text, left=True) + _FOCUS_MOVED
        return f"Filled {self._ref}, which the page then moved or removed."

    def _leave(self) -> None:
        self._call(scripts.LEAVE)
        self._await_reaction()

    def _return(self) -> bool:
        """Give the field the focus back, for a key that follows. Some fields then clear."""
        self._call(scripts.RETURN)
        if (seen := self._look()) and seen["kept"] == "" != self._plan["wanted"]:
            self._require(self._set())
            self._call(scripts.CHANGE)
        return bool(seen and seen["focused"])

    def _await_reaction(self) -> None:
        """Wait for a frame, and for the short timers and the requests that the page has begun."""
        tab, timeouts = self._tab, self._front.timeouts

        def is_busy() -> bool:
            waits = self._front.tabs.fetching or timer_is_pending(tab, Deadline(timeouts.settle))
            return waits and not tab.blocked

        tab.evaluate(Deadline(timeouts.settle), NEXT_FRAME)
        while self._patience.left and is_busy():
            while self._patience.left and is_busy():
                tab.pipe.wait(lambda: tab.blocked, self._patience.within(timeouts.quiet / 4))
            tab.evaluate(Deadline(timeouts.settle), NEXT_FRAME)

    def _look(self) -> Json | None:
        """What the field in this place holds. None if there is no longer one."""
        node = self._fresh()
        if not (handle := node.call(scripts.SUCCESSOR, by_value=False)):
            return None
        self._field = replace(node, id=node.view.node(handle).id)
        if not self._is_in_record():
            return None
        seen: Json | None = self._field.call(scripts.READ)
        self._password |= bool(seen and seen["password"])
        return seen

    def _is_in_record(self) -> bool:
        """False if the page now uses the field for another row, as after sorting by it."""
        node = self._fresh()
        reused = node.id == self._first and node.call("function () { return this.isConnected }")
        return not reused or self._records.hold(node, by_values=False)

    def _require(self, kept: str | bool, *, left: bool = False) -> str:
        if kept == self._plan["wanted"]:
            return f"Filled {self._ref}."
        if self._means_wanted(kept, left=left):
            return f"Filled {self._ref}, which the page wrote as {self._told(kept)}."
        holds = self._told(kept)
        raise Failed(f"The page did not keep the value as given: {self._ref} now holds {holds}.")

    def _means_wanted(self, kept: str | bool, *, left: bool) -> bool:
        wanted = self._plan["wanted"]
        if self._password or self._plan["kind"] != "text" or not isinstance(kept, str):
            return bool(kept == wanted)
        return means_the_same(wanted, kept) or (left and is_formatted(wanted, kept))

    def _told(self, kept: str | bool) -> str:
        if self._password:
            return "something else"
        return quoted(kept) if isinstance(kept, str) else json.dumps(kept)

    def _unread(self) -> str:
        dialog = self._tab.dialog
        advice = "Look at the page." if dialog is None else dialog_advice(dialog)
        return f"Filled {self._ref}, but could not read it back. {advice}"

    def _fresh(self) -> Held:
        """The field, with time for another question."""
        view = replace(self._field.view, deadline=Deadline(self._front.timeouts.settle))
        return replace(self._field, view=view)

    def _call(self, script: str, *arguments: object) -> Any:
        return self._fresh().call(script, *arguments)
