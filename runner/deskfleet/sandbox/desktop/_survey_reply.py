"""The strict schema of the guest's reply to a survey."""

from contextlib import suppress
from typing import Annotated

from pydantic import Field

from deskfleet.actions import InvalidAction, Locator
from deskfleet.sandbox.desktop._replies import _KEEP_LAYOUT, RefReply, _Strict, _Text
from deskfleet.screen import NamedElement, PageSurvey
from deskfleet_guest.protocol import MAX_CONTROL_NAMES, MAX_LOCATORS, MAX_RECORD_TEXTS, MAX_REPORT


class _Locator(_Strict):
    role: _Text | None
    name: _Text | None
    label: _Text | None
    within: Annotated[list[_Text | tuple[_Text, _Text]], Field(max_length=2)]
    column: _Text | None
    nth: int | None


class _Element(_Strict):
    ref: RefReply
    role: _Text
    locators: Annotated[list[_Locator], Field(max_length=MAX_LOCATORS)]
    record: Annotated[list[_Text], Field(max_length=MAX_RECORD_TEXTS)]
    is_field: bool
    value: Annotated[str, Field(max_length=MAX_REPORT), _KEEP_LAYOUT] | bool | None

    def convert(self) -> NamedElement:
        """A locator that a script could not hold is left out."""
        locators = []
        for each in self.locators:
            fields = each.model_dump()
            fields["within"] = each.within or None
            with suppress(InvalidAction):
                locators.append(Locator(**fields))
        return NamedElement(
            self.ref.root, self.role, tuple(locators), tuple(self.record), self.is_field, self.value
        )


class SurveyReply(_Strict):
    """A page's digest and controls, and the element that was asked about."""

    digest: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
    controls: Annotated[list[tuple[_Text, _Text]], Field(max_length=MAX_CONTROL_NAMES)]
    element: _Element | None

    def convert(self) -> PageSurvey:
        element = self.element.convert() if self.element else None
        return PageSurvey(self.digest, frozenset(self.controls), element)
