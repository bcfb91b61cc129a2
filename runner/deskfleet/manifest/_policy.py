"""The rules that the gate applies to a task's actions."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from deskfleet.actions import ACTION_NAMES, MODIFIERS, OPT_IN_NAMES, parse_chord
from deskfleet.manifest._hints import choose_from
from deskfleet.manifest._patterns import Pattern
from deskfleet.manifest._region import Area
from deskfleet.manifest._section import Mistake, Section, Text, one_or_many


def _action(name: str) -> str:
    if name not in ACTION_NAMES:
        raise Mistake(f"{name!r} is not an action", choose_from(name, ACTION_NAMES))
    return name


def _opt_in(name: str) -> str:
    if name not in OPT_IN_NAMES:
        raise Mistake(f"{name!r} is not an action to turn on", choose_from(name, OPT_IN_NAMES))
    return name


def _chord(value: object) -> object:
    return parse_chord(value) if isinstance(value, str) else value


_Name = Annotated[str, AfterValidator(_action)]
_OptIn = Annotated[str, AfterValidator(_opt_in)]
_Chord = Annotated[tuple[str, ...], BeforeValidator(_chord), AfterValidator(parse_chord)]


class Rule(Section):
    """Matches when every condition that it names does."""

    then: Literal["allow", "ask", "deny"]
    action: Annotated[tuple[_Name, ...], BeforeValidator(one_or_many)] = ()
    """Empty is any input."""
    keys: Annotated[tuple[_Chord, ...], BeforeValidator(one_or_many)] = ()
    region: Area | None = None
    element: Pattern | None = None
    role: Pattern | None = None
    text: Pattern | None = None
    window: Pattern | None = None
    url: Pattern | None = None
    reason: Annotated[Text, Field(max_length=500)] | None = None
    """For the model, the approver and the log."""

    @property
    def has_conditions(self) -> bool:
        """Whether it looks at more than the kind of action."""
        return any(value for name, value in self if name not in ("then", "action", "reason"))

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


class ActionCaps(Section):
    """The most that one action may ask for. No rule lifts these."""

    wait: Annotated[float, Field(ge=0, le=300)] = 300.0
    hold: Annotated[float, Field(ge=0, le=300)] = 30.0
    scroll: Annotated[int, Field(ge=0, le=1000)] = 100


class PolicySpec(Section):
    preset: Literal["supervised", "unattended", "observe"] = "supervised"
    rules: tuple[Rule, ...] = ()
    """The first match wins, ahead of the preset."""
    enable: Annotated[tuple[_OptIn, ...], BeforeValidator(one_or_many)] = ()
    """Which of the actions that are off by default to turn on. The rules still judge them."""
    caps: ActionCaps = ActionCaps()
    approval_seconds: Annotated[float, Field(gt=0, le=7 * 24 * 3600)] = 600.0
    """How long a run waits for a person's answer."""
    person_seconds: Annotated[float, Field(ge=0, le=7 * 24 * 3600)] | None = None
    """How long a model's call for a person waits. Unset is as above, or 0 if `unattended`."""

    @property
    def wait_for_person(self) -> float:
        if self.person_seconds is not None:
            return self.person_seconds
        return 0 if self.preset == "unattended" else self.approval_seconds
