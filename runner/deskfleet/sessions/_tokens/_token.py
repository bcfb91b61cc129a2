"""A bearer token, and the placeholder that a guest holds in its place."""

import re
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from deskfleet.secrets._encodings import encoded_forms
from deskfleet.sessions._tokens._text import JWT, Found, Kind, as_number, claims_of

MARK = "dftoken"
PLACEHOLDER = re.compile(
    rf"(?:(?<![\w-])eyJ[\w-]+\.[\w-]+\.)?{MARK}(?P<id>[0-9a-f]{{16}})[0-9a-f]{{5}}", re.ASCII
)

_GRANT_CLAIMS = (
    *("iss", "sub", "aud", "scope", "scp", "user_id", "userId", "uid", "id", "username", "email"),
    *("tid", "tenant", "tenant_id", "tenantId", "org", "org_id", "company", "company_id"),
    *("typ", "type", "token_type", "token_use", "purpose", "azp", "client_id"),
)
_REMEMBERED_VALUES, _REMEMBERED_IN_GUESTS = 3, 64
"""A guest that has real values may hold on to one while other runs refresh it many times."""


@dataclass(eq=False)
class Token:
    """One token through all of its refreshes. Each of its placeholders stands for its latest value.

    Its collections are replaced and never changed, since the proxy's threads learn tokens too.
    """

    kind: Kind
    name: str
    """The field or header that it was first seen in."""
    values: tuple[str, ...] = field(repr=False)
    """Its last few values, the latest first."""
    grant: dict[str, str] = field(default_factory=dict, repr=False)
    """Whose it is and what it allows, as far as that is known."""
    expires: float | None = None
    issuer: str | None = None
    """The origin whose response held it. None if it was first seen in a request or in storage."""
    origins: frozenset[str] = frozenset()
    """Where its real value may go."""
    used_at: frozenset[str] = frozenset()
    """Where the login's page has sent it in a header."""
    cookies: frozenset[tuple[str, str, bool]] = frozenset()
    """The name, domain and `Secure` flag of each readable cookie that holds it."""
    is_hidden: bool = True
    """Otherwise guests have its real value."""
    stored_in: str | None = None
    """The storage key, database or cookie in which the login left it."""
    stored_as: str | None = field(default=None, repr=False)
    """What stands for it there."""
    stored_life: tuple[float, float] | None = None
    """When the login ended, and when the value of that time would expire."""
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    generation: int = 0
    """How often it has been refreshed."""

    def __post_init__(self) -> None:
        self._forms: tuple[object, dict[bytes, bytes]] = None, {}

    @property
    def value(self) -> str:
        return self.values[0]

    @property
    def is_of_login(self) -> bool:
        """Otherwise it was only seen in a header, and may be a key of the application's own."""
        return bool(self.issuer or self.stored_in)

    @property
    def marker(self) -> str:
        """Names the token and its generation. It is valid Base64, as a JWT's signature must be."""
        return f"{MARK}{self.id}{self.generation % 16**5:05x}"

    @property
    def placeholder(self) -> str:
        """For a JWT, its own header and claims with the marker for a signature."""
        return self.value.removesuffix(secret_part(self.value)) + self.marker

    @property
    def for_guest(self) -> str:
        return self.placeholder if self.is_hidden else self.value

    def forms(self) -> dict[bytes, bytes]:
        """Each way in which a site may echo one of its values, with the replacement."""
        marker, values = self.marker, self.values
        if self._forms[0] != (marker, values):
            forms = (encoded_forms(secret_part(value), marker) for value in values)
            self._forms = (marker, values), {k: v for each in forms for k, v in each.items()}
        return self._forms[1]

    def has_value(self, value: str) -> bool:
        return value in self.values or (not self.is_hidden and value == self.stored_as)

    def has_grant(self, grant: Mapping[str, str]) -> bool:
        """A scope that only one side states is taken to be the same, as OAuth allows."""
        names = self.grant.keys() | grant.keys()
        if not ("scope" in self.grant and "scope" in grant):
            names -= {"scope"}
        return all(self.grant.get(name) == grant.get(name) for name in names)

    def renew(self, found: Found) -> None:
        count = _REMEMBERED_VALUES if self.is_hidden else _REMEMBERED_IN_GUESTS
        self.values = (found.value, *self.values)[:count]
        self.expires = expiry_of(found)
        self.generation += 1


def secret_part(value: str) -> str:
    """What must not be seen of a token: a JWT's signature, or all of any other."""
    return jwt[2] if (jwt := JWT.fullmatch(value)) else value


def expiry_of(found: Found) -> float | None:
    stated = as_number(claims_of(found.value).get("exp"))
    return stated or (None if found.lifetime is None else time.time() + found.lifetime)


def grant_of(value: str, asked: Mapping[str, str]) -> dict[str, str]:
    """A JWT's subject, audience and scope. For any other token, what was `asked` for."""
    claims = claims_of(value)
    stated = {name: claims[name] for name in _GRANT_CLAIMS if name in claims} or asked
    words = {n: v if isinstance(v, list) else str(v).split() for n, v in stated.items()}
    return {name: " ".join(sorted(map(str, each))) for name, each in words.items()}
