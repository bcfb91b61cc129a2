"""The desktop's processes, started where they cannot reach the agent."""

import os
import pwd
import shutil
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from deskfleet_guest.agent import _trust
from deskfleet_guest.agent._errors import Broken
from deskfleet_guest.agent._loop import Loop

DISPLAY = ":0"

_USER = "desk"
_PATH = "/usr/local/bin:/usr/bin:/bin"
_PROXY = "http://192.0.2.1:3128"
_RUNTIME = Path("/run/desk")
_LAST_WORDS = 600
"""Bytes of a process's error output that are kept, to explain its end."""

_OWN_PID_NAMESPACE = (
    *("bwrap", "--unshare-user", "--unshare-pid"),
    *("--dev-bind", "/", "/", "--proc", "/proc"),
    *("--ro-bind", str(_trust.FOLDER), str(_trust.FOLDER), "--"),
)


def desk_user() -> pwd.struct_passwd:
    return pwd.getpwnam(_USER)


def make_desk_folder(path: Path) -> Path:
    user = desk_user()
    path.mkdir(mode=0o700, exist_ok=True)
    os.chown(path, user.pw_uid, user.pw_gid)
    return path


class Process:
    """A root agent starts it as the desktop's user.

    An agent that has only one user id gives it a PID namespace that the agent is not in,
    and a read-only view of what the agent tells it to trust.
    """

    def __init__(
        self, loop: Loop, name: str, argv: Sequence[str], *, stdio: int = subprocess.DEVNULL
    ) -> None:
        user = desk_user()
        if not shutil.which(argv[0], path=_PATH):
            raise Broken(f"`{argv[0]}` is not a program in this image")
        identity: dict[str, Any] = {}
        if os.geteuid() == 0:
            identity = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        else:
            argv = [*_OWN_PID_NAMESPACE, *argv]
        self._loop = loop
        self._name = name
        self._said = b""
        self._errors, errors = os.pipe()
        self.hung_up = False
        """It, and everything that it started, has closed its error output."""
        try:
            self._child = subprocess.Popen(
                argv,
                stdin=stdio,
                stdout=stdio,
                stderr=errors,
                cwd=user.pw_dir,
                env=_environment(user),
                start_new_session=True,
                **identity,
            )
        except OSError as error:
            raise Broken(f"{name} cannot be started: {error.strerror}") from None
        finally:
            os.close(errors)
        loop.watch(self._errors, self._listen)

    @property
    def status(self) -> int | None:
        return self._child.poll()

    @property
    def signal(self) -> signal.Signals | None:
        """What killed it. Bubblewrap reports a signal as a shell does."""
        status = self.status or 0
        number = -status if status < 0 else status - 128
        return next((known for known in signal.Signals if known == number), None)

    def obituary(self) -> Broken:
        end = f"was killed by {self.signal.name}" if self.signal else f"exited with {self.status}"
        said = " ".join(self._said.decode(errors="replace").split())
        return Broken(f"{self._name} {end}: {said}" if said else f"{self._name} {end}")

    def _listen(self) -> None:
        if said := os.read(self._errors, 1 << 16):
            self._said = (self._said + said)[-_LAST_WORDS:]
        else:
            self.hung_up = True
            self._loop.forget(self._errors)
            os.close(self._errors)


def _environment(user: pwd.struct_passwd) -> dict[str, str]:
    return {
        "DISPLAY": DISPLAY,
        "HOME": user.pw_dir,
        "LANG": "C.UTF-8",
        "LOGNAME": user.pw_name,
        "PATH": _PATH,
        "SHELL": user.pw_shell,
        "USER": user.pw_name,
        "XDG_RUNTIME_DIR": str(make_desk_folder(_RUNTIME)),
        **dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), _PROXY),
        **_trust.environment(),
    }
