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
_NICE = 16
"""Where a thread's priority is in its `stat` file, counting from its state."""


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
    usual = os.getpriority(os.PRIO_PROCESS, 0)  # A container inherits the runner's.
    return not any(_is_working(stat, usual) for stat in _thread_stats())


def _is_working(stat: bytes, usual_nice: int) -> bool:
    """A thread that has lowered its own priority does chores, which nobody is waiting for."""
    fields = stat.rpartition(b") ")[2].split(maxsplit=_NICE + 1)
    return len(fields) > _NICE and fields[0] in (b"R", b"D") and int(fields[_NICE]) <= usual_nice


def _thread_stats() -> Iterator[bytes]:
    """Plain system calls, because pathlib would cost more than the reading does."""
    for process in os.listdir("/proc"):  # noqa: PTH208
        if process.isdigit() and int(process) != os.getpid():
            with suppress(OSError):  # it has just exited
                for thread in os.listdir(f"/proc/{process}/task"):  # noqa: PTH208
                    fd = os.open(f"/proc/{process}/task/{thread}/stat", os.O_RDONLY)
                    try:
                        yield os.read(fd, 512)
                    finally:
                        os.close(fd)
