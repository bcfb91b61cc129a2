"""The Messages API on loopback, for the real SDK to talk to."""

import itertools
import json
from dataclasses import dataclass, field

from tests.standins import anthropic_rules as rules
from tests.support.site import Response, Site

KEY = "sk-ant-stand-in-0123456789"

_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


@dataclass
class Reply:
    """The stand-in gives each call an id, and puts a signed thinking block first."""

    content: list
    stop_reason: str
    extra: dict = field(default_factory=dict)
    """Fields of the message to add or replace, such as `usage`."""


def call(member, **arguments):
    return {"type": "tool_use", "toolset_name": "computer", "name": member, "input": arguments}


def text(words):
    return {"type": "text", "text": words}


def act(*content):
    return Reply(list(content), "tool_use")


def finish(words="Done."):
    return Reply([text(words)], "end_turn")


def error(status, message, headers=None):
    """Unless `headers` say otherwise, the SDK is told not to try again."""
    detail = {"type": _ERROR_TYPES.get(status, "api_error"), "message": message}
    body = json.dumps({"type": "error", "error": detail, "request_id": "req_1"})
    headers = {"request-id": "req_1"} | (headers or {"x-should-retry": "false"})
    return Response(body, status, "application/json", headers)


@dataclass
class Sent:
    """A request that broke no rule."""

    body: dict

    @property
    def latest(self):
        """The blocks of the last message."""
        return rules.blocks(self.body["messages"][-1])

    @property
    def results(self):
        return [block for block in self.latest if block["type"] == "tool_result"]

    @property
    def pictures(self):
        """The images in the last message."""
        blocks = rules.walk(self.body["messages"][-1:])
        return [rules.picture(block) for block in blocks if block["type"] == "image"]


class AnthropicStandIn:
    """`replies` is a list of Reply or raw Response, or a function from Sent to one of those."""

    def __init__(self, replies=()):
        self.replies = replies if callable(replies) else list(replies)
        self.requests = []
        self.breaches = []
        self._ids = itertools.count(1)
        self._paused = None
        self._site = Site({"/v1/messages": self._answer})
        self.url = f"http://{self._site.address}"
        self.env = {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": KEY}

    def __enter__(self):
        self._site.__enter__()
        return self

    def __exit__(self, *details):
        self._site.__exit__(*details)

    def _answer(self, request):
        headers, body = request.headers, request.json
        if KEY not in (headers["x-api-key"], headers.get("Authorization", "")[len("Bearer ") :]):
            return error(401, "invalid API key")
        if body.get("model") not in rules.MODELS:
            return error(404, f"model: {body.get('model')}")
        try:
            rules.require(headers["anthropic-version"], "anthropic-version: header is required")
            rules.check(body)
            last = body["messages"][-1]
            resumable = last["role"] == "user" or last["content"] == self._paused
            rules.require(resumable, "the conversation must end with a user message")
        except rules.Breach as breach:
            self.breaches.append(str(breach))
            return error(400, str(breach))
        sent = Sent(body)
        self.requests.append(sent)
        reply = self._next(sent)
        return self._message(body, reply) if isinstance(reply, Reply) else reply

    def _next(self, sent):
        if callable(self.replies):
            return self.replies(sent)
        return self.replies.pop(0) if self.replies else error(500, "the stand-in has no reply left")

    def _message(self, body, reply):
        signature = rules.signature(body, len(body["messages"]), "")
        content = [{"type": "thinking", "thinking": "", "signature": signature}]
        for block in reply.content:
            named = {"id": f"toolu_{next(self._ids)}"} if block["type"] == "tool_use" else {}
            content.append(named | block)
        if reply.stop_reason == "pause_turn":
            self._paused = content
        return {
            "id": f"msg_{next(self._ids)}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": reply.stop_reason,
            "stop_sequence": None,
            "usage": {"input_tokens": 100, "output_tokens": 10},
        } | reply.extra
