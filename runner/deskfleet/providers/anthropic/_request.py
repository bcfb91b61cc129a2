"""All of a request but its messages. Thinking is signed against it, so it is built once."""

from typing import Any

from deskfleet.actions import Size
from deskfleet.providers._base import MAX_OUTPUT_TOKENS, Brief
from deskfleet.providers.anthropic._history import marked
from deskfleet.providers.anthropic._members import MEMBERS
from deskfleet.providers.anthropic._models import FIRST_TOOL, TOOL_WITH_ZOOM, TOOLSET, Model
from deskfleet.providers.anthropic._results import text

_TOOL_BETAS = {
    TOOLSET: [],
    TOOL_WITH_ZOOM: ["computer-use-2025-11-24"],
    FIRST_TOOL: ["computer-use-2025-01-24"],
}

_CLEARING = {
    "type": "clear_tool_uses_20250919",
    "trigger": {"type": "input_tokens", "value": 80_000},
    "keep": {"type": "tool_uses", "value": 10},
    "clear_at_least": {"type": "input_tokens", "value": 30_000},
}
"""Each clearing rewrites the cache, so they are large and rare. The trigger is below 100,000
tokens, where some models start to cost more."""


def betas(model: Model) -> list[str]:
    return [*_TOOL_BETAS[model.tool], "context-management-2025-06-27"]


def parameters(brief: Brief, model: Model, image: Size) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "model": model.name,
        "max_tokens": MAX_OUTPUT_TOKENS,
        "tools": [_tool(model.tool, image, brief.withheld)],
        "system": marked([text(brief.system)]),
        "context_management": {"edits": [_CLEARING]},
    }
    if brief.task.model.one_action:
        fields["tool_choice"] = {"type": "auto", "disable_parallel_tool_use": True}
    if brief.task.model.effort:
        fields["output_config"] = {"effort": brief.task.model.effort}
    return fields


def _tool(version: str, image: Size, withheld: frozenset[str]) -> dict[str, Any]:
    if version == TOOLSET:
        off = [name for name, member in MEMBERS.items() if member.action in withheld]
        if len(off) == len(MEMBERS):
            off.remove("screenshot")  # the API refuses an empty toolset; the gate still denies it
        configs = {name: {"enabled": False} for name in off}
        return {"type": version} | ({"configs": configs} if configs else {})
    size = {"display_width_px": image.width, "display_height_px": image.height}
    zoom = {"enable_zoom": "zoom" not in withheld} if version == TOOL_WITH_ZOOM else {}
    return {"type": version, "name": "computer", **size, **zoom}
