"""Reads a secret's value from a variable, a file or a command.

No message here quotes a value, or anything that a command printed.
"""

import asyncio
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from deskfleet.manifest import Secret, Task
from deskfleet.secrets._errors import SecretError
from deskfleet.secrets._totp import Seed
from deskfleet.util.subprocess import run_command

_COMMAND_SECONDS = 30
_MAX_BYTES = 2**16


def check_secrets(*tasks: Task) -> None:
    """Raises SecretError if a secret has no source on this host, or a seed cannot be used.

    A command is only looked for, since running it could use up a one-time code. One that prints a
    seed is run, once for all the tasks.
    """
    secrets = {secret: name for task in tasks for name, secret in task.secrets.items()}
    for secret, name in secrets.items():
        source = secret.source
        if source.command is None:
            value = read_stored_secret(name, secret)
        else:
            _require_program(name, source.command[0], source.cwd or Path.cwd())
            if not secret.totp:
                continue
            with ThreadPoolExecutor(1) as thread:  # the caller's may be running an event loop
                value = thread.submit(asyncio.run, fetch_secret(name, secret)).result()
        if secret.totp:
            Seed.parse(name, value)


def _require_program(name: str, program: str, folder: Path) -> None:
    if not shutil.which(folder / program if "/" in program else program):
        raise SecretError(
            f"The secret `{name}` comes from `{program}`, which is not a program here.",
            "Install it, or correct the secret's `command`.",
        )


async def fetch_secret(name: str, secret: Secret) -> str:
    """A secret's current value, or its seed. A command is run each time."""
    source = secret.source
    if source.command is None:
        return await asyncio.to_thread(read_stored_secret, name, secret)
    result = await run_command(source.command, seconds=_COMMAND_SECONDS, cwd=source.cwd)
    if result.status != 0:
        why = result.exit_message if result.status is None else f"exit status {result.status}"
        raise SecretError(
            f"The command for the secret `{name}` failed: {why}.",
            "Run it yourself to see why. What it printed is not shown, as it may hold the value.",
        )
    return _decode_value(name, result.stdout.encode(), f"the output of `{source.command[0]}`")


def read_stored_secret(name: str, secret: Secret) -> str:
    """Reads a variable or file, each time, so that a password which `setup` rotates is current."""
    source = secret.source
    if source.file is not None:
        return _decode_value(name, _read_file(name, source.file), f"the file {source.file}")
    if (value := os.environ.get(source.env or "")) is None:
        if secret.totp and re.fullmatch("[A-Za-z2-7]{16,}", source.env or ""):
            raise SecretError(
                f"The variable for the secret `{name}` is not set, and its name looks like a seed.",
                "Export the seed where deskfleet runs, and give `env` that variable's name.",
            )
        raise SecretError(
            f"The secret `{name}` comes from the variable {source.env}, which is not set.",
            f"Export {source.env} where deskfleet runs.",
        )
    return _decode_value(name, os.fsencode(value), f"the variable {source.env}")


def _read_file(name: str, path: Path) -> bytes:
    try:
        if path.is_file():  # A pipe would block, and be empty at its second use.
            with path.open("rb") as file:
                return file.read(_MAX_BYTES + 1)
        why = "it is not a regular file" if path.exists() else "there is no such file"
    except OSError as error:
        why = str(error.strerror)
    raise SecretError(
        f"The secret `{name}` cannot be read from {path}: {why}.",
        "Put the value in a file that this user can read, or correct the secret's `file`.",
    )


def _decode_value(name: str, data: bytes, source: str) -> str:
    value = data.decode("utf-8-sig", "replace").rstrip("\r\n")
    if len(data) > _MAX_BYTES:
        problem = f"is longer than {_MAX_BYTES} bytes"
    elif "\ufffd" in value:
        problem = "is not UTF-8 text"
    elif not value:
        problem = "is empty"
    else:
        return value
    raise SecretError(f"The secret `{name}` {problem}.", f"Look at {source}.")
