"""Routes for signing in, by which a browser exchanges its token for an HttpOnly cookie."""

from dataclasses import dataclass, field

from fastapi import APIRouter, Request, Response

from deskfleet.console._auth import RUN_ROLE, Bearer, ViewToken, cookie_name
from deskfleet.console._errors import ApiError
from deskfleet.console._middleware import needs_tls
from deskfleet.console._services import ServicesDep
from deskfleet.console._sessions import SESSION_SECONDS, RunToken
from deskfleet.console.routes._common import API_PREFIX
from deskfleet.store import Role, Token

router = APIRouter(prefix="/session", tags=["session", RUN_ROLE])


@dataclass(frozen=True)
class Caller:
    """The name and role of the token in use."""

    name: str
    role: Role
    run: str | None = field(default=None, kw_only=True)
    """The only run that it is good for, if `deskfleet login` printed it."""


@dataclass(frozen=True)
class SignedIn(Caller):
    """A browser session, with the token that its changes must carry."""

    csrf: str
    """Given only at sign-in, so that a stolen cookie cannot fetch it."""


@router.post("", response_model_exclude_none=True)
def sign_in(
    token: ViewToken, bearer: Bearer, request: Request, response: Response, services: ServicesDep
) -> SignedIn:
    """Begin a browser's session. Its changes must carry `csrf` in the header X-CSRF-Token."""
    if bearer is None:
        cure = "Send `Authorization: Bearer TOKEN`."
        raise ApiError("token", "A session cannot begin another.", cure)
    session = services.sessions.begin(token)
    response.set_cookie(
        cookie_name(request),
        session.id,
        max_age=SESSION_SECONDS,
        path=API_PREFIX,
        secure=needs_tls(request.headers),
        httponly=True,
        samesite="strict",
    )
    return SignedIn(token.name, token.role, session.csrf, run=_only_run(token))


@router.get("", response_model_exclude_none=True)
def get_caller(token: ViewToken) -> Caller:
    """The token's name and role."""
    return Caller(token.name, token.role, run=_only_run(token))


@router.delete("", status_code=204)
def sign_out(request: Request, response: Response, services: ServicesDep) -> None:
    """End this browser's session. Its token stays valid."""
    services.sessions.end(request.cookies.get(cookie_name(request), ""))
    response.delete_cookie(cookie_name(request), path=API_PREFIX)


def _only_run(token: Token) -> str | None:
    return token.run if isinstance(token, RunToken) else None
