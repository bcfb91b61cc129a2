"""Whether one rule covers one effect."""

import re
from enum import IntEnum

from deskfleet.manifest import Rule
from deskfleet.policy._effects import Effect, plain_key
from deskfleet.screen import Context

_KEYBOARD = frozenset(("type", "key", "hold"))


class Match(IntEnum):
    NO = 0
    CANNOT_TELL = 1
    YES = 2


def match(rule: Rule, effect: Effect, context: Context) -> Match:
    if not (_covers_kind(rule, effect) and _covers_keys(rule, effect)):
        return Match.NO
    return min(_in_region(rule, effect, context), _on_element(rule, effect))


def _in_region(rule: Rule, effect: Effect, context: Context) -> Match:
    if rule.region is None:
        return Match.YES
    if effect.point:
        return Match.YES if rule.region.holds(effect.point) else Match.NO
    if not effect.is_input or (effect.element and effect.element.role == "toolbar"):
        return Match.NO
    # A desktop program never tells where its focus is, so there a region guards the pointer alone.
    about_keys = bool(rule.keys or _KEYBOARD.intersection(rule.action))
    return Match.CANNOT_TELL if context.page or about_keys else Match.NO


def _on_element(rule: Rule, effect: Effect) -> Match:
    if rule.element is None:
        return Match.YES
    if effect.element is None:
        return Match.CANNOT_TELL
    return Match.YES if re.search(rule.element, effect.element.name) else Match.NO


def _covers_kind(rule: Rule, effect: Effect) -> bool:
    if effect.in_text and not rule.keys:
        return False  # a rule on keys at large is not a rule on typing
    if rule.action:
        return effect.kind in rule.action
    if effect.implied:
        return bool(rule.keys or rule.element or rule.region)
    return effect.is_input


def _covers_keys(rule: Rule, effect: Effect) -> bool:
    """An extra key neither slips a chord past a restriction, nor rides along on a permission."""
    if not rule.keys:
        return True
    chords = [frozenset(map(plain_key, chord)) for chord in rule.keys]
    if rule.then == "allow":
        return effect.keys in chords
    return any(chord <= effect.keys for chord in chords)
