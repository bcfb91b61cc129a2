"""A guest's only way out. `_gate` holds the security argument; `_inspection`, what is judged."""

from deskfleet_network.proxy._authority import Authority
from deskfleet_network.proxy._inspector import (
    Edit,
    Headers,
    Inspector,
    Lost,
    NotSent,
    Request,
    Response,
    Send,
)
from deskfleet_network.proxy._proxy import Proxy
from deskfleet_network.proxy._records import Caps, ConnectionEvent
from deskfleet_network.proxy._stops import Refusal

__all__ = [
    "Authority",
    "Caps",
    "ConnectionEvent",
    "Edit",
    "Headers",
    "Inspector",
    "Lost",
    "NotSent",
    "Proxy",
    "Refusal",
    "Request",
    "Response",
    "Send",
]
