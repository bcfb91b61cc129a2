"""The headers, fields, cookies and addresses in which tokens travel, told by their names."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from deskfleet.http import AmbiguousRequest, request_fields
from deskfleet.sessions._tokens._text import plain_name
from deskfleet.util.urls import format_origin
from deskfleet_network.proxy import Request

MAX_BODY = 64 << 10
"""A larger request is not searched for a placeholder."""

_TOKEN_HEADER = re.compile(r"auth(?!or$|ority)|token|jwt|bearer|apikey|session|^secwebsocketproto")
_OTHER_HEADER = re.compile(r"[cx]srf|forgery|verification|captcha|idempot|continuation|page|sync")
_BROWSER_HEADER = re.compile(r"accept.*|content-.*|cookie|if-.*|origin|referer|user-agent")
_TOKEN_FIELD = re.compile(r"token|jwt|bearer|^auth|assertion|credential|^refresh$")
_LOGIN_FIELD = re.compile(r"session|^sid$|ticket|key$|[cx]srf")
_AUTH_PATH = re.compile(r"auth(?!or)|token|session|jwt|oidc|log[-_]?[io]n|sign[-_]?[io]n", re.I)
_REFRESH_SEGMENT = re.compile(
    r"(access|auth|jwt|session)?(token)?(refresh|renew)?(access)?(token|(?<=refresh)tokens)?"
)
_PROTOCOL_PATH = re.compile(
    r"/(auth|oauth2?|oidc|openid-connect|userinfo|(token|jwt)[/_-]verify)(/|$)", re.IGNORECASE
)
_TOKEN_FOLDER = re.compile(
    r"/(o|connect|identity|sso|\w*auth(entication|2)?|oidc|openid-connect|jwt|tokens?|sessions?)"
    r"(/v[\d.]+)?$|/oauth2?/",
    re.IGNORECASE,
)
_API_ROOT = re.compile(r"(/(api|rest|v\d+))*")
_SESSION_FOLDER = re.compile(
    r"(.*/([a-z_-]*auth(entication|2)?|jwt|oidc|sso))?"
    r"(/(api|rest|v[\d.]+|users?|accounts?|login|identity|security|tokens?|sessions?))*",
    re.IGNORECASE,
)
_CHUNK = re.compile(r"(.+)\.(\d{1,2})")


def origin_of(request: Request) -> str:
    return format_origin(request.scheme, request.host, request.port)


def path_of(request: Request) -> str:
    return request.target.partition("?")[0]


def endpoint_of(request: Request) -> str:
    return origin_of(request) + path_of(request)


def fields_of(request: Request) -> list[tuple[str, str]]:
    """Those of its query and its body. None if they cannot be read for certain."""
    with suppress(AmbiguousRequest):
        if len(request.body) <= MAX_BODY:
            return request_fields(request)
    return []


def field_name(name: str) -> str:
    """The last part of a name such as `variables.refreshToken`, without case and punctuation."""
    return plain_name(name.rpartition(".")[2])


def is_token_header(name: str) -> bool:
    """Whether it is Authorization, or a header like it."""
    plain = plain_name(name)
    return bool(_TOKEN_HEADER.search(plain)) and not _OTHER_HEADER.search(plain)


def is_script_header(name: str) -> bool:
    """Whether only a page's script would put a token there."""
    return not _BROWSER_HEADER.fullmatch(name.lower())


def is_token_field(name: str, *, signing_in: bool = False) -> bool:
    plain = field_name(name)
    return bool(_TOKEN_FIELD.search(plain) or (signing_in and _LOGIN_FIELD.search(plain)))


def is_auth_path(request: Request) -> bool:
    return bool(_AUTH_PATH.search(path_of(request)))


def is_protocol_path(request: Request) -> bool:
    """Whether it is surely part of a sign-in protocol, unlike /settings/tokens or /sessions/new."""
    return bool(_PROTOCOL_PATH.search(path_of(request))) or is_refresh_path(request)


def is_refresh_path(request: Request) -> bool:
    """Whether it is such as /oauth/token, /auth/refresh or /api/refresh, but not /plans/7/renew."""
    folder, _, segment = path_of(request).rstrip("/").rpartition("/")
    plain = plain_name(segment)
    ends = "token", "tokens", "refresh", "renew"
    if not (_REFRESH_SEGMENT.fullmatch(plain) and plain.endswith(ends)):
        return False
    return bool(
        _TOKEN_FOLDER.search(folder) or _API_ROOT.fullmatch(folder) or "refreshtoken" in plain
    )


def is_session_folder(request: Request) -> bool:
    """Whether its path is in such as /api or /auth/token, and so names no record of the user's."""
    return bool(_SESSION_FOLDER.fullmatch(path_of(request).rstrip("/").rpartition("/")[0]))


def is_bare_path(request: Request) -> bool:
    """Whether it is such as /api/refresh, which does not say what it refreshes."""
    folder, _, segment = path_of(request).rstrip("/").rpartition("/")
    return bool(_API_ROOT.fullmatch(folder)) and plain_name(segment) in ("refresh", "renew")


def edit_cookies(
    cookies: Sequence[tuple[str, str]], edit: Callable[[Sequence[int], str], str]
) -> list[str]:
    """The values after an edit, which gets a value and the positions of the cookies that hold it.

    Cookies named NAME.0, NAME.1 and so on are one value, which was too long for one cookie.
    """
    groups: dict[object, list[tuple[int, int]]] = {}
    for position, (name, _) in enumerate(cookies):
        chunk = _CHUNK.fullmatch(name)
        number = int(chunk[2]) if chunk else 0
        groups.setdefault(chunk[1] if chunk else position, []).append((number, position))
    values = [value for _, value in cookies]
    for group in groups.values():
        positions = [position for _, position in sorted(group)]
        whole = "".join(values[position] for position in positions)
        if (edited := edit(positions, whole)) != whole:
            size = -(-len(edited) // len(positions))
            for number, position in enumerate(positions):
                values[position] = edited[number * size : (number + 1) * size]
    return values


def cookie_name(name: str) -> str:
    """Without the number of a chunk."""
    return chunk[1] if (chunk := _CHUNK.fullmatch(name)) else name
