"""Strict schemas of the guest's replies. A reply of any other shape ends the sandbox.

Every string and list has a limit. `convert` turns a reply into the runner's own type.
"""

import re
from dataclasses import replace
from typing import Annotated, Generic, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, RootModel, model_validator

from deskfleet import screen
from deskfleet.actions import Point, Region
from deskfleet_guest.protocol import (
    MAX_BOXES,
    MAX_COLUMNS,
    MAX_CONTROLS,
    MAX_DOWNLOADS,
    MAX_ERROR,
    MAX_ERRORS,
    MAX_FILES,
    MAX_NOTICES,
    MAX_PAGE_TEXT,
    MAX_READING,
    MAX_REPORT,
    MAX_ROWS,
    MAX_SUBJECT,
    MAX_TABS,
    MAX_TEXT,
    NoticeKind,
    PromptKind,
    UploadRoute,
)

T = TypeVar("T")

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_CONTROLS_EXCEPT_LAYOUT = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_KEEP_LAYOUT = AfterValidator(lambda text: _CONTROLS_EXCEPT_LAYOUT.sub(" ", text))
"""For the longer texts, which keep their line breaks and tabs."""

_Text = Annotated[
    str, Field(max_length=MAX_TEXT), AfterValidator(lambda text: _CONTROL_CHARACTERS.sub(" ", text))
]
"""Without control characters, because it may end up on an operator's terminal."""
_Pixel = Annotated[int, Field(ge=0, le=32767)]
_Box = tuple[_Pixel, _Pixel, _Pixel, _Pixel]


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True)


class OkReply(_Strict, Generic[T]):
    """The envelope of a successful reply."""

    status: Literal["ok"]
    value: T


class ErrorReply(_Strict):
    """The envelope of a failed one, with its message."""

    status: Literal["failed", "missed", "broken"]
    value: _Text


class _Window(_Strict):
    id: Annotated[int, Field(ge=0, lt=2**32)]
    title: _Text
    application: _Text


class _Page(_Strict):
    url: _Text
    loading: bool
    dialog: _Text | None


class _BaseElement(_Strict):
    role: _Text
    name: _Text
    box: _Box | None
    password: bool
    shown: _Text = ""

    def convert(self) -> screen.Element:
        box = Region(*self.box) if self.box else None
        return screen.Element(self.role, self.name, box, self.password, shown=self.shown)


class _SubmitButton(_BaseElement):
    submits: None = None


class ElementReply(_BaseElement):
    """An element, and the submit button that Enter in it would press."""

    submits: _SubmitButton | None = None

    def convert(self) -> screen.Element:
        return replace(super().convert(), submits=self.submits.convert() if self.submits else None)


_Subject = Annotated[_Text, Field(max_length=MAX_SUBJECT)]


class _Prompt(_Strict):
    kind: PromptKind
    subject: _Subject


class _Notice(_Strict):
    number: Annotated[int, Field(ge=1, lt=2**63)]
    kind: NoticeKind
    subject: _Subject


class ContextReply(_Strict):
    """The pointer, the active window and page, and the elements that were asked about."""

    pointer: tuple[_Pixel, _Pixel]
    window: _Window | None
    page: _Page | None
    focus: ElementReply | None
    targets: Annotated[list[ElementReply | None], Field(fail_fast=True)]
    prompt: _Prompt | None = None
    notices: Annotated[tuple[_Notice, ...], Field(max_length=MAX_NOTICES, fail_fast=True)] = ()

    def convert(self) -> screen.ScreenContext:
        return screen.ScreenContext(
            pointer=Point(*self.pointer),
            window=screen.Window(**dict(self.window)) if self.window else None,
            page=screen.Page(**dict(self.page)) if self.page else None,
            focus=self.focus.convert() if self.focus else None,
            targets=tuple(target.convert() if target else None for target in self.targets),
            prompt=screen.Prompt(**dict(self.prompt)) if self.prompt else None,
            notices=tuple(screen.Notice(**dict(notice)) for notice in self.notices),
        )


class ChangesReply(_Strict):
    """The changes to the screen since the last capture."""

    patches: Annotated[list[_Box], Field(fail_fast=True)]
    """The boxes that changed, from the top down. Their pixels follow the message, row by row."""

    def regions(self) -> list[Region]:
        return [Region(*box) for box in self.patches]


class ObservationReply(ChangesReply):
    """A capture after settling, with its context."""

    settled: bool
    context: ContextReply
    passwords: Annotated[list[_Box], Field(max_length=MAX_BOXES, fail_fast=True)] | None = None

    def password_regions(self) -> tuple[Region, ...] | None:
        return None if self.passwords is None else tuple(Region(*box) for box in self.passwords)


class _PageText(_Strict):
    url: _Text
    text: Annotated[str, Field(max_length=MAX_PAGE_TEXT), _KEEP_LAYOUT]
    truncated: bool

    def convert(self) -> screen.PageText:
        return screen.PageText(self.url, self.text, self.truncated)


PageTextReply = RootModel[_PageText | None]


class StartPage(_Strict):
    """How the browser's request for the start page ended, after any redirects."""

    url: _Text
    status: Annotated[int, Field(ge=0, le=999)]
    """0 without an answer."""
    error: _Text
    """Chromium's code, such as `net::ERR_CONNECTION_RESET`, if it shows its own error page."""


StartPageReply = RootModel[StartPage | None]


class _File(_Strict):
    path: _Text
    size: Annotated[int, Field(ge=0, lt=2**63)]


class FileListReply(_Strict):
    """The files that match a task's outputs."""

    files: Annotated[list[_File], Field(max_length=MAX_FILES + 1, fail_fast=True)]


ReportReply = RootModel[Annotated[str, Field(max_length=MAX_REPORT), _KEEP_LAYOUT]]
UploadRouteReply = RootModel[UploadRoute]
OptionReply = RootModel[ElementReply | None]


class PositionReply(_Strict):
    """An actionable element, and the point to click unless it needs a scroll first."""

    element: ElementReply
    point: tuple[_Pixel, _Pixel] | None

    def convert(self) -> screen.ElementPosition:
        return screen.ElementPosition(
            self.element.convert(), Point(*self.point) if self.point else None
        )


class _Tab(_Strict):
    id: Annotated[str, Field(pattern=r"^tab_[0-9]{1,9}$")]
    title: _Text
    url: _Text
    active: bool


class _Download(_Strict):
    id: Annotated[str, Field(pattern=r"^download_[0-9]{1,9}$")]
    url: _Text
    state: Literal["started", "completed", "failed"]
    name: _Text
    size: Annotated[int, Field(ge=0, lt=2**63)] | None


class BrowserStateReply(_Strict):
    """The browser's tabs and downloads, and the active tab's dialog and viewport."""

    tabs: Annotated[list[_Tab], Field(max_length=MAX_TABS, fail_fast=True)]
    downloads: Annotated[list[_Download], Field(max_length=MAX_DOWNLOADS, fail_fast=True)]
    dialog: _Text | None
    viewport: _Box | None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.tabs and sum(tab.active for tab in self.tabs) != 1:
            raise ValueError("exactly one tab is active")
        for items in (self.tabs, self.downloads):
            if len({item.id for item in items}) != len(items):
                raise ValueError("an id comes twice")
        return self

    def convert(self) -> screen.BrowserState:
        return screen.BrowserState(
            tabs=tuple(screen.Tab(**dict(tab)) for tab in self.tabs),
            downloads=tuple(screen.Download(**dict(download)) for download in self.downloads),
            dialog=self.dialog,
            viewport=Region(*self.viewport) if self.viewport else None,
        )


_Ref = Annotated[str, Field(pattern=r"^ref_[0-9]{1,9}$")]


class _ListedControl(_Strict):
    ref: _Ref
    role: Annotated[str, Field(pattern=r"^[a-z]{1,32}$")]
    name: Annotated[_Text, Field(max_length=200)]
    box: _Box
    detail: Annotated[_Text, Field(max_length=400)]
    label: Annotated[_Text, Field(max_length=200)] = ""
    within: Annotated[_Text, Field(max_length=200)] = ""
    column: Annotated[_Text, Field(max_length=200)] = ""

    @model_validator(mode="after")
    def _has_area(self) -> Self:
        left, top, right, bottom = self.box
        if left >= right or top >= bottom:
            raise ValueError("an empty box")
        return self


ControlsReply = RootModel[
    Annotated[list[_ListedControl], Field(max_length=MAX_CONTROLS, fail_fast=True)]
]
LinesReply = RootModel[Annotated[str, Field(max_length=MAX_READING), _KEEP_LAYOUT]]
_Error = Annotated[_Text, Field(max_length=MAX_ERROR)]
ErrorsReply = RootModel[Annotated[list[_Error], Field(max_length=MAX_ERRORS, fail_fast=True)]]
RefReply = RootModel[_Ref]
_Value = Annotated[str, Field(max_length=MAX_READING), _KEEP_LAYOUT]
_TableRow = Annotated[dict[_Text, _Value], Field(max_length=MAX_COLUMNS)]
ValueReply = RootModel[
    _Value | Annotated[list[_TableRow], Field(max_length=MAX_ROWS, fail_fast=True)]
]


_Line = Annotated[
    str,
    Field(max_length=MAX_TEXT),
    AfterValidator(lambda text: "".join(c if c.isprintable() else " " for c in text)),
]
"""Without any character that does not print."""


class OfferedOption(_Strict):
    """The option that a fill has found in a custom list, and that is yet to be clicked."""

    ref: _Ref
    label: Annotated[_Line, Field(max_length=500)]


class PageChanges(_Strict):
    """What has changed in the active tab's page since the guest was last asked."""

    touched: bool
    """Whether anything in it has changed at all, or it has made a request."""
    dialog: _Line | None
    """The first words of a dialog that has opened in it."""
    dialog_closed: bool
    errors: Annotated[list[_Line], Field(max_length=MAX_ERRORS, fail_fast=True)]


OfferedOptionReply = RootModel[OfferedOption | None]
