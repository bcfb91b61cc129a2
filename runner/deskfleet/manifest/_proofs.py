"""Which of a task's writes and checks can prove each value of its row."""

from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple, get_args

from deskfleet.manifest._checks import ASKING_KEYS
from deskfleet.manifest._task import Task
from deskfleet.manifest._template import Template
from deskfleet.manifest._yaml import Keys

Means = Literal["key", "require", "before", "receipt", "check"]


class Proof(NamedTuple):
    by: Means
    place: int
    """Of the write or the check in its list, from 0."""


Proofs = Mapping[str, tuple[Proof, ...]]
"""By column. An empty entry is a value that nothing proves."""


def proof_at(keys: Keys, text: str, column: str, task: Task) -> Proof | None:
    """What a `${column}` proves, if it stands in this text at these keys of the task."""
    match keys:
        case ("verify", int(index), *rest) if _is_compared(tuple(rest), text, column):
            return Proof("check", index)
        case ("writes", int(index), "receipt", *rest) if _is_compared(tuple(rest), text, column):
            return Proof("receipt", index)
        case ("writes", int(index), "before", *rest) if _is_compared(tuple(rest), text, column):
            return Proof("before", index)
        case ("writes", int(index), "require", _):
            return Proof("require", index)
        case ("writes", int(index), "key" | "match", *_) if task.writes[index].match.url:
            return Proof("key", index)  # that of an action is taken on trust
    return None


def means_of(proofs: Collection[Proof]) -> list[str]:
    return [by for by in get_args(Means) if any(p.by == by for p in proofs)]


def _is_compared(keys: Keys, text: str, column: str) -> bool:
    match keys:
        case ("answer", *_):  # the model's word
            return False
        case ("http", "url"):
            return column in Template.parse(text.partition("?")[0]).columns
        case (_, str(key), *_):
            return key not in ASKING_KEYS
    return True
