"""The egress proxy, which is a guest's only way out.

`_server` accepts connections, `_acl` decides what may be dialled, and `inspection` shows an
`Inspector` the requests to hosts that have writes or secrets. `origin` talks to servers, for the
proxy and for `fetch`.
"""

from deskfleet_network.proxy._errors import (
    RequestFailed,
    RequestRefused,
    Unreachable,
    UnsendableRequest,
)
from deskfleet_network.proxy._fetch import fetch
from deskfleet_network.proxy._quota import Caps, ConnectionEvent
from deskfleet_network.proxy._redact import StreamRedactor
from deskfleet_network.proxy._server import Proxy
from deskfleet_network.proxy.inspection.interface import (
    Headers,
    Inspector,
    Request,
    RequestNotSent,
    Response,
    ResponseFilter,
    ResponseLost,
    Scheme,
    Send,
    Sending,
)
from deskfleet_network.proxy.tls.ca import CertificateAuthority
from deskfleet_network.proxy.tls.trust import ServerTrust

__all__ = [
    "Caps",
    "CertificateAuthority",
    "ConnectionEvent",
    "Headers",
    "Inspector",
    "Proxy",
    "Request",
    "RequestFailed",
    "RequestNotSent",
    "RequestRefused",
    "Response",
    "ResponseFilter",
    "ResponseLost",
    "Scheme",
    "Send",
    "Sending",
    "ServerTrust",
    "StreamRedactor",
    "Unreachable",
    "UnsendableRequest",
    "fetch",
]
