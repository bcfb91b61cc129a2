"""The entries of a manifest's `egress` section, one parser for each kind."""

from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import ip_address, ip_network
from typing import Self, TypeVar

from deskfleet_network.allowlist._addresses import Network, parse_address
from deskfleet_network.allowlist._names import normalise_host, split_port

T = TypeVar("T")


@dataclass(frozen=True)
class Pattern:
    host: str
    """A normalised host; with `wildcard`, the ending (`.shop.example`, or nothing for `*`)."""
    wildcard: bool
    port: int | None

    @classmethod
    def parse(cls, text: str) -> Self:
        host, port = split_port(text)
        if host == "*":
            return cls("", True, port)
        if not host.startswith("*."):
            return cls(normalise_host(host), False, port)
        parent = normalise_host(host.removeprefix("*."))
        if parse_address(parent) is not None:
            raise ValueError("an address has no subdomains")
        return cls(f".{parent}", True, port)

    def matches(self, host: str, port: int) -> bool:
        """`host` is already normalised. A pattern with no port matches any."""
        named = host.endswith(self.host) if self.wildcard else host == self.host
        return named and self.port in (None, port)


@dataclass(frozen=True)
class Override:
    """One line of `resolve`."""

    pattern: Pattern
    address: str
    port: int | None


def read_pattern(text: str) -> Pattern:
    form = "`shop.example`, `*.shop.example` or `shop.example:8443`, with no scheme or path"
    return _read(text, Pattern.parse, form)


def read_override(name: str, target: str) -> Override:
    form = "an IP address with an optional port, like `127.0.0.1:8123` or `[::1]:8123`"
    return Override(read_pattern(name), *_read(target, _parse_target, form))


def read_range(text: str) -> Network:
    return _read(text, ip_network, "a range like `10.20.0.0/16`, or one address")


def _parse_target(text: str) -> tuple[str, int | None]:
    host, port = split_port(text)
    return str(ip_address("127.0.0.1" if host == "localhost" else host)), port


def _read(text: str, parse: Callable[[str], T], form: str) -> T:
    try:
        return parse(text)
    except ValueError as error:
        raise ValueError(f"`{text}` cannot be used: {error}. Write {form}.") from None
