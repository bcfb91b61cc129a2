"""The Firecracker guest: a jail with the VM's files in it, and Firecracker waiting for its API.

The runner then drives that API, so all that it can make Firecracker open is what the jail holds.
"""

import os
import stat
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from . import _linux
from ._firecracker_trust import require_root_owned
from ._guest import KeeperError, Request, Started
from .cgroup import Limits

BINARIES_VARIABLE = "DESKFLEET_FIRECRACKER_DIR"
"""Set by root: by a runner that is root, or by the launcher, which drops its caller's variables."""
SCRATCH_FOLDER = Path("/var/tmp")
SOCKETS, API_SOCKET, VSOCK_SOCKET = "sockets", "api", "vsock"

_FILES = ("kernel", "initrd", "disk")
_STAGE = Path("/tmp")  # Covered by a tmpfs that only this sandbox's mount namespace has.
_ID = "vm"
_JAIL_MIB = 64  # The jailer copies the binary in.
_HEADROOM_MIB = 256  # Firecracker itself, page tables, and some cache for the disks.
_SPARE_THREADS = 16


@dataclass(frozen=True)
class MicroVM:
    firecracker: Path
    jailer: Path
    files: dict[str, int]
    vcpus: int
    memory_mib: int
    scratch_mib: int
    uid: int

    @property
    def tap_owner(self) -> int:
        return self.uid

    @property
    def limits(self) -> Limits:
        memory_mib = self.memory_mib + self.memory_mib // 128 + _HEADROOM_MIB
        return Limits(memory_mib, self.vcpus + _SPARE_THREADS, self.vcpus, required=True)

    def start(self) -> Started:
        jail = self._furnish()
        sockets = os.open(jail / SOCKETS, os.O_PATH)
        command: list[str | Path] = [
            *(self.jailer, "--id", _ID, "--exec-file", self.firecracker),
            *("--uid", str(self.uid), "--gid", str(self.uid), "--chroot-base-dir", _STAGE),
            *("--resource-limit", f"fsize={self.scratch_mib << 20}"),
            *("--", "--api-sock", f"{SOCKETS}/{API_SOCKET}", "--level", "Warning"),
        ]
        # With no umask the runner may use the sockets. Its descriptor is the only way to them.
        process = subprocess.Popen(command, env={}, extra_groups=[], umask=0)
        return Started(process, {SOCKETS: sockets})

    def _furnish(self) -> Path:
        files = {name: _linux.reopen(descriptor) for name, descriptor in self.files.items()}
        _linux.mount("jail", _STAGE, "tmpfs", _linux.MS_NOSUID, f"size={_JAIL_MIB}m,mode=700")
        jail = _STAGE / self.firecracker.name / _ID / "root"
        (jail / SOCKETS).mkdir(parents=True)
        os.chown(jail / SOCKETS, self.uid, self.uid)
        for name, descriptor in files.items():
            (jail / name).touch()
            _linux.bind_read_only(descriptor, jail / name)
        self._add_scratch(jail / "scratch")
        return jail

    def _add_scratch(self, target: Path) -> None:
        """A sparse file on disk. It has a name only until it is mounted, so it goes with the VM."""
        with tempfile.NamedTemporaryFile(dir=SCRATCH_FOLDER, prefix="deskfleet-") as scratch:
            target.touch()
            _linux.mount(scratch.name, target, flags=_linux.MS_BIND)
        os.truncate(target, self.scratch_mib << 20)
        os.chown(target, self.uid, self.uid)


def parse(request: Request) -> MicroVM:
    if os.geteuid() != 0 or BINARIES_VARIABLE not in os.environ:
        raise KeeperError(f"Firecracker's keeper must run as root, with {BINARIES_VARIABLE} set")
    binaries = Path(os.environ[BINARIES_VARIABLE])
    return MicroVM(
        firecracker=require_root_owned(binaries / "firecracker"),
        jailer=require_root_owned(binaries / "jailer"),
        files={name: _public_file(request, name) for name in _FILES},
        vcpus=request.integer("vcpus", 1, 32),
        memory_mib=request.integer("memory_mib", 1, 1 << 20),
        scratch_mib=request.integer("scratch_mib", 1, 1 << 20),
        uid=_own_uid(),
    )


def _own_uid() -> int:
    """A container may make do with `nobody`. A jail shares its uid with nothing."""
    uid = _linux.spare_uid()
    if uid == _linux.NOBODY:
        raise KeeperError(
            "this user namespace has no spare uid for a jail: run deskfleet on the host itself"
        )
    return uid


def _public_file(request: Request, name: str) -> int:
    descriptor = request.file(name)
    if not os.fstat(descriptor).st_mode & stat.S_IROTH:
        raise KeeperError(f"the jail's uid cannot read the image's {name}: give it mode 0444")
    return descriptor
