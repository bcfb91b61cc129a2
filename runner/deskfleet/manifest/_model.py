"""Who chooses a task's actions: a vendor's model, or a script of listed turns."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from deskfleet.actions import Action
from deskfleet.manifest._section import Mistake, Section, Text


class ScriptTurn(Section):
    """A turn with no actions ends the run, and what it says is the answer."""

    actions: tuple[Annotated[Action, Field(discriminator="action")], ...] = ()
    say: str = ""

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, turn: object) -> object:
        if isinstance(turn, list | tuple):
            return {"actions": turn}
        if isinstance(turn, dict) and "action" in turn:
            return {"actions": [turn]}
        return turn


class ModelSpec(Section):
    provider: Literal["anthropic", "script"]
    name: Text | None = None
    turns: tuple[ScriptTurn, ...] = ()

    @model_validator(mode="after")
    def _fits_the_provider(self) -> Self:
        if self.provider == "script":
            return self
        if self.turns:
            raise Mistake(
                f"the provider `{self.provider}` plays no listed turns",
                "Remove them, or write `provider: script`.",
                at=("turns",),
            )
        if self.name is None:
            raise Mistake("names no model", "Add one, such as `name: claude-sonnet-5-6`.")
        return self
