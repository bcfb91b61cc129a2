"""Text that holds typed values: how it is joined, stored with its task, and spelt in other ways."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from decimal import Decimal
from functools import partial
from itertools import product
from typing import Any, Literal, Self, TypeVar, cast

from pydantic import (
    GetCoreSchemaHandler,
    GetPydanticSchema,
    SerializerFunctionWrapHandler,
    TypeAdapter,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
)
from pydantic_core import CoreSchema, core_schema

from deskfleet.manifest.typed._dates import ISO, DateFormat
from deskfleet.manifest.typed._numbers import PLAIN, TWO_READINGS, NumberFormat

_T = TypeVar("_T")
_Kind = Literal["date", "number"]
_STORED = "$typed"


@dataclass(frozen=True, slots=True)
class TypedValue:
    """One date or number of a row, as one `${column}` gives it."""

    kind: _Kind
    value: str
    """Like `2027-02-03` or `1234.5`."""
    text: str
    """In the format that was asked for."""
    format: str
    """Empty for a bare `${column}`."""
    cell: str
    """As the file has it, which is what an untyped column gives."""
    other_cells: tuple[str, ...]
    """As the same file may have had it before it was saved again. A kind always has as many."""
    is_whole_in_cell: bool = True
    """False if a workbook hides a part, so that its cell reads the same for another date."""
    months: tuple[str, ...] = ()
    """The names of a date's month."""

    @property
    def is_part_of_date(self) -> bool:
        return self.kind == "date" and len(DateFormat.parse(self.format or ISO).order) < 3

    @property
    def identity(self) -> str:
        """What is the same in every spelling. The ledger's digests hold it, so it never changes.

        `1.234` gets a 0, or it would equal the key of an untyped row that meant 1234.
        """
        if self.is_part_of_date:
            order = DateFormat.parse(self.format).order
            fields = zip("YMD", self.value.split("-"), strict=True)
            return "-".join(digits for field, digits in fields if field in order)
        return self.value + "0" * bool(TWO_READINGS.fullmatch(self.value))


Parts = tuple[str | TypedValue, ...]
_PARTS: TypeAdapter[Parts] = TypeAdapter(Parts, config={"defer_build": True})


class TypedText(str):
    """A text that knows which of its parts are dates and numbers."""

    parts: Parts

    def __new__(cls, parts: Parts) -> Self:
        text = super().__new__(cls, _spell(parts, lambda value: value.text))
        text.parts = parts
        return text

    def __reduce__(self) -> tuple[type[Self], tuple[Parts]]:
        return type(self), (self.parts,)

    @property
    def values(self) -> list[TypedValue]:
        return [part for part in self.parts if isinstance(part, TypedValue)]

    @property
    def number(self) -> Decimal | None:
        """Its value, if it is one number and nothing else."""
        match self.parts:
            case (TypedValue(kind="number", value=value),):
                return Decimal(value)
        return None

    @property
    def plain(self) -> str | None:
        """Its bare form, if it is one whole date or number in another format."""
        match self.parts:
            case (TypedValue(is_part_of_date=False, value=value),) if value != self:
                return value
        return None

    def made_up(self, year: str, number: str) -> "TypedText":
        """The same text with its dates in another year, and another value for its numbers."""

        def of(part: str | TypedValue) -> str | TypedValue:
            if isinstance(part, str):
                return part
            if part.kind == "number":
                text = NumberFormat.parse(part.format or PLAIN).write(Decimal(number))
                return replace(part, value=number, text=text)
            old = part.value[:4]
            if old in part.text:
                text = part.text.replace(old, year)
            else:  # it has two digits of the year, or none
                text = year[2:].join(part.text.rsplit(old[2:], 1))
            return replace(part, value=year + part.value[4:], text=text)

        return TypedText(tuple(map(of, self.parts)))

    def escaped(self, escape: Callable[[str], str]) -> "TypedText":
        """The same values, with each of their spellings escaped."""
        if escape is str:
            return self

        def of(part: str | TypedValue) -> str | TypedValue:
            if isinstance(part, str):
                return escape(part)
            text, cell, *others = map(escape, (part.text, part.cell, *part.other_cells))
            return replace(part, text=text, cell=cell, other_cells=tuple(others))

        return TypedText(tuple(map(of, self.parts)))


def join(texts: Iterable[str]) -> str:
    """Like `"".join`, but typed values stay typed."""
    texts = list(filter(None, texts))
    if not any(isinstance(text, TypedText) for text in texts):
        return "".join(texts)
    return TypedText(
        tuple(p for text in texts for p in (text.parts if isinstance(text, TypedText) else [text]))
    )


def by_value(data: _T) -> _T:
    """A text, map or list with each typed value in the one form that identifies it."""
    return _respell(data, lambda value: value.identity)


def by_cells(data: _T) -> _T:
    """A text, map or list as its cells spell it, which no change to `columns` alters."""
    return _respell(data, lambda value: value.cell if value.is_whole_in_cell else value.identity)


def cell_spellings(data: _T) -> tuple[_T, _T]:
    """What `by_cells` may have given for the same cells, while other columns had a type."""
    return by_cells(data), _respell(data, lambda value: value.cell)


def untyped_spellings(data: _T) -> Iterator[_T]:
    """What a text, map or list may have been while its columns had no type, the likeliest first.

    The file may since have been saved again, or have had the values in the site's format.
    """
    values = [value for text in typed_texts(data) for value in text.values]
    if not values:
        return
    yield from cell_spellings(data)
    styles = {value.kind: range(len(value.other_cells)) for value in values}
    for chosen in product(*styles.values()):
        yield _respell(data, partial(_other_cell, dict(zip(styles, chosen, strict=True))))
    yield _respell(data, lambda value: value.text)


def _other_cell(style_by_kind: dict[_Kind, int], value: TypedValue) -> str:
    return value.other_cells[style_by_kind[value.kind]]


def _spell(parts: Parts, spelling: Callable[[TypedValue], str]) -> str:
    return "".join([part if isinstance(part, str) else spelling(part) for part in parts])


def _respell(data: _T, spelling: Callable[[TypedValue], str]) -> _T:
    return cast(_T, _map_typed(data, lambda text: _spell(text.parts, spelling)))


def _map_typed(data: object, change: Callable[[TypedText], object]) -> object:
    if isinstance(data, dict):
        return {key: _map_typed(value, change) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_map_typed(item, change) for item in data]
    return change(data) if isinstance(data, TypedText) else data


def typed_texts(data: object) -> list[TypedText]:
    """Each typed text in a text, map or list."""
    found: list[TypedText] = []
    _map_typed(data, found.append)
    return found


def _from_stored(data: object) -> object:
    if isinstance(data, dict):
        if data.keys() == {_STORED}:
            return TypedText(_PARTS.validate_python(data[_STORED]))
        return {key: _from_stored(value) for key, value in data.items()}
    return list(map(_from_stored, data)) if isinstance(data, list) else data


def _to_stored(text: TypedText) -> object:
    return {_STORED: [part if isinstance(part, str) else asdict(part) for part in text.parts]}


def _restore(given: object, made: object, change: Callable[[TypedText], object]) -> object:
    """What pydantic made of a value, with the typed texts that it reduced to plain ones."""
    if isinstance(given, dict) and isinstance(made, dict):
        return {key: _restore(given.get(key), value, change) for key, value in made.items()}
    if isinstance(given, list | tuple) and isinstance(made, list | tuple):
        return type(made)(_restore(*pair, change) for pair in zip(given, made, strict=True))
    return change(given) if isinstance(given, TypedText) and given == made else made


def _validate(data: object, handler: ValidatorFunctionWrapHandler, info: ValidationInfo) -> object:
    data = data if info.context else _from_stored(data)  # only a manifest is loaded with a context
    return _restore(data, handler(data), lambda text: text)


def _serialize(
    data: object, handler: SerializerFunctionWrapHandler, info: core_schema.SerializationInfo
) -> object:
    made = _restore(data, handler(data), _to_stored if info.mode_is_json() else lambda text: text)
    return list(made) if isinstance(made, tuple) else made


def _schema(source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
    inner = handler(source)
    stored = core_schema.wrap_serializer_function_ser_schema(
        _serialize, schema=inner, info_arg=True
    )
    return core_schema.with_info_wrap_validator_function(_validate, inner, serialization=stored)


KEEPS_TYPES = GetPydanticSchema(_schema)
"""Annotates a key whose texts stay typed, in a stored task too. Other texts are stored as ever."""
