"""What an action would do, so that rules judge effects and not spellings."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from deskfleet.actions import (
    Action,
    ButtonDown,
    ButtonUp,
    Click,
    Drag,
    Hold,
    Input,
    Key,
    Move,
    Point,
    Scroll,
    Type,
    points_of,
    typed_by,
)
from deskfleet.screen import Context, Element

_TEXT_ROLES = {"textbox", "searchbox", "spinbutton"}
_KEY_OF = {"\n": "Return", "\t": "Tab", " ": "space"}
_PASTES = ({"ctrl", "v"}, {"shift", "Insert"})


@dataclass(frozen=True)
class Effect:
    kind: str
    """The name of the action that it amounts to."""
    implied: bool = False
    """Another way to see the same input. Only rules that name its kind judge it."""
    is_input: bool = True
    in_text: bool = False
    """The key behind one typed character."""
    point: Point | None = None
    """Where it lands: under the pointer, or in the middle of the element in focus."""
    keys: frozenset[str] = frozenset()
    element: Element | None = None
    """What receives it. None when that cannot be told."""


def aims_at_pointer(action: Action) -> bool:
    return isinstance(action, ButtonDown | ButtonUp | Click | Scroll) and not points_of(action)


def points_touched(action: Action, pointer: Point) -> tuple[Point, ...]:
    """Where the action lands. A context must hold the elements at these points, in this order."""
    points = (pointer,) if aims_at_pointer(action) else points_of(action)
    return (points[0], points[-1]) if len(points) > 1 else points


def effects_of(action: Action, context: Context) -> list[Effect]:
    match action:
        case Type():
            return list(map(_placed, dict.fromkeys(_typing(action.text, context.focus))))
        case Key() | Hold():
            return list(map(_placed, _pressing(action, context.focus)))
        case _ if isinstance(action, Input):
            return list(_pointing(action, context))
        case _:
            return [Effect(action.action, is_input=False)]


def pieces_of(action: Action) -> list[Action]:
    """The same input, cut wherever the focus may move, so that each piece can be judged anew."""
    match action:
        case Type():
            return [Type(text=text) for text in re.findall(r"[^\n\t]*[\n\t]|.+", action.text)]
        case Key():
            return [Key(keys=action.keys)] * action.repeat
        case _:
            return [action]


def _placed(effect: Effect) -> Effect:
    if effect.element is None or (box := effect.element.box) is None:
        return effect
    return replace(effect, point=Point((box.left + box.right) // 2, (box.top + box.bottom) // 2))


def _pointing(action: Action, context: Context) -> Iterator[Effect]:
    targets = iter(context.targets)
    for point in points_touched(action, context.pointer):
        effect = Effect(action.action, point=point, element=next(targets, None))
        yield effect
        if not isinstance(action, Move | Scroll | Click):
            yield replace(effect, kind="click", implied=True)
        if isinstance(action, Drag | Click | ButtonDown):  # what goes down will come up
            yield replace(effect, kind="button_down", implied=True)
            yield replace(effect, kind="button_up", implied=True)
        if isinstance(action, ButtonDown | ButtonUp):
            yield replace(effect, kind="drag", implied=True)
        if isinstance(action, Click | ButtonDown) and action.button == "middle":
            yield replace(effect, kind="type", implied=True)  # X pastes the selection


def _typing(text: str, focus: Element | None) -> Iterator[Effect]:
    yield Effect("type", element=focus)
    for character in text:
        keys = frozenset([_KEY_OF.get(character, character.lower())])
        if character.isupper():
            keys |= {"shift"}
        yield from _activation(keys, focus)
        if character in "\n\t":
            yield Effect("key", keys=keys, element=focus)
            focus = None  # either key may move it
        else:
            yield Effect("key", implied=True, in_text=True, keys=keys, element=focus)
            yield Effect("type", element=focus)


def _pressing(action: Key | Hold, focus: Element | None) -> Iterator[Effect]:
    keys = frozenset(plain_key(key) for key in action.keys)
    if "Tab" in keys and len(keys - {"shift"}) > 1:
        focus = None  # the chord's other keys land wherever Tab leads
    effect = Effect(action.action, keys=keys, element=focus)
    yield effect
    if isinstance(action, Hold):
        yield replace(effect, kind="key", implied=True)
    if "ctrl" in keys and keys & {"m", "j"}:  # Enter, to a terminal
        yield replace(effect, kind="key", implied=True, keys=frozenset(["Return"]))
    if typed_by(action.keys) or any(paste <= keys for paste in _PASTES):
        yield Effect("type", implied=True, element=focus)
    yield from _activation(keys, focus)
    if isinstance(action, Hold) or action.repeat > 1:
        yield from _activation(keys, None)  # the first press may move the focus


def plain_key(key: str) -> str:
    """The keypad's keys do what their twins do."""
    if key == "KP_Enter":
        return "Return"
    return typed_by([key]) if key.startswith("KP_") else key


def _activation(keys: frozenset[str], focus: Element | None) -> Iterator[Effect]:
    """Keys that press a control as a click would."""
    if "alt" in keys and any(len(key) == 1 for key in keys):
        yield Effect("click", implied=True)  # an access key reaches any element of the page
    elif "Return" in keys or ("space" in keys and not (focus and focus.role in _TEXT_ROLES)):
        yield Effect("click", implied=True, element=focus)
        if "Return" in keys and focus and focus.submits:
            yield Effect("click", implied=True, element=focus.submits)
