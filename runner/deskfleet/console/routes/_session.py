"""A browser trades its token for a cookie that no script can read."""

from dataclasses import dataclass

from fastapi import APIRouter, Request, Response

from deskfleet.console._access import Bearer, Viewer, cookie_name
from deskfleet.console._errors import ApiError
from deskfleet.console._guard import needs_tls
from deskfleet.console._services import Using
from deskfleet.console._sessions import LIFE_SECONDS
from deskfleet.console.routes._common import PREFIX
from deskfleet.store import Role

router = APIRouter(prefix="/session", tags=["session"])


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role


@dataclass(frozen=True)
class SignedIn(Caller):
    csrf: str
    """Told only once, so that a stolen cookie cannot fetch it."""


@router.post("")
def sign_in(
    token: Viewer, bearer: Bearer, request: Request, response: Response, using: Using
) -> SignedIn:
    """Begin a browser's session. Its changes must carry `csrf` in the header X-CSRF-Token."""
    if bearer is None:
        cure = "Send `Authorization: Bearer TOKEN`."
        raise ApiError("token", "A session cannot begin another.", cure)
    session = using.sessions.begin(token)
    response.set_cookie(
        cookie_name(request),
        session.id,
        max_age=LIFE_SECONDS,
        path=PREFIX,
        secure=needs_tls(request.headers),
        httponly=True,
        samesite="strict",
    )
    return SignedIn(token.name, token.role, session.csrf)


@router.get("")
def get_caller(token: Viewer) -> Caller:
    """The token's name and role."""
    return Caller(token.name, token.role)


@router.delete("", status_code=204)
def sign_out(request: Request, response: Response, using: Using) -> None:
    """End this browser's session. Its token stays valid."""
    using.sessions.end(request.cookies.get(cookie_name(request), ""))
    response.delete_cookie(cookie_name(request), path=PREFIX)
