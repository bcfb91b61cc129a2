"""Finds a row's cells in what a site sends or shows, as they are or as a date or number."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache

from deskfleet.draft._sample import Line, Sample
from deskfleet.draft._words import are_alike
from deskfleet.manifest.spec.base import FieldError
from deskfleet.manifest.spec.columns import ColumnType
from deskfleet.manifest.typed import ISO, TypedText, is_spelling
from deskfleet.manifest.typed.columns import TypedColumns

_MAX_CELLS = 500
_DATES = (
    ISO,
    *(
        separator.join(order)
        for separator in "./-"
        for order in (("DD", "MM", "YYYY"), ("MM", "DD", "YYYY"), ("YYYY", "MM", "DD"))
        if (separator, order[0]) not in (("-", "YYYY"), (".", "MM"))
    ),
    *("D MMM YYYY", "D-MMM-YYYY", "MMM D, YYYY"),
)
_SHOWN_DATES = (
    *_DATES[1:],
    *("D.M.YYYY", "D/M/YYYY", "M/D/YYYY", "YYYYMMDD", "DD.MM.YY", "DD/MM/YY", "MM/DD/YY"),
)
_NUMBERS = ("1,234.5", "1.234,5", "1 234,5", "1'234.5")
_AFFIXES = re.compile(r"([^\w\s.,+−-]\s?|[A-Z]{3} )?[-+−]?\d[\d.,'’\s]*?(\s?[^\w\s.,]| [A-Z]{3})?")
_COMMON = re.compile(r"[-+]?\d{0,3}([.,]0*)?|.{0,2}|true|false|yes|null|none", re.IGNORECASE)


@dataclass(frozen=True)
class Found:
    """A column, in the spelling in which the site has it."""

    column: str
    type: tuple[str, str] | None = None
    """Like `("date", "DD.MM.YYYY")`, if only a typed column matches."""
    format: str | None = None
    doubt: str | None = None

    @property
    def reference(self) -> str:
        return f"${{{self.column}:{self.format}}}" if self.format else f"${{{self.column}}}"


class Cells:
    """Matches texts with the cells of a sample."""

    def __init__(self, sample: Sample, also_common: Sequence[str] = ()) -> None:
        """`also_common` are values that the site has for reasons of its own, as a user's name."""
        self.sample = sample
        self._also_common = also_common
        self._types = cache(self._possible_types)
        self._chosen: dict[str, tuple[str, str]] = {}

    def choose(self, found: Found) -> None:
        """Settles a column's type, so that later matches read the file in the same way."""
        if found.type:
            self._chosen.setdefault(found.column, found.type)

    def match(self, column: str, pairs: Sequence[tuple[Line, str]]) -> Found | None:
        """How each text is its line's cell in this column, if all are in one way."""
        if not any(line[column] for line, _ in pairs):
            return None
        types = [self._chosen[column]] if column in self._chosen else self._types(column)
        is_same = all(_one_line(line[column]) == _one_line(text) for line, text in pairs)
        if is_same and not (types and self._needs_type(column, types[0])):
            return Found(column)
        filled = [(line[column], text) for line, text in pairs if line[column] or text]
        ways = [
            Found(column, type_, format_)
            for type_ in types
            for format_ in _formats(type_, [text for _, text in filled])
            if all(_is_spelt(type_, format_, *pair) for pair in filled)
        ]
        if not ways:
            return Found(column) if is_same else None
        return Found(column, ways[0].type, ways[0].format, _doubt(ways))

    def column_of(
        self, text: str, names: Sequence[str], columns: Sequence[str] | None = None
    ) -> Found | None:
        """The one column that a value comes from. `names` are what the site calls the value.

        A value that could be there by chance counts only under a name like its column's.
        """
        row = self.sample.row
        columns = self.sample.own_columns if columns is None else columns
        found = [each for column in columns if (each := self.match(column, [(row, text)]))]
        alike = [each for each in found if any(are_alike(each.column, name) for name in names)]
        if not alike and len(found) == 1 and not self.is_common(found[0]):
            return found[0]
        return alike[0] if len(alike) == 1 else None

    def is_common(self, found: Found) -> bool:
        """Whether a site may well have the sample's value in some unrelated field."""
        cell = self.sample.row[found.column]
        is_today = any(
            kind == "date" and _typed((kind, form), None, cell) == str(date.today())
            for kind, form in self._types(found.column)
        )
        return is_today or cell in self._also_common or bool(_COMMON.fullmatch(cell))

    def has_gaps(self, column: str) -> bool:
        return column in self.sample.columns_with_gaps

    def declared(self, used: Sequence[Found]) -> Mapping[str, object]:
        """The `columns` of a manifest that uses these."""
        return {
            each.column: dict([each.type])
            | ({"optional": True} if self.has_gaps(each.column) else {})
            for each in used
            if each.type
        }

    def _needs_type(self, column: str, type_: tuple[str, str]) -> bool:
        """A site that leaves `8.5` alone may still make `8.5` of `8.50`."""
        has_decimals = any(re.search("[.,]", cell) for cell in self._some_cells(column))
        is_amount = type_[0] == "number" and has_decimals and column not in self.sample.key
        return is_amount or column in self._chosen

    def _some_cells(self, column: str) -> list[str]:
        """Enough to tell a format by. Loading the finished draft tries it on the rest."""
        return list(filter(None, self.sample.cells(column)[:_MAX_CELLS]))

    def _possible_types(self, column: str) -> list[tuple[str, str]]:
        """The formats by which the column can be read."""
        cells = self._some_cells(column)
        types = [("date", form) for form in _DATES]
        if cells and (shape := _AFFIXES.fullmatch(cells[0])):
            types += [("number", f"{shape[1] or ''}{form}{shape[2] or ''}") for form in _NUMBERS]
        readings: dict[tuple[str, ...], tuple[str, str]] = {}
        for type_ in types:
            if all(_typed(type_, None, cell) for cell in cells):
                readings.setdefault(tuple(str(_typed(type_, None, c)) for c in cells), type_)
        return list(readings.values())


def _one_line(text: str) -> str:
    return " ".join(text.split())


@cache
def _column(type_: tuple[str, str]) -> TypedColumns:
    return TypedColumns({"it": ColumnType.model_validate(dict([type_]))})


def _typed(type_: tuple[str, str], format_: str | None, cell: str) -> TypedText | None:
    try:
        value = _column(type_).value(f"it:{format_}" if format_ else "it", cell)
    except (FieldError, ValueError):
        return None
    return value if isinstance(value, TypedText) else None


def _formats(type_: tuple[str, str], texts: Sequence[str]) -> Iterator[str | None]:
    """What could follow the colon. A date in digits needs it, for the days up to the twelfth."""
    if type_[0] == "number":
        has_comma = any(re.search(r"\d,(\d{1,2}|\d{4,})(?![\d.,])", text) for text in texts)
        yield "1234,5" if has_comma else None
    elif all(re.match(r"\d{4}-\d\d-\d\d|.*[^\W\d]{3}", text) for text in texts):
        yield None
    else:
        yield from _SHOWN_DATES


def _is_spelt(type_: tuple[str, str], format_: str | None, cell: str, text: str) -> bool:
    if not (typed := _typed(type_, format_, cell)):
        return False
    return typed == text if type_[0] == "date" and format_ else is_spelling(text, typed, "data")


def _doubt(ways: Sequence[Found]) -> str | None:
    """Formats that differ only in their leading zeros are read alike, and leave no doubt."""
    column, first = ways[0].column, ways[0]
    orders = {(each.type, re.sub(r"(.)\1+", r"\1", each.format or "")) for each in ways}
    if len(orders) == 1 or first.type is None:
        return None
    return (
        f"The row's `{column}` can be read in more than one way. The draft takes the file to write "
        f"it like {first.type[1]}{f', and the site like {first.format}' if first.format else ''}."
    )
