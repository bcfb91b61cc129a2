"""What a login's own run does beyond any other: it waits for the session, and keeps it."""

import asyncio
import logging
import time
from collections import Counter
from dataclasses import dataclass, replace

from deskfleet.agent._login import out_of_tries
from deskfleet.agent._result import AttemptResult, Finished
from deskfleet.agent._sign_in_monitor import SignInMonitor
from deskfleet.checks import CheckContext, Probe, probe_session
from deskfleet.evidence.events import LoginEvent
from deskfleet.manifest import Account, Login
from deskfleet.sandbox.desktop import ActionFailed, BrowserState, DesktopClient
from deskfleet.sessions import RunSession, Session
from deskfleet.settings import Timeouts
from deskfleet.status import STOPPED_STATUSES

_POLL_SECONDS = 0.5
_REST_SECONDS = 2
"""How long a signed-in page must be at rest. One that says "redirecting" may only be waiting."""
_NOT_SIGNED_IN = AttemptResult("failed", "check_failed", "`signed_in` does not pass")

_log = logging.getLogger(__name__)


@dataclass
class SignIn:
    """What a login's own run is given, and what it leaves for the scheduler."""

    login: Login
    account: Account
    session: Session
    """Empty at first. The run fills it."""
    sent: Counter[str]
    """How often each secret has been sent, by this run and the failed ones before it."""
    was_refused: bool = False
    """Whether the site has been seen to refuse a secret."""
    is_unchecked: bool = False
    """There is no `signed_in` to ask yet, as in a draft, so the session is kept as it is left."""

    @property
    def is_out_of_tries(self) -> bool:
        """Whether a secret has been sent so often that another run could not send it."""
        return out_of_tries(self.sent)

    def event(self, result: AttemptResult) -> LoginEvent | None:
        """The run's entry in its log. One that was stopped or met an outage has not failed."""
        if result.status in STOPPED_STATUSES or result.is_outage:
            return None
        return LoginEvent(
            name=self.login.name,
            account=self.login.accounts.index(self.account) + 1,
            phase="signed_in" if result.status == "verified" else "failed",
        )


class SignInCheck:
    """Decides whether a login's run has signed in. Only `signed_in` says so, never the model."""

    def __init__(self, sign_in: SignIn, context: CheckContext, timeouts: Timeouts) -> None:
        self.session: RunSession = sign_in.session.open(signing_in=True)
        self.login = sign_in.login
        self.monitor = SignInMonitor(context.task, context.vault, sign_in.sent)
        self._sign_in = sign_in
        self._context = context
        self._timeouts = timeouts
        self._state: BrowserState | None = None

    def close(self) -> None:
        """Tells the scheduler of a refusal, however the run has ended."""
        self._sign_in.was_refused = self.is_refused

    @property
    def is_refused(self) -> bool:
        return self.monitor.explain_failure(_NOT_SIGNED_IN).cause == "login_failed"

    async def passes(self, desktop: DesktopClient) -> bool:
        """Keeps the browser's state as it is now, and asks `signed_in` once."""
        return (await self._keep_and_probe(desktop)).state == "signed_in"

    async def result(
        self, desktop: DesktopClient, outcome: Finished | AttemptResult
    ) -> AttemptResult:
        """The run's result, once the page has made its last redirects and token calls."""
        if self._sign_in.is_unchecked and isinstance(outcome, AttemptResult):
            return outcome
        probe = await self._wait_for_session(desktop)
        not_copied = [str(each) for each in self._state.not_copied] if self._state else []
        if probe.state == "signed_in":
            for each in not_copied:
                _log.warning("Warning: %s.", self._context.scrub(each))
            if not_copied:
                reason = "signed in, but not all of the browser's storage was copied"
                return AttemptResult("verified", None, reason, "; ".join(not_copied))
            return AttemptResult("verified")
        if not self.is_refused:
            if probe.site_down:
                return AttemptResult(
                    "error", "site_down", "`signed_in` got no answer", probe.detail
                )
            page = (await desktop.context()).page
            if self.monitor.site_failed(page.url if page else ""):
                return AttemptResult("error", "site_down", "the site failed during the sign-in")
        if isinstance(outcome, AttemptResult):
            return outcome
        return replace(_NOT_SIGNED_IN, detail="; ".join([probe.detail, *not_copied]))

    async def _wait_for_session(self, desktop: DesktopClient) -> Probe:
        """Looks until `signed_in` passes and the page is at rest, or nothing more is to come.

        A cookie may pass the check while the page is still fetching its token.
        """
        timeouts, passed_at = self._timeouts, None
        began = changed_at = time.monotonic()
        while True:
            settled, before = await desktop.settle(), self._state
            probe, now = await self._keep_and_probe(desktop), time.monotonic()
            if not (at_rest := settled and self._state == before):
                changed_at = now
            if probe.state == "signed_in":
                passed_at = passed_at or now
                if now - changed_at >= _REST_SECONDS or now - passed_at >= 3 * timeouts.settle:
                    return probe
            elif (
                (at_rest and self.is_refused)
                or now - changed_at >= timeouts.settle
                or now - began >= timeouts.start
            ):
                return probe
            await asyncio.sleep(_POLL_SECONDS)

    async def _keep_and_probe(self, desktop: DesktopClient) -> Probe:
        try:
            self._state = await desktop.read_browser_state()
        except ActionFailed as error:
            detail = self._context.scrub(f"the browser's state could not be read: {error}")
            return Probe("cannot_tell", detail)
        await asyncio.to_thread(self.session.keep_browser_state, self._state)
        if self._sign_in.is_unchecked:
            return Probe("signed_in")
        return await probe_session(self._sign_in.account.signed_in, self._context, self.session)


def as_login_failure(result: AttemptResult) -> AttemptResult:
    """Gives its own cause to a sign-in that came to its end without a session."""
    if result.cause == "check_failed":
        return replace(result, status="error", cause="login_failed")
    return result
