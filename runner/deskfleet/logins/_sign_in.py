"""What a shared session asks of the scheduler: one run that signs in, or to give up."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Protocol

from deskfleet.manifest import Account, Login
from deskfleet.sessions import Session, SessionUnavailable
from deskfleet.store import Run


@dataclass(frozen=True)
class SignInRequest:
    """An account that has no session."""

    login: Login
    account: Account
    waiter: Run | None = None
    """The run that asked first. The sign-in uses its room on the host, and its worker's lease."""
    on_success: Callable[[], Awaitable[None]] | None = None
    """Is awaited before any other run may sign in to the account."""
    once: bool = False
    """A run that fails is not followed by another."""
    abandoned: asyncio.Event = field(default_factory=asyncio.Event)
    """Set when no run is left that wants the session."""


@dataclass(frozen=True)
class SignedIn:
    """A session, and the run that signed in."""

    session: Session
    run: str


class SignInRunner(Protocol):
    """The scheduler's side of a login."""

    async def try_once(self, request: SignInRequest) -> SignedIn | None:
        """None if it is to be asked again. Raises SessionUnavailable if it is not."""
        ...

    async def give_up(self, request: SignInRequest, why: str) -> SessionUnavailable:
        """Tries the account no more, and returns the error for the runs that wait."""
        ...
