"""Reads the tokens that a response gives: in its body, a header, or a redirect's address."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import parse_qsl, urlsplit

from deskfleet.sessions import _token_places as places
from deskfleet.sessions._token_text import JWT, Found, find_tokens, plain_name
from deskfleet_network.proxy import Request, Response

_MAX_BYTES = 256 << 10
_NOT_FOR_SIGNING_IN = re.compile(r"[cx]srf|forgery|captcha", re.IGNORECASE)
_GRANT_FIELDS = ("scope", "resource", "audience", "organization", "organization_id")


def may_give_tokens(request: Request, head: Response) -> bool:
    """Whether its body is worth reading whole. A page's configuration holds others' tokens."""
    media_type = (head.header("content-type") or "").partition(";")[0].strip().lower()
    if head.status // 100 != 2 or _NOT_FOR_SIGNING_IN.search(places.path_of(request)):
        return False
    if places.is_auth_path(request) or places.is_refresh_path(request):
        return media_type.endswith(("/json", "+json", "/jwt", "text/plain", "-form-urlencoded"))
    return request.method != "GET" and media_type.endswith(("/json", "+json"))


def tokens_in_body(response: Response) -> tuple[list[Found], str | None]:
    """The tokens, and the scope that the response gives them."""
    if len(response.body) > _MAX_BYTES:
        return [], None
    text = response.body.decode(errors="replace").strip()
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        data = text if JWT.fullmatch(text) else dict(parse_qsl(text))
    scope = data.get("scope") if isinstance(data, dict) else None
    return find_tokens(data), scope if isinstance(scope, str) else None


def tokens_in_headers(head: Response) -> list[Found]:
    named = {name: value for name, value in head.headers if places.is_token_header(name)}
    return find_tokens(named)


def tokens_in_redirect(head: Response) -> list[Found]:
    """Those of its fragment or query. There a plain `token` may be a one-time code."""
    with suppress(ValueError):
        address = urlsplit(head.header("location") or "")
        fields = parse_qsl(address.query) + parse_qsl(address.fragment.rpartition("?")[2])
        found = find_tokens(dict(fields))
        return [f for f in found if plain_name(f.name) != "token" or JWT.fullmatch(f.value)]
    return []


def asked_for(fields: Iterable[tuple[str, str]]) -> dict[str, str]:
    """What a request for tokens wants them to allow."""
    return {name: value for name, value in fields if name in _GRANT_FIELDS}
