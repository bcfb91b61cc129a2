"""What the Messages API refuses, as far as it bears on a client of the computer toolset.

The rules follow the vendor's documentation, and share no code with the provider that they judge.
"""

import base64
import functools
import hashlib
import io
import json
import math

from PIL import Image

TOOLSET = "computer_toolset_20260801"
HIGH, STANDARD = (2576, 4784), (1568, 1568)
"""The longest side and the most tokens of an image."""
MODELS = {
    "claude-opus-5-6": HIGH,
    "claude-sonnet-5-6": HIGH,
    "claude-haiku-5-5": HIGH,
    "claude-opus-4-8": HIGH,
    "claude-opus-4-6": STANDARD,
}
WITHOUT_TOOLSET = {"claude-opus-4-6"}


class Breach(Exception):
    """The request earns a 400."""


def require(condition, message):
    if not condition:
        raise Breach(message)


def check(body):
    for rule in (_parameters, _tools, _pairing, _results, _images, _markers, _thinking):
        rule(body)


def blocks(message):
    content = message.get("content", [])
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def walk(messages):
    """Every block, those inside results included."""
    for message in messages:
        for block in blocks(message):
            yield block
            if block["type"] == "tool_result":
                yield from blocks(block)


def picture(block):
    return Image.open(io.BytesIO(base64.b64decode(block["source"]["data"], validate=True)))


def unmarked(value):
    if isinstance(value, dict):
        return {key: unmarked(item) for key, item in value.items() if key != "cache_control"}
    return [unmarked(item) for item in value] if isinstance(value, list) else value


def signature(body, position, thought):
    """Binds a thought to the system prompt, the tools and the messages before `position`."""
    signed = [body.get("system"), body.get("tools"), body["messages"][:position], thought]
    return hashlib.sha256(json.dumps(unmarked(signed), sort_keys=True).encode()).hexdigest()


def _of(kind, message):
    return [block for block in blocks(message) if block["type"] == kind]


def _parameters(body):
    for name in ("max_tokens", "messages"):
        require(body.get(name), f"{name}: Field required")
    for name in ("temperature", "top_p", "top_k"):
        require(name not in body, f"{name}: Extra inputs are not permitted")
    require(all(map(blocks, body["messages"])), "messages must have non-empty content")
    for block in walk(body["messages"]):
        require(block["type"] != "text" or block["text"].strip(), "text blocks must be non-empty")


def _tools(body):
    toolsets = [tool for tool in body.get("tools", []) if tool.get("type") == TOOLSET]
    require(len(toolsets) <= 1, "a toolset may be declared only once")
    for toolset in toolsets:
        supported = body["model"] not in WITHOUT_TOOLSET
        require(supported, f"'{body['model']}' does not support tool types: {TOOLSET}.")
        extra = toolset.keys() - {"type", "cache_control", "configs", "allowed_callers"}
        require(not extra, f"tools: {sorted(extra)} are not permitted on a toolset")


def _pairing(body):
    messages = body["messages"]
    for before, after in zip([{}, *messages], [*messages, {}], strict=True):
        calls = {call["id"]: call for call in _of("tool_use", before)}
        results = _of("tool_result", after)
        answered = sorted(result["tool_use_id"] for result in results)
        require(
            answered == sorted(calls), "each tool_use needs one tool_result, in the next message"
        )
        require(blocks(after)[: len(results)] == results, "tool_result blocks must come first")
        for result in results:
            toolset = calls[result["tool_use_id"]].get("toolset_name")
            require(result.get("toolset_name") == toolset, "toolset_name must match the tool_use")


def _results(body):
    for result in (block for block in walk(body["messages"]) if block["type"] == "tool_result"):
        kinds = {block["type"] for block in blocks(result)}
        require(kinds <= {"text", "image"}, "a computer result holds only text and images")
        if result.get("is_error"):
            require(kinds == {"text"}, "an is_error result must hold text, and only text")
        require(not {"is_error", "status"} <= result.keys(), "is_error cannot go with status")


def _images(body):
    side, tokens = MODELS[body["model"]]
    sources = [block["source"] for block in walk(body["messages"]) if block["type"] == "image"]
    require(len(sources) <= 600, "too many images")
    for source in sources:
        require(len(source["data"]) <= 10_000_000, "image exceeds 10 MB")
        width, height = _measure(source["media_type"], source["data"])
        cost = math.ceil(width / 28) * math.ceil(height / 28)
        require(max(width, height) <= side and cost <= tokens, "image exceeds the model's limits")
        require(len(sources) <= 20 or max(width, height) <= 2000, "image too large among so many")


@functools.lru_cache(maxsize=64)
def _measure(media_type, data):
    try:
        image = picture({"source": {"data": data}})
        image.load()
    except (ValueError, OSError):
        raise Breach("image cannot be decoded") from None
    require(image.get_format_mimetype() == media_type, "image does not match its media_type")
    return image.size


def _markers(body):
    system = {"content": body.get("system", [])}
    places = [body, *body.get("tools", []), *walk([system, *body["messages"]])]
    require(sum("cache_control" in place for place in places) <= 4, "at most 4 cache_control")


def _thinking(body):
    for position, message in enumerate(body["messages"]):
        for block in _of("thinking", message):
            valid = block.get("signature") == signature(body, position, block.get("thinking"))
            require(valid, "a thinking block is altered, or bound to a different conversation")
