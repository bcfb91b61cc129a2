"""Turns one trace into steps: typing and picking become fills, and looks are left out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Literal

from deskfleet.actions import (
    Action,
    Click,
    CloseTab,
    Fill,
    Key,
    Move,
    Navigate,
    NewTab,
    Read,
    SwitchTab,
    Type,
    Upload,
    Wait,
    text_typed_by,
)
from deskfleet.agent import PageState, TracedAction
from deskfleet.screen import NamedElement

Kind = Literal["click", "move", "fill", "key", "navigate", "upload", "read", "tab", "unnamed"]
"""An `unnamed` step is one that no routine can repeat, such as a drag."""

_ENTER, _ESCAPE = ("Return",), ("Escape",)
_ARROWS = {"Up", "Down", "Left", "Right"}
_TAKES_ENTER = ("button", "link", "menuitem", "tab")
_PICKED_ROLES = ("option", "listitem", "menuitem", "menuitemradio", "treeitem", "gridcell")
_SHORTCUT = re.compile(r"(ctrl|alt|super)\+(?![aclk]$)|F[0-9]+$", re.IGNORECASE)


@dataclass(frozen=True)
class TakenStep:
    """One step of one teaching run, with that row's values in it."""

    kind: Kind
    before: PageState
    after: PageState
    element: NamedElement | None = None
    values: tuple[str | bool, ...] = ()
    """What it entered or opened. A second one is what was typed to get the first."""
    options: dict[str, object] = field(default_factory=dict)
    """The other keys of its action."""
    waited: float = 0
    wrote: bool = False
    was_objected_to: bool = False
    writes_sent: int = 0

    @property
    def role(self) -> str | None:
        return self.element.role if self.element else None

    @property
    def name(self) -> str:
        locators = self.element.locators if self.element else ()
        return next((text for each in locators if (text := each.name or each.label)), "")


def taken_steps(actions: Sequence[TracedAction]) -> list[TakenStep]:
    reader = _StepReader()
    for each in actions:
        reader.add(each)
    return reader.steps


@dataclass
class _Edit:
    """The field that the keyboard or a list is changing."""

    element: NamedElement
    before: PageState
    start: int
    """The index of its first step."""
    value: str | bool | None
    typed: str = ""
    used_arrows: bool = False


class _StepReader:
    """Reads a trace's actions in order."""

    def __init__(self) -> None:
        self.steps: list[TakenStep] = []
        self._edit: _Edit | None = None
        self._waited = 0.0
        self._address = ""
        """What was typed outside the page."""

    def add(self, traced: TracedAction) -> None:
        match action := _as_key(traced.action):
            case Wait(seconds=seconds):
                self._waited += seconds
                if traced.wrote and self.steps:
                    sent = traced.writes_sent
                    self.steps[-1] = replace(self.steps[-1], wrote=True, writes_sent=sent)
            case Fill():
                self._fill(traced, action)
            case Click():
                self._click(traced, action)
            case Type(text=text) if not {"\n", "\t"} & set(text):
                self._type(traced, text)
            case Key():
                self._key(traced, action)
            case _:
                self._edit = None
                self._other(traced, action)

    def _append(
        self, kind: Kind, traced: TracedAction, *values: str | bool, **options: object
    ) -> None:
        element = traced.element if kind in ("click", "move", "fill", "upload", "read") else None
        if kind in ("click", "move", "fill", "upload") and element is None:
            kind, values, options = "unnamed", (), {}
        outcome = self._waited, traced.wrote, traced.was_objected_to, traced.writes_sent
        self.steps.append(
            TakenStep(kind, traced.before, traced.after, element, values, options, *outcome)
        )
        self._waited = 0

    def _other(self, traced: TracedAction, action: Action) -> None:
        match action:
            case Move():
                if _changed(traced):  # as over a menu that opens on hover
                    self._append("move", traced)
            case Navigate(url=url):
                self._append("navigate", traced, url)
            case Upload(files=files):
                self._upload(traced, "\n".join(PurePosixPath(each).name for each in files))
            case Read(element=named):
                locator = named.model_copy(update={"ref": None})
                own = NamedElement("", "", () if named.nth else (locator,))
                options = action.model_dump(exclude={"element"}, exclude_defaults=True)
                self._append("read", replace(traced, element=own), **options)
            case NewTab() | SwitchTab() | CloseTab():
                self._append("tab", traced, **action.model_dump())
            case _:
                self._append("unnamed", traced)

    def _upload(self, traced: TracedAction, names: str) -> None:
        """An upload clicks its own element, so the click that opened the chooser is no step."""
        last = self.steps[-1] if self.steps else None
        opener = last.element if last and last.kind == "click" else None
        if last and opener and opener.ref == (traced.element or opener).ref:
            self.steps.pop()
            traced = replace(traced, element=opener, before=last.before)
        self._append("upload", traced, names)

    def _fill(self, traced: TracedAction, action: Fill) -> None:
        edit = self._begin_edit(traced)
        if edit and not any(step.wrote for step in self.steps[edit.start :]):
            self.steps[edit.start :] = [s for s in self.steps[edit.start :] if not _on(s, edit)]
        shown = [traced.value] if traced.value and action.choose else []
        options = {} if action.choose else {"choose": False}
        self._append("fill", traced, action.value, *shown, **options)
        if edit:
            edit.start, edit.value, edit.typed = len(self.steps) - 1, traced.value, ""

    def _click(self, traced: TracedAction, action: Click) -> None:
        element, edit = traced.element, self._edit
        if element and isinstance(element.value, bool):
            self._edit = None
            is_known = isinstance(traced.value, bool)
            self._append("fill", traced, bool(traced.value) if is_known else not element.value)
        elif element and element.is_field:
            edit = self._begin_edit(traced)
            if edit and element.role in ("combobox", "listbox") and self._has_set(traced):
                self._set(traced, edit, was_picked=True)  # a native option counts as its list
            elif _changed(traced):
                self._append("click", traced)
        elif edit and self._has_set(traced) and _is_a_pick(element, str(traced.value)):
            self._set(traced, edit, was_picked=True)
        elif traced.before.dialog is not None and (traced.wrote or has_moved(traced)):
            self._append("key", traced, keys="+".join(_ENTER))  # it was the dialog's OK
        elif not element and edit and self._is_at(edit) and not (traced.wrote or has_moved(traced)):
            return  # it left the field, or closed its list
        elif traced.wrote or not traced.changed_nothing:
            options = action.model_dump(include={"button", "count"}, exclude_defaults=True)
            if action.modifiers:
                options["modifiers"] = "+".join(action.modifiers)
            self._append("click", traced, **options)

    def _type(self, traced: TracedAction, text: str) -> None:
        if edit := self._begin_edit(traced):
            if traced.value is None and has_moved(traced):  # the page went on by itself
                traced = replace(traced, value=edit.typed + text)
            edit.typed += text
            self._set(traced, edit)
        elif traced.element is None and not _changed(traced):
            if not self._address:
                self._append("unnamed", traced)
            self._address += text
        else:
            self._append("unnamed", traced)

    def _key(self, traced: TracedAction, action: Key) -> None:
        keys, element, chord = action.keys, traced.element, "+".join(action.keys)
        edit, address, self._address = self._begin_edit(traced), self._address, ""
        if address and keys == _ENTER and has_moved(traced):
            self._go_to(traced, address)
        elif edit and self._has_set(traced, may_clear=keys not in (_ENTER, _ESCAPE)):
            edit.used_arrows |= keys[-1] in _ARROWS
            edit.typed += (text_typed_by(keys) or "") * (keys[-1] != "Tab")
            self._set(traced, edit, was_picked=edit.used_arrows)
        elif edit and keys[-1] in _ARROWS and not has_moved(traced):
            edit.used_arrows = True
        elif keys[-1] == "Tab" or not (_changed(traced) or _SHORTCUT.match(chord)):
            return
        elif element and element.role in _TAKES_ENTER and keys in (_ENTER, ("space",)):
            self._append("click", traced)
        elif chord in _ARROWS or (keys == _ENTER and edit and edit.used_arrows):
            self._append("unnamed", traced)  # it chooses by position
        else:
            if edit and not (self.steps and _on(self.steps[-1], edit)):
                self._append("click", replace(traced, after=traced.before, wrote=False))
            repeat = action.model_dump(include={"repeat"}, exclude_defaults=True)
            self._append("key", traced, keys=chord, **repeat)
            self._edit = None

    def _go_to(self, traced: TracedAction, typed: str) -> None:
        """An address that was typed into the browser's bar, after a click there or a shortcut."""
        while self.steps and self.steps[-1].kind == "unnamed" and not _changed(self.steps[-1]):
            traced = replace(traced, before=self.steps.pop().before)
        try:
            self._append("navigate", traced, Navigate(url=typed).url)
        except ValueError:
            self._append("unnamed", traced)

    def _begin_edit(self, traced: TracedAction) -> _Edit | None:
        """The edit that an action on a field begins or goes on with. None for any other action."""
        element, edit = traced.element, self._edit
        if not (element and element.is_field):
            return None
        if not (edit and edit.element.ref == element.ref and self._is_at(edit)):
            self._edit = edit = _Edit(element, traced.before, len(self.steps), element.value)
        return edit

    def _is_at(self, edit: _Edit) -> bool:
        """Whether nothing else has been done since the edit began."""
        return all(_on(step, edit) for step in self.steps[edit.start :])

    def _has_set(self, traced: TracedAction, *, may_clear: bool = False) -> bool:
        """Whether the action did no more than give the edited field another value."""
        edit, value = self._edit, traced.value
        if not edit or traced.field != edit.element.ref or traced.wrote or has_moved(traced):
            return False
        is_own = all(s.kind == "click" or _on(s, edit) for s in self.steps[edit.start :])
        is_own = is_own and not any(step.wrote for step in self.steps[edit.start :])
        return is_own and value not in (None, edit.value) and (may_clear or value != "")

    def _set(self, traced: TracedAction, edit: _Edit, *, was_picked: bool = False) -> None:
        """Puts one fill in place of the edit's steps so far.

        What was typed can stand for the value only if it replaced what the field held.
        """
        held, value = edit.element.value, traced.value
        was_replaced = not held or str(held) not in str(value)
        values = [] if value is None else [value]
        values += [edit.typed] if edit.typed and was_replaced and not was_picked else []
        edit.value = value
        self._waited += sum(step.waited for step in self.steps[edit.start : edit.start + 1])
        del self.steps[edit.start :]
        is_named = values and not (edit.element.role == "radio" and value is False)
        element = edit.element if is_named else None
        self._append("fill", replace(traced, element=element, before=edit.before), *values)


def _as_key(action: Action) -> Action:
    keys = {"\n": "Return", "\t": "Tab"}
    return (
        Key(keys=keys[action.text]) if isinstance(action, Type) and action.text in keys else action
    )


def _on(step: TakenStep, edit: _Edit) -> bool:
    return step.element is not None and step.element.ref == edit.element.ref


def has_moved(step: TracedAction | TakenStep) -> bool:
    return bool(step.before.url and step.after.url) and step.before.url != step.after.url


def _changed(step: TracedAction | TakenStep) -> bool:
    """A state with no address is that of a window which is not the page's, such as a list's."""
    is_known = bool(step.before.url and step.after.url)
    return step.wrote or (is_known and step.before != step.after)


def _is_a_pick(element: NamedElement | None, value: str) -> bool:
    if element is None or element.role in _PICKED_ROLES:
        return True
    names = (each.name.casefold() for each in element.locators if each.name)
    return any(name in value.casefold() or value.casefold() in name for name in names)
