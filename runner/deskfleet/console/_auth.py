"""Authentication by bearer token or session cookie, and the role that a route requires.

The token is looked up in the store on every request, so revoking it takes effect at once.
"""

import hmac
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import Depends, Request, Security
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer, SecurityScopes

from deskfleet.console._errors import ApiError
from deskfleet.console._services import ServicesDep
from deskfleet.console._sessions import BrowserSessions, RunToken
from deskfleet.errors import DeskfleetError
from deskfleet.store import Store, Token, token_digest

SAFE_METHODS = ("GET", "HEAD")
RUN_ROLE = "open to run"
"""The tag of a route that also admits the role `run`, whatever other role it needs.

That role then reaches only the `{job}` or `{batch}` of the path, and only if its token may run it.
"""
_TOKEN_CURE = "Sign in, or send `Authorization: Bearer TOKEN`. `deskfleet tokens create` makes one."

_log = logging.getLogger(__name__)
_scheme = HTTPBearer(scheme_name="token", auto_error=False)
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(_scheme)]


def cookie_name(request: Request) -> str:
    """The session cookie's name, which holds the port.

    Browsers share a host's cookies among its ports, and two consoles must not sign each other out.
    """
    return f"deskfleet-{request.headers['host'].rpartition(']')[2].partition(':')[2]}"


def _authorize(
    needed: SecurityScopes, request: Request, bearer: Bearer, services: ServicesDep
) -> Token:
    """Returns the caller's token, if it is valid and has the route's role."""
    if bearer:
        digest = token_digest(bearer.credentials)
    else:
        digest = _session_token_digest(request, services.sessions)
    if not (token := services.run_tokens.valid(digest) or services.store.tokens.valid(digest)):
        raise ApiError("token", "This token is unknown, or has been revoked.", _TOKEN_CURE)
    request.state.by = token.name
    if isinstance(token, RunToken) and not _is_for_run(request, token.run):
        raise ApiError("role", f"This token is only for {token.run}.", _TOKEN_CURE)
    if token.role == "run":
        _confine_to_jobs(request, token, services.store)
        return token
    for role in needed.scopes:
        if not token.may(role):
            cause = f"This needs the role `{role}`, and {token.name} has `{token.role}`."
            raise ApiError("role", cause, f"Use a token that was made with --role {role}.")
    return token


def _confine_to_jobs(request: Request, token: Token, store: Store) -> None:
    """Refuses the role `run` every untagged route. What is not its own seems not to exist."""
    if RUN_ROLE not in request.scope["route"].tags:
        cause = f"{token.name} has the role `run`, which may only run jobs."
        raise ApiError("role", cause, "Use a token that was made with another --role.")
    if (job := request.path_params.get("job")) and not token.admits_job(job):
        raise no_such_job(job)
    if batch := request.path_params.get("batch"):
        origin = store.jobs.origin(batch)
        if not (origin and token.admits_job(origin.job)):
            cause = f"No job of {token.name}'s has a batch {batch!r}."
            raise ApiError("not_found", cause, "Give the batch's whole id.")


def no_such_job(name: str) -> ApiError:
    return ApiError("not_found", f"There is no job {name!r}.", "GET /api/v1/jobs lists them.")


@contextmanager
def private_errors(token: Token) -> Iterator[None]:
    """Keeps the block's errors from the role `run`, since they may quote a path or a manifest."""
    try:
        yield
    except DeskfleetError as error:
        if isinstance(error, ApiError) or token.role != "run":
            raise
        _log.error("Error: %s could not run a job. %s", token.name, error)
        raise ApiError(
            "unavailable",
            "The job cannot run now, for a reason that is not in your rows.",
            "Tell whoever published it. The log of `deskfleet serve` has the reason.",
        ) from None


def _is_for_run(request: Request, run: str) -> bool:
    """Whether the request is about this run, or about the browser's own session."""
    return request.path_params.get("run") == run or "session" in request.scope["route"].tags


def _session_token_digest(request: Request, sessions: BrowserSessions) -> str:
    """Authenticates by cookie. A request that changes anything needs the CSRF token too."""
    if not (session := sessions.find(request.cookies.get(cookie_name(request), ""))):
        raise ApiError("token", "This needs a token.", _TOKEN_CURE)
    csrf = request.headers.get("x-csrf-token", "")
    csrf_matches = hmac.compare_digest(csrf.encode(), session.csrf.encode())
    if request.method not in SAFE_METHODS and not csrf_matches:
        raise ApiError("csrf", "X-CSRF-Token is missing or wrong.", "Sign in again.")
    return session.digest


REQUIRE_VIEWER = Security(_authorize, scopes=["view"])
ViewToken = Annotated[Token, REQUIRE_VIEWER]
ApproveToken = Annotated[Token, Security(_authorize, scopes=["approve"])]
OperateToken = Annotated[Token, Security(_authorize, scopes=["operate"])]
