"""Debian 13's QEMU, on any machine. Older ones are slower, and crash under nested VMs."""

from tests.firecracker.emulator import disks

_OPTIONS = ("trixie", "--variant=extract", "--include=qemu-system-x86")


def command(folder, mirror):
    """It is only unpacked, so it runs through its own loader, with its own libraries."""

    def build(out):
        archive = out / "root.tar"
        disks.debian_archive(archive, mirror, *_OPTIONS)
        disks.run("tar", "-x", "--no-same-owner", "-C", out, "-f", archive, "./usr")
        archive.unlink()

    usr = disks.cached(folder, "qemu", _OPTIONS, build) / "usr"
    libraries = usr / "lib/x86_64-linux-gnu"
    return [
        *("env", f"QEMU_MODULE_DIR={libraries / 'qemu'}"),
        *(libraries / "ld-linux-x86-64.so.2", "--library-path", libraries),
        *(usr / "bin/qemu-system-x86_64", "-L", usr / "share/qemu", "-L", usr / "share/seabios"),
    ]
