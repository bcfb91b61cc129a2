"""Takes the real tokens out of a login's browser state, and keeps their stand-ins up to date."""

import re
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from deskfleet.sandbox.desktop import BrowserCookie, BrowserState, Database, OriginStorage
from deskfleet.sessions._tokens._places import cookie_name, edit_cookies
from deskfleet.sessions._tokens._set import TokenSet
from deskfleet.sessions._tokens._text import find_tokens, replacing, rewrite
from deskfleet.sessions._tokens._token import PLACEHOLDER, Token, expiry_of, grant_of

_EXPIRY_FIELD = re.compile(r'(?i)(exp[a-z_]{0,20}"\s*:\s*"?)(\d{13}|\d{10})(?!\d)')
_EXPIRY_VALUE = re.compile(r'^("?)(\d{13}|\d{10})(?="?$)')
_CLOCK_SLACK = 60
_MAX_TOKENS_IN_ENTRY = 4
"""With more it is a list of records, whose fields called `token` are no credentials."""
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
    entries = _entries_of(state)
    for entry, text in entries:
        _learn(tokens, entry, text, origins)
    places: dict[Token, list[_Entry]] = {token: [] for token in tokens}
    for entry, text in entries:
        for token in _tokens_in(text, list(places)):
            places[token].append(entry)
    for token, held_in in places.items():
        _note_places(token, held_in, in_guest)
    tokens.version += 1
    stand_ins = {token.id: token.for_guest for token in places}
    hide_real = replacing({v: t.for_guest for t in places if t.stored_in for v in t.values})
    update = partial(PLACEHOLDER.sub, lambda old: stand_ins.get(old["id"], old[0]))
    holding = {entry for held_in in places.values() for entry in held_in}

    def hide(entry: _Entry, text: str) -> str:
        return rewrite(text, lambda layer: update(hide_real(layer))) if entry in holding else text

    lasting = {(e.names[0], e.cookie.domain) for e in holding if e.cookie}
    return _without_expiry(_edit_state(state, hide), lasting)


def refresh_stored_tokens(state: BrowserState, tokens: TokenSet) -> BrowserState:
    """The state as the page would have left it, had it made the session's refreshes itself."""
    stale = {t: t.stored_as for t in tokens if t.stored_as and t.stored_as != t.for_guest}
    if not stale:
        return state
    real = {v: token.for_guest for token in stale if token.is_hidden for v in token.values}
    swap = replacing(real | {old: token.for_guest for token, old in stale.items()})
    expiring = sorted(stale, key=lambda token: token.kind)

    def update(entry: _Entry, text: str) -> str:
        if len(text) > _MAX_ENTRY:
            return swap(text)
        if "exp" in entry.names[-1].lower():
            text = _EXPIRY_VALUE.sub(partial(_postponed, expiring), text)
        held = [t for t in expiring if t.stored_in in entry.names or stale[t] in text]
        if held or entry.cookie:
            return rewrite(text, lambda t: _EXPIRY_FIELD.sub(partial(_postponed, held), swap(t)))
        return text

    return _edit_state(state, update)


def _without_expiry(state: BrowserState, names: Collection[tuple[str, str]]) -> BrowserState:
    """A cookie that holds a token must last while refreshes keep that token alive."""
    cookies = tuple(
        replace(cookie, expires=None)
        if (cookie_name(cookie.name), cookie.domain) in names
        else cookie
        for cookie in state.cookies
    )
    return replace(state, cookies=cookies)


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
    all_found = find_tokens(text, entry.names[-1], in_storage=True)
    is_data = len({found.value for found in all_found}) > _MAX_TOKENS_IN_ENTRY
    for found in [each for each in all_found if not (is_data and each.is_vague)]:
        if known := next((token for token in tokens if found.value in token.values), None):
            if not known.issuer:
                known.origins |= origins
        elif found.may_be_data and any(token.issuer and token.used_at for token in tokens):
            continue  # the session's token is known, so this is a cart's or a device's
        elif not any(token.id in found.value for token in tokens):
            grant, expires = grant_of(found.value, {}), expiry_of(found)
            tokens.add(Token(found.kind, found.name, (found.value,), grant, expires, None, origins))


def _tokens_in(text: str, tokens: Sequence[Token]) -> set[Token]:
    layers: list[str] = []

    def collect(layer: str) -> str:
        layers.append(layer)
        return layer

    if tokens:
        rewrite(text, collect)
    whole = "\n".join(layers)
    return {token for token in tokens if any(each in whole for each in (token.id, *token.values))}


def _note_places(token: Token, held_in: Sequence[_Entry], in_guest: Collection[str]) -> None:
    """Replaces what an earlier reading of the login's state has noted."""
    names = {token.name, *(name for entry in held_in for name in entry.names)}
    token.stored_in = held_in[0].names[0] if held_in else None
    token.cookies = frozenset(
        (entry.names[0], entry.cookie.domain, entry.cookie.secure)
        for entry in held_in
        if entry.cookie
    )
    if token.kind != "refresh":
        token.origins |= {entry.origin for entry in held_in if entry.origin}
    token.is_hidden = token.is_of_login and names.isdisjoint(in_guest)
    token.stored_as = token.for_guest if held_in else None
    token.stored_life = (time.time(), token.expires) if token.expires else None


def _entries_of(state: BrowserState) -> list[tuple[_Entry, str]]:
    entries = []

    def collect(entry: _Entry, text: str) -> str:
        entries.append((entry, text))
        return text

    _edit_state(state, collect)
    return entries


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
