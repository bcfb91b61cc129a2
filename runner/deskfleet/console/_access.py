"""Who is calling, and whether they may. The store is asked each time, so revoking is instant."""

import hmac
from typing import Annotated

from fastapi import Depends, Request, Security
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer, SecurityScopes

from deskfleet.console._errors import ApiError
from deskfleet.console._services import Using
from deskfleet.console._sessions import Sessions
from deskfleet.store import Token, token_digest

READING = ("GET", "HEAD")
_GET_ONE = "Sign in, or send `Authorization: Bearer TOKEN`. `deskfleet tokens create` makes one."

_scheme = HTTPBearer(scheme_name="token", auto_error=False)
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(_scheme)]


def cookie_name(request: Request) -> str:
    """A host's ports share their cookies, and two consoles must not sign each other out."""
    return f"deskfleet-{request.headers['host'].rpartition(']')[2].partition(':')[2]}"


def _caller(needed: SecurityScopes, request: Request, bearer: Bearer, using: Using) -> Token:
    digest = token_digest(bearer.credentials) if bearer else _signed_in(request, using.sessions)
    if not (token := using.store.tokens.valid(digest)):
        raise ApiError("token", "This token is unknown, or has been revoked.", _GET_ONE)
    request.state.by = token.name
    for role in needed.scopes:
        if not token.may(role):
            cause = f"This needs the role `{role}`, and {token.name} has `{token.role}`."
            raise ApiError("role", cause, f"Use a token that was made with --role {role}.")
    return token


def _signed_in(request: Request, sessions: Sessions) -> str:
    """The digest of the session's token. A cookie alone can change nothing."""
    if not (session := sessions.find(request.cookies.get(cookie_name(request), ""))):
        raise ApiError("token", "This needs a token.", _GET_ONE)
    proof = request.headers.get("x-csrf-token", "")
    proven = hmac.compare_digest(proof.encode(), session.csrf.encode())
    if request.method not in READING and not proven:
        raise ApiError("csrf", "X-CSRF-Token is missing or wrong.", "Sign in again.")
    return session.digest


VIEWING = Security(_caller, scopes=["view"])
Viewer = Annotated[Token, VIEWING]
Approver = Annotated[Token, Security(_caller, scopes=["approve"])]
Operator = Annotated[Token, Security(_caller, scopes=["operate"])]
