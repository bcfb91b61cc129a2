"""Learns the tokens that a response gives: in its body, a header, a cookie or a redirect."""

import json
from contextlib import suppress
from dataclasses import replace
from functools import partial
from urllib.parse import parse_qsl, urlsplit

from deskfleet.sessions._tokens import _places as places
from deskfleet.sessions._tokens._refresh import (
    asked_for,
    is_refresh,
    is_renewal,
    refresh_after,
    signs_in_anew,
)
from deskfleet.sessions._tokens._swap import is_in_cookie
from deskfleet.sessions._tokens._text import (
    JWT,
    NOT_FOR_SIGNING_IN,
    Found,
    find_tokens,
    looks_random,
)
from deskfleet.sessions._tokens._view import TokenView
from deskfleet_network.proxy import Request, Response, ResponseFilter

_MAX_BYTES = 256 << 10
_TOKEN_MEDIA_TYPES = ("/json", "+json", "/jwt", "text/plain", "-form-urlencoded")


def read_head(view: TokenView, request: Request, head: Response) -> ResponseFilter | None:
    """Learns the tokens in a response's head. Returns a filter if its body may have any."""
    if not view.concerns(request):
        return None
    is_asked = view.signing_in or is_refresh(view, request)
    in_use = {name for names in view.shared.headers.values() for name in names}
    headers = {name: value for name, value in head.headers if places.is_token_header(name)}
    if found := [f for f in find_tokens(headers) if is_asked or f.name.lower() in in_use]:
        is_rotation = not (view.signing_in or signs_in_anew(request))
        view.learn(request, found, {}, renews=is_rotation or is_renewal(view, request))
    if head.status // 100 == 3 and (found := _in_redirect(view, head)):
        view.learn(request, found, {}, renews=False)
    is_known = places.endpoint_of(request) in view.shared.endpoints
    if (is_asked or is_known) and _may_give_tokens(request, head):
        return partial(hide_in_body, view, request)
    return None


def hide_in_body(view: TokenView, request: Request, response: Response) -> Response:
    """A task may get tokens that are no part of the session, as for an upload. Those are left."""
    if len(response.body) > _MAX_BYTES:
        return response
    text = response.body.decode(errors="surrogateescape")
    data = _parsed(text.strip())
    if not (found := find_tokens(data)):
        return response
    renews, endpoint = is_renewal(view, request), places.endpoint_of(request)
    is_sign_in = any(name == "grant_type" for name, _ in places.fields_of(request)) or (
        endpoint in view.shared.endpoints and is_refresh(view, request)
    )
    if not (view.signing_in or renews or is_sign_in):
        found = found if any(view.is_of_account(each.value) for each in found) else []
    if view.signing_in and not (renews or _is_sign_in_step(request)):
        found = [each for each in found if not each.may_be_data]
    asked = asked_for(request)
    if isinstance(data, dict) and isinstance(data.get("scope"), str):
        asked["scope"] = data["scope"]
    for token in view.learn(request, found, asked, renews=renews):
        if view.signing_in:
            view.shared.add_endpoint(endpoint)
        if view.signing_in and token.kind == "refresh":
            view.shared.refresh = refresh_after(request, token) or view.shared.refresh
    return replace(response, body=view.hide(text).encode(errors="surrogateescape"))


def hide_in_cookie(view: TokenView, request: Request, name: str, value: str) -> str:
    """A cookie in which the login left a token may bring that token's successor."""
    name = places.cookie_name(name)
    if held := [token for token in view.shared if is_in_cookie(token, request, name)]:
        found = find_tokens(value, name, in_storage=True)
        if not found and len(held) == 1 and looks_random(value):
            found = [Found(value, held[0].kind, name)]
        for token in view.learn(request, found, {}, renews=not signs_in_anew(request)):
            token.cookies |= held[0].cookies
    return view.hide(value)


def _may_give_tokens(request: Request, head: Response) -> bool:
    """What a page gets by GET is its data or its configuration, which holds others' tokens."""
    media_type = (head.header("content-type") or "").partition(";")[0].strip().lower()
    if head.status // 100 != 2 or NOT_FOR_SIGNING_IN.search(places.path_of(request)):
        return False
    if places.is_auth_path(request) or places.is_refresh_path(request):
        is_mislabelled = media_type == "text/html" and request.method == "POST"  # PHP's default
        return is_mislabelled or media_type.endswith(_TOKEN_MEDIA_TYPES)
    return request.method != "GET" and media_type.endswith(("/json", "+json"))


def _is_sign_in_step(request: Request) -> bool:
    has_password = b"passw" in request.body.lower()  # even in the text of a GraphQL query
    return has_password or places.is_auth_path(request) or signs_in_anew(request)


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text if JWT.fullmatch(text) or "<" in text else dict(parse_qsl(text))


def _in_redirect(view: TokenView, head: Response) -> list[Found]:
    """Those of its fragment or query. A plain `token` there is often a code for one download."""

    def is_for_session(found: Found) -> bool:
        return not found.is_vague or (view.signing_in and bool(JWT.fullmatch(found.value)))

    with suppress(ValueError):
        address = urlsplit(head.header("location") or "")
        fields = parse_qsl(address.fragment.rpartition("?")[2])
        fields += parse_qsl(address.query) if view.signing_in else []
        return list(filter(is_for_session, find_tokens(dict(fields))))
    return []
