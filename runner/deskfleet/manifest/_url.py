"""Web addresses, held to the forms that a browser and the proxy read alike."""

import re
from typing import Annotated, NamedTuple
from urllib.parse import urlsplit

from pydantic import AfterValidator

from deskfleet.manifest._section import Mistake

_PORTS = {"http": 80, "https": 443}
_FORM = "Write it like `https://erp.example/new`."


class Origin(NamedTuple):
    host: str
    port: int

    @property
    def entry(self) -> str:
        """How an egress list names it."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port in _PORTS.values() else f"{host}:{self.port}"


def origin_of(url: str) -> Origin:
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        raise Mistake(f"{url!r} has a wrong host or port", _FORM) from None
    if parts.scheme not in _PORTS or not parts.hostname:
        raise Mistake(f"{url!r} is not an http or https address", _FORM)
    if "@" in parts.netloc:
        raise Mistake(
            "holds a user name or password, which would be stored and logged",
            "Remove what stands before the `@`.",
        )
    if port == 0 or re.search(r"[\s\\]", parts.netloc) or not url.isprintable():
        raise Mistake(f"{url!r} holds a character or port that no address has", _FORM)
    return Origin(parts.hostname, port or _PORTS[parts.scheme])


def _url(url: str) -> str:
    origin_of(url := url.strip())
    return url


Url = Annotated[str, AfterValidator(_url)]
