"""An ordinary user, on a host where `deskfleet setup` has been run for them."""

import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from deskfleet.errors import SandboxError
from deskfleet.sandbox.firecracker import FirecrackerBackend
from deskfleet.sandbox.firecracker._installation import Installation
from tests.firecracker.inside.jail import RESOURCES, JailChecks, host_state

LAUNCHER = Installation().launcher
FLOOD = rb"""#!/bin/busybox sh
/bin/busybox seq 100000 100700
printf '\033[2Jlast words\n'
/bin/busybox stty sane  # waits until the console has sent everything
/bin/busybox reboot -f
"""


def sudo(*argv):
    return subprocess.run(
        ["sudo", "-n", *argv], stdin=subprocess.DEVNULL, capture_output=True, text=True
    )


def altered(image, **files):
    vm_files = replace(image.vm_files(), **files)
    return SimpleNamespace(vm_files=lambda: vm_files)


def with_init(initrd, script):
    """The kernel unpacks one cpio archive over another."""
    name = b"init\0\0"
    fields = (1, 0o100755, 0, 0, 1, 0, len(script), 0, 0, 0, 0, 5, 0)
    header = b"070701" + b"".join(b"%08x" % field for field in fields)
    return initrd + header + name + script + bytes(-len(script) % 4)


class TestTheJail(JailChecks):
    def test_it_is_a_clone_unless_snapshots_are_off(self, jail, settings):
        assert jail.sandbox.restored == settings.snapshots

    async def test_nothing_is_left_after_it_is_closed(self, jail, before):
        await jail.sandbox.close()
        assert host_state() == before


def test_the_host_is_found_ready_and_the_user_is_not_root(backend):
    checks = {check.subject: check.ok or check.detail for check in backend.check_host()}
    subjects = "KVM", "cgroups", "Firecracker", "keeper", "sudo", "trial VM"
    assert checks == dict.fromkeys(subjects, True), checks
    assert os.geteuid() != 0


@pytest.mark.parametrize(
    "argv",
    [
        ["/usr/bin/true"],
        [LAUNCHER, "container"],
        ["DESKFLEET_FIRECRACKER_DIR=/tmp", LAUNCHER],
        ["-u", "nobody", LAUNCHER],
    ],
    ids=["another program", "an argument", "a variable", "another user"],
)
def test_the_sudo_rule_allows_nothing_else(argv):
    done = sudo(*argv)
    assert done.returncode == 1
    assert done.stderr.startswith("sudo: ")


def test_the_user_can_change_nothing_that_root_runs():
    installed = [*LAUNCHER.parent.iterdir(), *LAUNCHER.parents]
    assert [path for path in installed if os.access(path, os.W_OK)] == []


async def test_a_private_file_is_not_shown_to_the_jail(backend, image, tmp_path, before):
    initrd = Path(shutil.copy(image.vm_files().initrd, tmp_path))
    initrd.chmod(0o600)
    with pytest.raises(SandboxError, match="cannot read the image's initrd"):
        await backend.boot(altered(image, initrd=initrd), RESOURCES)
    assert host_state() == before


async def test_a_broken_kernel_is_named_and_leaves_nothing(settings, image, tmp_path, before):
    # A failed boot waits this long to see whether the guest is dying. This one never ran.
    timeouts = settings.timeouts.model_copy(update={"settle": 0.1})
    backend = FirecrackerBackend(settings.model_copy(update={"timeouts": timeouts}))
    kernel = tmp_path / "kernel"
    kernel.write_bytes(b"not a kernel" * 1000)
    kernel.chmod(0o444)
    with pytest.raises(SandboxError, match=r"(?is)did not accept.*kernel"):
        await backend.boot(altered(image, kernel=kernel), RESOURCES)
    assert host_state() == before


async def test_a_flooded_console_is_cut_to_its_harmless_end(backend, image, tmp_path, before):
    initrd = tmp_path / "initrd"
    initrd.write_bytes(with_init(image.vm_files().initrd.read_bytes(), FLOOD))
    initrd.chmod(0o444)
    with pytest.raises(SandboxError, match=r"(?s)The guest exited.*last words") as raised:
        await backend.boot(altered(image, initrd=initrd), RESOURCES)
    assert len(str(raised.value)) < 4500
    assert "\x1b" not in str(raised.value)
    assert host_state() == before
