"""Feedback as input items. It encodes images, so it runs in a thread."""

import base64
from collections.abc import Sequence
from itertools import islice

from deskfleet.providers._base import Feedback, Outcome
from deskfleet.providers._scaling import View
from deskfleet.providers.openai._actions import kind_of
from deskfleet.providers.openai._reply import Call, Item
from deskfleet.screen import Frame


def opening(prompt: str, feedback: Feedback, view: View) -> list[Item]:
    """The task and the screen. The API takes no second image outside a call's output."""
    screen = _picture("input_image", view.screenshot(feedback.observation.frame))
    return [{"role": "user", "content": [*_texts([prompt, *feedback.notes]), screen]}]


def answer(calls: Sequence[Call], feedback: Feedback, view: View) -> list[Item]:
    """A screenshot for every call. An output holds no words, so those follow in a message."""
    screen = view.screenshot(feedback.observation.frame)
    outcomes = iter(feedback.outcomes)
    items = []
    for call in calls:
        *_, last = islice(outcomes, len(call.batch))
        earlier = last.frame if call is not calls[-1] else None
        items.append(_output(call, view.screenshot(earlier) if earlier else screen))
    words = _texts([_halt(calls, feedback.outcomes), *feedback.notes])
    if words or not items:
        items.append({"role": "user", "content": words or _texts(["Continue."])})
    return items


def data_url(frame: Frame) -> str:
    return f"data:image/png;base64,{base64.b64encode(frame.png).decode()}"


def _output(call: Call, frame: Frame) -> Item:
    item: Item = {
        "type": "computer_call_output",
        "call_id": call.call_id,
        "output": _picture("computer_screenshot", frame),
    }
    if call.checks:
        item["acknowledged_safety_checks"] = [c.model_dump(exclude_none=True) for c in call.checks]
    return item


def _halt(calls: Sequence[Call], outcomes: Sequence[Outcome]) -> str:
    """Without this, the model would take a screenshot to mean that its whole batch ran."""
    kinds = [kind_of(wire) or "unknown" for call in calls for wire in call.batch]
    lines = [
        f"{number}. {kind}: {_fate(outcome)}"
        for number, (kind, outcome) in enumerate(zip(kinds, outcomes, strict=True), 1)
    ]
    if all(outcome.status == "ok" for outcome in outcomes):
        return ""
    return "\n".join(["Not all of your last actions ran. In order:", *lines])


def _fate(outcome: Outcome) -> str:
    if outcome.status == "failed":
        return f"failed: {' '.join(outcome.message.split()) or 'no reason is known'}"
    return "ran" if outcome.status == "ok" else "did not run"


def _texts(texts: Sequence[str]) -> list[Item]:
    """Words from a guest may hold half a surrogate pair, which no request can carry."""
    whole = (text.encode(errors="replace").decode() for text in texts if text.strip())
    return [{"type": "input_text", "text": text} for text in whole]


def _picture(kind: str, frame: Frame) -> Item:
    """At any other `detail` the API may shrink the image, and the model's points with it."""
    return {"type": kind, "image_url": data_url(frame), "detail": "original"}
