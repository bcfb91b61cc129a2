"""Looking at a sandbox's network from the host's side, where the guest has no say."""

import array
import fcntl
import socket
import struct

from deskfleet.doctor._boundary_guest import LOOPBACK
from deskfleet_network.namespace import PROXY_ADDRESS, PROXY_PORT

_SIOCGIFCONF = 0x8912
_IFREQ = struct.Struct("16x4x4s16x")  # a name, then a sockaddr_in
_MOST_LINKS = 64


def is_dead_end(listener: socket.socket) -> bool:
    """Whether the listener's namespace has no address but loopback and the proxy's.

    Two live listeners that both pass are in two namespaces, or they could not share an address.
    """
    at_proxy_address = listener.getsockname() == (PROXY_ADDRESS, PROXY_PORT)
    return at_proxy_address and _addresses(listener) == {LOOPBACK, PROXY_ADDRESS}


def _addresses(sock: socket.socket) -> set[str]:
    """A socket answers for the namespace that it was made in, whoever asks."""
    table = array.array("B", bytes(_IFREQ.size * _MOST_LINKS))
    start, size = table.buffer_info()
    used, _ = struct.unpack("iP", fcntl.ioctl(sock, _SIOCGIFCONF, struct.pack("iP", size, start)))
    return {socket.inet_ntoa(address) for (address,) in _IFREQ.iter_unpack(table[:used])}
