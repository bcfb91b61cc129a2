"""What the proxy is told, and what it tells."""

from dataclasses import dataclass
from typing import Literal

Phase = Literal["allowed", "refused", "failed", "closed"]


@dataclass(frozen=True)
class Caps:
    """What one task may use."""

    connections: int = 10_000
    """Requests and tunnels to permitted names, over the whole task."""
    bytes: int = 2 * 1024**3
    """To and from servers, together."""
    per_host: int = 5_000
    """Requests and tunnels to one name, whatever the port."""
    concurrent: int = 256
    """Open connections from the guest. Further ones wait to be accepted."""
    logged_refusals: int = 1000
    head_bytes: int = 64 * 1024
    """How much of an unfinished HTTP head or TLS ClientHello is held."""
    body_bytes: int = 32 * 1024**2
    """One body that is read whole for an inspector, or unpacked."""
    held_bytes: int = 128 * 1024**2
    """All the whole bodies that are held at one time."""
    idle_seconds: float = 300
    dial_seconds: float = 20
    """For one look-up, for each address that is tried, and for a server's TLS handshake."""


@dataclass(frozen=True)
class ConnectionEvent:
    """One line about one request or TLS tunnel.

    `allowed` comes before each address is dialled. Exactly one of the other phases ends an id.
    """

    id: int
    phase: Phase
    method: str
    host: str
    """Empty, with port 0, when the request could not be read that far."""
    port: int
    path: str | None = None
    """Without the query. None for a TLS tunnel."""
    address: str | None = None
    """What was dialled: the server, or an upstream proxy."""
    reason: str | None = None
    sent: int = 0
    received: int = 0
    bad_certificate: bool = False
    """It failed because the server's certificate is not trusted, which waiting does not mend."""
