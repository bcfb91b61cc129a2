"""`SessionSource`, from which an attempt or a check gets the session of its task's login."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from deskfleet.errors import DeskfleetError
from deskfleet.evidence.events import LoginEvent
from deskfleet.status import Cause

if TYPE_CHECKING:
    from deskfleet.sessions._run_session import RunSession


class SessionUnavailable(DeskfleetError):
    """There is no session to be had, or the site cannot be asked whether one is alive.

    It says nothing of the task, which is queued again if its run ends with `code`.
    """

    def __init__(
        self,
        code: Cause,
        reason: str,
        detail: str | None = None,
        *,
        fatal: DeskfleetError | None = None,
    ) -> None:
        super().__init__(f"{reason}: {detail}" if detail else reason)
        self.code = code
        """`login_failed` if the batch is now paused, or else the cause of an outage."""
        self.reason = reason
        self.detail = detail
        """It may quote a page."""
        self.fatal = fatal
        """The fault, if it is one that stops the whole batch."""


class SessionSource(Protocol):
    """One run's way to the session of its login. Any call may be cancelled at any moment."""

    async def signed_in(self) -> "RunSession":
        """A session that has just passed `signed_in`. Raises SessionUnavailable.

        If there is none, one run signs in, and the others wait for it.
        """
        ...

    async def has_expired(self, session: "RunSession") -> bool:
        """Asks `signed_in` now, and never signs in. Raises SessionUnavailable for no answer."""
        ...

    async def wait_revoked(self, session: "RunSession") -> None:
        """Returns when a kept session is revoked or past its expiry. Any other never is."""
        ...

    def log_to(self, record: Callable[[LoginEvent], object]) -> None:
        """Gives it the run's audit log, for the sessions that the run uses or finds expired."""
        ...
