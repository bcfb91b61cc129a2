"""One run's exchange with Claude: feedback in, a turn out."""

import asyncio
from dataclasses import astuple

from deskfleet.actions import Action
from deskfleet.errors import ProviderError
from deskfleet.manifest import Task
from deskfleet.providers._base import Feedback, Invalid, Turn, Usage
from deskfleet.providers._scaling import View
from deskfleet.providers.anthropic._client import Client
from deskfleet.providers.anthropic._history import History
from deskfleet.providers.anthropic._members import to_request
from deskfleet.providers.anthropic._models import model_of
from deskfleet.providers.anthropic._reply import Call, Reply
from deskfleet.providers.anthropic._results import answer, text

_PAUSES = ("pause_turn", "compaction")
_MOST_REPLIES = 8
"""For one turn. A pause costs tokens but no step, so the step limit would never end a loop."""

_SPLIT = "Split the task into smaller ones."
_CUT_SHORT = {
    "max_tokens": ("its reply reached the limit on output tokens", _SPLIT),
    "model_context_window_exceeded": ("the run filled its context window", _SPLIT),
    "tool_use": ("it stopped to use a tool but called none", "Run the task again."),
}


def check_ready(task: Task) -> None:
    model_of(task)
    Client()


class AnthropicConversation:
    def __init__(self, task: Task) -> None:
        self._model = model_of(task)
        self._view = View(task.screen, self._model.images.fit(task.screen))
        self._history = History()
        self._opening = [text(task.prompt)]
        self._calls: tuple[Call, ...] = ()
        self._client = Client()

    async def next(self, feedback: Feedback) -> Turn:
        content = await asyncio.to_thread(answer, self._calls, feedback, self._view)
        self._history.append("user", self._opening + content)
        self._opening = []
        replies: list[Reply] = []
        while len(replies) < _MOST_REPLIES:
            reply = await self._client.send(self._model.name, self._history.request())
            replies.append(reply)
            if reply.content:
                self._history.append("assistant", reply.content)
            if reply.stop_reason not in _PAUSES or reply.calls:
                return self._turn(replies)
        raise ProviderError(
            f"{self._model.name} paused {_MOST_REPLIES} times without finishing its turn.",
            "Run the task again.",
        )

    async def close(self) -> None:
        await self._client.close()

    def _turn(self, replies: list[Reply]) -> Turn:
        """Calls run only on `tool_use`: under any other reason they may be cut off or withdrawn."""
        last = replies[-1]
        words = "\n".join(reply.text for reply in replies if reply.text)
        usage = Usage(*map(sum, zip(*(astuple(reply.usage) for reply in replies), strict=True)))
        match last.stop_reason:
            case "tool_use" if last.calls:
                self._calls = last.calls
                return Turn("act", tuple(map(self._request, last.calls)), words, usage)
            case "end_turn" | "stop_sequence":
                return Turn("done", text=words, usage=usage)
            case "refusal":
                return Turn("refused", text=last.refusal or "no reason was given", usage=usage)
            case reason:
                unknown = f"it stopped with {reason[:60]!r}", "Run the task again."
                why, cure = _CUT_SHORT.get(reason, unknown)
                raise ProviderError(
                    f"{self._model.name} did not finish its turn, so none of it ran: {why}.", cure
                )

    def _request(self, call: Call) -> Action | Invalid:
        if call.toolset_name != "computer":
            return Invalid(f"unknown tool {call.name[:40]!r}; use the computer toolset")
        return to_request(call.name, call.input, self._view)
