"""Finds tokens in text, and edits text through the encodings that pages wrap tokens in."""

import base64
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Literal, NamedTuple
from urllib.parse import quote, unquote

Kind = Literal["access", "id", "refresh"]
Edit = Callable[[str], str]

JWT = re.compile(r"eyJ[\w-]+\.(eyJ[\w-]+)\.([\w-]{16,})", re.ASCII)
NOT_FOR_SIGNING_IN = re.compile(r"[cx]srf|forgery|captcha", re.IGNORECASE)

_KINDS: dict[str, Kind] = {
    "accesstoken": "access",
    "idtoken": "id",
    "refreshtoken": "refresh",
    **dict.fromkeys(("authtoken", "authenticationtoken", "bearertoken", "jwttoken"), "access"),
    **dict.fromkeys(("sessiontoken", "usertoken"), "access"),
}
"""By the end of a name, without its case and punctuation."""
_VAGUE_NAMES = ("token", "jwt", "bearer", "authorization")
_CREDENTIAL = re.compile(r"[\w.~+/=|:!*$-]{10,8192}", re.ASCII)
_NOT_RANDOM = re.compile(r"[A-Za-z][a-z_.-]*|[A-Z_]*|[\d:.TZ+-]*|\w+://.*")
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_URL_PART = re.compile(r"[\w.~%+!*'()-]{12,}", re.ASCII)
_BASE64 = re.compile(rf"{JWT.pattern}|(base64-)?([\w+/-]{{16,}}+=?=?)", re.ASCII)
"""A JWT is matched only so that it is left whole. Supabase writes the prefix."""
_MAX_LAYERS = 4


class Found(NamedTuple):
    """A token, and the name that it was found under."""

    value: str
    kind: Kind
    name: str
    lifetime: float | None = None

    @property
    def is_vague(self) -> bool:
        """Whether its name, such as `token`, might as well be that of a cart's or an upload's."""
        return not plain_name(self.name).endswith(tuple(_KINDS))

    @property
    def may_be_data(self) -> bool:
        return self.is_vague and not JWT.fullmatch(self.value)


def plain_name(name: str) -> str:
    return re.sub("[^a-z]", "", name.lower())


def looks_random(value: str) -> bool:
    """Whether it could be a token, and is no word, number, date or address."""
    return (
        bool(_CREDENTIAL.fullmatch(value)) and len(value) > 11 and not _NOT_RANDOM.fullmatch(value)
    )


def claims_of(value: str) -> dict[str, Any]:
    """A JWT's claims, unverified. Empty for any other token."""
    with suppress(ValueError, RecursionError):
        if jwt := JWT.fullmatch(value):
            return dict(json.loads(_from_base64(jwt[1])))
    return {}


def as_number(value: object) -> float | None:
    """Seconds, which some servers write as text."""
    is_number = re.fullmatch(r"[0-9]{1,11}(\.[0-9]+)?", str(value))
    return float(str(value)) if is_number else None


def find_tokens(data: object, name: str = "", *, in_storage: bool = False) -> list[Found]:
    """The tokens in JSON data, or in text that holds some, as their names give them away.

    In storage, a JWT counts under any name, and the `token` of a listed record does not.
    Access tokens come first.
    """
    with suppress(RecursionError):
        found = _walk(data, name, {}, in_storage, _MAX_LAYERS)
        return sorted(found, key=lambda each: each.kind)
    return []


def _walk(
    data: object, name: str, beside: Mapping[str, object], in_storage: bool, layers: int
) -> Iterator[Found]:
    if NOT_FOR_SIGNING_IN.search(name):
        return
    if isinstance(data, dict):
        for key, value in data.items():
            label = data.get("credentialType", key) if key == "secret" else key  # MSAL's cache
            if key == "token" and name in ("access", "refresh"):
                label = f"{name}.{key}"
            yield from _walk(value, str(label), data, in_storage, layers)
    elif isinstance(data, list):
        for index, value in enumerate(data):
            is_pair = index == 1 and len(data) == 2 and isinstance(data[0], str)
            found = _walk(value, data[0] if is_pair else "", {}, in_storage, layers)
            is_record = in_storage and isinstance(value, dict) and not is_pair
            yield from (each for each in found if not (is_record and each.may_be_data))
    elif isinstance(data, str):
        value = data.removeprefix("Bearer ")
        if layers and (inner := _decoded(value)) is not None:
            yield from _walk(inner, name, beside, in_storage, layers - 1)
        elif kind := _kind_of(name, value, in_storage):
            seconds = as_number(beside.get("expires_in", beside.get("expiresIn")))
            yield Found(value, kind, name[-60:], None if kind == "refresh" else seconds)


def _decoded(text: str) -> object:
    """What a text holds as JSON, in percent signs or as JSON in Base64. Otherwise None."""
    with suppress(ValueError):
        if text.lstrip().startswith(("{", "[", '"')) and "%22" not in text[:4]:
            return json.loads(text)
        if re.search("%[0-9A-Fa-f]{2}", text):
            return unquote(text, errors="strict")
        if text.startswith("base64-"):
            return _from_base64(text.removeprefix("base64-"))
    return None


def _kind_of(name: str, value: str, in_storage: bool) -> Kind | None:
    if not _CREDENTIAL.fullmatch(value):
        return None
    plain, is_jwt = plain_name(name), bool(JWT.fullmatch(value))
    if kind := next((kind for end, kind in _KINDS.items() if plain.endswith(end)), None):
        return kind if kind == "refresh" or looks_random(value) else None
    if is_jwt and (in_storage or plain in ("", "access", "refresh")):
        return "refresh" if "refresh" in plain else "access"
    return "access" if plain in _VAGUE_NAMES and looks_random(value) else None


def rewrite(text: str, edit: Edit, layers: int = _MAX_LAYERS) -> str:
    """Applies `edit` to a text, and to whatever it holds in JSON strings, percent signs or Base64.

    Only a part that the edit has changed is encoded again.
    """
    if layers:
        inner = partial(rewrite, edit=edit, layers=layers - 1)
        if "\\" in text:
            text = _JSON_STRING.sub(partial(_in_json_string, inner), text)
        if "%" in text:
            text = _URL_PART.sub(partial(_in_url_part, inner), text)
        text = _BASE64.sub(partial(_in_base64, inner), text)
    return edit(text)


def replacing(replacements: Mapping[str, str]) -> Edit:
    """An edit that replaces these texts, the longest first."""
    pairs = sorted(replacements.items(), key=lambda pair: -len(pair[0]))

    def edit(text: str) -> str:
        for old, new in pairs:
            text = text.replace(old, new)
        return text

    return edit


def _in_json_string(edit: Edit, found: re.Match[str]) -> str:
    with suppress(ValueError):
        if "\\" in found[0] and (new := edit(old := json.loads(found[0]))) != old:
            return json.dumps(new)
    return found[0]


def _in_url_part(edit: Edit, found: re.Match[str]) -> str:
    with suppress(ValueError):
        if "%" in found[0] and (new := edit(old := unquote(found[0], errors="strict"))) != old:
            return quote(new, safe="!*'()")
    return found[0]


def _in_base64(edit: Edit, found: re.Match[str]) -> str:
    prefix, encoded = found[3] or "", found[4]
    with suppress(ValueError):
        if encoded and (new := edit(old := _from_base64(encoded))) != old:
            is_padded = encoded.endswith("=") or not (prefix or len(encoded) % 4)
            is_for_urls = prefix or "-" in encoded or "_" in encoded or not is_padded
            text = base64.b64encode(new.encode(), b"-_" if is_for_urls else None).decode()
            return prefix + (text if is_padded else text.rstrip("="))
    return found[0]


def _from_base64(text: str) -> str:
    """Either alphabet, padded or not. Raises ValueError unless it holds UTF-8."""
    return base64.urlsafe_b64decode(text + "==").decode()
