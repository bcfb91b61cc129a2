"""Requests that refresh tokens: recognising them, making one, and sharing one's answer."""

import json
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from urllib.parse import parse_qsl, urlencode

from deskfleet.http import is_json
from deskfleet.sessions import _token_places as places
from deskfleet.sessions._token import Token
from deskfleet.sessions._token_set import SavedRequest
from deskfleet_network.proxy import Request, Response

_CREDENTIAL_FIELD = re.compile(r"pass|pwd|^(otp|pin|code|user|username|email|login)$")
_CLIENT_FIELDS = ("client_id", "client_secret", "resource", "audience")
_EXPIRES_IN = re.compile(rb'("expires_?[iI]n"\s*:\s*"?)(\d{1,10})')
_UNKNOWN_LIFETIME = 60
"""Seconds that a token is taken to last if nothing says."""


def signs_in_anew(request: Request) -> bool:
    """Whether it brings credentials of its own, so that its tokens may be another account's."""
    return any(
        value != "refresh_token"
        if name == "grant_type"
        else _CREDENTIAL_FIELD.search(places.field_name(name))
        for name, value in places.fields_of(request)
    )


def oauth_refresh(request: Request, token: Token) -> SavedRequest | None:
    """The request that refreshes what this OAuth token request gave. None if it is not one."""
    path, _, query = request.target.partition("?")
    fields, in_query = dict(places.fields_of(request)), dict(parse_qsl(query))
    if "grant_type" not in fields or request.method != "POST":
        return None
    body = {name: fields[name] for name in _CLIENT_FIELDS if name in fields.keys() - in_query}
    (in_query if "grant_type" in in_query else body)["grant_type"] = "refresh_token"
    body["refresh_token"] = token.placeholder
    target = f"{path}?{urlencode(in_query)}" if in_query else path
    text = json.dumps(body) if is_json(request) else urlencode(body)
    return SavedRequest.of(replace(request, target=target, body=text.encode()))


@dataclass(frozen=True)
class Refreshed:
    """The answer to the latest refresh, which other runs get in place of a refresh of their own.

    Many sites revoke the access token at each refresh, so runs would keep signing each other out.
    """

    question: object
    response: Response
    tokens: Sequence[tuple[Token, int]]
    """The access tokens that it gave, each with its generation."""
    at: float = field(default_factory=time.time)

    @property
    def is_fresh(self) -> bool:
        """Whether its tokens are the latest, and have half of their life left."""
        return all(
            token.generation == generation
            and time.time() < (self.at + (token.expires or self.at + _UNKNOWN_LIFETIME)) / 2
            for token, generation in self.tokens
        )

    def answer(self) -> Response:
        """Without cookies, and with the lifetime that is left."""
        age = int(time.time() - self.at)
        headers = tuple(pair for pair in self.response.headers if pair[0].lower() != "set-cookie")
        body = _EXPIRES_IN.sub(lambda n: b"%s%d" % (n[1], int(n[2]) - age), self.response.body)
        return replace(self.response, headers=headers, body=body)
