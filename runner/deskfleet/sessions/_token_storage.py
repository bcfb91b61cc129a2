"""Takes the real tokens out of a login's browser state, and keeps their stand-ins up to date."""

import re
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from deskfleet.sandbox.desktop import BrowserCookie, BrowserState, Database, OriginStorage
from deskfleet.sessions._token import MARK, PLACEHOLDER, Token, expiry_of, grant_of
from deskfleet.sessions._token_places import cookie_name, edit_cookies
from deskfleet.sessions._token_set import TokenSet
from deskfleet.sessions._token_text import find_tokens, replacing, rewrite

_EXPIRY_FIELD = re.compile(r'(?i)(exp[a-z_]{0,20}"\s*:\s*"?)(\d{13}|\d{10})(?!\d)')
_EXPIRY_VALUE = re.compile(r'^("?)(\d{13}|\d{10})(?="?$)')
_CLOCK_SLACK = 60
_MAX_ENTRY = 256 << 10
"""In a larger entry, which is a cache, encodings are not undone on the way to each task."""


@dataclass(frozen=True)
class _Entry:
    """Where a text is kept: under a storage key, in an object store, or in a readable cookie."""

    names: tuple[str, ...]
    """Those by which `in_guest` may name it."""
    origin: str | None = None
    cookie: BrowserCookie | None = None


_EditEntry = Callable[[_Entry, str], str]


def hide_stored_tokens(
    state: BrowserState, tokens: TokenSet, in_guest: Collection[str], origins: frozenset[str]
) -> BrowserState:
    """Learns the tokens in a state, and replaces each but those that `in_guest` names."""
    entries: list[tuple[_Entry, str]] = []

    def collect(entry: _Entry, text: str) -> str:
        entries.append((entry, text))
        return text

    _edit_state(state, collect)
    for token in tokens:  # a login's state may be read more than once
        token.stored_in, token.cookies = None, frozenset()
    for entry, text in entries:
        _learn(tokens, entry, text, origins)
    needed = {token for token in tokens if token.name in in_guest}
    for entry, text in entries:
        for token in _tokens_in(text, tokens):
            _note_place(token, entry)
            if any(name in in_guest for name in entry.names):
                needed.add(token)
    for token in tokens:
        token.is_hidden = token.is_of_login and token not in needed
        token.stored_as = token.for_guest if token.stored_in else None
        token.stored_life = (time.time(), token.expires) if token.expires else None
    tokens.version += 1
    replace_real = replacing({v: t.for_guest for t in tokens if t.stored_in for v in t.values})
    by_id = {token.id: token.for_guest for token in tokens}

    def hide(text: str) -> str:
        text = replace_real(text)
        return (
            PLACEHOLDER.sub(lambda old: by_id.get(old["id"], old[0]), text)
            if MARK in text
            else text
        )

    return _edit_state(state, lambda entry, text: rewrite(text, hide))


def refresh_stored_tokens(state: BrowserState, tokens: TokenSet) -> BrowserState:
    """The state as the page would have left it, had it made the session's refreshes itself."""
    stale = [t for t in tokens if t.stored_as and t.stored_as != t.for_guest]
    if not stale:
        return state
    swap = replacing({token.stored_as: token.for_guest for token in stale if token.stored_as})
    expiring = sorted(stale, key=lambda token: token.kind)

    def update(entry: _Entry, text: str) -> str:
        if len(text) > _MAX_ENTRY:
            return swap(text)
        if "exp" in entry.names[-1].lower():
            text = _EXPIRY_VALUE.sub(partial(_postponed, expiring), text)
        if held := [
            token
            for token in expiring
            if token.stored_in in entry.names or str(token.stored_as) in text
        ]:
            return rewrite(text, lambda t: _EXPIRY_FIELD.sub(partial(_postponed, held), swap(t)))
        return rewrite(text, swap) if entry.cookie else text

    return _edit_state(state, update)


def _postponed(tokens: Sequence[Token], found: re.Match[str]) -> str:
    """Moves a time of expiry, in seconds or milliseconds, by as much as its token's has moved."""
    unit = 1000 if len(found[2]) > 10 else 1
    for token in tokens:
        if token.stored_life and token.expires:
            start, end = sorted(token.stored_life)
            if start - _CLOCK_SLACK <= int(found[2]) / unit <= end + _CLOCK_SLACK:
                moved = (token.expires - token.stored_life[1]) * unit
                return f"{found[1]}{int(found[2]) + int(moved)}"
    return found[0]


def _learn(tokens: TokenSet, entry: _Entry, text: str, origins: frozenset[str]) -> None:
    """Adds the tokens that no response or request has shown."""
    for found in find_tokens(text, entry.names[-1], any_jwt=True):
        if known := next((token for token in tokens if found.value in token.values), None):
            if not known.issuer:
                known.origins |= origins
        elif not any(token.id in found.value for token in tokens):
            grant, expires = grant_of(found.value, {}), expiry_of(found)
            tokens.add(Token(found.kind, found.name, (found.value,), grant, expires, None, origins))


def _tokens_in(text: str, tokens: TokenSet) -> set[Token]:
    held: set[Token] = set()

    def look(layer: str) -> str:
        held.update(t for t in tokens if any(each in layer for each in (t.id, *t.values)))
        return layer

    if tokens.tokens:
        rewrite(text, look)
    return held


def _note_place(token: Token, entry: _Entry) -> None:
    token.stored_in = token.stored_in or entry.names[0]
    if entry.origin and token.kind != "refresh":
        token.origins |= {entry.origin}
    if cookie := entry.cookie:
        token.cookies |= {(entry.names[0], cookie.domain, cookie.secure)}


def _edit_state(state: BrowserState, edit: _EditEntry) -> BrowserState:
    readable = [cookie for cookie in state.cookies if not cookie.http_only]

    def edit_cookie(positions: Sequence[int], value: str) -> str:
        cookie = readable[positions[0]]
        return edit(_Entry((cookie_name(cookie.name), cookie.name), cookie=cookie), value)

    scoped = [(f"{c.domain} {c.path} {c.name}", c.value) for c in readable]
    values = iter(edit_cookies(scoped, edit_cookie))
    cookies = tuple(c if c.http_only else replace(c, value=next(values)) for c in state.cookies)
    origins = tuple(_edit_origin(storage, edit) for storage in state.origins)
    return replace(state, cookies=cookies, origins=origins)


def _edit_origin(storage: OriginStorage, edit: _EditEntry) -> OriginStorage:
    def items(area: dict[str, str]) -> dict[str, str]:
        return {key: edit(_Entry((key,), storage.origin), text) for key, text in area.items()}

    def stores(database: Database) -> Database:
        edited = (
            replace(s, records=edit(_Entry((database.name, s.name), storage.origin), s.records))
            for s in database.stores
        )
        return replace(database, stores=tuple(edited))

    databases = tuple(map(stores, storage.databases))
    return OriginStorage(storage.origin, items(storage.local), items(storage.session), databases)
