"""Members that act on a page without the mouse or the keyboard."""

from decimal import Decimal
from typing import Self

from pydantic import Field, model_validator

from deskfleet import actions
from deskfleet.actions import Action
from deskfleet.providers._browser_inputs._fields import OnTab, Ref, element_of
from deskfleet.providers._viewport import Viewport


class ScrollTo(OnTab):
    target: Ref

    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.ScrollTo(element=element_of(self.target.ref))]


class FormInput(OnTab):
    target: Ref
    value: str | bool | int | float

    def actions(self, viewport: Viewport) -> list[Action]:
        value = self.value
        if not isinstance(value, str | bool):
            value = f"{Decimal(str(value)):f}".removesuffix(".0")
        return [actions.Fill(element=element_of(self.target.ref), value=value)]


class FileUpload(OnTab):
    target: Ref
    paths: list[str] = Field(default=[])
    document_ids: list[str] = Field(default=[])

    @model_validator(mode="after")
    def _names_a_file(self) -> Self:
        if not (self.paths or self.document_ids):
            raise ValueError("give the names of input files in paths")
        return self

    def actions(self, viewport: Viewport) -> list[Action]:
        files = (*self.paths, *self.document_ids)
        return [actions.Upload(element=element_of(self.target.ref), files=files)]


class Script(OnTab):
    text: str

    def actions(self, viewport: Viewport) -> list[Action]:
        return [actions.RunScript(code=self.text)]
