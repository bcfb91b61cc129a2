"""The tokens that one run can use, and how a new one is added to them or succeeds one."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from deskfleet.sessions._tokens import _places as places
from deskfleet.sessions._tokens._set import TokenSet
from deskfleet.sessions._tokens._swap import Swap
from deskfleet.sessions._tokens._text import Found, Kind, claims_of, replacing, rewrite
from deskfleet.sessions._tokens._token import PLACEHOLDER, Token, expiry_of, grant_of
from deskfleet.util.urls import endpoint_of, format_origin
from deskfleet_network.proxy import Request

_REFRESHED_AT = {
    "https://identitytoolkit.googleapis.com": "https://securetoken.googleapis.com",
    "https://www.googleapis.com": "https://securetoken.googleapis.com",
}
"""Firebase gives a refresh token at one origin, and takes it at another."""
_SUBJECT_CLAIMS = {"sub", "user_id", "userId", "uid", "id", "username", "email"}


@dataclass
class SharedTokens:
    """What all the runs of a session have in common."""

    in_guest: frozenset[str]
    origins: frozenset[str]
    """Those that the manifest gives the login: of its start page, and of `signed_in`."""
    known: TokenSet = field(default_factory=TokenSet)
    learning: threading.Lock = field(default_factory=threading.Lock)


class TokenView:
    """The session's tokens, and those that are this run's alone. A login's are all shared."""

    def __init__(self, session: SharedTokens, *, signing_in: bool) -> None:
        self.session = session
        self.signing_in = signing_in
        self.shared = session.known
        self.own = self.shared if signing_in else TokenSet()
        self.page_had: dict[Token, int] = {}
        self.host_had: dict[Token, int] = {}
        """The latest generation of each token that the run's page, and its checks, have had."""

    @property
    def all(self) -> tuple[Token, ...]:
        return self.shared.tokens if self.signing_in else self.own.tokens + self.shared.tokens

    def swap(self, request: Request) -> Swap:
        return Swap(request, self.all, self.shared, self.signing_in)

    def concerns(self, request: Request) -> bool:
        """Whether its origin is one that may give or take the session's tokens."""
        origin = places.origin_of(request)
        if self.signing_in or origin in self.session.origins:
            return True
        return any(origin in token.origins for token in self.all)

    def hide(self, text: str) -> str:
        hidden = {v: t.placeholder for t in self.all if t.is_hidden for v in t.values}
        return rewrite(text, replacing(hidden)) if hidden else text

    def is_of_account(self, value: str) -> bool:
        """Whether it is a JWT with the subject of one of the session's."""
        grant = grant_of(value, {})
        names = grant.keys() & _SUBJECT_CLAIMS
        return bool(names) and any(
            all(token.grant.get(name) == grant[name] for name in names) for token in self.shared
        )

    def learn(
        self, request: Request, found: Sequence[Found], asked: Mapping[str, str], *, renews: bool
    ) -> list[Token]:
        """Takes the tokens of a response to a request, and returns those that were new.

        Each succeeds a known one if the request `renews` tokens, or if its claims are the same.
        """
        swap, learnt = self.swap(request), list[Token]()
        with self.session.learning:
            for each in found:
                if PLACEHOLDER.search(each.value) or any(t.has_value(each.value) for t in self.all):
                    continue
                grant = grant_of(each.value, {} if each.kind == "refresh" else asked)
                kinds = {other.kind for other in found if other.value == each.value}
                is_same = bool(grant.keys() & _SUBJECT_CLAIMS) and not self.signing_in
                may_succeed = renews or (is_same and each.kind != "refresh")
                token = self._predecessor(each, kinds, grant, swap) if may_succeed else None
                if token and token not in learnt:
                    token.renew(each)
                    (self.shared if token in self.shared else self.own).version += 1
                else:
                    token = self.add(each, grant, swap.origin)
                learnt.append(token)
        return learnt

    def add(self, found: Found, grant: dict[str, str], issuer: str | None) -> Token:
        origins = {issuer, _REFRESHED_AT.get(issuer or "")}
        if found.kind != "refresh":
            audience = claims_of(found.value).get("aud")
            origins |= origins_of(audience if isinstance(audience, list) else [audience])
            origins |= self.session.origins
        if self.signing_in:  # only its end shows which tokens `in_guest` names
            is_hidden = bool(issuer) and not self.session.in_guest
        else:
            alike = [token for token in self.shared if token.kind == found.kind]
            origins.update(*(token.origins for token in alike if token.issuer == issuer))
            is_hidden = all(token.is_hidden for token in alike if token.is_of_login)
        token = Token(found.kind, found.name, (found.value,), grant, expiry_of(found), issuer)
        token.origins, token.is_hidden = frozenset(filter(None, origins)), is_hidden
        self.own.add(token)
        return token

    def _predecessor(
        self, found: Found, kinds: set[Kind], grant: Mapping[str, str], swap: Swap
    ) -> Token | None:
        """A token for another account, scope or tenant replaces none of the session's."""
        sent = [*swap.carried, *(token for token, _ in swap.in_cookies)]
        if found.kind == "refresh":
            return next((token for token in sent if token.kind == "refresh"), None)
        is_sure = grant.keys() & _SUBJECT_CLAIMS or any(token in self.shared for token in sent)
        candidates = self.all if is_sure or not self.own.tokens else self.own.tokens
        alike = [
            token
            for token in candidates
            if token.kind in kinds and token.is_of_login
            if token.has_grant(grant) and swap.origin in token.origins
        ]

        def rank(token: Token) -> tuple[bool, ...]:
            is_own = token not in self.shared
            is_used = bool(token.used_at or token.stored_in)
            sent_own = any(each not in self.shared for each in sent)
            return is_own == sent_own, token in sent, is_used, token.name == found.name

        return max(alike, key=rank, default=None)


def origins_of(urls: Iterable[object]) -> frozenset[str]:
    origins = set()
    for url in urls:
        with suppress(ValueError):
            if isinstance(url, str) and (scheme := urlsplit(url).scheme) in ("http", "https"):
                origins.add(format_origin(scheme, *endpoint_of(url)))
    return frozenset(origins)
