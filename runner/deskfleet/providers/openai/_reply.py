"""One response of the API. The SDK builds its objects unchecked, so the body is read here."""

import json
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from deskfleet.errors import ProviderError
from deskfleet.providers._base import Turn, Usage
from deskfleet.providers.openai._usage import Tokens

Item = dict[str, Any]

_POLICIES = ("invalid_prompt", "bio_policy")


class Check(BaseModel):
    id: str
    code: str | None = None
    message: str | None = None


class Call(BaseModel):
    """Of the computer tool, with `actions`, or of a function, with `name` and `arguments`."""

    type: str
    call_id: str = Field(min_length=1)
    status: str | None = None
    name: str = ""
    arguments: str = ""
    actions: object = None
    pending_safety_checks: list[Check] | None = None

    @property
    def completed(self) -> bool:
        """Only a function's call may leave its status out."""
        return self.status == "completed" or (self.type, self.status) == ("function_call", None)

    @property
    def batch(self) -> list[object]:
        """Never empty: a call with no list of actions is answered as one invalid action."""
        return self.actions if isinstance(self.actions, list) and self.actions else [None]

    @property
    def checks(self) -> list[Check]:
        return self.pending_safety_checks or []


class _Part(BaseModel):
    type: str
    text: str = ""
    refusal: str = ""


class _Message(BaseModel):
    content: list[_Part]
    status: str = "completed"
    phase: str | None = None


class _Why(BaseModel):
    """`error` or `incomplete_details`."""

    code: str | None = None
    message: str | None = None
    reason: str | None = None


class _Image(BaseModel):
    context_compression: str | None = None


class _Response(BaseModel):
    id: str
    status: str
    output: list[Item] = []
    error: _Why | None = None
    incomplete_details: _Why | None = None
    image: _Image | None = None

    def items(self, kind: str) -> list[Item]:
        return [item for item in self.output if item.get("type") == kind]


@dataclass(frozen=True)
class Reply:
    turn: Turn
    """Without its requests, which the conversation makes from `calls`."""
    id: str | None = None
    """Set only if the conversation can go on from this response."""
    output: tuple[Item, ...] = ()
    calls: tuple[Call, ...] = ()
    compression: str | None = None
    failure: str | None = None
    """The error code of a response that failed."""


def read_reply(body: bytes, call_type: str) -> Reply:
    """Raises ProviderError only if the body does not say what it cost."""
    try:
        data = json.loads(body)
        unpaid = data.get("status") == "failed" and data.get("usage") is None
        usage = Usage() if unpaid else Tokens.model_validate(data.get("usage")).usage()
    except (ValueError, AttributeError, RecursionError):
        raise ProviderError(
            "OpenAI's reply cannot be read: it is not a response with a count of its tokens.",
            "If OPENAI_BASE_URL is set, check that it points at the Responses API.",
        ) from None
    try:
        json.dumps(data, ensure_ascii=False, allow_nan=False).encode()  # it must go back as history
        reply = _judge(_Response.model_validate(data), call_type)
    except ValidationError as error:
        first = error.errors()[0]
        reply = _broken(": ".join(["it cannot be read", *map(str, first["loc"]), first["msg"]]))
    except (ValueError, RecursionError):
        reply = _broken("it holds a value that is not valid JSON")
    return replace(reply, turn=replace(reply.turn, usage=usage))


def _judge(response: _Response, call_type: str) -> Reply:
    """Calls run only if all of the response is whole: otherwise they may be cut or withdrawn."""
    if response.status != "completed" or response.error:
        return _unfinished(response)
    calls = tuple(map(Call.model_validate, response.items(call_type)))
    messages = list(map(_Message.model_validate, response.items("message")))
    parts = [part for message in messages for part in message.content]
    if refusals := [part.refusal for part in parts if part.type == "refusal"]:
        return Reply(Turn("refused", text=" ".join(refusals).strip() or "no reason was given"))
    if not all(call.completed for call in calls):
        return _broken("a call was not completed")
    if {message.status for message in messages} - {"completed"}:
        return _broken("a message was not completed")
    if len({call.call_id for call in calls}) < len(calls):
        return _broken("two calls have the same id")
    if sum(str(item.get("type")).endswith("_call") for item in response.output) > len(calls):
        return _broken("it calls a tool that was not offered")
    answers = [message for message in messages if message.phase != "commentary"]
    if calls:
        turn = Turn("act", text=_words(messages))
    elif _words(answers):
        turn = Turn("done", text=_words(answers))
    elif not answers and (_words(messages) or response.items("compaction")):
        turn = Turn("pause", text=_words(messages))
    else:  # not kept, as the API refuses a reasoning item that nothing follows
        return Reply(Turn("empty", text=_words(messages)))
    compression = (response.image or _Image()).context_compression
    return Reply(turn, response.id, tuple(response.output), calls, compression)


def _unfinished(response: _Response) -> Reply:
    if error := response.error:
        code = error.code or "error"
        refused = code in _POLICIES or code.endswith("_policy_violation")
        why = f"{code}: {error.message or 'no reason was given'}"
        return Reply(Turn("refused" if refused else "broken", text=why), failure=code)
    match (response.incomplete_details or _Why()).reason:
        case "max_output_tokens":
            return Reply(Turn("out_of_tokens", text="it reached the limit on output tokens"))
        case "content_filter":
            return Reply(Turn("refused", text="OpenAI's content filter stopped the reply"))
        case reason:
            return _broken(f"it ended as {response.status}: {reason or 'no reason was given'}")


def _words(messages: list[_Message]) -> str:
    texts = ("".join(part.text for part in message.content) for message in messages)
    return "\n".join(texts).strip()


def _broken(why: str) -> Reply:
    return Reply(Turn("broken", text=why))
