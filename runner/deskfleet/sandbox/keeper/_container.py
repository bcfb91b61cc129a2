"""The container guest: the image's agent under bubblewrap."""

import os
import shutil
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import _linux
from ._guest import KeeperError, Request, Started
from .cgroup import Limits

_PROCESSES = 2048  # Threads count, and a browser has hundreds.
_RUN_MIB = 64
_STAGE = Path("/tmp")  # Covered by a tmpfs that only this sandbox's mount namespace has.
_SCRATCH = {"/tmp": 0o1777, "/var/tmp": 0o1777, "/home/desk": 0o700}
_ENVIRONMENT = {
    "PATH": "/usr/local/bin:/usr/bin:/bin",
    "HOME": "/home/desk",
    "USER": "desk",
    "LANG": "C.UTF-8",
}


@dataclass(frozen=True)
class Container:
    root: int
    vcpus: int
    memory_mib: int
    scratch_mib: int
    uid: int | None
    """Who runs it in root's place. None for an ordinary user, who runs it as themselves."""
    tap_owner = None

    @property
    def limits(self) -> Limits:
        """Scratch files are held in memory, so they get room of their own, as on a VM's disk."""
        return Limits(self.memory_mib + self.scratch_mib, _PROCESSES, self.vcpus)

    def start(self) -> Started:
        mounts = self._stage()
        ours, theirs = socket.socketpair()
        with theirs:
            agent = ["/usr/bin/deskfleet-agent", "--fd", str(theirs.fileno())]
            process = bubblewrap([*mounts, "--", *agent], self.uid, pass_fds=[theirs.fileno()])
        return Started(process, {"agent": ours.detach()})

    def _stage(self) -> list[str]:
        """Put the image where the container's uid can reach it, beside one shared scratch space."""
        root = _linux.reopen(self.root)
        flags = _linux.MS_NOSUID | _linux.MS_NODEV
        _linux.mount("scratch", _STAGE, "tmpfs", flags, f"size={self.scratch_mib}m,mode=755")
        image = _STAGE / "image"
        image.mkdir()
        _linux.bind_read_only(root, image)
        mounts = ["--ro-bind", str(image), "/", "--proc", "/proc", "--dev", "/dev"]
        for target, mode in _SCRATCH.items():
            folder = _STAGE / target.replace("/", "_")
            folder.mkdir()
            folder.chmod(mode)
            if self.uid is not None:
                os.chown(folder, self.uid, self.uid)
            mounts += ["--bind", str(folder), target]
        mounts += ["--size", str(_RUN_MIB << 20), "--tmpfs", "/run"]
        mounts += ["--perms", "1777", "--size", str(self.memory_mib << 19), "--tmpfs", "/dev/shm"]
        return [*mounts, "--remount-ro", "/dev"]


def parse(request: Request) -> Container:
    return Container(
        root=request.folder("root"),
        vcpus=request.integer("vcpus", 1, 1024),
        memory_mib=request.integer("memory_mib", 1, 1 << 24),
        scratch_mib=request.integer("scratch_mib", 1, 1 << 24),
        uid=stand_in_for_root(),
    )


def stand_in_for_root() -> int | None:
    return _linux.spare_uid() if os.geteuid() == 0 else None


def bubblewrap(arguments: list[str], uid: int | None, **options: Any) -> subprocess.Popen[bytes]:
    """Start bubblewrap with nothing of the host's but the network namespace that it is in."""
    program = shutil.which("bwrap")
    if program is None:
        raise KeeperError("bubblewrap is not installed")
    command = [program, "--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts"]
    command += ["--unshare-cgroup-try", "--hostname", "desk", "--uid", "1000", "--gid", "1000"]
    command += ["--cap-drop", "ALL", "--new-session", "--chdir", "/"]
    if uid is not None:
        options |= {"user": uid, "group": uid, "extra_groups": []}
    return subprocess.Popen([*command, *arguments], env=_ENVIRONMENT, **options)
