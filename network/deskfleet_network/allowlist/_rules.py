"""One task's list."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from deskfleet_network.allowlist._addresses import Address, Network, destination, is_reachable
from deskfleet_network.allowlist._entries import (
    Override,
    Pattern,
    read_override,
    read_pattern,
    read_range,
)
from deskfleet_network.allowlist._names import Endpoint, normalise_host

_WEB_PORTS = (80, 443)


@dataclass(frozen=True)
class Rules:
    """Empty rules permit nothing, and `deny` wins over everything else."""

    allow: tuple[Pattern, ...] = ()
    deny: tuple[Pattern, ...] = ()
    resolve: tuple[Override, ...] = ()
    private: tuple[Network, ...] = ()

    @classmethod
    def parse(
        cls,
        allow: Iterable[str] = (),
        deny: Iterable[str] = (),
        resolve: Mapping[str, str] | None = None,
        private: Iterable[str] = (),
    ) -> Self:
        """Raises ValueError, naming the entry and the form that it should have."""
        return cls(
            tuple(map(read_pattern, allow)),
            tuple(map(read_pattern, deny)),
            tuple(read_override(name, target) for name, target in (resolve or {}).items()),
            tuple(map(read_range, private)),
        )

    def permits(self, host: str, port: int) -> bool:
        """Whether the task may ask for this host, however it is spelt."""
        return self.objection(host, port) is None

    def objection(self, host: str, port: int) -> str | None:
        """Why the task may not ask for this host, or None if it may."""
        try:
            host = normalise_host(host)
        except ValueError:
            return "the host is not a valid name or address"
        if self._denies(host, port):
            return f"{host} is on this task's deny list"
        entries = [entry for entry in self.allow if entry.matches(host, port)]
        if any(entry.port or port in _WEB_PORTS for entry in entries):
            return None
        asked = host if port in _WEB_PORTS else Endpoint(host, port)
        return f"{asked} is not on this task's allow list"

    def override(self, host: str, port: int) -> Endpoint | None:
        """The address that `resolve` gives. The most specific entry wins."""
        try:
            host = normalise_host(host)
        except ValueError:
            return None
        matching = [entry for entry in self.resolve if entry.pattern.matches(host, port)]
        if not matching:
            return None
        best = max(matching, key=lambda entry: _specificity(entry.pattern))
        return Endpoint(best.address, best.port or port)

    def admits(self, address: Address, port: int) -> bool:
        """Whether a permitted name may lead to this address."""
        address = destination(address)
        return is_reachable(address, self.private) and not self._denies(str(address), port)

    def _denies(self, host: str, port: int) -> bool:
        return any(entry.matches(host, port) for entry in self.deny)


def _specificity(pattern: Pattern) -> tuple[int, bool]:
    return len(pattern.host), pattern.port is not None
