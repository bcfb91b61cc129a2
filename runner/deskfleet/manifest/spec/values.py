"""The values that a task puts into its result: by `capture`, and by a script's `read` steps."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from deskfleet.actions import Read
from deskfleet.manifest.spec.base import FieldError, KeyPath
from deskfleet.manifest.spec.checks import Check
from deskfleet.util.captured import Source

if TYPE_CHECKING:
    from deskfleet.manifest.spec.task import Task

_APPEND_CURE = "Give each its own name. For a list, as in a loop, add `append: true` to the step."


def declared_values(task: "Task") -> dict[str, Source]:
    """The source of each value that the task names, in the order of its result."""
    captured: dict[str, Source] = {name: "record" for _, name in _captures(task)}
    return captured | {step.into: "guest" for _, step in _reads(task)}


def check_values(task: "Task") -> None:
    """Refuses a name that is given twice, and a `capture` where no record could give a value."""
    for n, write in enumerate(task.writes):
        if write.before and write.before.capture:
            at: KeyPath = ("writes", n, "before", write.before.kind, "capture")
            raise FieldError("is not taken from `before`", "Move it to the `receipt`.", at=at)
        if write.receipt and write.receipt.capture and write.effective_kind == "delete":
            at = ("writes", n, "receipt", write.receipt.kind, "capture")
            raise FieldError("has no record to read once it is deleted", "Remove it.", at=at)
    is_list: dict[str, bool] = {}
    for at, name in _captures(task):
        if name in is_list:
            raise FieldError(f"`{name}` is captured twice", "Give each its own name.", at=at)
        is_list[name] = False
    for at, step in _reads(task):
        if step.into in is_list and not (is_list[step.into] and step.append):
            raise FieldError(f"`{step.into}` is the name of another value too", _APPEND_CURE, at=at)
        is_list[step.into] = step.append


def _captures(task: "Task") -> Iterator[tuple[KeyPath, str]]:
    checks: list[tuple[KeyPath, Check | None]]
    checks = [(("writes", n, "receipt"), write.receipt) for n, write in enumerate(task.writes)]
    checks += [(("verify", n), check) for n, check in enumerate(task.verify)]
    for at, check in checks:
        if check:
            yield from (((*at, check.kind, "capture", name), name) for name in check.capture)


def _reads(task: "Task") -> Iterator[tuple[KeyPath, Read]]:
    for n, turn in enumerate(task.model.turns):
        yield from ((("model", "turns", n), a) for a in turn.actions if isinstance(a, Read))
