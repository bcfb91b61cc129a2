"""Chooses from a custom drop-down or an auto-complete, and reads back what it then shows.

The agent opens the list and finds the option, but does not click it. The host does, as an action
of its own that the gate and the ledger judge, and then has the choice confirmed or withdrawn. No
key that could submit a form is pressed.

A field in which no option is exactly the text is left. If the text stays, it is free text.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from deskfleet_guest.agent._errors import ActionFailed
from deskfleet_guest.agent._loop import Deadline
from deskfleet_guest.agent.browser._messages import dialog_message, quote
from deskfleet_guest.agent.browser.actions import _fill_scripts as scripts
from deskfleet_guest.agent.browser.actions._field import Field
from deskfleet_guest.agent.browser.actions._option_matching import (
    matching_options,
    nearest_options,
    shorter_query,
)
from deskfleet_guest.agent.browser.cdp import FrameNode, Json, QueryFailed
from deskfleet_guest.agent.browser.elements import NodeAddress
from deskfleet_guest.agent.browser.tabs import timer_is_pending

_SCRIPT = scripts.with_field(Path(__file__).with_name("choices.js").read_text(encoding="utf-8"))


def read_field(node: FrameNode) -> Json | None:
    """The `value` that a fill would need to set the field as it is. None if no fill can set it."""
    found: Json | None = node.call(_SCRIPT, "current")
    return found


@dataclass(frozen=True)
class OfferedOption:
    """The option that the host is to click."""

    address: NodeAddress
    label: str
    parts: list[str]
    """Its separate texts, of which the field may show only one, as for a name over an address."""


class Choice:
    """One choice in one field. `open_list` clicks that field with the real pointer."""

    def __init__(self, field: Field, address: NodeAddress, open_list: Callable[[], None]) -> None:
        self._address = address
        self._field = field
        self._open_list = open_list
        self._value = str(field.value)
        self._deadline = Deadline(4 * field.timeouts.settle)
        self._seen: list[str] = []
        self._searched_all = True
        self._shown_before: list[str] = []
        self._accepted = [self._value]
        """What the field may show once the choice is made."""
        self.offered: OfferedOption | None = None
        self._is_choosing = self._clicked = False

    def is_offered(self, state: Json) -> bool:
        """Whether there is something to choose for the text that has been entered."""
        plan = self._field.plan
        if not plan["typable"] or plan["searches"] or self._field.password:
            return False
        return bool(plan["combobox"] or (state["suggests"] and self._call("isOpen")))

    def lists(self, name: str) -> bool:
        """Whether a suggestion, or a part of one, has this name."""
        self._wait_for_options()
        texts = [text for each in self._call("options") for text in (each["label"], *each["parts"])]
        return bool(matching_options(texts, name, any_case=True))

    def from_dropdown(self) -> str:
        """Open a list that takes no text, and find the option. Returns a report."""
        field = self._field
        field.call(scripts.REMEMBER)
        self._begin()
        self._open()
        if not self._call("isOpen"):
            raise ActionFailed(f"{field.ref} was clicked, but opened no list. Look at the page.")
        if not (self._search_open_list() or self._find_in_other_case()):
            self._give_up()
        return self._offer()

    def from_suggestions(self) -> str:
        """Find the option for the text that has been entered, or keep it. Returns a report."""
        field = self._field
        self._begin()
        if self._value:
            self._wait_for_options()
            if self._find():
                return self._offer()
        self.leave()
        # While its list is open, the page has not yet decided whether the text stays.
        if self.is_shown() and not (self._call("isInvalid") or self._call("isPoppedUp")):
            self._refocus()
            note = " No suggestion is exactly that, so it stays as entered." * bool(self._seen)
            return f"Filled {field.ref}.{note}"
        if not (self._value and self._search_again()):
            self._give_up()
        return self._offer()

    def check_offer(self, node: FrameNode) -> None:
        """Raise ActionFailed if the offered option's element has come to show another."""
        if self.offered and self._call("labelOf", node) != self.offered.label:
            raise ActionFailed(f"The list of {self._field.ref} has changed. Fill it again.")

    def confirm(self) -> str:
        """After the click: leave the field, and raise ActionFailed unless it shows the option."""
        field, option, self.offered = self._field, self.offered, None
        assert option
        self._clicked = True
        chose = f"Chose {quote(option.label)} in {field.ref}"
        self._accepted = [option.label, *(p for p in option.parts if p not in self._shown_before)]
        field.restart_clock()
        try:
            field.wait_for_reaction()
            self.leave()
            if not field.read():
                if (text := field.call(scripts.TEXT_IN_PLACE)) and text in self._shown_before:
                    self._accepted = [text] * (text == option.label)
                if self._accepted:
                    return f"{chose}, which the page then moved or removed."
            elif self._wait_until_shown():
                self._refocus()
                return f"{chose}."
            shown = self._shown_words()
        except QueryFailed:  # the choice may have led to another page
            dialog = field.tab.dialog
            advice = "Look at the page." if dialog is None else dialog_message(dialog)
            return f"{chose}, but could not read it back. {advice}"
        raise ActionFailed(f"{quote(option.label)} was clicked, but {field.ref} shows {shown}.")

    def withdraw(self) -> None:
        """Take back the text, which the page might complete by itself, and close the list."""
        field, self.offered = self._field, None
        field.restart_clock()
        with suppress(QueryFailed):
            state = field.read()
            if state and field.plan["typable"] and state["kept"] != field.plan["before"]:
                field.call(scripts.REFOCUS)
                field.set(field.plan["before"])
                field.wait_for_reaction()
            self.leave()

    def leave(self) -> None:
        """Take the focus away and close the list, so that the page decides what the field holds."""
        field = self._field
        if not (field.read() or field.call(scripts.IS_CONNECTED)):
            return
        for step in ("leave", "escape", "clickOutside", "toggle"):
            if step != "leave" and not self._call("isPoppedUp"):
                break
            self._call(step)
            field.wait_for_reaction()
            if step == "clickOutside":  # a page may ignore a blur while its list is open
                self._call("leave")
                field.wait_for_reaction()

    def is_shown(self) -> bool:
        """Whether the field shows the choice, as its text, its caption or one of its tags."""
        if not (self._is_choosing and (state := self._field.read())):
            return False
        if (shown := self._call("backingLabels")) is not None:  # which is what the form sends
            return self._has_choice(shown)
        is_typed = self._value and self._field.plan["typable"]
        if is_typed and self._field.is_value(state["kept"], blurred=True):
            return self._value in self._accepted or state["kept"] in self._accepted
        shown = self._call("shown")
        if self._clicked and not set(shown) <= set(self._shown_before):
            shown += [" ".join(shown), *(part for text in shown for part in text.split(", "))]
        return self._has_choice(shown)

    def _has_choice(self, shown: list[str]) -> bool:
        if not self._value:
            return not shown
        return any(matching_options(shown, label) for label in self._accepted)

    def _begin(self) -> None:
        self._is_choosing = True
        self._shown_before = [self._field.plan["before"], *self._call("captions")]

    def _open(self) -> None:
        if not self._call("isOpen"):
            self._open_list()
            self._wait_for_options()

    def _search_open_list(self, *, scroll: bool = True) -> bool:
        """Look at what it shows, then use its own search box if it has one, or else scroll."""
        found = self._find(scroll=False)
        for query in filter(None, (self._value, shorter_query(self._value))):
            if not found and self._call("search", query):
                self._wait_for_options()
                found = self._find()
        return found or (scroll and self._find())

    def _search_again(self) -> bool:
        """Look further for a field that takes only options: in its whole list, then by one word."""
        field = self._field
        if not field.read():
            return False
        if field.plan["combobox"]:
            if self._call("text") not in ("", field.plan["before"]):
                self.withdraw()
            self._open()
            if self._search_open_list(scroll=not self._in_other_case()):
                return True
        again = [self._value] * bool(field.plan["before"])  # some search only once they are empty
        for query in filter(None, (*again, *self._in_other_case()[:1], shorter_query(self._value))):
            field.call(scripts.REFOCUS)
            field.set(query)
            self._wait_for_options()
            if self._find() or self._find_in_other_case():
                return True
        return False

    def _in_other_case(self) -> list[str]:
        seen = list(dict.fromkeys(self._seen))
        return [seen[at] for at in matching_options(seen, self._value, any_case=True)]

    def _find_in_other_case(self) -> bool:
        labels = self._in_other_case()
        return len(labels) == 1 and self._searched_all and self._find(labels[0])

    def _find(self, label: str | None = None, *, scroll: bool = True) -> bool:
        """Look for the option, scrolling through a list that draws or loads itself in parts."""
        label, from_top = label or self._value, True
        while True:
            options = self._call("options")
            self._seen += [each["label"] for each in options if not each["disabled"]]
            if self._match(options, label) is not None:
                return self._take(options, label)
            if not (scroll and (moved := self._call("scroll", from_top))):
                return False
            if not self._deadline.remaining:
                self._searched_all = False
                return False
            from_top = False
            if moved == "end":  # where a list may load more
                self._field.restart_clock()
                self._field.wait_for_reaction()

    def _take(self, options: list[Json], label: str) -> bool:
        """Bring the option into view, and look again, since that may draw the list anew."""
        self._call("reveal", self._match(options, label))
        options = self._call("options")
        if (at := self._match(options, label)) is None:
            return False
        if options[at]["disabled"]:
            self._fail(f"has the option {quote(label)}, but it is disabled.")
        node = self._field.node
        handle = node.call(_SCRIPT, "option", at, by_value=False)
        found = self._address._replace(node=node.view.node(handle).id)
        self.offered = OfferedOption(found, options[at]["label"], options[at]["parts"])
        self._accepted = [options[at]["label"]] * options[at]["chosen"]
        return True

    def _match(self, options: list[Json], label: str) -> int | None:
        found = matching_options([each["label"] for each in options], label)
        usable = [at for at in found if not options[at]["disabled"]]
        if len(usable) > 1:
            self._fail(
                f"has {len(usable)} options {quote(label)}, so none was chosen. "
                "Open its list, and click the right one."
            )
        return next(iter(usable or found), None)

    def _offer(self) -> str:
        """A second click would take a chosen option out of a list that holds several."""
        assert self.offered
        if not self._accepted:
            return f"Found {quote(self.offered.label)} in the list of {self._field.ref}."
        label = self.offered.label
        self.withdraw()
        return f"{self._field.ref} already has {quote(label)}."

    def _wait_for_options(self) -> None:
        """Wait for the page, and then for a list that says that it is loading or is yet to come."""
        field, timeouts = self._field, self._field.timeouts
        field.restart_clock()
        limit, grace = self._deadline.at_most(timeouts.settle), Deadline(timeouts.background_age)
        while True:
            field.wait_for_reaction()
            labels = [each["label"] for each in self._call("options")]
            if not limit.remaining or matching_options(labels, self._value):
                return
            late = timer_is_pending(field.tab, Deadline(timeouts.settle), late=True)
            if not (late or self._call("isLoading") or (not labels and grace.remaining)):
                return
            field.tab.connection.wait(lambda: field.tab.blocked, limit.at_most(timeouts.quiet))

    def _wait_until_shown(self) -> bool:
        """A page may show a choice only once its server has answered over an open socket."""
        field = self._field
        grace = Deadline(field.timeouts.background_age)
        while not (shown := self.is_shown()) and grace.remaining:
            field.tab.connection.wait(lambda: False, grace.at_most(field.timeouts.quiet))
        return shown

    def _refocus(self) -> None:
        """Focus a text field again for a key that may follow, unless that opens or clears it."""
        field = self._field
        if field.plan["typable"]:
            field.call(scripts.REFOCUS)
            field.wait_for_reaction()
            if self._call("isPoppedUp") or not self.is_shown():
                self.leave()

    def _give_up(self) -> NoReturn:
        if not self._value:
            self._fail("cannot be emptied by a fill. Click what clears it.")
        nearest = ", ".join(quote(label, 100) for label in nearest_options(self._seen, self._value))
        self._fail(
            f"has no option {quote(self._value)}. "
            + (f"Its options include {nearest}." if nearest else "It offered none.")
            + " The list is too long to search to its end." * (not self._searched_all)
        )

    def _fail(self, problem: str) -> NoReturn:
        self.withdraw()
        raise ActionFailed(f"{self._field.ref} {problem} It now shows {self._shown_words()}.")

    def _shown_words(self) -> str:
        shown = self._call("shown") if self._field.read() else []
        return quote(shown[0]) if shown else "nothing"

    def _call(self, name: str, *arguments: object) -> Any:
        return self._field.call(_SCRIPT, name, *arguments)
