"""The verdict on a trial VM, from a console that Firecracker writes to as well."""

import re
from types import SimpleNamespace

from deskfleet.errors import SandboxError
from deskfleet.sandbox.firecracker._trial import trial_kernel, try_vm

WARNING = "[vm:fc_vcpu 0] The operation was skipped\n"


def has_run(console, cache):
    def jail(*_):
        raise SandboxError(f"The guest exited with status 0. Its last output:\n{console}")

    return try_vm(SimpleNamespace(jail=jail, timeouts=SimpleNamespace(boot=1)), cache).ok


def test_a_warning_may_interrupt_the_guest_at_any_byte(tmp_path):
    printed = b"".join(re.findall(b"(?s)\xb0(.)\xee", trial_kernel())).decode()
    assert all(has_run(printed[:n] + WARNING + printed[n:], tmp_path) for n in range(len(printed)))
    assert not has_run(WARNING, tmp_path)
