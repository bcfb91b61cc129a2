"""An entry of `for_each.columns`: how the file writes a column's dates or numbers."""

from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from deskfleet.manifest.spec.base import FieldError, Section, Text
from deskfleet.manifest.typed import DateFormat, NumberFormat


def _date_form(form: str) -> str:
    DateFormat.parse(form).require_whole_date()
    return form


def _number_form(form: str) -> str:
    NumberFormat.parse(form)
    return form


class ColumnType(Section):
    """The type of one column."""

    date: Annotated[Text, AfterValidator(_date_form)] | None = None
    """How the file writes a date, like `DD.MM.YYYY`."""
    number: Annotated[Text, AfterValidator(_number_form)] | None = None
    """How the file writes 1234.5, like `"1.234,5"`."""
    optional: bool = False
    """Accept an empty cell."""

    @model_validator(mode="before")
    @classmethod
    def _has_a_format(cls, value: object) -> object:
        if isinstance(value, str):
            cure = 'Write it like `{date: DD.MM.YYYY}` or `{number: "1,234.5"}`.'
            raise FieldError("must say how the file writes the value", cure)
        if isinstance(value, dict) and any(str(key)[:1].isdecimal() for key in value):
            cure = 'Put quotes around it, like `{number: "1.234,5"}`.'
            raise FieldError("has a format that YAML has split at its comma", cure)
        return value

    @model_validator(mode="after")
    def _is_of_one_type(self) -> Self:
        self._require_one("date", "number")
        return self
