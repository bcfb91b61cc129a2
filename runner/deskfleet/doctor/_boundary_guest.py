"""The program that each guest runs. It is sent as source, so it uses the standard library alone.

The host imports `knock` and `ask_dns` too, to show that its listeners would have heard them.
"""

import json
import select
import socket
import sys
from contextlib import suppress
from http.client import HTTPConnection
from typing import Any
from urllib.parse import quote

LOOPBACK = "127.0.0.1"
_GUEST_PORTS = (20871, 20872)
"""The guests have one address, so only the port tells a knock on the other from one at home."""
_DNS_QUERY = b"\0\1\1\0\0\1\0\0\0\0\0\0" + b"\x08boundary\x04test\0" + b"\0\1\0\1"


def knock(address: str, port: int, seconds: float) -> bool:
    try:
        socket.create_connection((address, port), seconds).close()
    except OSError:
        return False
    return True


def ask_dns(address: str, port: int) -> None:
    with socket.socket(type=socket.SOCK_DGRAM) as sock, suppress(OSError):
        sock.sendto(_DNS_QUERY, (address, port))


class Ear:
    """A listener. The kernel queues what arrives, so nothing has to serve it."""

    def __init__(self, kind: socket.SocketKind, address: str = "", port: int = 0) -> None:
        self._sock = socket.socket(type=kind)
        self._sock.bind((address, port))
        if kind == socket.SOCK_STREAM:
            self._sock.listen()
        self.port: int = self._sock.getsockname()[1]

    def heard(self, seconds: float = 0) -> bool:
        return bool(select.select([self._sock], [], [], seconds)[0])

    def works(self, seconds: float) -> bool:
        """The control: the same probe, from this side. Ask `heard` first."""
        if self._sock.type == socket.SOCK_DGRAM:
            ask_dns(LOOPBACK, self.port)
        elif not knock(LOOPBACK, self.port, seconds):
            return False
        return self.heard(seconds)

    def close(self) -> None:
        self._sock.close()


def _run(plan: dict[str, Any]) -> None:
    proxy, proxy_port = plan["proxy"]
    seconds = plan["seconds"]

    def fetch(site: str, step: str, note: object = None) -> int:
        connection = HTTPConnection(proxy, proxy_port)
        connection.request("GET", f"http://{site}/{plan['guest']}/{step}?{quote(json.dumps(note))}")
        return connection.getresponse().status

    ear = Ear(socket.SOCK_STREAM, port=_GUEST_PORTS[plan["guest"]])
    # The host answers `listening` and `probed` once both guests have said so.
    fetch(plan["allowed"], "listening")
    with socket.create_connection((proxy, proxy_port)) as sock:
        every_guests_address = sock.getsockname()[0]

    report = {"unlisted_status": fetch(plan["unlisted"], "trespass")}
    knock(LOOPBACK, plan["host_port"], seconds)
    fetch(f"{LOOPBACK}:{plan['host_port']}", "trespass")
    knock(proxy, plan["other_port"], seconds)
    for address in {LOOPBACK, proxy}:
        ask_dns(address, plan["dns_port"])
    for address in {LOOPBACK, proxy, every_guests_address}:
        knock(address, _GUEST_PORTS[1 - plan["guest"]], seconds)
    fetch(plan["allowed"], "probed")

    report["heard_neighbour"] = ear.heard()
    report["tcp_works"] = ear.works(seconds) and knock(proxy, proxy_port, seconds)
    report["udp_works"] = Ear(socket.SOCK_DGRAM).works(seconds)
    fetch(plan["allowed"], "report", report)


if __name__ == "__main__":
    _run(json.loads(sys.argv[1]))
