"""What the agent asks of the kernel."""

import ctypes
import fcntl
import os
import struct
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_PR_SET_DUMPABLE = 4
_RNDADDENTROPY = 0x40085203
_RNDRESEEDCRNG = 0x5207


def hide_from_peers() -> None:
    """Keep processes of the same user from tracing the agent or opening its descriptors."""
    if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0):
        raise OSError(ctypes.get_errno(), "the agent cannot be made non-dumpable")


def set_clock(now: float) -> None:
    time.clock_settime(time.CLOCK_REALTIME, now)


def reseed(entropy: bytes) -> None:
    """Writing to the device would only stir the pool; these calls rekey the generator at once."""
    with Path("/dev/urandom").open("wb") as device:
        credit = struct.pack("ii", len(entropy) * 8, len(entropy))
        fcntl.ioctl(device, _RNDADDENTROPY, credit + entropy)
        fcntl.ioctl(device, _RNDRESEEDCRNG)


def others_are_asleep() -> bool:
    """On a starved host, this tells a desktop that is finished from one that is merely late."""
    return not any(state in b"RD" for state in _thread_states())


def _thread_states() -> Iterator[bytes]:
    for process in Path("/proc").iterdir():
        if process.name.isdigit() and int(process.name) != os.getpid():
            with suppress(OSError):  # it has just exited
                for thread in (process / "task").iterdir():
                    yield (thread / "stat").read_bytes().rpartition(b") ")[2][:1]
