"""The `model` key: a vendor's model, or a script of listed turns.

Each name of `provider` has an entry in `providers/registry.py`, which says how to add one.
"""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from deskfleet.actions import Action, Click, Move, PageInput, PageRead, conflicting_fields
from deskfleet.manifest.spec.base import FieldError, Section, Text
from deskfleet.manifest.typed import TypedText

_ELEMENT_CURE = "Write it like `element: {role: button, name: Save}`."
_CHECKABLE = ("checkbox", "switch", "radio")
TRUTH = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(
    ("false", "no", "n", "0"), False
)
"""The cells that set a checkbox."""
_OUTPUT_CAPS = {"high": 32_000, "xhigh": 64_000, "max": 128_000}
_USUAL_OUTPUT_CAP = 16_000
AnthropicTool = Literal["computer_toolset_20260801", "computer_20251124", "computer_20250124"]


def _normalise_step(step: object) -> object:
    if not isinstance(step, dict) or (element := step.get("element")) is None:
        return step
    if not isinstance(element, dict) or element.keys() <= {"nth"}:
        problem = "needs a `role`, `name`, `label` or `within`"
        raise FieldError(problem, _ELEMENT_CURE, at=("element",))
    value = step.get("value")
    if element.get("role") in _CHECKABLE and isinstance(value, str):
        if (truth := TRUTH.get(value.strip().lower())) is None:
            cure = "Write `true` or `false`, `yes` or `no`, or `1` or `0`."
            raise FieldError(f"{value!r} cannot set a {element['role']}", cure, at=("value",))
        return step | {"value": truth}
    if isinstance(value, TypedText):
        return step | {"value": str(value), "plain": value.plain}
    return step


def _check_single_target(action: Action) -> Action:
    if rivals := conflicting_fields(action):
        one, other = rivals
        at = (one,) if other == "element" else ("element", one)
        raise FieldError(f"cannot stand beside `{other}`", "Keep one of the two.", at=at)
    return action


_Step = Annotated[
    Action,
    Field(discriminator="action"),
    BeforeValidator(_normalise_step),
    AfterValidator(_check_single_target),
]


class ScriptTurn(Section):
    """One turn of a script. A turn with no actions ends the run."""

    actions: tuple[_Step, ...] = ()
    """Actions to run in order. None ends the run."""
    say: str = ""
    """A remark, or in the last turn the answer."""
    optional: bool = False
    """Continue even if an action on a named element fails."""

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, turn: object) -> object:
        if isinstance(turn, list | tuple):
            return {"actions": turn}
        if isinstance(turn, dict) and "action" in turn:
            step = {key: value for key, value in turn.items() if key != "optional"}
            return {"actions": [step], "optional": turn.get("optional", False)}
        return turn


def needs_a_page(action: Action) -> bool:
    """Whether an action works only on a web page."""
    aimed = isinstance(action, Click | Move) and action.element is not None
    return aimed or isinstance(action, PageInput | PageRead)


class ModelSpec(Section):
    """What chooses a task's actions."""

    provider: Literal["anthropic", "openai", "script", "python"]
    """`anthropic`, `openai`, `script` or `python`."""
    name: Text | None = None
    """The vendor's model id."""
    turns: tuple[ScriptTurn, ...] = ()
    """The turns that a script plays."""
    system: Text | None = None
    """Text appended to the system prompt."""
    effort: Literal["low", "medium", "high", "xhigh", "max"] | None = None
    """`low`, `medium`, `high`, `xhigh` or `max`, where the model supports it."""
    max_output_tokens: Annotated[int, Field(ge=16)] | None = None
    """The longest reply, thinking included. By default 16,000, or more for a higher `effort`."""
    one_action: bool = False
    """Ask the model for one action per turn."""
    tool: AnthropicTool | None = None
    """Anthropic only: overrides the computer tool's version."""
    stored: bool = False
    """OpenAI only: let the vendor store the conversation."""

    @property
    def output_cap(self) -> int:
        """The most tokens of one reply. It bounds how far a request can overshoot a budget."""
        return self.max_output_tokens or _OUTPUT_CAPS.get(self.effort or "", _USUAL_OUTPUT_CAP)

    @property
    def is_program(self) -> bool:
        """Whether a user's Python program chooses the actions, through `open_desktop`."""
        return self.provider == "python"

    @model_validator(mode="after")
    def _fits_the_provider(self) -> Self:
        if self.provider == "script":
            return self
        if self.turns:
            raise FieldError(
                f"the provider `{self.provider}` plays no listed turns",
                "Remove them, or write `provider: script`.",
                at=("turns",),
            )
        for key, owner in (("tool", "anthropic"), ("stored", "openai")):
            if getattr(self, key) and self.provider != owner:
                raise FieldError(f"is for the provider `{owner}` only", "Remove it.", at=(key,))
        if self.name is None and self.provider != "python":
            raise FieldError("names no model", "Add one, such as `name: claude-sonnet-5-6`.")
        return self
