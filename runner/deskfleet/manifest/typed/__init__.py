"""Typed values: dates and numbers that are read by a declared form, and compared by value."""

from deskfleet.manifest.typed._dates import ISO, DateFormat
from deskfleet.manifest.typed._numbers import PLAIN, TWO_READINGS, NumberFormat
from deskfleet.manifest.typed._spellings import (
    Source,
    is_spelling,
    spellings,
    without_currency,
    wrapped_text,
)
from deskfleet.manifest.typed._text import (
    KEEPS_TYPES,
    TypedText,
    TypedValue,
    by_cells,
    by_value,
    cell_spellings,
    join,
    typed_texts,
    untyped_spellings,
)

__all__ = [
    "ISO",
    "KEEPS_TYPES",
    "PLAIN",
    "TWO_READINGS",
    "DateFormat",
    "NumberFormat",
    "Source",
    "TypedText",
    "TypedValue",
    "by_cells",
    "by_value",
    "cell_spellings",
    "is_spelling",
    "join",
    "spellings",
    "typed_texts",
    "untyped_spellings",
    "without_currency",
    "wrapped_text",
]
