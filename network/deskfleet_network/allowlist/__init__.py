"""Which names a task may ask for, and which addresses those names may lead to. No I/O."""

from deskfleet_network.allowlist._addresses import Address, destination, parse_address
from deskfleet_network.allowlist._names import Endpoint, normalise_host, parse_endpoint
from deskfleet_network.allowlist._rules import Rules
from deskfleet_network.allowlist._upstream import UpstreamProxy, is_local

__all__ = [
    "Address",
    "Endpoint",
    "Rules",
    "UpstreamProxy",
    "destination",
    "is_local",
    "normalise_host",
    "parse_address",
    "parse_endpoint",
]
