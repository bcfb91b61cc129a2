"""An entry of a check's `capture`: where a value is in the record that the check matched."""

from typing import Annotated, Self

import regex
from pydantic import AfterValidator, Field, model_validator

from deskfleet.manifest.spec.base import FieldError, Section, Text
from deskfleet.manifest.spec.fields import Pattern, Selector


def _has_one_group(pattern: str) -> str:
    if regex.compile(pattern).groups > 1:
        cure = "Keep one, around the value, and write the others as `(?:...)`."
        raise FieldError("has several groups", cure)
    return pattern


class Capture(Section):
    """A value to take from the record that a check matched."""

    json_: Text | None = Field(default=None, alias="json")
    """Its path in a JSON record, such as `id` or `lines.0.id`."""
    field: Text | None = None
    """Its column's header, or its label."""
    selector: Selector | None = None
    """A CSS selector for it, within the record."""
    attribute: Text | None = None
    """Take this attribute, such as `href`, in place of the text."""
    pattern: Annotated[Pattern, AfterValidator(_has_one_group)] | None = None
    """A regular expression for a part of it: its group, or else the whole match."""

    @model_validator(mode="before")
    @classmethod
    def _is_a_map(cls, value: object) -> object:
        if isinstance(value, str):
            cure = "Write it like `{json: id}`, `{field: Number}` or `{selector: td.id}`."
            raise FieldError("does not say where the value is", cure)
        return value

    @model_validator(mode="after")
    def _names_one_place(self) -> Self:
        self._require_any("json_", "field", "selector", "attribute", "pattern")
        if self._set_keys(("json_", "field", "selector")):
            self._require_one("json_", "field", "selector")
        if self.json_ is not None:
            self._forbid("attribute", because="is for HTML, and does not go with `json`")
        return self

    @property
    def needs_html(self) -> bool:
        return bool(self.selector or self.attribute)
