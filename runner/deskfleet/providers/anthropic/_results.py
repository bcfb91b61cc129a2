"""Feedback as the content of a user message. It encodes images, so it runs in a thread."""

import base64
import io
from collections.abc import Sequence
from typing import Any

from deskfleet.providers._base import Feedback, Outcome
from deskfleet.providers._scaling import View
from deskfleet.providers.anthropic._reply import Call
from deskfleet.screen import Frame

Block = dict[str, Any]

HALT = "Not executed: an earlier computer action in this turn failed."

_HEAVIEST_PNG = 3_700_000
"""Just under 5 MB as base64, which every platform takes. Only a screen full of photo exceeds it."""


def text(words: str) -> Block:
    return {"type": "text", "text": words}


def answer(calls: Sequence[Call], feedback: Feedback, view: View) -> list[Block]:
    """A result for every call, then the notes, with the screen unless the model has just looked."""
    results = [
        _result(call, outcome, view) for call, outcome in zip(calls, feedback.outcomes, strict=True)
    ]
    rest = [text(note) for note in feedback.notes if note.strip()]
    screen = feedback.observation.frame
    if not results or feedback.outcomes[-1].status != "ok":
        rest.append(_image(view.screenshot(screen)))  # an error result may hold only text
    elif feedback.outcomes[-1].frame is None:
        results[-1]["content"].append(_image(view.screenshot(screen)))
    return results + rest


def _result(call: Call, outcome: Outcome, view: View) -> Block:
    result: Block = {"type": "tool_result", "tool_use_id": call.id}
    if call.toolset_name is not None:
        result["toolset_name"] = call.toolset_name
    if outcome.status == "ok":
        return result | {"content": [_success(call, outcome, view)]}
    reason = HALT if outcome.status == "skipped" else outcome.message.strip()
    return result | {"is_error": True, "content": [text(reason or "The action failed.")]}


def _success(call: Call, outcome: Outcome, view: View) -> Block:
    if outcome.frame is not None:
        show = view.zoomed if call.name == "zoom" else view.screenshot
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
