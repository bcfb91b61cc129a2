"""The write guard's decisions about a request or an input: allowed, sent or blocked."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from deskfleet_network.proxy import Response

BlockKind = Literal[
    "duplicate",  # the write has been made, or may have been
    "mismatch",  # it is aimed at a declared write, but is not exactly that write
    "conflict",  # the target's record is not in a state that the write may change
    "declined",  # the approver said no
    "approval_unavailable",  # nobody could be asked; unlike `declined`, this is not remembered
    "read_only",
    "dry_run",
    "run_ended",
    "signed_out",  # the session of the task's login has ended
    "undeclared",  # it may change the target, and is neither a write nor listed in `egress`
    "login_step",  # it is undeclared, and seems to be a step of the login before the secret
    "rewritten_url",  # a header tells the server to route it to another address
]


@dataclass(frozen=True)
class Allowed:
    """The caller may send the request or input."""


@dataclass(frozen=True)
class Sent:
    """The request was a declared write, which the guard has handled. The guest gets `response`."""

    response: Response


@dataclass(frozen=True)
class Blocked:
    """The request or input must not be sent."""

    kind: BlockKind
    reason: str
    """For the model and the audit log, so the guard puts no value of the write in it."""


Fields = Sequence[tuple[str, str]]
"""The names and values of a request's fields, in order and with repeats."""

Approve = Callable[[str, Fields], Awaitable[Allowed | Blocked]]
"""Asks a person to approve a write, given its title and fields."""
