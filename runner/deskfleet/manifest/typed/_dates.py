"""Date formats such as `DD.MM.YYYY`: reading a cell by one, and writing a date in one."""

import re
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache
from typing import Literal, Self

from deskfleet.manifest.spec.base import FieldError
from deskfleet.util.quoting import quoted

ISO = "YYYY-MM-DD"
MIDNIGHT = r"(?:(?:T|,? )(?:0?0:00(?::00(?:\.0+)?)?(?:Z|[-+][0-9]{2}:?[0-9]{2})?|12:00(?::00)? AM))"
"""A regular expression for the time that programs add to a date that has none."""

_FIELDS = ("YYYY", "YY", "MMMM", "MMM", "MM", "M", "DD", "D")
_FIELD = re.compile("(Y+|M+|D+)")
_MISSPELT_FIELD = re.compile(r"[a-z][YMD]|[YMD][a-z]|\b(d+|m+|y+|[Hh]+|ss)\b")
_TIME = re.compile(r"(?:T|,?\s)\s*[0-9]{1,2}:[0-9]{2}.*")
_SERIAL = re.compile(r"[0-9]{5}([.,][0-9]+)?")
_TWO_DIGIT_YEARS = range(1969, 2069)
"""Those that POSIX reads back from two digits."""
_FORMAT_CURE = "Write it like `DD.MM.YYYY`, from D, DD, M, MM, MMM, MMMM and YYYY."
TIME_CURE = "Remove the time, or leave the column untyped."


@dataclass(frozen=True)
class DateFormat:
    """A date format, split so that every second piece is a field and the others are literal."""

    pieces: tuple[str, ...]

    @classmethod
    @lru_cache(maxsize=256)
    def parse(cls, source: str) -> Self:
        form = cls(tuple(_FIELD.split(source)))
        fields = form.pieces[1::2]
        is_repeated = len(set(form.order)) < len(fields)
        if not fields or is_repeated or set(fields) - {*_FIELDS} or _MISSPELT_FIELD.search(source):
            raise FieldError(f"`{source}` is not a date format", _FORMAT_CURE)
        return form

    def __str__(self) -> str:
        return "".join(self.pieces)

    @property
    def order(self) -> str:
        """The initials of its fields, such as `DMY`."""
        return "".join(field[0] for field in self.pieces[1::2])

    def require_whole_date(self) -> None:
        """Refuses a format by which a cell could be read in two ways."""
        if len(self.order) < 3 or "YYYY" not in self.pieces:
            cause = f"`{self}` lacks a day, a month or a four-digit year"
            raise FieldError(cause, f"{_FORMAT_CURE} Export the rows with whole dates.")
        if self._is_run_together and {"D", "M"} & {*self.pieces}:
            raise FieldError(f"`{self}` could read `111` in two ways", "Write `DD` and `MM`.")

    def write(self, day: date, locale: str) -> str:
        if "YY" in self.pieces and day.year not in _TWO_DIGIT_YEARS:
            raise FieldError(f"`{self}` would lose the century of {day}", "Write `YYYY`.")
        return "".join(
            self._write_field(piece, day, locale) if n % 2 else piece
            for n, piece in enumerate(self.pieces)
        )

    def write_each_way(self, day: date, locale: str) -> tuple[str, ...]:
        """A date with leading zeros, and without them where this format can read that."""
        padded = {"D": "DD", "M": "MM"}
        bare = padded if self._is_run_together else {"DD": "D", "MM": "M"}
        forms = (tuple(way.get(piece, piece) for piece in self.pieces) for way in (padded, bare))
        return tuple(DateFormat(pieces).write(day, locale) for pieces in forms)

    def read(self, cell: str, locale: str) -> date:
        """The date in a cell. `2027-02-03` is read too, unless this format says otherwise."""
        time = _TIME.search(cell)
        text = cell[: time.start()] if time else cell
        found = self._pattern.fullmatch(text) or _ISO_DATE.fullmatch(text)
        if not found:
            if _SERIAL.fullmatch(cell):
                raise serial_error(cell)
            raise FieldError(f"{quoted(cell)} is not a date like `{self}`", self._cure(locale))
        if len(found["Y"]) == 2:
            raise FieldError(f"{quoted(cell)} has a two-digit year", "Write all four digits.")
        if time and not re.fullmatch(MIDNIGHT, re.sub(r"\s+", " ", time[0].upper())):
            raise FieldError(f"{quoted(cell)} has a time of day", TIME_CURE)
        month = int(found["M"]) if found["M"].isdecimal() else _month_named(found["M"], locale)
        try:
            return date(int(found["Y"]), month, int(found["D"]))
        except ValueError:
            cause = f"{quoted(cell)} is no day of the calendar, read as `{self}`"
            raise FieldError(cause, self._cure(locale)) from None

    def _cure(self, locale: str) -> str:
        example = self.write(date(2031, 12, 24), locale)
        return f"Write it like {example}, or correct the column's `date`."

    def _write_field(self, field: str, day: date, locale: str) -> str:
        if field.startswith("MMM"):
            width: _Width = "wide" if field == "MMMM" else "abbreviated"
            context: _Context = "format" if "D" in self.order else "stand-alone"
            return _month_names(locale, width, context)[day.month]
        number = {"Y": day.year, "M": day.month, "D": day.day}[field[0]]
        return f"{number % 100 if field == 'YY' else number:0{len(field)}}"

    @property
    def _is_run_together(self) -> bool:
        return "" in self.pieces[2:-1:2] and not {"MMM", "MMMM"} & {*self.pieces}

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        digits = "[0-9]{2}" if self._is_run_together else "[0-9]{1,2}"
        fields = {"YYYY": "[1-9][0-9]{3}|[0-9]{2}", "MMM": _NAME, "MMMM": _NAME}
        return re.compile(
            "".join(
                f"(?P<{piece[0]}>{fields.get(piece, digits)})" if n % 2 else _separator(piece)
                for n, piece in enumerate(self.pieces)
            )
        )


_Width = Literal["wide", "abbreviated"]
_Context = Literal["format", "stand-alone"]
_NAME = r"[^\W\d].{0,24}?"
_ISO_DATE = re.compile("(?P<Y>[1-9][0-9]{3})-(?P<M>[0-9]{2})-(?P<D>[0-9]{2})")


def _separator(text: str) -> str:
    """A regular expression for the text between two fields. A dot may have a space after it."""
    return r"\.\s*" if text in (".", ". ") else r"\s+".join(map(re.escape, text.split(" ")))


def serial_error(cell: str) -> FieldError:
    cause = f"{quoted(cell)} is a number, such as a spreadsheet keeps for a date"
    return FieldError(cause, "Format the cell as a date, and save the file again.")


def names_of_month(month: int, locale: str) -> tuple[str, ...]:
    """A month's names in the locale and in English, in lower case and with no final dot."""
    return tuple(name for name, months in _months_by_name(locale).items() if months == {month})


def _month_named(name: str, locale: str) -> int:
    months = _months_by_name(locale).get(name.lower().rstrip("."), set())
    if len(months) != 1:
        cause = f"{quoted(name)} is not the name of one month in {locale} or in English"
        raise FieldError(cause, "Correct it, or set the task's `locale` to the file's language.")
    return min(months)


@lru_cache(maxsize=64)
def _months_by_name(locale: str) -> dict[str, set[int]]:
    found = {"sept": {9}}
    widths: tuple[_Width, ...] = ("wide", "abbreviated")
    contexts: tuple[_Context, ...] = ("format", "stand-alone")
    for names in (_month_names(n, w, c) for n in (locale, "en") for w in widths for c in contexts):
        for month, name in names.items():
            found.setdefault(name.lower().rstrip("."), set()).add(month)
    return found


@lru_cache(maxsize=256)
def _month_names(locale: str, width: _Width, context: _Context) -> dict[int, str]:
    from babel import Locale, UnknownLocaleError

    for name in (locale.replace("-", "_"), locale.partition("-")[0]):
        try:
            return dict(Locale.parse(name).months[context][width])
        except (UnknownLocaleError, ValueError):
            continue
    return _month_names("en", width, context)  # the task's own `locale` key refuses it
