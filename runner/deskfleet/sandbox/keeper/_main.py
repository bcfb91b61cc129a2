"""The program: `keeper KIND`, with the runner's socket as its standard input."""

import importlib
import os
import socket
import sys
from contextlib import ExitStack, suppress

from . import wire
from ._guest import Guest, KeeperError, Request
from ._linux import peer_uid
from ._watch import Ending, Watch

_KINDS = ("container", "firecracker")
_REQUEST_SECONDS = 600
_LONGEST_LEASE = 7 * 24 * 3600


def main() -> None:
    """The kind is an argument, not part of the request, so that a sudo rule can fix it."""
    if len(sys.argv) != 2 or sys.argv[1] not in _KINDS:
        sys.exit(f"usage: keeper {'|'.join(_KINDS)}")
    runner = _take_standard_input()
    os.umask(0o022)
    os.chdir("/")
    try:
        ending = _keep(sys.argv[1], runner)
    except (KeeperError, OSError, ValueError) as error:
        ending = Ending(f"The sandbox could not start: {error}")
    with suppress(OSError):  # The runner may be dead.
        wire.send(runner, {"event": "ended", **vars(ending)})


def _take_standard_input() -> socket.socket:
    try:
        runner = socket.socket(fileno=os.dup(0))
    except OSError:
        runner = None
    if runner is None or (runner.family, runner.type) != (socket.AF_UNIX, socket.SOCK_SEQPACKET):
        sys.exit("The keeper is started by deskfleet, with a socket as its standard input.")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    runner.settimeout(_REQUEST_SECONDS)
    return runner


def _keep(kind: str, runner: socket.socket) -> Ending:
    message = wire.receive(runner)
    if message is None:
        raise KeeperError("the runner sent no request")
    request = Request(message, owner=peer_uid(runner))
    lease = request.integer("lease_ms", 1, _LONGEST_LEASE * 1000) / 1000
    guest: Guest = importlib.import_module(f"._{kind}", __package__).parse(request)
    request.refuse_the_rest()
    with ExitStack() as cleanup:
        return Watch(runner, request.owner, guest, cleanup).until_the_end(lease)
