"""Finding a value in text, where `INV-1` is not found in `INV-10` nor `100` in `100.50`."""

import unicodedata

import regex

# Scripts that put no space between words have no edge to look for.
_LETTER = r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
_START = rf"(?!{_LETTER}(?<={_LETTER}[-.@]?.|[-−]\d|\d,\d))"
_END = rf"(?<!(?={_LETTER}[-.@]?{_LETTER}|\d,\d).)"
_MAX_LINE = 240


def one_line(text: str) -> str:
    """Text as one short, printable line. Scrub it first: a secret cut in two cannot be found."""
    text = " ".join(text.split())
    text = text if len(text) <= _MAX_LINE else text[: _MAX_LINE - 1] + "…"
    return "".join(character if character.isprintable() else "?" for character in text)


def plain(text: str) -> str:
    """One spelling of each accent, and one space for any run of white space."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def shows(text: str, value: str) -> bool:
    """Whether the value is there, and not just as a part of a longer word, number or name."""
    text, value = plain(text), plain(value)
    if not value or value not in text:
        return False
    return regex.search(_START + regex.escape(value) + _END, text, regex.VERSION1) is not None


def replace_word(text: str, value: str, other: str) -> str:
    """The text with another value wherever it shows this one."""
    if not shows(text, value):
        return text
    pattern = _START + r"\s+".join(map(regex.escape, plain(value).split())) + _END
    text = unicodedata.normalize("NFC", text)
    return regex.sub(pattern, lambda _: other, text, flags=regex.VERSION1)
