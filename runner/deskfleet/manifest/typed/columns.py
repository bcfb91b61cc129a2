"""The typed columns of one `for_each`: reads their cells, and gives `${column:FORMAT}` its text."""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import date, datetime, time
from decimal import Decimal

from deskfleet.manifest.rows import StoredCell, normalise_column
from deskfleet.manifest.spec.base import FieldError
from deskfleet.manifest.spec.columns import ColumnType
from deskfleet.manifest.typed._dates import (
    ISO,
    TIME_CURE,
    DateFormat,
    names_of_month,
    serial_error,
)
from deskfleet.manifest.typed._numbers import MAX_DIGITS, PLAIN, NumberFormat, plain
from deskfleet.manifest.typed._text import TypedText, TypedValue
from deskfleet.util.quoting import quoted

_MAX_CELL_LENGTH = 100


class TypedColumns:
    """Resolves references such as `due` and `due:MM/DD/YYYY`. Its methods raise FieldError."""

    def __init__(self, types: Mapping[str, ColumnType]) -> None:
        self._types = {normalise_column(name): type_ for name, type_ in types.items()}

    def column_of(self, reference: str) -> str:
        """The column that a reference names. Only after a typed one does a colon start a format."""
        column, format_ = self._split(reference)
        if format_ is not None:
            is_date = self._types[normalise_column(column)].date
            (DateFormat if is_date else NumberFormat).parse(format_)
        return column

    def value(self, reference: str, cell: str, locale: str = "en-US") -> str:
        """The text that a reference stands for. An untyped column's is its cell."""
        column, format_ = self._split(reference)
        if (type_ := self._types.get(normalise_column(column))) is None:
            return cell
        if not cell.strip():
            if type_.optional:
                return ""
            raise FieldError("is empty", "Fill it, or add `optional: true` to the column's type.")
        if len(cell) > _MAX_CELL_LENGTH:
            cause = f"is too long for a {'date' if type_.date else 'number'}"
            raise FieldError(cause, "Leave only the value in the cell.")
        if type_.date:
            value = _date(cell, DateFormat.parse(type_.date), format_, locale)
        else:
            value = _number(cell, NumberFormat.parse(type_.number or PLAIN), format_)
        return TypedText((value,))

    def _split(self, reference: str) -> tuple[str, str | None]:
        if ":" in reference and normalise_column(reference) not in self._types:
            for column, format_ in _splits(reference):
                if normalise_column(column) in self._types:
                    return column, format_
        return reference, None


def missing_type(reference: str, has_column: Callable[[str], bool]) -> FieldError | None:
    """The error for a reference that is no column, if it is an untyped one with a format."""
    for column, format_ in _splits(reference):
        if has_column(column):
            form = "date: DD.MM.YYYY" if re.search("[DMY]", format_) else 'number: "1,234.5"'
            return FieldError(
                f"`${{{reference}}}` has a format, but the column `{column}` has no type",
                f"Type it in `for_each`, like `columns: {{{column}: {{{form}}}}}`.",
            )
    return None


def _splits(reference: str) -> Iterator[tuple[str, str]]:
    """Each way to part a reference at a colon, the longest name first."""
    for colon in reversed(list(re.finditer(":", reference))):
        yield reference[: colon.start()].strip(), reference[colon.end() :].strip()


def _date(cell: str, form: DateFormat, format_: str | None, locale: str) -> TypedValue:
    stored = _stored_date(cell) if isinstance(cell, StoredCell) else None
    day = stored or form.read(cell.strip(), locale)
    return TypedValue(
        kind="date",
        value=str(day),
        text=DateFormat.parse(format_ or ISO).write(day, locale),
        format=format_ or "",
        cell=str(cell),
        other_cells=form.write_each_way(day, locale),
        is_whole_in_cell=not stored or _shows_day_and_year(cell, day),
        months=names_of_month(day.month, locale),
    )


def _shows_day_and_year(cell: str, day: date) -> bool:
    """False for `3-Feb`, `Feb-27` and `2/3`. A month's name counts as a part of the date."""
    parts = re.findall(r"[0-9]+|[^\W\d]{3,}", cell)
    numbers = {int(part) % 100 for part in parts if part.isdecimal()}
    return len(parts) >= 3 and {day.day, day.year % 100} <= numbers


def _stored_date(cell: StoredCell) -> date | None:
    """None for a number of eight digits, which the form may read, as `YYYYMMDD` does."""
    if not isinstance(cell.value, datetime):
        if re.fullmatch("[0-9]{8}", cell):
            return None
        raise serial_error(cell)
    if cell.value.time() != time():
        cause = f"{quoted(cell)} has a time of day, {cell.value:%H:%M:%S}"
        raise FieldError(cause, TIME_CURE)
    return cell.value.date()


def _number(cell: str, form: NumberFormat, format_: str | None) -> TypedValue:
    number = _stored_number(cell, form) if isinstance(cell, StoredCell) else form.read(cell.strip())
    text, others = NumberFormat.parse(format_ or PLAIN).write(number), form.write_each_way(number)
    return TypedValue("number", plain(number), text, format_ or "", str(cell), others)


def _stored_number(cell: StoredCell, form: NumberFormat) -> Decimal:
    """A cell's own number, unless the sheet shows a person another."""
    number = cell.value
    if isinstance(number, datetime):
        cause = f"{quoted(cell)} is a date, as a spreadsheet makes of `1.5` or `1/2`"
        raise FieldError(cause, "Format the cell as a number, and type it again.")
    sign, digits, exponent = number.as_tuple()
    if not isinstance(exponent, int) or max(len(digits), abs(exponent)) > MAX_DIGITS:
        cause = f"{quoted(cell)} has more than {MAX_DIGITS} digits"
        raise FieldError(cause, "Leave the column untyped.")
    if "%" in cell:
        if "%" not in form.prefix + form.suffix:
            cause = f"{quoted(cell)} is a percentage, which the sheet keeps as {plain(number)}"
            cure = f'For the number that it shows, write `number: "{form.bare}%"`.'
            cure += " Or format it as a number."
            raise FieldError(cause, cure)
        number = Decimal((sign, digits, exponent + 2))
    shown = re.split(r"(?<=[0-9])\s?[^\W\d]", cell)[0]  # without an exponent, or a unit like m2
    if _significant(shown) != _significant(plain(number)):
        cure = "Round it in the sheet, as with ROUND, or let the cell show all its digits."
        raise FieldError(f"shows {quoted(cell)}, but holds {plain(number)}", cure)
    return number


def _significant(text: str) -> str:
    return re.sub("[^0-9]", "", text).strip("0")
