"""Feedback as the content of a user message. It encodes images, so it runs in a thread."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from deskfleet.actions import Action, Zoom
from deskfleet.providers._base import Feedback, Invalid, Outcome
from deskfleet.providers._scaling import View
from deskfleet.providers.anthropic._reply import Call
from deskfleet.screen import Frame

Block = dict[str, Any]

HALT = "Not executed: an earlier computer action in this turn failed."

_HEAVIEST_PNG = 3_700_000
"""Just under 5 MB as base64, which every platform takes. Only a screen full of photo exceeds it."""


@dataclass(frozen=True)
class Asked:
    """A call that awaits its result, and what it was taken to mean."""

    call: Call
    request: Action | Invalid


def text(words: str) -> Block:
    """Half a surrogate pair, as in a file name that is not UTF-8, would spoil the whole request."""
    return {"type": "text", "text": words.encode(errors="replace").decode()}


def unrun(call: Call) -> Block:
    """Every call needs a result, even one in a turn that ended without asking for it to run."""
    return _error(call, "Not executed: the turn had ended.")


def answer(asked: Sequence[Asked], feedback: Feedback, view: View) -> list[Block]:
    """A result for every call, then the notes, with the screen unless the model has just looked."""
    results = [
        _result(one, outcome, view) for one, outcome in zip(asked, feedback.outcomes, strict=True)
    ]
    rest = [text(note) for note in feedback.notes if note.strip()]
    screen = feedback.observation.frame
    if not results or feedback.outcomes[-1].status != "ok":
        rest.append(_image(view.screenshot(screen)))  # an error result may hold only text
    elif feedback.outcomes[-1].frame is None:
        results[-1]["content"].append(_image(view.screenshot(screen)))
    return results + rest


def _result(asked: Asked, outcome: Outcome, view: View) -> Block:
    if outcome.status == "ok":
        return _reply_to(asked.call, _success(asked, outcome, view))
    reason = HALT if outcome.status == "skipped" else outcome.message.strip()
    return _error(asked.call, reason or "The action failed.")


def _error(call: Call, reason: str) -> Block:
    return _reply_to(call, text(reason)) | {"is_error": True}


def _reply_to(call: Call, content: Block) -> Block:
    toolset = {} if call.toolset_name is None else {"toolset_name": call.toolset_name}
    return {"type": "tool_result", "tool_use_id": call.id, **toolset, "content": [content]}


def _success(asked: Asked, outcome: Outcome, view: View) -> Block:
    if outcome.frame is not None:
        show = view.zoomed if isinstance(asked.request, Zoom) else view.screenshot
        return _image(show(outcome.frame))
    if outcome.pointer is not None:
        pointer = view.to_image(outcome.pointer)
        return text(f"X={pointer.x},Y={pointer.y}")
    return text("OK")


def _image(frame: Frame) -> Block:
    media_type, data = "image/png", frame.png
    if len(data) > _HEAVIEST_PNG:
        jpeg = io.BytesIO()
        frame.image().save(jpeg, "JPEG", quality=85)
        media_type, data = "image/jpeg", jpeg.getvalue()
    source = {"type": "base64", "media_type": media_type, "data": base64.b64encode(data).decode()}
    return {"type": "image", "source": source}
