"""Learns how pages send tokens, so that tasks and the host's own requests may do the same."""

from dataclasses import replace

from deskfleet.sessions._tokens import _places as places
from deskfleet.sessions._tokens._swap import Swap, has_placeholder, with_placeholders
from deskfleet.sessions._tokens._text import Found, looks_random
from deskfleet.sessions._tokens._token import PLACEHOLDER, Token
from deskfleet.sessions._tokens._view import TokenView
from deskfleet_network.proxy import Request

_BROWSER_SCHEMES = ("basic", "digest", "negotiate", "ntlm")


def learn_real_headers(view: TokenView, request: Request) -> None:
    """Learns the real tokens that a login's page sends. Its guest already has those."""
    for name, text in request.headers:
        if not places.is_token_header(name) or request.websocket or has_placeholder(text):
            continue
        scheme, _, value = text.rpartition(" ")
        with view.session.learning:
            is_new = with_placeholders(text, view.all) == text
            if is_new and looks_random(value) and scheme.lower() not in _BROWSER_SCHEMES:
                view.add(Found(value, "access", name), {}, None)
        masked = replace(request, headers=((name, with_placeholders(text, view.all)),))
        learn_places(view, masked, view.swap(masked))


def learn_places(view: TokenView, request: Request, swap: Swap) -> None:
    """Only the login's page widens where a token may go."""
    for token, name in swap.in_headers:
        if token.kind == "refresh" or request.websocket or token not in view.shared:
            continue
        # Supabase refreshes with the application's key in the header that else has the user's token
        known = view.own.headers.get(swap.origin, {}).get(name.lower(), "")
        if token.is_of_login or not any(t.issuer and t.id in known for t in view.shared):
            view.own.add_header(swap.origin, name, request.header(name) or "")
    if not view.signing_in:
        return
    for token, name in swap.in_headers:
        token.origins |= {swap.origin}
        token.used_at |= {swap.origin}
        view.own.add_field(swap.origin, name.lower())
    for token, name in swap.in_fields:
        token.origins |= {swap.origin}
        is_step = places.is_auth_path(request)  # a step of signing in says nothing of other forms
        view.own.add_field(places.endpoint_of(request) if is_step else swap.origin, name)


def headers_for_host(view: TokenView, request: Request) -> dict[str, str]:
    """The headers, with placeholders, that a page would send to this request's origin."""
    origin, tokens = places.origin_of(request), view.shared.tokens
    headers = view.own.headers.get(origin, {}) | view.shared.headers.get(origin, {})
    held = {name: token for name, text in headers.items() for token in tokens if token.id in text}
    if not (best := _likely_token(view, request)):
        return headers
    outdated = [name for name, token in held.items() if _is_outdated(token, name, best, tokens)]
    for name in outdated:
        headers[name] = PLACEHOLDER.sub(best.placeholder, headers[name])
    if outdated or any(token.is_of_login for token in held.values()):
        return headers
    elsewhere = (item for each in view.shared.headers.values() for item in each.items())
    if used := {name: text for name, text in elsewhere if best.id in text}:
        return used | headers
    is_needed = best.stored_in or not request.header("cookie")
    return ({"authorization": f"Bearer {best.placeholder}"} if is_needed else {}) | headers


def _likely_token(view: TokenView, request: Request) -> Token | None:
    """A token that the page uses elsewhere may be a third party's, and must not spoil a cookie."""
    origin = places.origin_of(request)
    tokens = [
        token
        for token in view.shared
        if token.kind != "refresh" and token.is_of_login and origin in token.origins
        if not (token.used_at - {token.issuer, origin} and request.header("cookie"))
    ]
    return min(tokens, key=lambda t: (not t.stored_in, not t.used_at, t.kind), default=None)


def _is_outdated(token: Token, header: str, best: Token, tokens: tuple[Token, ...]) -> bool:
    """Whether it was only a step to a later token, which the login stored and never used."""
    if token.stored_in or best.used_at or tokens.index(best) >= tokens.index(token):
        return False
    if not token.issuer:  # an application's own key, as Supabase sends until it has a user's token
        return header == "authorization"
    return bool(best.stored_in) and best.kind == "access"
