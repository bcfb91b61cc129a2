"""Finds the secrets' places and the user's name in a sign-in, and ways to tell that it holds."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from pydantic import JsonValue

from deskfleet.checks import contains_word
from deskfleet.draft._addresses import url_pattern
from deskfleet.draft._options import DraftOptions
from deskfleet.draft._replay import Http, Replayer, names_a_column
from deskfleet.draft._traffic import Exchange
from deskfleet.draft._words import is_credential, is_site_id, last_name
from deskfleet.http import UrlPattern
from deskfleet.manifest.writing import literal
from deskfleet.secrets import Vault
from deskfleet_network.proxy import RequestRefused

_FIELDS = {
    "password": re.compile("pass(?!key)|pwd|^pw$|^pin$|kennwort|secret|credential", re.IGNORECASE),
    "code": re.compile("otp|mfa|2fa|^code|code$|^token$", re.IGNORECASE),
}
_USER_FIELD = re.compile("user|login|e.?mail|account|identifier|^name$", re.IGNORECASE)
_SIGN_OUT_LINKS = [
    f"{tag}[{attribute}*={word} i]"
    for word in ("logout", "log_out", "signout", "sign_out", "sign-out", "logoff")
    for tag, attribute in (("a", "href"), ("form", "action"))
]
_NO_VALUE = ("", "null", "true", "false", "{}", "[]", "on")
_MIN_COOKIE_LENGTH = 12


@dataclass(frozen=True)
class Place:
    """Where a secret is sent."""

    url: str
    field: str


@dataclass
class DraftedLogin:
    """What a watched sign-in showed."""

    places: dict[str, Place] = field(default_factory=dict)
    """By the secret's name."""
    user: str | None = None
    typed: dict[str, str] = field(default_factory=dict, repr=False)
    """The values that a person typed, by the secret's name."""


class SecretPlacer:
    """Gives each of a model's secrets its one place: the first fitting field that it is sent in.

    That is a field that is named like the secret, in a POST to the sign-in page's own origin. The
    model cannot choose another, since the user's options alone widen either.
    """

    def __init__(self, options: DraftOptions) -> None:
        self.places: dict[str, Place] = {}
        self.refusal: str | None = None
        """Why a request with a placeholder was not sent."""
        self._options = options
        origin = UrlPattern.parse(options.login_url or options.url).origin
        self._allowed = options.password_url or f"{origin}/*"

    def __call__(self, exchange: Exchange, vault: Vault) -> None:
        for secret in vault.secrets.keys() - self.places.keys():
            fields = exchange.parsed.fields
            names = [name for name, text in fields if vault.placeholders.is_in(secret, text)]
            if not names:
                continue
            url, fitting = url_pattern(exchange), [n for n in names if self._fits(secret, n)]
            if not UrlPattern.parse(self._allowed).matches(exchange.request):
                self.refusal = f"it would have gone to {url}. If that is right, pass --password-url"
            elif not fitting or exchange.request.method != "POST":
                self.refusal = (
                    f"it would have gone in the field `{names[0]}` of a {exchange.request.method}. "
                    "If that is a POST's field for the password, name it with --password-field"
                )
            else:
                self.places[secret] = Place(url, fitting[0])
                vault.set_place(secret, url, fitting[0])
                continue
            raise RequestRefused(f"the secret `{secret}` was not sent, since {self.refusal}")

    def _fits(self, secret: str, name: str) -> bool:
        if secret == "password" and self._options.password_field:
            return name == self._options.password_field
        return bool(_FIELDS[secret].search(last_name(name)))


def may_sign_in(exchange: Exchange) -> bool:
    """Whether it posts something, has credentials, or is sent on with a cookie, as a link is."""
    response = exchange.response
    is_link = response and 300 <= response.status < 400 and response.header("Set-Cookie")
    return bool(
        exchange.parsed.unsafe_methods or exchange.request.header("Authorization") or is_link
    )


def read_sign_in(
    exchanges: Sequence[Exchange], entered: Collection[str], options: DraftOptions
) -> DraftedLogin:
    """The secrets that a person sent, each in the last field of its kind, and their name.

    `entered` is what they put into the fields that show their text.
    """
    login = DraftedLogin(user=options.user)
    posts = [each for each in exchanges if each.parsed.method == "POST"]
    for exchange in posts:
        for name, text in exchange.parsed.fields:
            is_code = _FIELDS["code"].search(last_name(name)) and re.fullmatch(r"[\d ]{4,10}", text)
            is_password = name == options.password_field or (
                _FIELDS["password"].search(last_name(name)) and text not in _NO_VALUE
            )
            if is_code or is_password:
                secret = "code" if is_code else "password"
                login.places[secret] = Place(url_pattern(exchange), name)
                login.typed[secret] = text
    if (place := login.places.get("password")) and not login.user:
        last = max(n for n, each in enumerate(posts) if each.parsed.values(place.field))
        _find_user(login, posts[last::-1], entered)
    return login


def _find_user(login: DraftedLogin, posts: Sequence[Exchange], entered: Collection[str]) -> None:
    """The user's name is in a field that is named so, or else is a text that was entered."""
    fields = [
        (exchange, name, text)
        for exchange in posts
        for name, text in exchange.parsed.fields
        if text not in _NO_VALUE and not (text.isdecimal() and name == "id")
        if name not in exchange.parsed.call_name and not is_credential(name, text)
        if not any(pattern.search(last_name(name)) for pattern in _FIELDS.values())
    ]
    named = [each for each in fields if _USER_FIELD.search(last_name(each[1]))]
    unnamed = [each for each in fields if each[2] in entered]
    for exchange, name, text in (named or unnamed)[:1]:
        if any(secret in text for secret in login.typed.values()):
            login.places["user"], login.typed["user"] = Place(url_pattern(exchange), name), text
        else:
            login.user = text


def session_values(exchanges: Sequence[Exchange]) -> set[str]:
    """The cookies and credentials that the browser sent, but for those too short to be any."""
    values = set()
    for request in (each.request for each in exchanges):
        values.update(re.findall(r'=\s*"?([^;"]+)', request.header("Cookie") or ""))
        values.update((request.header("Authorization") or "").split()[-1:])
    return {each for each in values if len(each) >= _MIN_COOKIE_LENGTH}


def signed_in_candidates(
    exchanges: Sequence[Exchange], user: str | None, replayer: Replayer
) -> list[tuple[Http, bool]]:
    """Checks that may need the session, the best first, and whether each names the user."""
    ranked: list[tuple[int, Http]] = []
    for exchange in exchanges:
        for request in replayer.requests(exchange):
            path = str(request["url"]).partition("?")[0].split("/")[3:]
            if not (names_a_column(request) or any(map(is_site_id, path))):
                ranked += [(rank, request | each) for rank, each in _signs(exchange, user)]
    ranked.sort(key=lambda each: (each[0], len(json.dumps(each[1]))))
    distinct = {json.dumps(http): (http, rank == 0) for rank, http in ranked}
    return list(distinct.values())


def _signs(exchange: Exchange, user: str | None) -> Iterator[tuple[int, Http]]:
    """What an answer has that one for the signed-out may lack. A lower rank is better."""
    page = exchange.page
    if page.is_login_page:
        return
    if page.is_html:
        if user and contains_word(page.text, user):
            yield 0, {"contains": literal(user)}
        for selector in filter(page.elements, _SIGN_OUT_LINKS):
            yield 1, {"selector": selector}
        yield 3, {}
        return
    with suppress(ValueError, RecursionError):
        answer = json.loads(page.source)
        if user and (named := _path_to(answer, user)):
            yield 0, {"json": named}
        is_rpc = isinstance(answer, dict) and "result" in answer
        yield 2, {"contains": '"result"'} if is_rpc else {}


def _path_to(value: JsonValue, text: str) -> JsonValue:
    """The least that a JSON value must hold to have the text where it has it now."""
    if isinstance(value, dict):
        for name, item in value.items():
            if inner := _path_to(item, text):
                return {literal(name): inner}
    if isinstance(value, list) and len(value) == 1 and (inner := _path_to(value[0], text)):
        return [inner]
    return literal(text) if value == text else None
