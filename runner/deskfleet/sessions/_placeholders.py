"""The placeholders that a guest gets in the place of a session's cookies."""

import hmac
import re
import secrets
from collections.abc import Sequence

from deskfleet.http import matches_glob
from deskfleet.http.cookie_jar import Cookie, CookieKey

ECHO_PLACEHOLDER = re.compile("deskfleetecho[0-9a-f]{20}")
_WITH_SERIAL = re.compile("(deskfleetcookie[0-9a-f]{20})[0-9a-f]{8}")


class Placeholders:
    """Names a cookie's placeholders, which stay the same when its value changes.

    They cannot be guessed, since one may serve as a CSRF token.
    """

    def __init__(self, salt: bytes, in_guest: Sequence[str]) -> None:
        self.salt = salt
        self._in_guest = in_guest

    def stays_on_host(self, cookie: Cookie) -> bool:
        return cookie.http_only and not matches_glob(cookie.name, self._in_guest)

    def for_cookie(self, key: CookieKey, *, is_offer: bool = False) -> str:
        """The value of the browser's cookie. An offer's has a serial, to show if it was taken."""
        serial = secrets.token_hex(4) if is_offer else ""
        return f"deskfleetcookie{self._digest(key, -1)}{serial}"

    def for_echo(self, key: CookieKey, part: int) -> str:
        """What a page shows for one part or spelling of the cookie's value.

        It differs from the cookie's own, so a guest knows it only if the site gave the value out.
        """
        return "deskfleetecho" + self._digest(key, part)

    def _digest(self, key: CookieKey, part: int) -> str:
        return hmac.digest(self.salt, ascii((*key, part)).encode(), "sha256").hex()[:20]


def without_serial(value: str) -> str:
    return found[1] if (found := _WITH_SERIAL.fullmatch(value)) else value
