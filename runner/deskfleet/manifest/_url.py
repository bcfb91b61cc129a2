"""Web addresses, held to the forms that a browser and the proxy read alike."""

from functools import lru_cache
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator

from deskfleet.manifest._section import Mistake
from deskfleet_network.allowlist import Endpoint, normalise_host

_PORTS = {"http": 80, "https": 443}
_FORM = "Write it like `https://erp.example/new`."


_normalise = lru_cache(maxsize=256)(normalise_host)


def origin_of(url: str) -> Endpoint:
    try:
        parts = urlsplit(url)
        host, port = parts.hostname and _normalise(parts.hostname), parts.port
    except ValueError:
        raise Mistake(f"{url!r} has a wrong host or port", _FORM) from None
    if parts.scheme not in _PORTS or not host:
        raise Mistake(f"{url!r} is not an http or https address", _FORM)
    if "@" in parts.netloc:
        raise Mistake(
            "holds a user name or password, which would be stored and logged",
            "Remove what stands before the `@`.",
        )
    if port == 0 or not url.isprintable():
        raise Mistake(f"{url!r} holds a character or port that no address has", _FORM)
    return Endpoint(host, port or _PORTS[parts.scheme])


def _url(url: str) -> str:
    origin_of(url := url.strip())
    return url


def _pattern(pattern: str) -> str:
    if "*" in pattern.partition("://")[2].partition("/")[0]:
        raise Mistake("has a wildcard in its host", "Name one host. Only the path may hold `*`.")
    if "#" in pattern:
        raise Mistake("has a `#`, and a browser sends nothing after that", "Remove that part.")
    return _url(pattern)


def _origin(origin: str) -> str:
    parts = urlsplit(_url(origin))
    if parts.path.strip("/") or parts.query or parts.fragment:
        raise Mistake("is more than an origin", f"Write `{parts.scheme}://{parts.netloc}`.")
    return f"{parts.scheme}://{parts.netloc}"


Url = Annotated[str, AfterValidator(_url)]
UrlPatternText = Annotated[str, AfterValidator(_pattern)]
"""Its path may hold `*`, and its query lists pairs that must be present."""
Origin = Annotated[str, AfterValidator(_origin)]
