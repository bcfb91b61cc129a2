"""`deskfleet setup`: the one step that needs root."""

import hashlib
import os
import platform
import pwd
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from deskfleet.errors import HostError, InputError
from deskfleet.sandbox.firecracker._installation import SYSTEM_PYTHON, Installation, holds
from deskfleet.sandbox.firecracker._release import PINNED, Release, checked_version, read_binaries
from deskfleet.sandbox.keeper._firecracker_trust import require_root_owned
from deskfleet.sandbox.keeper._guest import KeeperError
from deskfleet.settings import Settings

Say = Callable[[str], None]


def setup(settings: Settings, user: str | None, say: Say) -> None:
    """Install Firecracker and the keeper, and let `user` start keepers. Safe to run again."""
    if os.geteuid() != 0:
        raise HostError("`deskfleet setup` needs root.", "Run it with sudo.")
    if platform.machine() != "x86_64":
        raise HostError(f"The firecracker backend needs x86_64, not {platform.machine()}.")
    try:
        install(Installation(), settings.firecracker_dir or PINNED, user, say)
    except OSError as error:
        raise HostError(f"The installation failed: {error}.") from None


def install(place: Installation, source: Path | Release, user: str | None, say: Say) -> None:
    account = _account(user)
    _require_python()
    _require_safe(place.folder)
    for folder in (place.folder.parent, place.folder):
        with suppress(FileExistsError):
            folder.mkdir()
            folder.chmod(0o755)
    _install_binaries(place.folder, source, say)
    for path, content in place.programs().items():
        _put(path, content, 0o755, say)
    if account is None or account.pw_uid == 0:
        say("No user was given the right to start microVMs; root needs none. See `--user`.")
        return
    _put(place.rule_file(account), place.rule(account), 0o440, say, check=_check_rule)
    say(f"{account.pw_name} may run {place.launcher} as root, with no arguments.")


def _account(user: str | None) -> pwd.struct_passwd | None:
    try:
        account = None if user is None else pwd.getpwnam(user)
    except (KeyError, ValueError):
        raise InputError(f"There is no user `{user}`.", "Name the user who runs batches.") from None
    if account and account.pw_uid != 0:
        _visudo()
    return account


def _require_python() -> None:
    check = [str(SYSTEM_PYTHON), "-Ic", "import ctypes, sys; assert sys.version_info >= (3, 11)"]
    if not SYSTEM_PYTHON.exists() or subprocess.run(check, capture_output=True).returncode:
        raise HostError(
            f"The keeper needs Python 3.11 or newer at {SYSTEM_PYTHON}.",
            "Run `apt-get install python3` on Debian 12, Ubuntu 24.04 or later.",
        )
    _require_safe(SYSTEM_PYTHON)


def _require_safe(path: Path) -> None:
    try:
        require_root_owned(next(part for part in (path, *path.parents) if part.exists()))
    except KeeperError as error:
        raise HostError(
            f"Root cannot trust {path}: {error}.", "Mend that with `chown root` and `chmod go-w`."
        ) from None


def _install_binaries(folder: Path, source: Path | Release, say: Say) -> None:
    if isinstance(source, Path):
        say(f"Taking Firecracker from {source}. No digest is checked.")
        binaries = read_binaries(source)
    elif _has_release(folder, source):
        say(f"Firecracker {source.version} is already in {folder}.")
        return
    else:
        say(f"Downloading {source.url}")
        binaries = source.download()
        say("Its SHA-256 digest is the pinned one.")
    with tempfile.TemporaryDirectory(dir=folder) as trial:
        for name, content in binaries.items():
            _put(Path(trial, name), content, 0o755, lambda _: None)
        version = checked_version(Path(trial))
    if version.outdated:
        say(f"Warning: Firecracker {version} is out of date. Prefer {PINNED.version}.")
    for name, content in binaries.items():
        _put(folder / name, content, 0o755, say)
    if isinstance(source, Release):
        (folder / "release").write_text(_receipt(source, binaries))


def _has_release(folder: Path, release: Release) -> bool:
    with suppress(HostError):
        return holds(folder / "release", _receipt(release, read_binaries(folder)).encode())
    return False


def _receipt(release: Release, binaries: dict[str, bytes]) -> str:
    """Ties the installed files to the archive that they came from."""
    digests = [hashlib.sha256(content).hexdigest() for content in binaries.values()]
    return "\n".join([release.url, release.sha256, *digests, ""])


def _put(
    path: Path, content: bytes, mode: int, say: Say, check: Callable[[str], None] | None = None
) -> None:
    """Replace the file in one step. Until then its name has a dot, so sudo ignores it."""
    if holds(path, content):
        status = path.lstat()
        if (status.st_uid, stat.S_IMODE(status.st_mode)) == (os.geteuid(), mode):
            say(f"{path} is up to date.")
            return
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".deskfleet.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        if check:
            check(draft)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    say(f"Wrote {path}.")


def _visudo() -> str:
    if visudo := shutil.which("visudo", path="/usr/sbin:/sbin:/usr/bin"):
        return visudo
    raise HostError("Starting microVMs without being root needs sudo.", "Run: apt-get install sudo")


def _check_rule(draft: str) -> None:
    done = subprocess.run([_visudo(), "-c", "-f", draft], capture_output=True, text=True)
    if done.returncode:
        said = (done.stderr + done.stdout).strip()
        raise HostError(f"visudo refuses the rule, so it was not installed: {said}")
