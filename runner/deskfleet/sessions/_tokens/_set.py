"""The tokens of a session or of one run, and what is known of how its pages use them."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from pydantic import JsonValue, TypeAdapter

from deskfleet.sessions._tokens._token import Token
from deskfleet_network.proxy import Headers, Request

_MAX_TOKENS, _MAX_PLACES = 64, 256
_ADDING = threading.Lock()


@dataclass(frozen=True, repr=False)
class SavedRequest:
    """A guest's request, as the host can send it later with the cookies of that time."""

    method: str
    scheme: Literal["http", "https"]
    host: str
    port: int
    target: str
    headers: Headers
    body: str

    @staticmethod
    def of(request: Request) -> "SavedRequest":
        headers = tuple(pair for pair in request.headers if pair[0].lower() != "cookie")
        body = request.body.decode("latin-1")
        where = request.scheme, request.host, request.port, request.target
        return SavedRequest(request.method, *where, headers, body)

    @property
    def request(self) -> Request:
        where = self.scheme, self.host, self.port, self.target
        return Request(self.method, *where, self.headers, self.body.encode("latin-1"))


@dataclass
class TokenSet:
    """Bounded, since a guest decides what is added. Collections are replaced, never changed."""

    tokens: tuple[Token, ...] = ()
    """The latest first."""
    headers: dict[str, dict[str, str]] = field(default_factory=dict, repr=False)
    """By origin and lower-case name, the headers that carry a token, with its placeholder."""
    fields: frozenset[tuple[str, str]] = frozenset()
    """The origin and name of each field or header in which the login's page sent a token."""
    endpoints: frozenset[str] = frozenset()
    """The addresses, without a query, that have answered the login's page with a token."""
    refresh: SavedRequest | None = None
    """A request that refreshes the tokens, with placeholders and without cookies."""
    version: int = 0
    """Changes whenever a token's value, or whether it is hidden, does."""

    def __iter__(self) -> Iterator[Token]:
        return iter(self.tokens)

    def dump(self) -> JsonValue:
        value: JsonValue = _adapter().dump_python(self, mode="json")
        return value

    @staticmethod
    def load(value: JsonValue) -> "TokenSet":
        """Raises ValueError, which quotes nothing."""
        try:
            return _adapter().validate_python(value)
        except ValueError:
            raise ValueError("its tokens are malformed") from None

    def add(self, token: Token) -> None:
        """When it is full, the oldest goes, and first of those that no response gave."""
        with _ADDING:
            older = list(self.tokens)
            if len(older) >= _MAX_TOKENS:
                older.remove(min(reversed(older), key=lambda each: each.is_of_login))
            self.tokens = (token, *older)
            self.version += 1

    def add_header(self, origin: str, name: str, text: str) -> None:
        known = self.headers.get(origin, {})
        if known.get(name.lower()) != text and sum(map(len, self.headers.values())) < _MAX_PLACES:
            self.headers = {**self.headers, origin: {**known, name.lower(): text}}

    def add_field(self, origin: str, name: str) -> None:
        if len(self.fields) < _MAX_PLACES:
            self.fields |= {(origin, name)}

    def add_endpoint(self, endpoint: str) -> None:
        if len(self.endpoints) < _MAX_PLACES:
            self.endpoints |= {endpoint}


@cache
def _adapter() -> TypeAdapter[TokenSet]:
    return TypeAdapter(TokenSet)
