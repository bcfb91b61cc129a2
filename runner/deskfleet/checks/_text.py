"""Compares text: whole words, normalised white space, and numbers and dates by value."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal

import regex

from deskfleet.manifest.typed import (
    TWO_READINGS,
    Source,
    TypedText,
    by_value,
    is_spelling,
    spellings,
    without_currency,
)

# Scripts that put no space between words have no word boundary to look for.
_LETTER = r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
_WORD_START = rf"(?!{_LETTER}(?<={_LETTER}[-.@]?.|[-−]\d|\d,\d))"
_WORD_END = rf"(?<!(?={_LETTER}[-.@]?{_LETTER}|\d,\d).)"
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_GROUPED_DECIMAL = re.compile(r"-?[1-9][0-9]{0,2}(,[0-9]{3})+\.[0-9]+")
_TYPED_START = r"(?!(?<=[0-9]['’]|(?<!\w)[-−–.,(])[0-9][0-9.,'’]*+(?(?<=\([0-9.,'’]*)\)))"
"""Not at `5` in `1'005`, `-5`, `.5` or `(5)`."""
_TYPED_END = r"(?!['’][0-9]|[-−](?!\w))"
_MAX_LINE = 240


class Values(list[str]):
    """Expected values, among which `in` finds a typed one in any of its spellings."""

    def __contains__(self, text: object) -> bool:
        return isinstance(text, str) and any(is_same_value(text, value) for value in self)


def one_line(text: str) -> str:
    """Shortens text to one printable line. Scrub it first: a secret cut in two cannot be found."""
    text = " ".join(text.split())
    text = text if len(text) <= _MAX_LINE else text[: _MAX_LINE - 1] + "…"
    return "".join(character if character.isprintable() else "?" for character in text)


def normalize(text: str) -> str:
    """Text in Unicode's NFC, with one space for any run of white space. Typed text is kept."""
    if isinstance(text, TypedText):
        return text
    return " ".join(unicodedata.normalize("NFC", text).split())


def shows(text: str, value: str, source: Source = "cell") -> bool:
    """Whether the whole of a normalised text is the value."""
    if isinstance(value, TypedText):
        return is_spelling(text, value, source)
    return text == normalize(value)


def is_same_value(text: str, value: str) -> bool:
    """Whether a text of the manifest, or of an answer's data, is the value."""
    if isinstance(value, TypedText) and not isinstance(text, TypedText):
        return text == value or is_spelling(text, value, "data")
    return text == value or by_value(text) == by_value(value)


def format_hint(text: str, value: str) -> str:
    """What to add to a mismatch, if the text could be the typed value but could also be another."""
    if isinstance(value, TypedText) and is_spelling(text, value, "any"):
        return " (it can be read in two ways, so give the check's `${column:FORMAT}` as the site's)"
    return ""


def contains_word(text: str, value: str) -> bool:
    """Whether the text holds the value, and not just inside a longer word, number or name.

    `INV-1` is not found in `INV-10`, nor `100` in `100.50`, `1,100` or `-100`. Case matters.
    """
    if isinstance(value, TypedText):
        return any(_find_typed(text, value, "words"))
    text, value = normalize(text), normalize(value)
    if not value or value not in text:
        return False
    pattern = _WORD_START + regex.escape(value) + _WORD_END
    return regex.search(pattern, text, regex.VERSION1) is not None


def may_contain(text: str, value: str) -> bool:
    """Like `contains_word`, but a typed value is also found where it has a second reading."""
    if isinstance(value, TypedText):
        return any(_find_typed(text, value, "any"))
    return contains_word(text, value)


def spellings_in(text: str, value: str) -> set[str]:
    """The value, and each other spelling of it that `contains_word` finds in the text."""
    return {value, *(_find_typed(text, value, "words") if isinstance(value, TypedText) else ())}


def _find_typed(text: str, value: TypedText, source: Source) -> Iterator[str]:
    pattern = _WORD_START + spellings(value, source) + _WORD_END
    if source != "any" and any(each.kind == "number" for each in value.values):
        pattern = _TYPED_START + pattern + _TYPED_END
    text = without_currency(normalize(text), value)
    return (found[0] for found in regex.finditer(pattern, text, regex.VERSION1))


def replace_word(text: str, value: str, other: str) -> str:
    """Replaces the value wherever `may_contain` would find it."""
    if isinstance(value, TypedText) and isinstance(other, TypedText):
        for found in set(_find_typed(text, value, "any")):
            text = replace_word(text, found, _spelt_like(found, value, other))
        return text
    if not contains_word(text, value):
        return text
    pattern = _WORD_START + r"\s+".join(map(regex.escape, normalize(value).split())) + _WORD_END
    text = unicodedata.normalize("NFC", text)
    return regex.sub(pattern, lambda _: other, text, flags=regex.VERSION1)


def _spelt_like(found: str, value: TypedText, other: TypedText) -> str:
    """Where only the years of dates differ, the other keeps the spelling that was found."""
    for old, new in zip(value.values, other.values, strict=True):
        if old.kind != "date" or old.value[4:] != new.value[4:] or old.value[:4] not in found:
            return other
        found = found.replace(old.value[:4], new.value[:4])
    return found


def decimal_of(text: str) -> Decimal | None:
    """The value of a plain decimal. `007`, `1e3` and `1,500` have none, and may be identifiers."""
    return Decimal(text) if _DECIMAL.fullmatch(text) else None


def displays_number(shown: str, expected: str) -> bool:
    """Whether a page's text is this number. `1.500` and `1,500` vary by locale, so never are."""
    if isinstance(expected, TypedText):
        return is_spelling(shown, expected, "cell")
    if TWO_READINGS.fullmatch(shown) or TWO_READINGS.fullmatch(expected):
        return False
    number = decimal_of(shown.replace(",", "") if _GROUPED_DECIMAL.fullmatch(shown) else shown)
    return number is not None and number == decimal_of(expected)
