"""Tells a cookie that is a credential from one that holds data, by its name and its value.

Every HttpOnly cookie stays on the host, whatever it holds. This decides only which values are
searched for in pages and logs, where replacing `en` or an order's number would corrupt the data.
"""

import re
from urllib.parse import unquote

from deskfleet.http.cookie_jar import Cookie
from deskfleet.secrets import is_guessable

_SESSION_NAME = re.compile(
    r"(?<!as)sess|sid(?!e)|auth(?!or(?!i[sz]))|token|jwt|login|remember|refresh|identity|secret"
)
"""Not `assessment`, `sidebar` or `author`."""
_CSRF_NAME = re.compile(r"[cx]srf|forgery|verification.?token|authenticity")
_RENEWAL_NAME = re.compile("refresh|remember")
_DATA_NAME = re.compile(
    r"(?:current|active|selected|last)?(?:tenant|org|organi[sz]ation|company|workspace|project|team)"
    r"(?:uuid|guid|id)?"
)
"""Sites put these ids in their links."""
_ID_NAME = re.compile("(?:[_.-]id|[a-z]Id)$")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_WORD_OR_NUMBER = re.compile(
    r"(?:[a-z]{1,15}|[A-Z]{1,15}|(?:[A-Z][a-z]{2,})*[A-Z][a-z]+[A-Z]{0,3})?[0-9]{0,14}"
    r"|[0-9]{2}[TZ][0-9]{0,2}"
)
_PROSE_OR_ADDRESS = re.compile("[@ ]|^/")
_URL = re.compile(r"https?://|/[a-z]{3,}[/?].*-")
"""Where to go after signing in, say. Base64 may start with a slash, but then has no hyphen."""
_OPAQUE_ID = re.compile(r"(?!eyJ|.{32,}--.{20})[\w+/=-]{1,128}|s:[\w-]+\.[\w+/]+", re.ASCII)
"""Rails parts its data with `--`. The last form is Express's, which signs its ids."""
_JWT_STARTS = ("eyJhbGci", "eyJ0eXAi", "eyJraWQi")
"""The Base64 of a header that starts with `alg`, `typ` or `kid`."""
_SIGNED_DATA = re.compile(
    r".+[:.|](?P<signature>[0-9a-f]{40}|[0-9a-f]{64}|[0-9a-f]{128}|[\w+/-]{27}|[\w+/-]{43})=?",
    re.ASCII,
)
"""The lengths are those of SHA-1, SHA-256 and SHA-512, in hex or in Base64."""
_SESSION_ID_NAME = re.compile("sess|sid|[cx]srf")
_MIN_RANDOM_LENGTH = 12
_MIN_PART_LENGTH = 16
_MAX_TEXTS = 4


def plain_value(cookie: Cookie) -> str:
    """The value as the application reads it: without quotes or percent-escapes."""
    value = cookie.value
    is_quoted = len(value) > 1 and value[0] == value[-1] == '"'
    return unquote(value[1:-1] if is_quoted else value, "latin-1")


def bare_name(name: str) -> str:
    """A cookie's or field's name without its case, prefix and punctuation."""
    return re.sub(r"^__(?:host|secure)-|[^a-z0-9]", "", name.lower())


def is_csrf_name(name: str) -> bool:
    return bool(_CSRF_NAME.search(name.lower()))


def has_session_name(cookie: Cookie) -> bool:
    """Whether it is named like a session, or like the CSRF token that goes with one."""
    return bool(_SESSION_NAME.search(cookie.name.lower())) or is_csrf_name(cookie.name)


def renews_session(cookie: Cookie) -> bool:
    """Whether it is named like a token that is spent to get a new session."""
    return bool(_RENEWAL_NAME.search(cookie.name.lower()))


def is_uuid(cookie: Cookie) -> bool:
    return bool(_UUID.fullmatch(plain_value(cookie)))


def may_name_record(cookie: Cookie) -> bool:
    """Whether it looks like the id of a cart or of the last order, and not like a session."""
    return not has_session_name(cookie) and (is_uuid(cookie) or bool(_ID_NAME.search(cookie.name)))


def signed_data(cookie: Cookie) -> str:
    """Its longest part, which leaves out the date and the signature that Flask and Django add."""
    return max(re.split("[.:]", plain_value(cookie)), key=len)


def is_opaque_id(cookie: Cookie) -> bool:
    """Whether it only names a session on the server, and so cannot carry a task's state."""
    return bool(_OPAQUE_ID.fullmatch(plain_value(cookie)))


def may_carry_state(cookie: Cookie) -> bool:
    """Whether it may be a whole session, as Flask's and Rails' are, rather than an id or a JWT."""
    is_token = (
        is_opaque_id(cookie) or renews_session(cookie) or cookie.value.startswith(_JWT_STARTS)
    )
    return "sess" in cookie.name.lower() and not is_token


def is_secret(cookie: Cookie) -> bool:
    """Whether its value is one that a page would hold only by echoing the cookie."""
    value = plain_value(cookie)
    if value in cookie.name or _DATA_NAME.fullmatch(bare_name(cookie.name)):
        return False
    if _URL.match(value):
        return False
    if not has_session_name(cookie):
        return not cookie.was_in_request and len(value) >= _MIN_RANDOM_LENGTH and _is_random(value)
    is_data = cookie.was_in_request or _PROSE_OR_ADDRESS.search(value)
    return not is_guessable(value) and (_is_random(value) or not is_data)


def may_be_credential(cookie: Cookie) -> bool:
    """Whether being signed in may depend on it. It does not on `auto_refresh=30`."""
    is_setting = cookie.value.isdigit() or cookie.value.isalpha()
    return is_secret(cookie) or (has_session_name(cookie) and not is_setting)


def secret_texts(cookie: Cookie) -> list[str]:
    """Its value, and then each long random part of it, such as the key in `admin:1:KEY`.

    A part with no punctuation is found however a page escapes the rest. The first parts of a JSON
    Web Token are left out, since other tokens have the same ones. So is the data before a
    signature, such as the user's id in Flask-Login's `remember_token`, which forms hold too.
    """
    value = secret = plain_value(cookie)
    signed = _SIGNED_DATA.fullmatch(value)
    if signed and not _SESSION_ID_NAME.search(cookie.name.lower()):
        secret = signed["signature"] if _is_random(signed["signature"]) else value
    parts = [part for part in re.split(r"[:.|!]", secret) if not part.startswith("eyJ")]
    runs = re.findall("[A-Za-z0-9]+", " ".join(parts))
    found = [each for each in (*parts, *runs) if len(each) >= _MIN_PART_LENGTH and _is_random(each)]
    return list(dict.fromkeys([value, *found]))[:_MAX_TEXTS]


def _is_random(value: str) -> bool:
    runs = re.findall("[A-Za-z0-9]+", value)
    return bool(_UUID.search(value)) or not all(map(_WORD_OR_NUMBER.fullmatch, runs))
