"""Files as editors and spreadsheets save them."""

import codecs
import re
from pathlib import Path

from deskfleet.manifest._bounds import MIB
from deskfleet.manifest._problems import Place, Problem

_SAVE = "Save it as UTF-8."
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
# Whole words of high bytes are another script's code page; a UTF-8 sequence is a mixed file.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{4}|[\xc2-\xc5][\x80-\xbf]|\xe2[\x80-\xbf]{2}")


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except IsADirectoryError:
        raise Problem(Place(path), "is a folder", "Name the file in it.") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise Problem(Place(path), f"cannot be read: {reason}", "Check the path.") from None
    if len(data) > limit:
        raise Problem(Place(path), f"is larger than {limit // MIB} MiB", "Split it.")
    return data


def decode(path: Path, data: bytes) -> str:
    """Text with `\\n` at the end of each line."""
    encoding = _declared(data)
    try:
        text = data.decode(encoding) if encoding else _utf8_or_western(data)
    except UnicodeDecodeError as error:
        place = Place(path, data.count(b"\n", 0, error.start) + 1)
        raise Problem(place, "the text is not UTF-8, UTF-16 or Windows-1252", _SAVE) from None
    text = text.lstrip("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        raise Problem(Place(path, text.count("\n", 0, text.index("\0")) + 1), "is not text", _SAVE)
    return text


def _declared(data: bytes) -> str | None:
    """UTF-16 without a mark shows in the zero half of each Latin letter."""
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    even, odd = data[:200:2].count(0), data[1:200:2].count(0)
    if max(even, odd) > len(data[:200]) // 4:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _utf8_or_western(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        if _NOT_WESTERN.search(data):
            raise
        return data.decode("cp1252")
