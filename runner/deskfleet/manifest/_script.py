"""The turns that a script lists, in place of a model's."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from deskfleet.actions import Action, Click, Move, PageInput, PageRead, rivals_in
from deskfleet.manifest._section import Mistake, Section

_LIKE = "Write it like `element: {role: button, name: Save}`."
_CHECKABLE = ("checkbox", "switch", "radio")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def _as_written(step: object) -> object:
    if not isinstance(step, dict) or (element := step.get("element")) is None:
        return step
    if not isinstance(element, dict) or element.keys() <= {"nth"}:
        raise Mistake("needs a `role`, a `name` or both", _LIKE, at=("element",))
    value = step.get("value")
    if element.get("role") in _CHECKABLE and isinstance(value, str):
        if (truth := _TRUTH.get(value.strip().lower())) is None:
            cure = "Write `true` or `false`, `yes` or `no`, or `1` or `0`."
            raise Mistake(f"{value!r} cannot set a {element['role']}", cure, at=("value",))
        return step | {"value": truth}
    return step


def _aims_one_way(action: Action) -> Action:
    if rivals := rivals_in(action):
        one, other = rivals
        at = (one,) if other == "element" else ("element", one)
        raise Mistake(f"cannot stand beside `{other}`", "Keep one of the two.", at=at)
    return action


_Step = Annotated[
    Action,
    Field(discriminator="action"),
    BeforeValidator(_as_written),
    AfterValidator(_aims_one_way),
]


class ScriptTurn(Section):
    """A turn with no actions ends the run, and what it says is the answer."""

    actions: tuple[_Step, ...] = ()
    say: str = ""
    optional: bool = False
    """Go on even if an element that the turn names cannot be acted on."""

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
    aimed = isinstance(action, Click | Move) and action.element is not None
    return aimed or isinstance(action, PageInput | PageRead)
