"""What an action would do, so that rules judge effects and not spellings."""

import re
from collections.abc import Iterator
from dataclasses import replace

from deskfleet.actions import (
    MODIFIERS,
    Action,
    ButtonDown,
    ButtonUp,
    Click,
    Drag,
    Hold,
    Input,
    Key,
    Move,
    PageInput,
    Point,
    Scroll,
    Type,
    locator_of,
    points_of,
    typed_by,
)
from deskfleet.policy._effect import TEXT_ROLES, Effect
from deskfleet.policy._history import History
from deskfleet.policy._keys import keys_behind, keys_down, pastes, terminal_keys, written_by
from deskfleet.policy._pages import TOOLBAR, by_hand, page_effects
from deskfleet.screen import Context, Element

_BUTTON_ROLES = {"button", "link", "menuitem", "tab", "option", "DisclosureTriangle"}
_LIST_ROLES = {"combobox", "listbox"}
_CHOICE_ROLES = {*_LIST_ROLES, "option", "radio", "menuitemradio", "tab"}
_DIAL_ROLES = {"slider", "spinbutton"}
_STEPS = {"Up", "Down", "Left", "Right", "Home", "End", "Page_Up", "Page_Down"}


def aims_at_pointer(action: Action) -> bool:
    has_aim = points_of(action) or locator_of(action)
    return isinstance(action, ButtonDown | ButtonUp | Click | Scroll) and not has_aim


def points_touched(action: Action, pointer: Point) -> tuple[Point, ...]:
    """Where the action lands. A context must hold the elements at these points, in this order."""
    points = (pointer,) if aims_at_pointer(action) else points_of(action)
    return (points[0], points[-1]) if len(points) > 1 else points


def effects_of(action: Action, context: Context, history: History) -> list[Effect]:
    if isinstance(action, PageInput):
        return list(page_effects(action, context))
    if not isinstance(action, Input):
        return [Effect(action.action, is_input=False)]
    focus = None if history.menu else context.focus
    if dialog := context.page and context.page.modal:
        if isinstance(action, Key) and action.keys == ("Escape",):
            dialog = replace(dialog, name="")  # to dismiss it is not to do what it says
        focus, context = dialog, replace(context, targets=(dialog,) * len(context.targets))
    match action:
        case Type():
            effects = list(map(Effect.placed, dict.fromkeys(_typing(action.text, focus))))
        case Key() | Hold():
            effects = list(map(Effect.placed, dict.fromkeys(_pressing(action, focus))))
        case _:
            effects = list(_pointing(action, context, dragging=bool(history.buttons)))
            if dialog:  # the guest cannot tell it from the browser's bars, which still work
                effects += [replace(each, implied=True, element=TOOLBAR) for each in effects]
    if history.menu and not isinstance(action, Move | Scroll) and not any(context.targets):
        effects.append(Effect("type", implied=True, from_menu=True))
    return [*effects, *dict.fromkeys(by_hand(action, effects, context))]


def pieces_of(action: Action) -> list[Action]:
    """The same input, cut wherever the focus may move, so that each piece can be judged anew."""
    match action:
        case Type():
            return [Type(text=text) for text in re.findall(r"[^\n\t]*[\n\t]|.+", action.text)]
        case Key():
            return [Key(keys=action.keys)] * action.repeat
        case _:
            return [action]


def _pointing(action: Action, context: Context, *, dragging: bool) -> Iterator[Effect]:
    targets = iter(context.targets)
    for point in points_touched(action, context.pointer) or [None]:  # an element not yet found
        effect = Effect(action.action, point=point, element=next(targets, None))
        yield effect
        also = replace(effect, implied=True)
        turns = isinstance(action, Scroll) and _role(effect.element) in {*_DIAL_ROLES, "combobox"}
        if turns or not isinstance(action, Move | Scroll | Click):
            yield replace(also, kind="click")
        if isinstance(action, Drag | Click | ButtonDown):  # what goes down will come up
            yield replace(also, kind="button_down")
            yield replace(also, kind="button_up")
        if dragging or isinstance(action, ButtonDown | ButtonUp):
            yield replace(also, kind="drag")
        if isinstance(action, Click | ButtonDown) and action.button == "middle":
            yield replace(also, kind="type")  # X pastes the selection
        if isinstance(action, Move | Click | Drag | Scroll) and action.modifiers:
            yield replace(also, kind="key", only_for="keys", keys=frozenset(action.modifiers))


def _typing(text: str, focus: Element | None) -> Iterator[Effect]:
    yield Effect("type", element=focus)
    later = False
    for character in text:
        keys = keys_behind(character)
        yield from _activation(keys, focus, later=later)
        key = Effect("key", keys=keys, element=focus, later=later)
        if character in "\n\t":
            yield key
        else:
            yield replace(key, implied=True, only_for="keys")
            yield Effect("type", element=focus, later=later)
        later = later or _leads_on(keys, focus)
        if later or character == "\t":
            focus = None


def _pressing(action: Key | Hold, focus: Element | None) -> Iterator[Effect]:
    keys = keys_down(action.keys)
    yield from _press(action, focus, later=False)
    more = isinstance(action, Hold) or action.repeat > 1 or len(keys.difference(MODIFIERS)) > 1
    leads_on = _leads_on(keys.union(terminal_keys(action.keys)), focus)
    if more and (leads_on or "Tab" in keys):  # the other presses land wherever that one leads
        yield from _press(action, None, later=leads_on)


def _press(action: Key | Hold, focus: Element | None, *, later: bool) -> Iterator[Effect]:
    effect = Effect(action.action, keys=keys_down(action.keys), element=focus, later=later)
    yield effect
    also = replace(effect, kind="key", implied=True)
    if isinstance(action, Hold):
        yield also
    if "Return" in terminal_keys(action.keys):
        yield replace(also, keys=frozenset(["Return"]))
    if typed_by(action.keys) or pastes(action.keys):
        yield replace(also, kind="type", keys=frozenset())
    elif written_by(action.keys):
        yield replace(also, kind="type", keys=frozenset(), only_for="text")
    yield from _activation(effect.keys, focus, later=later)


def _leads_on(keys: frozenset[str], focus: Element | None) -> bool:
    return "Return" in keys or ("space" in keys and _role(focus) in _BUTTON_ROLES)


def _activation(keys: frozenset[str], focus: Element | None, *, later: bool) -> Iterator[Effect]:
    for element in _activated(keys, focus):
        yield Effect("click", implied=True, element=element, later=later)


def _activated(keys: frozenset[str], focus: Element | None) -> Iterator[Element | None]:
    """The controls that the keys work as a click would. None is one that cannot be told."""
    role, has_character = _role(focus), any(len(key) == 1 for key in keys)
    if "alt" in keys and has_character:
        yield None  # an access key reaches any element of the page
    if "Return" in keys or ("space" in keys and role not in TEXT_ROLES):
        yield focus
    if "Return" in keys and focus and focus.submits:
        yield focus.submits
    if keys & _STEPS and role in _CHOICE_ROLES:
        yield from (focus, None)  # and whichever choice is next to it
    if (keys & _STEPS and role in _DIAL_ROLES) or (has_character and role in _LIST_ROLES):
        yield focus


def _role(element: Element | None) -> str | None:
    return element.role if element else None
