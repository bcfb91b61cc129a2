"""The trace of a teaching run: its actions, their elements, and the requests that they sent.

It holds typed text, so it never reaches the audit log. Secrets are placeholders or scrubbed.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from deskfleet.actions import (
    Action,
    Change,
    Click,
    Input,
    Key,
    Move,
    PageInput,
    Point,
    Read,
    Scroll,
    ScrollTo,
    Type,
    Wait,
    locator_of,
)
from deskfleet.manifest.spec.secrets import PLACEHOLDER
from deskfleet.sandbox.desktop import ActionFailed, DesktopClient
from deskfleet.screen import NamedElement, PageSurvey, ScreenContext
from deskfleet.secrets import Vault
from deskfleet.writes import WriteGuard

_PIECE = re.compile(r"[^\n\t]+|[\n\t]")


@dataclass(frozen=True)
class PageState:
    """What the browser showed at one moment."""

    url: str = ""
    dialog: str | None = None
    """The text of an alert, confirm or prompt."""
    digest: str | None = None
    """None if the page could not be read."""
    controls: frozenset[tuple[str, str]] = frozenset()


@dataclass(frozen=True)
class TracedAction:
    """One action that was carried out."""

    action: Action
    before: PageState
    after: PageState
    element: NamedElement | None = None
    """What it was aimed at, or what had the focus, as that was before."""
    field: str | None = None
    """The reference of the latest field that it or an earlier action was aimed at."""
    value: str | bool | None = None
    """That field's value afterwards."""
    wrote: bool = False
    """It sent a declared write, or tried to."""
    was_objected_to: bool = False
    """The page showed an error, or its write was stopped or rejected."""
    writes_sent: int = 0
    """How many of the task's writes had been let through by its end."""
    changed_nothing: bool = False


class Tracer:
    """Records one run's trace. The executor calls it around each action."""

    def __init__(self) -> None:
        self.actions: list[TracedAction] = []
        self.is_whole = True
        """False once something was done that it did not see, such as a person's input."""
        self.follows_person = False
        """Whether an operator's input is traced too, as only a draft's is."""
        self._field: str | None = None
        self._secret_fields: set[str] = set()
        """Their values are never kept: a page may reformat a secret beyond recognition."""
        self._begun: tuple[Action, PageState, NamedElement | None, int] | None = None
        self._is_open = False
        """Whether the last of `actions` is part of the request that is being executed."""

    def attach(self, desktop: DesktopClient, guard: WriteGuard, vault: Vault) -> None:
        self._desktop, self._guard, self._vault = desktop, guard, vault

    @property
    def requests(self) -> dict[str, tuple[tuple[str, str], ...]]:
        """The fields of the last request of each write, by the write's name."""
        sent = self._guard.sent_fields if self.actions else {}
        return {name: tuple(fields) for name, fields in sent.items()}

    @property
    def did_every_write(self) -> bool:
        """False if an earlier run had made one, whose steps this trace then lacks."""
        return bool(self.actions) and self._guard.progress == "sent"

    async def begin(self, action: Action) -> None:
        """Looks at an action's element before the action is judged."""
        self._begun = None
        is_step = isinstance(action, Input | PageInput | Read | Wait)
        if is_step and not isinstance(action, Scroll | ScrollTo):
            context = await self._desktop.context()
            state, element = await self._look(context, _target(action, context))
            self._begun = action, state, element, self._guard.attempts

    async def end(self) -> None:
        """Records the action that was begun, once it is done and the screen has settled."""
        if self._begun is None:
            return
        (action, before, element, attempts), self._begun = self._begun, None
        if element and element.is_field and not isinstance(action, Move | Read):
            self._field = element.ref
            if PLACEHOLDER.search(action.model_dump_json()):
                self._secret_fields.add(element.ref)
        after, field = await self._look(await self._desktop.context(), self._field)
        wrote = self._guard.attempts > attempts
        self._field = self._field if field else None
        value = field.value if field else None
        failed = wrote and self._guard.progress == "failed"
        sent = len(self._guard.sent_fields)
        self.actions.append(
            TracedAction(action, before, after, element, self._field, value, wrote, failed, sent)
        )
        self._is_open = True

    async def before_operator_input(self, action: Input) -> None:
        """A person looks before they act, so their last input has had its effect by now."""
        if not self.follows_person:
            self.is_whole = False
        elif not isinstance(action, Move):
            await self.end()
            await self.begin(action)

    def note_change(self, change: Change | None) -> None:
        """Adds what the whole request changed to its last action."""
        if self._is_open and change:
            last = self.actions[-1]
            objected = last.was_objected_to or bool(change.errors and not last.wrote)
            self.actions[-1] = replace(
                last, was_objected_to=objected, changed_nothing=change.nothing
            )
        self._is_open = False

    async def _look(
        self, context: ScreenContext, target: str | Point | None
    ) -> tuple[PageState, NamedElement | None]:
        scrub = self._vault.page_scrubber()
        if (page := context.page) is None:
            return PageState(), None
        state = PageState(scrub(page.url), page.dialog and scrub(page.dialog))
        if page.dialog is not None or (survey := await self._survey(target)) is None:
            return state, None
        controls = frozenset((role, scrub(name)) for role, name in survey.controls)
        state = replace(state, digest=survey.digest, controls=controls)
        if (element := survey.element) is None:
            return state, None

        def has_secret(*texts: object) -> bool:
            return any(isinstance(text, str) and scrub(text) != text for text in texts)

        is_secret = element.ref in self._secret_fields or has_secret(element.value)
        return state, replace(
            element,
            locators=tuple(
                each
                for each in element.locators
                if not has_secret(each.name, each.label, each.column, *each.within_texts)
            ),
            record=tuple(map(scrub, element.record)),
            value=None if is_secret else element.value,
        )

    async def _survey(self, target: str | Point | None) -> PageSurvey | None:
        for each in dict.fromkeys((target, None)):  # the element may have gone
            with suppress(ActionFailed):
                return await self._desktop.reader.survey(each)
        return None


def split_for_trace(action: Action) -> list[Action]:
    """Cuts typing before and after each Tab and Enter, so that each field's value is seen."""
    if isinstance(action, Type):
        return [Type(text=text) for text in _PIECE.findall(action.text)]
    return [action]


def regroup_for_trace(inputs: Sequence[Input]) -> list[Input]:
    """An operator's input, with the keys of one field as one text, so that typing keeps up."""
    regrouped: list[Input] = []
    for is_typing, group in groupby(inputs, lambda each: isinstance(each, Type)):
        actions = list(group)
        text = "".join(each.text for each in actions if isinstance(each, Type))
        regrouped += [Type(text=each) for each in _PIECE.findall(text)] if is_typing else actions
    return regrouped


def _target(action: Action, context: ScreenContext) -> str | Point | Literal["focus"] | None:
    if locator := locator_of(action):
        return locator.ref
    if isinstance(action, Click):
        return action.at or context.pointer
    if isinstance(action, Move):
        return action.to
    return "focus" if isinstance(action, Type | Key) else None
