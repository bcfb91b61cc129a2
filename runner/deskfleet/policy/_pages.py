"""The effects of actions on a page, and the keys and clicks that do the same as they do."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from deskfleet.actions import (
    HISTORY_MOVES,
    ButtonDown,
    Click,
    Fill,
    Input,
    Navigate,
    PageInput,
    RunScript,
    ScrollTo,
    Upload,
    parse_chord,
)
from deskfleet.policy._effect import TEXT_ROLES, Effect
from deskfleet.policy._keys import keys_down
from deskfleet.screen import Context, Element

TOOLBAR = Element("toolbar", "")
_UNKNOWN = ""
_SETTABLE = {"checkbox", "radio", "switch", "combobox", "listbox", "option", "slider", "spinbutton"}


def _chords(*spellings: str) -> list[frozenset[str]]:
    return [keys_down(parse_chord(spelling)) for spelling in spellings]


_SHORTCUTS = {
    "address": _chords("ctrl+l", "alt+d"),
    "back": _chords("alt+Left"),
    "forward": _chords("alt+Right"),
    "home": _chords("alt+Home"),
    "reload": _chords("F5", "ctrl+r"),
    "new_tab": _chords("ctrl+t", "ctrl+n"),
    "close_tab": _chords("ctrl+w", "ctrl+F4"),
    "switch_tab": _chords("ctrl+Tab", "ctrl+Page_Up", "ctrl+Page_Down"),
}
_NUMBERED_TABS = _chords(*(f"{key}+{n}" for key in ("ctrl", "alt") for n in range(1, 10)))
_ERASING = _chords("BackSpace", "Delete", "ctrl+x", "ctrl+z", "ctrl+y")


def page_effects(action: PageInput, context: Context) -> Iterator[Effect]:
    """A context's targets are the action's element and then, in a list, the option it chooses."""
    if isinstance(action, RunScript):
        yield Effect(action.action)
    elif isinstance(action, Fill | Upload | ScrollTo):
        yield from _on_element(action, context.targets or (None,))
    else:
        yield from _on_browser(action, context)


def _on_element(
    action: Fill | Upload | ScrollTo, targets: Sequence[Element | None]
) -> Iterator[Effect]:
    effect = Effect(action.action, element=targets[0]).placed()
    yield effect
    writes = isinstance(action, Fill) and effect.role in TEXT_ROLES
    if not (writes or isinstance(action, ScrollTo)):
        click = replace(effect, kind="click", implied=True)
        yield click
        yield from (replace(click, element=option).placed() for option in targets[1:])


def _on_browser(action: PageInput, context: Context) -> Iterator[Effect]:
    shortcut: str = action.action
    url = None if shortcut == "new_tab" else context.tab_url or _UNKNOWN
    if isinstance(action, Navigate):
        shortcut = action.url if action.url in HISTORY_MOVES else "address"
        url = {"address": action.url, "reload": None}.get(shortcut, _UNKNOWN)
    effect = Effect(action.action, element=TOOLBAR, url=url)
    yield effect
    also = replace(effect, implied=True, url=None)
    for keys in _SHORTCUTS[shortcut]:
        yield replace(also, kind="key", only_for="keys", keys=keys)
    if shortcut == "address":
        yield replace(also, kind="type", only_for="text")


def by_hand(action: Input, effects: Sequence[Effect], context: Context) -> Iterator[Effect]:
    """The page actions that this input does the work of. Only rules that name one judge it."""
    if context.page is None:
        return
    for effect in effects:
        also = replace(effect, implied=True, only_for="action", keys=frozenset())
        if _fills(effect):
            yield replace(also, kind="fill")
        for kind, url in _browser_moves(action, effect):
            yield replace(also, kind=kind, url=url, element=TOOLBAR, point=None)


def _fills(effect: Effect) -> bool:
    if effect.role == "toolbar" or effect.only_for:
        return False
    erases = effect.role in {*TEXT_ROLES, "combobox", None} and _holds(effect, _ERASING)
    return effect.kind == "type" or erases or (effect.kind == "click" and effect.role in _SETTABLE)


def _browser_moves(action: Input, effect: Effect) -> Iterator[tuple[str, str | None]]:
    """Each as the action's name, and the address that it is about."""
    clicks = effect.kind == "click"
    button = action.button if isinstance(action, Click | ButtonDown) else None
    # The guest does not tell one of the browser's own controls from another.
    any_control = clicks and effect.role == "toolbar"
    steps = [*_SHORTCUTS["back"], *_SHORTCUTS["forward"], *_SHORTCUTS["home"]]
    aside = button == "middle" or (isinstance(action, Click) and bool(action.modifiers))
    if any_control or button in ("back", "forward") or _holds(effect, steps):
        yield "navigate", _UNKNOWN
    if _holds(effect, _SHORTCUTS["reload"]):
        yield "navigate", None
    if (aside and effect.role == "link") or _holds(effect, _SHORTCUTS["new_tab"]):
        yield "new_tab", None
    if _holds(effect, _SHORTCUTS["close_tab"]):
        yield "close_tab", None
    if _holds(effect, [*_SHORTCUTS["switch_tab"], *_NUMBERED_TABS]):
        yield "switch_tab", _UNKNOWN
    if any_control and effect.point and isinstance(action, Click | ButtonDown):
        yield from (("new_tab", None), ("switch_tab", _UNKNOWN), ("close_tab", _UNKNOWN))


def _holds(effect: Effect, chords: Sequence[frozenset[str]]) -> bool:
    return any(chord <= effect.keys for chord in chords)
