"""Asks a login's `signed_in`, and turns an answer that cannot tell into an outage."""

from deskfleet.checks import CheckContext, probe_session
from deskfleet.errors import InputError
from deskfleet.manifest import Account, Login
from deskfleet.sessions import RunSession, Session, SessionUnavailable
from deskfleet.status import Cause


async def probe(context: CheckContext, run: RunSession) -> bool:
    """Whether the session is signed in. The context is that of the account's own task."""
    login, account = run.session.login, run.session.account
    found = await probe_session(account.signed_in, context, run)
    if found.state == "cannot_tell":
        reason = f"`signed_in` of the login `{login.name}` could not be asked"
        code: Cause = "site_down" if found.site_down else "check_unavailable"
        raise SessionUnavailable(code, reason, found.detail)
    return found.state == "signed_in"


async def check_probe(login: Login, account: Account, context: CheckContext) -> None:
    """Raises SessionUnavailable unless the site is up, and `signed_in` fails with no session."""
    if await probe(context, Session(login, account).open()):
        reason = f"`signed_in` of the login `{login.name}` passes with no session"
        error = InputError(
            f"{reason}, so it cannot tell whether anybody is signed in.",
            "Name a page or a text that only the signed-in get, such as the user's own name, and "
            "give the check no credentials of its own.",
        )
        raise SessionUnavailable("login_failed", reason, fatal=error)
