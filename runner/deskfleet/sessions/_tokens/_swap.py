"""Puts real tokens in place of their placeholders, in those parts of a request where they belong.

The login's own page shows where that is: whatever it sends a token to, tasks may too.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from deskfleet.http import replace_in_field
from deskfleet.sessions._tokens import _places as places
from deskfleet.sessions._tokens._set import TokenSet
from deskfleet.sessions._tokens._text import replacing, rewrite
from deskfleet.sessions._tokens._token import MARK, PLACEHOLDER, Token
from deskfleet_network.proxy import Request

_MAX_FIELDS = 8
_SHORTEST_TOKEN = 10


@dataclass
class Swap:
    """One request with its real tokens. Making it changes nothing else."""

    request: Request
    tokens: Sequence[Token]
    known: TokenSet
    signing_in: bool = False
    in_headers: list[tuple[Token, str]] = field(default_factory=list)
    in_fields: list[tuple[Token, str]] = field(default_factory=list)
    in_cookies: list[tuple[Token, str]] = field(default_factory=list)
    """Each token that was put in, with the name of its place."""
    withheld: list[tuple[Token, str]] = field(default_factory=list)
    """Likewise for each placeholder that was left in a header or a field."""

    def __post_init__(self) -> None:
        self.origin = places.origin_of(self.request)
        if self.tokens:
            self._real = {
                value: token
                for token in self.tokens
                if self.signing_in or (token.kind == "refresh" and not token.is_hidden)
                for value in filter(None, (*token.values, token.stored_as))
            }
            """A guest that has a real refresh token may still have an outdated one.

            A login's guest may have any token, and shows in which fields the page sends it.
            """
            headers = tuple((n, self._header(n, text)) for n, text in self.request.headers)
            self.request = replace(self.request, headers=headers)
            self._swap_fields()

    @property
    def carried(self) -> list[Token]:
        """The tokens that the page's script has sent, as opposed to the browser."""
        return [token for token, _ in (*self.in_headers, *self.in_fields)]

    def _header(self, name: str, text: str) -> str:
        if name.lower() == "cookie":
            return self._cookies(text)
        if len(text) < _SHORTEST_TOKEN or not places.is_script_header(name):
            return text
        if (token := self._real.get(value := text.rpartition(" ")[2])) and token.kind == "refresh":
            text = replacing({value: token.placeholder})(text)
        return rewrite(text, partial(PLACEHOLDER.sub, partial(self._in_header, name)), 1)

    def _in_header(self, name: str, found: re.Match[str]) -> str:
        if not (token := self._token(found)):
            return found[0]
        is_place = places.is_token_header(name) or (self.origin, name.lower()) in self.known.fields
        if self.signing_in or (is_place and self.origin in token.origins):
            self.in_headers.append((token, name))
            return token.value
        self.withheld.append((token, name))
        return found[0]

    def _cookies(self, text: str) -> str:
        parts = [part.partition("=") for part in text.split(";")]

        def edit(positions: Sequence[int], value: str) -> str:
            name = places.cookie_name(parts[positions[0]][0].strip())
            return rewrite(value, partial(PLACEHOLDER.sub, partial(self._in_cookie, name)))

        values = places.edit_cookies([(name.strip(), value) for name, _, value in parts], edit)
        return ";".join(n + equals + v for (n, equals, _), v in zip(parts, values, strict=True))

    def _in_cookie(self, name: str, found: re.Match[str]) -> str:
        token = self._token(found)
        if token and (
            self.signing_in
            or is_in_cookie(token, self.request, name)
            or (places.is_token_field(name) and self.origin in token.origins)
        ):
            self.in_cookies.append((token, name))
            return token.value
        return found[0]

    def _swap_fields(self) -> None:
        request = self.request
        if not (self._real or MARK in request.target or MARK.encode() in request.body):
            return
        for name, text in dict.fromkeys(places.fields_of(request)):
            value = text.removeprefix("Bearer ")
            found = PLACEHOLDER.search(value) if MARK in value else None
            if not (token := self._token(found) if found else self._real.get(value)):
                continue
            is_whole = not found or found[0] == value
            if is_whole and len(self.in_fields) < _MAX_FIELDS and self._is_field_for(token, name):
                self.request = replace_in_field(self.request, name, value, token.value)
                self.in_fields.append((token, name))
            elif found:
                self.withheld.append((token, name))

    def _is_field_for(self, token: Token, name: str) -> bool:
        """A form may well have a field called "token", so that name alone is not enough."""
        request = self.request
        if self.signing_in:
            return places.is_token_field(name, signing_in=True)
        if self.origin not in token.origins:
            return False
        endpoint = places.endpoint_of(request)
        if {(self.origin, name), (endpoint, name)} & self.known.fields:
            return True
        if not places.is_token_field(name):
            return False
        if token.kind == "refresh":
            is_known = endpoint in self.known.endpoints and "refresh" in name.lower()
            return is_known or places.is_protocol_path(request)
        return request.method == "GET" or places.is_protocol_path(request)

    def _token(self, placeholder: re.Match[str]) -> Token | None:
        return next((token for token in self.tokens if token.id == placeholder["id"]), None)


def is_in_cookie(token: Token, request: Request, name: str) -> bool:
    """Whether the login left the token in a cookie of this name, within whose scope this is."""
    return any(
        name == each
        and (request.scheme == "https" or not secure or places.origin_of(request) in token.origins)
        and (f".{request.host}".endswith(domain) if domain[:1] == "." else request.host == domain)
        for each, domain, secure in token.cookies
    )


def with_placeholders(text: str, tokens: Iterable[Token]) -> str:
    """The text with a placeholder for each real token, even for one that guests may have."""
    return rewrite(text, replacing({v: t.placeholder for t in tokens for v in t.values}))


def has_placeholder(text: str) -> bool:
    return rewrite(text, partial(PLACEHOLDER.sub, ""), 1) != text
