"""Formats numbers, times and values for people."""

import json

from pydantic import JsonValue


def format_seconds(seconds: float | None) -> str:
    """In the largest unit that fits, such as `250 ms` or `1.5 min`."""
    if seconds is None:
        return "–"
    if 0 < seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    for unit, size in (("h", 3600), ("min", 60)):
        if seconds >= size:
            return f"{seconds / size:,.1f}".removesuffix(".0") + f" {unit}"
    return f"{seconds:.1f}".removesuffix(".0") + " s"


def format_count(count: int, noun: str = "") -> str:
    """Such as `1,200` or `3 tasks`."""
    return f"{count:,} {noun}{'s' * (count != 1)}" if noun else f"{count:,}"


def format_value(value: JsonValue) -> str:
    """A string as it is, None as nothing, and any other value as JSON."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)
