"""A machine with a working /dev/kvm on one that has none: QEMU emulates AMD's virtualisation."""

import compileall
import os
import shutil
import subprocess
from pathlib import Path

from deskfleet.sandbox.firecracker._release import PINNED, read_binaries
from deskfleet.sandbox.image._image import Record
from tests.firecracker.emulator import disks

PROJECT = Path(__file__).parents[3]
SOURCES = ("runner", "network", "guest-image", "tests")
REPORTS = "/dev/ttyS1"
JOB_ENDED = "The job ended"  # The last words of `init`.
_CPU = "max,la57=off"  # A fifth level of page tables makes each nested walk longer.
_FASTER = "mitigations=off tsc=reliable"  # Any other clock is an emulated device.
_PULSE = "(set +x; while sleep 5; do printf '\\r'; done) &"  # so that a frozen host can be told
ENVIRONMENT = {
    "DESKFLEET_CACHE": "/opt/cache",
    "DESKFLEET_TEST_CONFIG": "/opt/project/tests/firecracker/emulator/config.yaml",
    "DESKFLEET_TEST_REPORTS": REPORTS,
}


class EmulatedHost:
    """Runs a shell script as root, in a copy of the project, with no network and no way out.

    The script finds Firecracker in /opt/project/binaries and the image in /opt/cache.
    """

    def __init__(self, settings, image):
        folder = settings.cache / "test-host"
        self._system = disks.system(folder, settings.debian_mirror)
        self._cache = _cache_disk(folder, settings.cache, image)
        self._binaries = settings.firecracker_dir or _official_release(folder)

    def start(self, job, cgroups, *, cpus, work, console, reports):
        with disks.disk(work / "project", "256M") as tree:
            _copy_project(tree)
            _write_binaries(tree / "binaries", read_binaries(self._binaries))
            exports = " ".join(f"{name}={value}" for name, value in ENVIRONMENT.items())
            (tree / "job").write_text(f"export {exports}\n{_PULSE}\n{job}\n")
        boot = "root=/dev/nvme0n1 rw rootwait init=/init console=ttyS0 quiet panic=-1"
        argv = [
            *("setpriv", "--pdeathsig", "KILL", "qemu-system-x86_64", "-M", "q35"),
            *("-accel", "tcg,thread=multi", "-cpu", _CPU, "-smp", str(cpus), "-m", "6144"),
            *("-display", "none", "-nodefaults", "-no-reboot"),
            *("-serial", f"file:{console}", "-serial", f"file:{reports}"),
            *("-kernel", self._system / f"kernel-{cgroups}"),
            *("-append", f"{boot} {_FASTER} cgroups={cgroups}"),
        ]
        for path, device in (
            (self._system / "disk", "nvme,serial=root"),  # Built in, so no initrd is needed.
            (work / "project", "virtio-blk-pci"),
            (self._cache, "virtio-blk-pci"),
        ):
            name = f"drive{len(argv)}"
            argv += ["-drive", f"id={name},file={path},format=raw,if=none,snapshot=on"]
            argv += ["-device", f"{device},drive={name}"]
        with console.open("a") as log:
            return subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log)


def _copy_project(tree):
    """With bytecode, which takes the emulated CPU far longer to make."""
    for name in SOURCES:
        shutil.copytree(PROJECT / name, tree / name)
    shutil.copy(PROJECT / "pyproject.toml", tree)
    compileall.compile_dir(tree, quiet=2)


def _write_binaries(folder, binaries):
    folder.mkdir(exist_ok=True)
    for name, content in binaries.items():
        (folder / name).write_bytes(content)
        (folder / name).chmod(0o755)


def _official_release(folder):
    return disks.cached(
        folder, "release", PINNED, lambda out: _write_binaries(out, PINNED.download())
    )


def _cache_disk(folder, cache, image):
    """The image cache as far as a VM needs it, so every layer's tree is left out."""
    machine, entry = image.machine(), image.root.parent

    def build(out):
        with disks.disk(out / "disk", "8G") as tree:
            for layer in Record.of(entry).layers:
                (tree / entry.relative_to(cache).with_name(layer)).mkdir(parents=True)
            shutil.copytree(
                entry,
                tree / entry.relative_to(cache),
                ignore=shutil.ignore_patterns("root", "layer", ".*"),
                copy_function=os.link,
            )

    return disks.cached(folder, "cache", machine, build) / "disk"
