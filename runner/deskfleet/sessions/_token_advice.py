"""Signs that a page needs a real token, and the cure for each in words."""

import re
from dataclasses import dataclass
from typing import Literal

from deskfleet.sessions._token import Token


@dataclass(frozen=True)
class TokenAdvice:
    """Something that a placeholder may have broken. `str` gives the cause and the cure."""

    sign: Literal["origin", "place", "computed", "websocket"]
    token: Token
    origin: str
    place: str = ""
    """The field or header."""

    def __str__(self) -> str:
        name = _printable(self.token.stored_in or self.token.name or "token")
        cure = f"add `in_guest: [{name}]` to the login"
        place = _printable(self.place)
        match self.sign:
            case "origin":
                return (
                    f"the login's token was not sent to {self.origin}, where the login never used "
                    f"it. If it belongs there, have `signed_in` ask that origin, or {cure}"
                )
            case "place":
                seen = f"the page sent its token's placeholder in `{place}`"
            case "computed":
                seen = f"{self.origin} refused a `{place}` header that may be made from the token"
            case "websocket":
                seen = f"the page opened a WebSocket to {self.origin}, and may send its token there"
        return f"{seen}. If the page needs the real token, {cure}"


def _printable(name: str) -> str:
    return re.sub(r"[^ -~]", "?", name)[:200]
