"""Where a text may have come from: the templates that give it, with one row's values."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import islice
from typing import NamedTuple

from deskfleet.manifest import RoutineRow, placeholder
from deskfleet.manifest.parse.template import Template
from deskfleet.manifest.spec.columns import ColumnType
from deskfleet.manifest.spec.model import TRUTH
from deskfleet.manifest.typed import ISO, PLAIN, DateFormat, NumberFormat, TypedText
from deskfleet.manifest.writing import literal
from deskfleet.routines._values import COUNT, INDEX, NUMBER, LineValues, NotCovered

_DATES = (
    *("DD.MM.YYYY", "MM/DD/YYYY", "DD/MM/YYYY", "DD-MM-YYYY", "MM-DD-YYYY", "YYYY/MM/DD"),
    *("D.M.YYYY", "M/D/YYYY", "D/M/YYYY", "YYYYMMDD", "MMDDYYYY", "DDMMYYYY"),
    *("DD.MM.YY", "MM/DD/YY", "DD/MM/YY", "DD-MMM-YYYY", "DD MMM YYYY", "D MMM YYYY"),
    *("D MMMM YYYY", "MMM D, YYYY", "MMMM D, YYYY"),
)
_DATE_PARTS = ("YYYY", "MM", "M", "DD", "D", "MMMM", "MMM")
_NUMBERS = (
    *("1234,5", "1234.50", "1234,50", "1,234.5", "1.234,5", "1,234.50", "1.234,50"),
    *("1234.000", "1234,000", "1234.0000"),
)
_READINGS = (
    *(ColumnType(date=form) for form in (ISO, "DD.MM.YYYY", "MM/DD/YYYY", "DD/MM/YYYY")),
    *(ColumnType(number=form) for form in ("1,234.5", "1.234,5")),
)
_MAX_TEMPLATES = 300
_MAX_SEARCHED = 2000
"""A longer text is compared only with whole cells."""
_MAX_PLACES = 60
"""In one text. The longest values go first."""
_SHORT = 3


class Spelling(NamedTuple):
    """One way to write one of a row's values."""

    reference: str
    text: str
    column: str
    only_whole: bool = False


class Origins:
    """The values of one line of a teaching row, in every format that is recognised."""

    def __init__(self, values: LineValues, secrets: Iterable[str] = ()) -> None:
        self.values = values
        self.spellings = list(_spellings(values))
        self._secrets = {placeholder(name): f"${{secrets.{name}}}" for name in secrets}
        self.templates = lru_cache(maxsize=None)(self._templates)

    @cached_property
    def words(self) -> set[str]:
        """Those of its cells."""
        return words(" ".join(s.text for s in self.spellings if s.reference == s.column))

    def literal(self, text: str) -> str:
        """The template that gives this text for any row."""
        text = literal(text)
        for stand_in, reference in self._secrets.items():
            text = text.replace(stand_in, reference)
        return text

    def of_truth(self, value: bool) -> list[str]:
        """The templates of the columns that would set a checkbox so."""
        cells = (s for s in self.spellings if s.reference == s.column)
        return [f"${{{s.column}}}" for s in cells if TRUTH.get(s.text.strip().lower()) is value]

    def _templates(self, text: str, *, is_shown: bool = False) -> tuple[str, ...]:
        """The likeliest first. For a text that `is_shown` by a page, case and spaces may differ."""
        fold = _folded if is_shown else str
        whole = [f"${{{s.reference}}}" for s in self.spellings if fold(s.text) == fold(text)]
        found = [
            (match.start(), -match.end(), n)
            for n, each in enumerate(self.spellings if len(text) <= _MAX_SEARCHED else ())
            if each.text and not each.only_whole
            for match in _pattern(each, is_shown).finditer(text)
        ]
        found = sorted(sorted(found, key=lambda place: place[0] + place[1])[:_MAX_PLACES])
        places = [(start, -end, self.spellings[n].reference) for start, end, n in found]
        partial = islice(self._substitutions(text, 0, places), _MAX_TEMPLATES)
        every = dict.fromkeys([*whole, *partial, self.literal(text)])
        return tuple(sorted(every, key=_literal_length))

    def _substitutions(
        self, text: str, at: int, places: Sequence[tuple[int, int, str]]
    ) -> Iterator[str]:
        for n, (start, end, reference) in enumerate(places):
            if start >= at and not text[:start].endswith("$"):
                head = f"{self.literal(text[at:start])}${{{reference}}}"
                yield from (head + rest for rest in self._substitutions(text, end, places[n + 1 :]))
        yield self.literal(text[at:])


def references(template: str) -> tuple[str, ...]:
    return _parsed(template).columns


def common(each: Iterable[Iterable[str]]) -> list[str]:
    """The templates that are in all of these, in the order of the first."""
    first, *others = map(tuple, each)
    shared = set(first).intersection(*others)
    return [template for template in first if template in shared]


def all_words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.casefold()))


def words(text: str) -> set[str]:
    """The words that are too long to be in two texts by chance."""
    return {word for word in all_words(text) if len(word) >= _SHORT}


def is_telling(template: str, origins: Origins) -> bool:
    """Whether its values are too long to be in a text by chance."""
    return all(len(origins.values[each]) >= _SHORT for each in references(template))


def likeliest(templates: Sequence[str], origins: Origins) -> str | None:
    """The one that takes the most from the row, unless that may be a chance likeness."""
    literal = next((each for each in templates if not references(each)), None)
    for template in templates:
        if literal is None or is_telling(template, origins) or _parsed(template).is_one_column:
            return template
    return None


def infer_types(rows: Sequence[tuple[RoutineRow, Iterable[str]]]) -> dict[str, ColumnType]:
    """Types for the untyped columns that runs wrote in another format, given each run's texts."""
    seen = [(row, set(texts)) for row, texts in rows]
    found = {}
    for column in seen[0][0].lines[0]:
        if column not in seen[0][0].types:
            scores = [sum(_reformats(column, r, *each) for each in seen) for r in _READINGS]
            is_read = [all(_reads(column, r, row) for row, _ in seen) for r in _READINGS]
            score, index = max(
                (s * ok, -n) for n, (s, ok) in enumerate(zip(scores, is_read, strict=True))
            )
            if score:
                found[column] = _READINGS[-index]
    return found


def reading_of(spelling: Spelling) -> tuple[str, str]:
    """What sets a spelling apart from others by its meaning, and not only by its looks."""
    value = spelling.text.values[0] if isinstance(spelling.text, TypedText) else None
    if value is None:
        return spelling.column, ""
    if value.kind == "date":
        return spelling.column, DateFormat.parse(value.format or ISO).order
    return spelling.column, NumberFormat.parse(value.format or PLAIN).mark


def _reads(column: str, reading: ColumnType, row: RoutineRow) -> bool:
    try:
        return all(LineValues(row, {column: reading}, n)[column] is not None for n in _lines(row))
    except NotCovered:
        return False


def _reformats(column: str, reading: ColumnType, row: RoutineRow, texts: set[str]) -> int:
    """How many of the row's cells are among the texts in another format, when read so."""
    return sum(
        any(
            s.column == column and s.text in texts - {row.lines[n][column]} and not s.only_whole
            for s in _spellings(LineValues(row, {column: reading}, n))
        )
        for n in _lines(row)
    )


def _lines(row: RoutineRow) -> range:
    return range(len(row.lines))


def _spellings(values: LineValues) -> Iterator[Spelling]:
    row, types = values.row, values.types
    for column in row.lines[0]:
        own = [each for each in row.formatted if values.column_of(each) == column]
        known = _formats(types, column)
        forms = [(column, False), *((each, False) for each in own)]
        forms += [(f"{column}:{each}", each in _DATE_PARTS) for each in known]
        for reference, only_whole in dict.fromkeys(forms if _can_be_named(column) else ()):
            with suppress(NotCovered):
                yield Spelling(reference, values[reference], column, only_whole)
    if values.line is not None:
        yield from (Spelling(name, values[name], "") for name in (NUMBER, INDEX))
    if len(row.lines) > 1:
        yield Spelling(COUNT, values[COUNT], COUNT, only_whole=True)


def _formats(types: Mapping[str, ColumnType], column: str) -> tuple[str, ...]:
    if column not in types:
        return ()
    return _DATES + _DATE_PARTS if types[column].date else _NUMBERS


def _can_be_named(column: str) -> bool:
    return not re.search(r"[{}\n]|^secrets\.", column)


def _pattern(spelling: Spelling, ignores_case: bool) -> re.Pattern[str]:
    """A value counts only as a whole: `7` is in `issue7`, and neither in `17` nor in `7.5`."""
    text = spelling.text
    is_counter = spelling.reference in (NUMBER, INDEX)
    number = "" if is_counter else "[.,]?"
    before = r"(?<![0-9])" + r"(?<![0-9][.,])" * (not is_counter)
    before = before if text[0].isdecimal() else r"(?<!\w)" * text[0].isalpha()
    after = rf"(?!{number}[0-9])" if text[-1].isdecimal() else r"(?!\w)" * text[-1].isalpha()
    return re.compile(before + re.escape(text) + after, re.IGNORECASE if ignores_case else 0)


def _folded(text: str) -> str:
    return " ".join(text.split()).casefold()


def _literal_length(template: str) -> tuple[int, int]:
    parsed = _parsed(template)
    return sum(map(len, parsed.texts)), len(parsed.columns)


@lru_cache(maxsize=4096)
def _parsed(template: str) -> Template:
    return Template.parse(template)
