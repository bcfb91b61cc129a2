"""Finding a value in text, where `INV-1` is not found in `INV-10` nor `100` in `100.50`."""

import unicodedata

import regex

# Scripts that put no space between words have no edge to look for.
_LETTER = r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
_START = rf"(?!{_LETTER}(?<={_LETTER}[-.@]?.|[-−]\d|\d,\d))"
_END = rf"(?<!(?={_LETTER}[-.@]?{_LETTER}|\d,\d).)"


def plain(text: str) -> str:
    """One spelling of each accent, and one space for any run of white space."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def shows(text: str, value: str) -> bool:
    """Whether the value is there, and not just as a part of a longer word, number or name."""
    text, value = plain(text), plain(value)
    if not value or value not in text:
        return False
    return regex.search(_START + regex.escape(value) + _END, text, regex.VERSION1) is not None
