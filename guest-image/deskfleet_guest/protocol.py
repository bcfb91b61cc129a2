"""The wire protocol between the host and the input agent, and its size limits.

A packet is two lengths, a JSON object and raw pixels, so no image parser faces the guest. The host
sends one request, `{"op": NAME, ...arguments}`, and reads one reply before it sends the next:

    {"status": "ok", "value": ...}
    {"status": "failed", "value": MESSAGE}    the action was not done; the desktop is usable
    {"status": "missed", "value": MESSAGE}    likewise, and the same element is worth another try
    {"status": "broken", "value": MESSAGE}    the desktop cannot be used again
"""

import json
import struct
from collections.abc import Mapping
from typing import Literal, NamedTuple

VERSION = 1
VSOCK_PORT = 1024

MAX_MESSAGE = 2 << 20
"""Bytes of JSON in one packet."""
MAX_BOXES = 256
"""Password fields on one screen."""
MAX_TEXT = 4096
"""Characters in any one string of a reply, except for those below."""
MAX_PAGE_TEXT = 250_000
"""Characters of a page's text. They fit in a message even at six bytes each."""
MAX_REPORT = 50_000
"""Characters of a script's value, or of a log of the console or the network."""
MAX_TABS = 100
MAX_DOWNLOADS = 100
"""Tabs and downloads in the browser's state: the latest ones, and always the active tab."""
MAX_READING = 50_000
"""Characters of an outline, or of the text that a model is given."""
MAX_ROWS, MAX_COLUMNS, MAX_TABLE_BYTES = 5000, 200, 1 << 20
"""Of a table that is read into a result."""
MAX_CONTROLS = 200
"""Entries in the list of controls in view."""
MAX_CONTROL_NAMES, MAX_CONTROL_NAME = 1000, 100
"""In a survey: the distinct names of a page's controls, and the characters of each."""
MAX_LOCATORS, MAX_RECORD_TEXTS, MAX_RECORD_TEXT = 60, 24, 200
"""In a survey: an element's locators, the texts of its record, and the characters of each."""
MAX_ERRORS, MAX_ERROR = 5, 300
"""The error messages that a page shows, and the characters of each."""
MAX_FILES = 256
"""Files that a task may transfer in each direction."""
CHUNK_BYTES = 512 << 10
"""Bytes of a file in one packet: Base64 towards the guest, and in place of pixels from it."""
PIXEL_BYTES = 4
"""Blue, green, red and one unused byte, as the X server holds them."""
MAX_NOTICES, MAX_SUBJECT = 20, 100
"""The browser's latest notices, and the characters of what a notice or a prompt concerns."""
MAX_STATE_BYTES, MAX_STATE_KEYS, MAX_ORIGINS = 8 << 20, 5000, 50
"""A browser's cookies and storage: bytes as JSON; keys, object stores and indexes; origins."""

NotCopiedReason = Literal["key", "value", "size", "unreadable"]
"""Why a part of a page's storage is left out of the browser's state."""
NoticeKind = Literal[
    "downloaded",
    "download_failed",
    "external_program",
    "mixed_content",
    "permission_denied",
    "print_failed",
    "printed",
    "save_blocked",
]
"""What the browser has blocked, or has done without a dialog."""
PromptKind = Literal[
    "crashed",
    "dialog",
    "error_page",
    "file_chooser",
    "menu",
    "open_program",
    "printing",
    "resubmit",
    "sign_in",
    "window",
]
"""What is in front of the page, or in its place."""
UploadRoute = Literal["element", "chooser", "click"]
"""An upload goes to its element, or to the open file chooser, or its element is clicked first."""
PERMISSIONS = (
    *("camera", "devices", "folders", "fonts", "location"),
    *("microphone", "notifications", "passkeys", "screen"),
)
"""What a page can be denied."""

_HEADER = struct.Struct("!II")
HEADER_BYTES = _HEADER.size


class ProtocolError(ValueError):
    """The other side sent something that this protocol does not allow."""


class Lengths(NamedTuple):
    """A packet's header: the sizes in bytes of its JSON message and of its pixels."""

    message: int
    pixels: int


def encode(message: Mapping[str, object], pixels: bytes = b"") -> bytes:
    return encode_head(message, len(pixels)) + pixels


def encode_head(message: Mapping[str, object], pixels: int) -> bytes:
    """Encode a packet without its pixels, of which `pixels` bytes must follow.

    Half of a surrogate pair, which any page can put in its title, becomes a question mark.
    """
    text = json.dumps(message, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
    return _HEADER.pack(len(text), pixels) + text


def decode_header(header: bytes, *, max_pixels: int = 0) -> Lengths:
    """Decode and check both lengths, so that a sender cannot force a large allocation."""
    lengths = Lengths(*_HEADER.unpack(header))
    if lengths.message > MAX_MESSAGE:
        raise ProtocolError(f"a message of {lengths.message} bytes; the limit is {MAX_MESSAGE}")
    if lengths.pixels > max_pixels:
        raise ProtocolError(f"{lengths.pixels} bytes of pixels; the limit is {max_pixels}")
    return lengths
