"""A guest's only way out. `_gate` holds the security argument; `_http.exchange`, each request."""

from deskfleet_network.proxy._proxy import Proxy
from deskfleet_network.proxy._records import Caps, ConnectionEvent

__all__ = ["Caps", "ConnectionEvent", "Proxy"]
