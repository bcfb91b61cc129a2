"""The headers that a login signed in with: Basic credentials, or a secret with a `header`.

No cookie may follow from them, and a browser's saved state does not hold them.
"""

import base64
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from deskfleet.http import UrlPattern
from deskfleet.manifest import Secret
from deskfleet.secrets import encoded_forms, is_guessable
from deskfleet.util.urls import format_origin
from deskfleet_network.proxy import Request, Response

_HIDDEN = "deskfleetcredentials"


@dataclass(frozen=True)
class LoginHeader:
    """A header that the site accepted from the login."""

    url: str
    """A pattern for the requests that may have it."""
    name: str
    value: str = field(repr=False)
    shown: str = field(repr=False)
    """What the login's page sent in its place. A page may have kept that in its storage."""

    @property
    def is_basic(self) -> bool:
        return _is_basic(self.value)

    def secret_texts(self) -> Iterator[str]:
        yield (credentials := self.value.rpartition(" ")[2])
        if self.is_basic:
            with suppress(ValueError):
                yield base64.b64decode(credentials).decode().partition(":")[2]


class LoginHeaders:
    """Learns those headers from the login's run, and adds them to the requests of the others."""

    def __init__(self, secrets: Iterable[Secret]) -> None:
        self._places = [(each.url, each.header) for each in secrets if each.url and each.header]
        self._challenged: set[str] = set()
        """The origins that have asked for Basic credentials."""
        self.known: dict[tuple[str, str], LoginHeader] = {}
        self.redactions: Mapping[bytes, bytes] = {}

    def learn(self, original: Request, judged: Request, response: Response) -> None:
        """`original` is the guest's request, and `judged` is that with its secrets."""
        origin = format_origin(judged.scheme, judged.host, judged.port)
        if response.status == 401 and _is_basic(response.header("www-authenticate") or ""):
            self._challenged.add(origin)
        if response.status >= 400:
            return
        for url, name in self._places:
            shown, value = original.header(name), judged.header(name)
            if shown and value and shown != value and UrlPattern.parse(url).matches(judged):
                self.store(LoginHeader(url, name, value, shown))
        typed = original.header("authorization") or ""
        is_real = typed == judged.header("authorization")
        if origin in self._challenged and _is_basic(typed) and is_real:
            self.store(LoginHeader(f"{origin}/*", "Authorization", typed, ""))

    def store(self, header: LoginHeader) -> None:
        if self.known.get((header.url, header.name)) != header:
            self.known[header.url, header.name] = header
            texts = (text for text in header.secret_texts() if not is_guessable(text))
            forms = {old: new for t in texts for old, new in encoded_forms(t, _HIDDEN).items()}
            self.redactions = {**self.redactions, **forms}

    def add_to(self, request: Request, *, by_host: bool) -> Request:
        """A browser sends Basic credentials by itself, and any other header only from a script."""
        for header in self.known.values():
            given = request.header(header.name)
            is_wanted = given == header.shown if given else by_host or header.is_basic
            if is_wanted and UrlPattern.parse(header.url).matches(request):
                request = request.with_header(header.name, header.value)
        return request


def _is_basic(value: str) -> bool:
    return value.lower().startswith("basic ")
