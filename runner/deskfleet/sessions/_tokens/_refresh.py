"""Requests that refresh tokens: recognising them, and making one."""

import json
import re
from dataclasses import replace
from urllib.parse import parse_qsl, urlencode

from deskfleet.http import is_json
from deskfleet.sessions._tokens import _places as places
from deskfleet.sessions._tokens._set import SavedRequest
from deskfleet.sessions._tokens._text import claims_of
from deskfleet.sessions._tokens._token import Token
from deskfleet.sessions._tokens._view import TokenView
from deskfleet_network.proxy import Request

_CREDENTIAL_FIELD = re.compile(r"pass|pwd|^(otp|pin|code)$")
_GRANT_FIELDS = ("scope", "resource", "audience", "organization", "organization_id")
_CLIENT_FIELDS = ("client_id", "client_secret", "resource", "audience")
_SIMPLEJWT_PATH = re.compile(r"(?:(.*/token)|(.*/jwt)/create)(/?)")
"""Where its own manual mounts it, and where djoser does."""
_REFRESH_COOKIE = re.compile(r"(^|;)\s*([\w.-]*refresh_?-?token[\w.-]*|refresh)=", re.IGNORECASE)
_SAYS_REFRESH = re.compile(rb"refresh_?(access_?)?token", re.IGNORECASE)


def is_refresh(view: TokenView, request: Request) -> bool:
    """Whether the answer may be new tokens, so that it must wait for its turn."""
    if request.websocket or request.method == "OPTIONS" or not view.concerns(request):
        return False
    if places.is_refresh_path(request) or _has_refresh_token(view, request):
        return True
    is_known = places.endpoint_of(request) in view.shared.endpoints
    return is_known and (places.is_auth_path(request) or bool(_SAYS_REFRESH.search(request.body)))


def is_renewal(view: TokenView, request: Request) -> bool:
    """Whether the tokens in its answer succeed those that the run has.

    Without a refresh token, a cookie or the access token vouches for it, and it asks nothing else.
    """
    if signs_in_anew(request):
        return False
    if _has_refresh_token(view, request):
        return True
    is_known = places.endpoint_of(request) in view.shared.endpoints and not view.signing_in
    return (is_known or _says_it_renews(view, request)) and _asks_nothing(request)


def only_refreshes(view: TokenView, request: Request) -> bool:
    """Whether it is a POST that can do nothing but refresh the session, and so is no write."""
    if request.method != "POST" or not (places.is_refresh_path(request) and view.concerns(request)):
        return False
    is_readable = _is_empty(request) or bool(view.swap(request).in_fields)
    return is_readable and is_renewal(view, request)


def signs_in_anew(request: Request) -> bool:
    """Whether it brings credentials of its own, so that its tokens may be another account's."""
    fields = places.fields_of(request)
    if grants := {value for name, value in fields if name == "grant_type"}:
        return grants != {"refresh_token"}
    return any(_CREDENTIAL_FIELD.search(places.field_name(name)) for name, _ in fields)


def asked_for(request: Request) -> dict[str, str]:
    """What a request for tokens wants them to allow."""
    return {name: value for name, value in places.fields_of(request) if name in _GRANT_FIELDS}


def refresh_after(request: Request, token: Token) -> SavedRequest | None:
    """The request that uses the refresh token which this one gave, if a convention tells it."""
    return _oauth_refresh(request, token) or _simplejwt_refresh(request, token)


def _simplejwt_refresh(request: Request, token: Token) -> SavedRequest | None:
    path = _SIMPLEJWT_PATH.fullmatch(places.path_of(request))
    if not path or claims_of(token.value).get("token_type") != "refresh":
        return None
    target, body = f"{path[1] or path[2]}/refresh{path[3]}", {"refresh": token.placeholder}
    request = request.with_header("Content-Type", "application/json")
    return SavedRequest.of(replace(request, target=target, body=json.dumps(body).encode()))


def _oauth_refresh(request: Request, token: Token) -> SavedRequest | None:
    path, _, query = request.target.partition("?")
    fields, in_query = dict(places.fields_of(request)), dict(parse_qsl(query))
    if "grant_type" not in fields or request.method != "POST":
        return None
    body = {name: fields[name] for name in _CLIENT_FIELDS if name in fields.keys() - in_query}
    (in_query if "grant_type" in in_query else body)["grant_type"] = "refresh_token"
    body["refresh_token"] = token.placeholder
    query = urlencode([(n, v) for n, v in in_query.items() if n in ("grant_type", *_CLIENT_FIELDS)])
    if is_json(request):
        request = replace(request, body=json.dumps(body).encode())
    else:
        request = request.with_header("Content-Type", "application/x-www-form-urlencoded")
        request = replace(request, body=urlencode(body).encode())
    return SavedRequest.of(replace(request, target=f"{path}?{query}" if query else path))


def _says_it_renews(view: TokenView, request: Request) -> bool:
    """/api/refresh may as well reload a feed, so it counts only if the session needs one."""
    if not (places.is_refresh_path(request) and re.search("(?i)refresh|renew", request.target)):
        return False
    if not places.is_bare_path(request):
        return places.is_session_folder(request)
    if _REFRESH_COOKIE.search(request.header("cookie") or ""):
        return True
    tokens = [token for token in view.all if token.is_of_login]
    return any(t.expires for t in tokens) and not any(t.kind == "refresh" for t in tokens)


def _asks_nothing(request: Request) -> bool:
    """The query of a GET is left out, since it is often there only to avoid a cache."""
    in_body = places.fields_of(replace(request, target="/"))
    fields = in_body if request.method == "GET" else places.fields_of(request)
    names = {name for name, _ in fields} - {"grant_type", "client_id"}
    return (bool(in_body) or _is_empty(request)) and all(map(places.is_token_field, names))


def _is_empty(request: Request) -> bool:
    return request.body.strip() in (b"", b"{}", b"null")


def _has_refresh_token(view: TokenView, request: Request) -> bool:
    is_any = any(token.kind == "refresh" for token in view.all)
    return is_any and any(token.kind == "refresh" for token in view.swap(request).carried)
