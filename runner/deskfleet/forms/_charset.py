"""A browser sends a form in the character set of its page, and seldom says which that was."""

import codecs
import re
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message

from deskfleet.forms._field import Unreadable

_AS_BROWSERS_READ = {
    **dict.fromkeys(("ascii", "iso8859-1"), "cp1252"),
    "shift_jis": "cp932",
    "gb2312": "gbk",
    "euc_kr": "cp949",
}
_SPELL_ASCII_AS_ASCII = re.compile(
    r"utf-8|iso8859-\d+|cp(125\d|866|874|932|949)|koi8-[ru]|euc_jp|gbk|gb18030|big5"
)


def codec_for(label: str) -> str:
    with suppress(LookupError, ValueError):
        name = codecs.lookup(label).name
        name = _AS_BROWSERS_READ.get(name, name)
        if _SPELL_ASCII_AS_ASCII.fullmatch(name):
            return name
    raise Unreadable("its character set is not one that forms are sent in")


def media_type(content_type: str) -> Message:
    message = Message()
    message["Content-Type"] = content_type
    return message


def charset_of(content_type: str) -> str | None:
    """The character set of the forms on a page of this type, if it names one that can be used."""
    with suppress(Unreadable):
        return codec_for(media_type(content_type).get_content_charset(""))
    return None


@dataclass(frozen=True)
class Charset:
    codec: str
    declared: bool = False

    def decode(self, data: bytes) -> str:
        """What is not in a presumed character set is in the one that browsers fall back on."""
        for codec in (self.codec,) if self.declared else (self.codec, "cp1252"):
            with suppress(UnicodeDecodeError):
                return data.decode(codec)
        raise Unreadable(f"it holds bytes that are not {self.codec} text")

    def encode(self, text: str) -> bytes:
        """As in a browser, a character that the set lacks becomes a character reference."""
        return text.encode(self.codec, "xmlcharrefreplace")
