"""Reads manifests and row files as text, within a size limit."""

import codecs
from pathlib import Path

import webencodings

from deskfleet.manifest.parse.bounds import MIB
from deskfleet.manifest.parse.errors import Location, ManifestError

_UTF8_CURE = "Save it as UTF-8."
_ENCODING_CURE = (
    'Save it as UTF-8 ("CSV UTF-8" in Excel), or name its encoding, like '
    "`for_each: {file: FILE, encoding: windows-1252}`. Others are windows-1250 (Central Europe), "
    "windows-1251 (Cyrillic) and utf-16le."
)


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except IsADirectoryError:
        raise ManifestError(Location(path), "is a folder", "Name the file in it.") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ManifestError(
            Location(path), f"cannot be read: {reason}", "Check the path."
        ) from None
    if len(data) > limit:
        raise ManifestError(Location(path), f"is larger than {limit // MIB} MiB", "Split it.")
    return data


def find_encoding(label: str) -> webencodings.Encoding:
    """An encoding by its name on the web, or else in Python, as `cp850`. Raises LookupError."""
    if known := webencodings.lookup(label):
        return known
    "a".encode(label)  # which refuses codecs that are not for text, such as `zlib`
    return webencodings.Encoding(label, codecs.lookup(label))


def decode(path: Path, data: bytes) -> str:
    """A manifest's text: by its byte-order mark, or else as UTF-8."""
    return _decode(path, data, "utf-8", _UTF8_CURE)


def decode_rows(path: Path, data: bytes, encoding: str | None) -> str:
    """A row file's text: by its byte-order mark, or else by `encoding`, or else as UTF-8."""
    text = _decode(path, data, encoding or "utf-8", _ENCODING_CURE)
    if encoding and _reads_otherwise_as_utf8(data, text):
        raise ManifestError(
            Location(path),
            f"is also valid as UTF-8, and reads otherwise than in its `encoding`, {encoding}",
            'Save it with a byte-order mark ("CSV UTF-8" in Excel), or remove `encoding`.',
        )
    return text


def _reads_otherwise_as_utf8(data: bytes, text: str) -> bool:
    """True when a file was saved again as UTF-8, and `encoding` would turn its `é` into `Ã©`."""
    try:
        return not data.isascii() and b"\0" not in data and _plain(data.decode()) != text
    except UnicodeDecodeError:
        return False


def _decode(path: Path, data: bytes, encoding: str, cure: str) -> str:
    try:
        text = _plain(webencodings.decode(data, find_encoding(encoding), "strict")[0])
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        name = error.encoding if error.encoding.startswith("utf") else encoding
        raise ManifestError(Location(path, line), f"the text is not {name.upper()}", cure) from None
    if (zero := text.find("\0")) >= 0:
        line = text.count("\n", 0, zero) + 1
        raise ManifestError(Location(path, line), "holds a zero byte, so it is not text", cure)
    return text


def _plain(text: str) -> str:
    """With `\\n` for every line ending, and without the marks that editors put at its ends."""
    return text.lstrip("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")
