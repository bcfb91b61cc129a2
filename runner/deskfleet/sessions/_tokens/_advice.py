"""Notes the signs that a page needs a real token, and words the cure."""

import re
from dataclasses import dataclass
from typing import Literal, get_args

from deskfleet.sessions._tokens import _places as places
from deskfleet.sessions._tokens._swap import Swap, has_placeholder, with_placeholders
from deskfleet.sessions._tokens._token import MARK, Token
from deskfleet.sessions._tokens._view import TokenView
from deskfleet_network.proxy import Request

_Kind = Literal["data", "origin", "place", "computed", "websocket"]
"""From the most telling to the least."""
_PROOF_HEADER = re.compile("signature|hmac|hash|digest|dpop|proof", re.IGNORECASE)
_MIN_PROOF_LENGTH = 16


@dataclass(frozen=True)
class _Sign:
    """Something that a placeholder may have broken. `str` gives the cause and the cure."""

    kind: _Kind
    token: Token
    origin: str
    place: str = ""
    """The field or header."""

    def __str__(self) -> str:
        name = _printable(self.token.stored_in or self.token.name or "token")
        cure = f'add `in_guest: ["{name}"]` to the login'
        place = _printable(self.place)
        match self.kind:
            case "origin":
                return (
                    f"the login's token was not sent to {self.origin}, where the login never used "
                    f"it. If it belongs there, have `signed_in` ask that origin, or {cure}"
                )
            case "data":
                seen = (
                    f"a request to {self.origin} had a token's placeholder among its data, which "
                    "the site might have saved, so it was not sent"
                )
            case "place":
                seen = f"the page sent its token's placeholder in `{place}`"
            case "computed":
                seen = f"{self.origin} refused a `{place}` header that may be made from the token"
            case "websocket":
                seen = f"the page opened a WebSocket to {self.origin}, and may send its token there"
        return f"{seen}. If the page needs the real token, {cure}"


class TokenAdvisor:
    """Keeps the first sign of each kind in one run."""

    def __init__(self, view: TokenView) -> None:
        self._view = view
        self._signs: dict[_Kind, _Sign] = {}

    def note_request(self, request: Request, swap: Swap) -> None:
        for token, name in swap.withheld:
            belongs = self._view.signing_in or swap.origin in token.origins
            self._note("place" if belongs else "origin", token, request, name)
        if request.websocket and not swap.carried:
            self._note("websocket", self._hidden_token(), request)

    def refusal(self, request: Request) -> str | None:
        """Why a request must not be sent, if its body would still have a placeholder."""
        if self._view.signing_in or MARK.encode() not in request.body:
            return None
        body = self._view.swap(request).request.body
        if not (token := next((t for t in self._view.all if t.id.encode() in body), None)):
            return None
        self._note("data", token, request)
        return str(_Sign("data", token, places.origin_of(request)))

    def note_refusal(self, request: Request) -> None:
        """A header that holds neither a token nor its placeholder may have been made from one."""
        for name, text in request.headers:
            is_proof = places.is_token_header(name) or _PROOF_HEADER.search(name)
            if not is_proof or len(text) < _MIN_PROOF_LENGTH:
                continue
            if not has_placeholder(with_placeholders(text, self._view.all)):
                self._note("computed", self._hidden_token(), request, name)

    def advice(self) -> str | None:
        return next((str(self._signs[k]) for k in get_args(_Kind) if k in self._signs), None)

    def _note(self, kind: _Kind, token: Token | None, request: Request, place: str = "") -> None:
        if token:
            self._signs.setdefault(kind, _Sign(kind, token, places.origin_of(request), place))

    def _hidden_token(self) -> Token | None:
        hidden = [token for token in self._view.all if token.is_hidden and token.kind != "refresh"]
        return min(hidden, key=lambda token: (not token.stored_in, token.kind), default=None)


def _printable(name: str) -> str:
    return re.sub(r'[^ -~]|["\\]', "?", name)[:200]
