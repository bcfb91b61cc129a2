"""One reply of the API. The SDK builds its objects unchecked, so the body is read here."""

from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel, NonNegativeInt, ValidationError
from pydantic_core import from_json

from deskfleet.errors import ProviderError
from deskfleet.providers._base import Usage


class Call(BaseModel):
    """A `tool_use` block."""

    id: str
    name: str
    toolset_name: str | None = None
    input: object = None


class _Text(BaseModel):
    text: str


class _Refusal(BaseModel):
    category: str | None = None
    explanation: str | None = None


class _Usage(BaseModel):
    input_tokens: NonNegativeInt
    output_tokens: NonNegativeInt
    cache_read_input_tokens: NonNegativeInt | None = None
    cache_creation_input_tokens: NonNegativeInt | None = None


class _Message(BaseModel):
    content: list[dict[str, Any]]
    stop_reason: str
    stop_details: _Refusal | None = None
    usage: _Usage

    def blocks(self, kind: str) -> list[dict[str, Any]]:
        return [block for block in self.content if block.get("type") == kind]


@dataclass(frozen=True)
class Reply:
    content: list[dict[str, Any]]
    """Every block exactly as it came, known or not, because it goes back as history."""
    stop_reason: str
    calls: tuple[Call, ...]
    text: str
    refusal: str
    """Why the model declined, if it did."""
    usage: Usage

    @classmethod
    def parse(cls, body: bytes) -> Self:
        try:
            message = _Message.model_validate(from_json(body, allow_inf_nan=False))
            calls = tuple(map(Call.model_validate, message.blocks("tool_use")))
            texts = [_Text.model_validate(block).text for block in message.blocks("text")]
        except ValidationError as error:
            first = error.errors()[0]
            raise _unreadable(": ".join([*map(str, first["loc"]), first["msg"]])) from None
        except ValueError:
            raise _unreadable("it is not JSON") from None
        if len({call.id for call in calls}) < len(calls):
            raise _unreadable("two calls have the same id")
        refusal, tokens = message.stop_details or _Refusal(), message.usage
        return cls(
            content=message.content,
            stop_reason=message.stop_reason,
            calls=calls,
            text="\n".join(texts).strip(),
            refusal=": ".join(filter(None, (refusal.category, refusal.explanation))),
            usage=Usage(
                input=tokens.input_tokens,
                cache_read=tokens.cache_read_input_tokens or 0,
                cache_write=tokens.cache_creation_input_tokens or 0,
                output=tokens.output_tokens,
            ),
        )


def _unreadable(why: str) -> ProviderError:
    return ProviderError(
        f"Anthropic's reply cannot be read ({why}).",
        "If ANTHROPIC_BASE_URL is set, check that it points at the Messages API.",
    )
