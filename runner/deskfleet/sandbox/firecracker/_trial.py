"""The trial VM of the host checks: a real boot, with a kernel that prints a word and resets.

It needs no image, and takes the path of every run: sudo, the keeper, a cgroup with its limits, a
tap, the jailer, a scratch disk and KVM.
"""

import asyncio
import os
import struct
import tempfile
from pathlib import Path

from deskfleet.errors import SandboxError
from deskfleet.manifest import Resources
from deskfleet.sandbox.base import HostCheck
from deskfleet.sandbox.firecracker._launcher import VmLauncher
from deskfleet.sandbox.keeper.layout import SCRATCH_FOLDER

_SUBJECT = "trial VM"
_WORD = "trial-guest-ran"
_OUTPUT = f"{_WORD}\n" * 5
"""Firecracker's warnings go to the same console, and one may land in the middle of a word."""
_RESOURCES = Resources(vcpus=1, memory_mib=256, scratch_mib=16)
_LOAD_ADDRESS = 0x100_0000
_JAIL_CURE = (
    "Root must be able to make cgroups, namespaces and a tap, to write to /var/tmp, and to read "
    "the cache. Look for a container around deskfleet, a cache on NFS, or a systemd unit with "
    "ProtectControlGroups, PrivateDevices or RestrictNamespaces."
)
_GUEST_CURE = (
    "Stop any other hypervisor that holds the CPU's virtualisation, and look in `dmesg` for KVM's "
    "reason. On a slow host, raise `timeouts.boot` in config.yaml."
)


def try_vm(launcher: VmLauncher, cache: Path) -> HostCheck:
    """Boot the trial VM from a file in the cache, where a run's are. This blocks."""
    parent = cache if os.access(cache, os.W_OK) else SCRATCH_FOLDER
    try:
        with tempfile.TemporaryDirectory(prefix=".deskfleet-trial-", dir=parent) as folder:
            Path(folder).chmod(0o755)
            kernel = Path(folder, "kernel")
            kernel.write_bytes(trial_kernel())
            kernel.chmod(0o444)
            return asyncio.run(_boot(launcher, kernel))
    except OSError as error:
        detail = f"A trial microVM could not be set up in {parent}: {error.strerror}."
        return HostCheck(_SUBJECT, False, detail, "Make room there, or mend its permissions.")


async def _boot(launcher: VmLauncher, kernel: Path) -> HostCheck:
    files = dict.fromkeys(("kernel", "initrd", "disk"), kernel)  # It reads neither of the others.
    cure, seconds = _JAIL_CURE, launcher.timeouts.boot
    try:
        async with launcher.jail(files, _RESOURCES) as (keeper, vm):
            cure = _GUEST_CURE
            await vm.boot(_RESOURCES)
            try:
                outcome = await asyncio.wait_for(keeper.ended(), seconds)
            except TimeoutError:
                raise SandboxError(f"Its guest did not end within {seconds:g} s.") from None
            os.close(keeper.take_descriptor("listener"))
    except SandboxError as error:  # A guest that ran may be gone before Firecracker has answered.
        outcome = error.cause
    if _WORD in outcome:  # The guest's console is part of either.
        return HostCheck(_SUBJECT, True, "A microVM ran, jailed, with its limits and its tap.")
    return HostCheck(_SUBJECT, False, f"A trial microVM did not run. {outcome}", cure)


def trial_kernel() -> bytes:
    """An x86-64 ELF file with one segment, padded to be a disk as well."""
    code = b"\x66\xba\xf8\x03"  # mov dx, 0x3f8: the serial port
    for byte in _OUTPUT.encode():
        code += bytes((0xB0, byte, 0xEE))  # mov al, byte; out dx, al
    code += b"\xb0\xfe\xe6\x64"  # mov al, 0xfe; out 0x64, al: the keyboard controller's reset
    code += b"\xf4\xeb\xfd"  # hlt, for ever
    header, segment = struct.Struct("<16sHHIQQQIHHHHHH"), struct.Struct("<IIQQQQQQ")
    executable, x86_64, load, read_and_run = 2, 62, 1, 5
    elf = header.pack(
        *(b"\x7fELF\x02\x01\x01", executable, x86_64, 1, _LOAD_ADDRESS, header.size, 0, 0),
        *(header.size, segment.size, 1, 0, 0, 0),
    ) + segment.pack(
        *(load, read_and_run, header.size + segment.size, _LOAD_ADDRESS, _LOAD_ADDRESS),
        *(len(code), len(code), 1),
    )
    return (elf + code).ljust(4096, b"\0")
