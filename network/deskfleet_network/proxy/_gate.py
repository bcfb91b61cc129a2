"""The security argument: judge the name, resolve it once, classify, log, dial that address.

A name that goes to an upstream proxy is judged and logged, and that proxy resolves it.
"""

import errno
import os
import socket
from collections.abc import Callable
from dataclasses import dataclass, field

from deskfleet_network.allowlist import (
    Address,
    Endpoint,
    Rules,
    UpstreamProxy,
    destination,
    parse_address,
)
from deskfleet_network.proxy._meter import Attempt, Meter
from deskfleet_network.proxy._outside import Outside
from deskfleet_network.proxy._stops import Failure, Refusal

_MOST_ADDRESSES = 4


@dataclass(frozen=True)
class Route:
    addresses: list[Endpoint]
    via: UpstreamProxy | None = None
    """If set, the addresses are this proxy's."""


@dataclass(frozen=True)
class Gate:
    rules: Rules
    meter: Meter
    outside: Outside
    inspects: Callable[[str], bool]
    upstream: UpstreamProxy | None = None
    _inspected_at: dict[Address, str] = field(default_factory=dict, init=False)

    async def clear(self, target: Endpoint) -> Route:
        """The addresses that may be dialled for this target."""
        host, port = target
        if objection := self.rules.objection(host, port):
            raise Refusal(objection)  # before any look-up, which would itself carry data out
        self._refuse_a_way_round(host)
        self.meter.charge_connection(host)
        pinned = self.rules.override(host, port)
        if not pinned and self.upstream and self.upstream.carries(host, port):
            return await self._through(self.upstream, target)
        cleared = [pinned] if pinned else await self._addresses_of(host, port)
        if self.inspects(host):
            found = (parse_address(each.host) for each in cleared)
            self._inspected_at.update((destination(each), host) for each in found if each)
        return Route(cleared)

    async def _through(self, proxy: UpstreamProxy, target: Endpoint) -> Route:
        """The operator chose the proxy, so its own address is not classified."""
        if parse_address(target.host):
            await self._addresses_of(*target)  # needs no look-up, so it is still ours to refuse
        try:
            found = await self.outside.resolve(proxy.address.host)
        except Failure:
            found = []
        if not found:
            raise Failure("the name of the upstream proxy could not be resolved")
        addresses = [Endpoint(str(each), proxy.address.port) for each in found]
        return Route(addresses[:_MOST_ADDRESSES], proxy)

    def _refuse_a_way_round(self, host: str) -> None:
        """The bare address of an inspected name is the same server, with nobody looking."""
        address = parse_address(host)
        name = address and self._inspected_at.get(destination(address))
        if name and not self.inspects(host):
            raise Refusal(f"{host} is the address of {name}, which must be asked for by name")

    async def _addresses_of(self, host: str, port: int) -> list[Endpoint]:
        found = await self.outside.resolve(host)
        admitted = [Endpoint(str(each), port) for each in found if self.rules.admits(each, port)]
        if not admitted:
            raise Refusal(f"{host} has a denied address, or an internal one outside egress.private")
        return admitted[:_MOST_ADDRESSES]

    async def dial(self, attempt: Attempt, route: Route) -> socket.socket:
        """Connect to the first address that answers. Nothing has been sent to the others."""
        for address in route.addresses:
            attempt.allow(address)
            try:
                return await self.outside.dial(address)
            except OSError as error:
                cause = os.strerror(error.errno or errno.ETIMEDOUT)
        whom = "the upstream proxy" if route.via else attempt.target
        raise Failure(f"{whom} could not be reached: {cause}")
