"""The protocol and the client of a run's control socket, by which another process reaches it.

It is a Unix socket in the home, which only its owner can open. A connection carries one line of
JSON each way. Frames and keystrokes pass through it, and are not stored.
"""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from deskfleet.actions import Size
from deskfleet.errors import DeskfleetError

MAX_REQUEST_BYTES = 2**20
MAX_REPLY_BYTES = 2**27
_FOLDER = "live"


class NotLive(DeskfleetError):
    """The run has no desktop yet or any more, or its host cannot be reached."""


class Refused(DeskfleetError):
    """The run is there, and will not do that now."""


class _Message(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        hide_input_in_errors=True,
        ser_json_bytes="base64",
        val_json_bytes="base64",
    )

    def line(self) -> bytes:
        return self.model_dump_json().encode() + b"\n"


class LiveRequest(_Message):
    """A request to a run: to see its screen, take it over, send input or hand it back."""

    run: Annotated[str, Field(pattern=r"^[\w-]+$")]
    verb: Literal["screen", "take_over", "send", "hand_back"]
    by: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    """The operator's name."""
    width: Annotated[int, Field(ge=16, le=4096)] | None = None
    unless: str | None = None
    """The tag of a picture that the client already has."""
    inputs: Annotated[tuple[JsonValue, ...], Field(max_length=100, repr=False)] = ()


class Screen(_Message):
    """A run's screen as one viewer may see it."""

    state: Literal["shown", "unchanged", "withheld", "taken"]
    """`withheld` is by the task's `evidence.frames`, and `taken` while somebody else drives."""
    size: Size
    """Of the desktop, whatever the size of the picture."""
    operator: str | None = None
    tag: str | None = None
    """Names this picture at this width."""
    seconds_left: float | None = None
    """For the operator: until the run fails, unless they send input."""
    png: Annotated[bytes | None, Field(repr=False)] = None


class LiveReply(_Message):
    """A run's reply. Unless it is `ok`, `cause` says why and `cure` what to do."""

    status: Literal["ok", "invalid", "refused", "absent"] = "ok"
    cause: str = ""
    cure: str | None = None
    screen: Screen | None = None


ABSENT = LiveReply(
    status="absent",
    cause="The run has no desktop: it is still starting, or it is over.",
    cure="`deskfleet ps` shows what it is doing.",
)


def socket_path(home: Path, run: str) -> Path:
    return home / _FOLDER / run


def socket_paths(home: Path) -> list[Path]:
    """The control sockets in a home. Each is named after its run."""
    return list((home / _FOLDER).glob("*"))


@contextmanager
def short_address(path: Path) -> Iterator[str]:
    """An address for the socket that fits the limit of 107 bytes, however deep the home lies."""
    folder = os.open(path.parent, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


def send_request(home: Path, request: LiveRequest, seconds: float) -> LiveReply:
    """Sends a request to a run of this home. It blocks, and never sends anything twice."""
    try:
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as replies:
            connection.settimeout(seconds)
            with short_address(socket_path(home, request.run)) as address:
                connection.connect(address)
            connection.sendall(request.line())
            return LiveReply.model_validate_json(replies.readline(MAX_REPLY_BYTES))
    except TimeoutError:
        return ABSENT.model_copy(update={"cause": f"The run did not answer within {seconds:g} s."})
    except (OSError, ValueError):
        return ABSENT
