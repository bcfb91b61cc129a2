"""The rules that the gate applies to a task's actions."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, model_validator

from deskfleet.actions import ACTION_NAMES, MODIFIERS, Region, parse_chord
from deskfleet.manifest._hints import choose_from
from deskfleet.manifest._section import Mistake, Section, Text, one_or_many


def _action(name: str) -> str:
    if name not in ACTION_NAMES:
        raise Mistake(f"{name!r} is not an action", choose_from(name, ACTION_NAMES))
    return name


def _chord(value: object) -> object:
    return parse_chord(value) if isinstance(value, str) else value


def _region(region: Region) -> Region:
    if min(region) < 0 or min(region.size) <= 0:
        raise Mistake(
            f"{list(region)} covers no part of a screen", "Write [left, top, right, bottom]."
        )
    return region


def _pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise Mistake(
            f"is not a regular expression: {error}",
            "Put a backslash before punctuation that is meant literally.",
        ) from None
    return pattern


_Name = Annotated[str, AfterValidator(_action)]
_Chord = Annotated[tuple[str, ...], BeforeValidator(_chord), AfterValidator(parse_chord)]


class Rule(Section):
    """Matches when every condition that it names does."""

    then: Literal["allow", "ask", "deny"]
    action: Annotated[tuple[_Name, ...], BeforeValidator(one_or_many)] = ()
    """Empty is any input."""
    keys: Annotated[tuple[_Chord, ...], BeforeValidator(one_or_many)] = ()
    region: Annotated[Region, AfterValidator(_region)] | None = None
    element: Annotated[Text, AfterValidator(_pattern)] | None = None

    @property
    def has_conditions(self) -> bool:
        """Whether it looks at more than the kind of action."""
        return any(value for name, value in self if name not in ("then", "action"))

    @model_validator(mode="after")
    def _keys_are_chords(self) -> Self:
        """`[ctrl, p]` would be two chords, and let through the one that its author meant."""
        lone = [chord[0] for chord in self.keys if len(chord) == 1]
        if len(lone) == len(self.keys) > 1 and lone[0] in MODIFIERS and lone[-1] not in MODIFIERS:
            raise Mistake(
                "each entry is a whole chord",
                f"Write `[{'+'.join(lone)}]` for keys that are pressed together.",
                at=("keys",),
            )
        return self


class PolicySpec(Section):
    preset: Literal["supervised", "unattended", "observe"] = "supervised"
    rules: tuple[Rule, ...] = ()
    """The first match wins, ahead of the preset."""
