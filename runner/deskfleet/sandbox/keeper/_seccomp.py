"""A seccomp filter that keeps a container from the kernel's keyrings.

No namespace hides them: a guest would inherit the session keyring of whoever ran deskfleet, and an
ordinary user's guest could also open every key that this user owns.
"""

import errno
import os
import struct

_FIRST_KEY_CALL = {
    # By AUDIT_ARCH: the number of add_key. Those of request_key and keyctl follow it.
    0xC000003E: 248,  # x86_64
    0x40000003: 286,  # i386
    0xC00000B7: 217,  # aarch64
    0x40000028: 309,  # arm
}
_X32_BIT = 0x40000000

# From <linux/bpf_common.h> and <linux/seccomp.h>.
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE = 0, 4
_ALLOW, _REFUSE = 0x7FFF0000, 0x00050000 | errno.EPERM


def open_filter() -> int:
    """A descriptor for bubblewrap's `--seccomp`. An unlisted architecture is refused every call."""
    program = [_step(_LOAD, _ARCHITECTURE)]
    for architecture, first in _FIRST_KEY_CALL.items():
        check = [
            _step(_LOAD, _NUMBER),
            _step(_AND, 0xFFFFFFFF ^ _X32_BIT),
            _step(_IF_AT_LEAST, first, else_skip=2),
            _step(_IF_AT_LEAST, first + 3, then_skip=1),
            _step(_RETURN, _REFUSE),
            _step(_RETURN, _ALLOW),
        ]
        program += [_step(_IF_EQUAL, architecture, else_skip=len(check)), *check]
    descriptor = os.memfd_create("seccomp")
    os.pwrite(descriptor, b"".join([*program, _step(_RETURN, _REFUSE)]), 0)
    return descriptor


def _step(operation: int, value: int, *, then_skip: int = 0, else_skip: int = 0) -> bytes:
    return struct.pack("HBBI", operation, then_skip, else_skip, value)
