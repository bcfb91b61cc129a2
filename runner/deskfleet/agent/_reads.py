"""The `read` step: a value or a table from a page, kept for the result as the guest's word."""

import asyncio
import json
from collections.abc import Callable

from deskfleet.actions import Read
from deskfleet.providers import ActionResult
from deskfleet.sandbox.desktop import ActionFailed, DesktopClient
from deskfleet.secrets import Vault
from deskfleet.util.captured import MAX_READ, CapturedValue, Table, Values
from deskfleet.util.only_value import NoValue, only_value

_MAX_PROBLEM = 500


class ReadValues:
    """What a run's `read` steps have given, by name. A later one replaces an earlier one."""

    def __init__(self) -> None:
        self.values: Values = {}
        self._lists: dict[str, list[str | Table | None]] = {}
        self._sizes: dict[str, int] = {}

    def has_room(self, step: Read, value: str | Table) -> bool:
        replaced = 0 if step.append else self._sizes.get(step.into, 0)
        return sum(self._sizes.values()) - replaced + _size(value) <= MAX_READ

    def record(self, step: Read, result: ActionResult) -> None:
        """In a list, a failed step leaves None, so that the other items keep their places."""
        name, problem = step.into, result.message[:_MAX_PROBLEM] if result.is_error else None
        if not step.append:
            self._lists.pop(name, None)
            self._sizes[name] = _size(result.value)
            self.values[name] = CapturedValue(value=result.value, source="guest", problem=problem)
            return
        earlier = self.values[name]["problem"] if name in self._lists else None
        items = self._lists.setdefault(name, [])
        items.append(result.value)
        self._sizes[name] = self._sizes.get(name, 0) + _size(result.value)
        problem = earlier or (problem and f"item {len(items)}: {problem}")
        self.values[name] = CapturedValue(value=items, source="guest", problem=problem)


async def read_value(
    desktop: DesktopClient, step: Read, vault: Vault, reads: ReadValues
) -> ActionResult:
    """Reads the step's element, which must have a ref. Raises ActionFailed."""
    assert step.element.ref
    value = await desktop.reader.value(step.element.ref, partial=step.partial)
    value = await asyncio.to_thread(_clean, value, step.pattern, vault.value_scrubber())
    if not reads.has_room(step, value):
        raise ActionFailed(f"a run may read {MAX_READ:,} characters into its result, and no more")
    return ActionResult("ok", value=value)


def _clean(value: str | Table, pattern: str | None, scrub: Callable[[str], str]) -> str | Table:
    """Scrubs it, and only then applies the pattern, which could cut a secret in two."""
    if isinstance(value, list):
        if pattern:
            raise ActionFailed("`pattern` is for a text, and this element is a table")
        return [{scrub(header): scrub(text) for header, text in row.items()} for row in value]
    try:
        return only_value([scrub(value)], pattern, "its text")
    except NoValue as error:
        raise ActionFailed(str(error)) from None


def _size(value: str | Table | None) -> int:
    return len(json.dumps(value, ensure_ascii=False))
