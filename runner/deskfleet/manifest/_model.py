"""Who chooses a task's actions: a vendor's model, or a script of listed turns."""

from typing import Literal, Self

from pydantic import model_validator

from deskfleet.manifest._script import ScriptTurn
from deskfleet.manifest._section import Mistake, Section, Text

AnthropicTool = Literal["computer_toolset_20260801", "computer_20251124", "computer_20250124"]


class ModelSpec(Section):
    provider: Literal["anthropic", "openai", "script", "python"]
    name: Text | None = None
    turns: tuple[ScriptTurn, ...] = ()
    system: Text | None = None
    """Added to the system prompt."""
    effort: Literal["low", "medium", "high", "xhigh", "max"] | None = None
    one_action: bool = False
    """Ask for one action a turn."""
    tool: AnthropicTool | None = None
    """Anthropic's tool version, instead of the one that suits the model."""
    stored: bool = False
    """Let OpenAI keep the conversation, and send only what is new."""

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
        for key, owner in (("tool", "anthropic"), ("stored", "openai")):
            if getattr(self, key) and self.provider != owner:
                raise Mistake(f"is for the provider `{owner}` only", "Remove it.", at=(key,))
        if self.name is None and self.provider != "python":
            raise Mistake("names no model", "Add one, such as `name: claude-sonnet-5-6`.")
        return self
