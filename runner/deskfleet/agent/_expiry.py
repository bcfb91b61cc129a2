"""Ends a run whose login's session has expired, so that its task starts again with a new one.

Nobody signs in underneath a live sandbox, whose forms and storage would be stale.
"""

import asyncio

from deskfleet.agent._context import RunProgress
from deskfleet.agent._result import AbortRun, AttemptResult
from deskfleet.checks import CheckContext, TaskSession
from deskfleet.providers import Conversation, Turn, TurnInput, WrapperConversation
from deskfleet.sessions import SessionUnavailable
from deskfleet.writes import may_mean_signed_out
from deskfleet_network.proxy import Headers, Response

_REASON = "the login's session expired"
_KEEP_ALIVE_SECONDS = 60
_OTHER_CAUSES = ("rejected", "turned_away", "start_page_refused", "check_unavailable")
"""Beside the model's failures, those that an expiry can pass for."""


class ExpiryWatch(WrapperConversation):
    """Probes the session before a turn, if the site's answers since the last one call for it.

    It waits for the turn since a 401 is not yet an expiry: the page may renew its session.
    """

    def __init__(self, wrapped: Conversation, context: CheckContext) -> None:
        super().__init__(wrapped)
        self._session = context.login
        self._is_script = context.task.model.provider == "script"
        self._is_in_doubt = False

    def on_response(self, status: int, headers: Headers) -> None:
        """Any page may be a login form. A script need not ask, since it stops at one by itself."""
        response = Response(status, headers)
        is_page = 300 <= status < 304 or "html" in (response.header("Content-Type") or "")
        self._is_in_doubt |= may_mean_signed_out(response) or (is_page and not self._is_script)

    async def next(self, turn_input: TurnInput) -> Turn:
        session = self._session
        if session and (self._is_in_doubt or session.seems_expired):
            self._is_in_doubt = False
            if await session.has_surely_expired():
                raise AbortRun("error", "session_expired", _REASON)
        return await self.wrapped.next(turn_input)


async def keep_alive(session: TaskSession, progress: RunProgress) -> AttemptResult:
    """Uses the session while the run waits for a person, so that it does not expire as idle.

    Returns if it has expired all the same, so that nobody is asked to help a run that is lost.
    """
    while True:
        await asyncio.sleep(_KEEP_ALIVE_SECONDS)
        has_expired = progress.waiting_on and await session.has_surely_expired()
        if has_expired and progress.waiting_on in ("approval", "person") and not progress.operator:
            return AttemptResult("error", "session_expired", _REASON)


async def explain_by_expiry(result: AttemptResult, session: TaskSession) -> AttemptResult:
    """Makes a failure `session_expired`, if the run's session has ended and could be why.

    The model's word is in doubt as well, since it may be about a page for the signed-out.
    """
    is_only_a_claim = result.status == "unverified" and result.cause is None
    has_failed = result.cause_kind == "model" or result.cause in _OTHER_CAUSES
    has_other_values = result.cause == "check_failed" and not result.may_retry
    if result.status == "unknown" or has_other_values or not (has_failed or is_only_a_claim):
        return result
    try:
        if not await session.held_one_has_expired():
            return result
    except SessionUnavailable as error:  # a rejection is final, so it must not rest on a guess
        return AttemptResult.from_error(error) if result.cause == "rejected" else result
    return AttemptResult("error", "session_expired", _REASON, result.explanation)
