"""Checks: the entries of `verify`, and a write's `receipt` and `before`."""

from typing import Annotated, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeInt,
    model_validator,
)

from deskfleet.manifest.spec.base import FieldError, Label, Section, Text
from deskfleet.manifest.spec.capture import Capture
from deskfleet.manifest.spec.commands import HostCommand
from deskfleet.manifest.spec.fields import Pattern, Selector
from deskfleet.manifest.spec.http_fields import (
    HeaderName,
    HeaderValue,
    JsonBody,
    Method,
    StatusCode,
    StatusCodes,
    Url,
)
from deskfleet.manifest.spec.lines import HtmlLines
from deskfleet.manifest.typed import KEEPS_TYPES

CheckKind = Literal["http", "command", "file", "page", "answer"]
_Wait = Annotated[float, Field(ge=0, le=24 * 3600)]
_ExpectedText = Annotated[Text | None, KEEPS_TYPES]
_ExpectedJson = Annotated[JsonValue, KEEPS_TYPES]
_ExpectedFields = Annotated[dict[Text, str], KEEPS_TYPES]
MORE_ITEMS = "..."
"""As an item of a list in `json`: the list may have other items too."""

REQUEST_KEYS = {
    "url",
    "method",
    "headers",
    "basic_auth",
    "body",
    "form",
    "session",
    "absent",
    "wait",
    "env",
    "cwd",
    "seconds",
    "capture",
}
"""The keys of a check that prove nothing: `capture`, and its request, which a target may ignore."""


def _digest(text: str) -> str:
    if len(text) != 64 or text.lower().strip("0123456789abcdef"):
        raise FieldError("is not a SHA-256 digest", "Write the 64 digits that `sha256sum` prints.")
    return text.lower()


def _can_mean_absent(statuses: tuple[int, ...]) -> tuple[int, ...]:
    for status in statuses:
        if status // 100 not in (2, 4) or status in (401, 403, 407, 408, 429):
            raise FieldError(
                f"{status} can come from a login or a fault, so it cannot mean absent",
                "Use `selector` or `contains` for what the page says when there is no record.",
            )
    return statuses


def _count(value: object) -> object:
    if value is not None and value != "any" and not str(value).isdecimal():
        raise FieldError(f"{value!r} is not a count", "Write a whole number, or `any`.")
    return value


def _is_unset(value: object) -> bool:
    """Keeps an unset key out of a stored task, so that adding a key changes no digest."""
    return value is None or value is False or value == {}


def _read_only_method(method: str) -> str:
    if method in ("PUT", "PATCH", "DELETE"):
        cure = "Use `GET` or `POST`: a check is sent many times, and must change nothing."
        raise FieldError(f"{method} changes the target", cure)
    return method


Count = Annotated[NonNegativeInt | Literal["any"] | None, BeforeValidator(_count)]
_Captures = Annotated[dict[Label, Capture], Field(max_length=50)]


def _check_captures(captures: dict[str, Capture], count: Count, *, is_json: bool) -> None:
    for name, capture in captures.items():
        at = ("capture", name)
        if count == 0:
            raise FieldError("has no record to read, since `count` is 0", "Remove it.", at=at)
        if is_json and capture.needs_html:
            cure = "Write it like `{json: id}` or `{pattern: 'No. (\\d+)'}`."
            raise FieldError("is for HTML, which this check does not read", cure, at=at)


class Absent(Section):
    """How the target says that there is no such record."""

    status: Annotated[StatusCodes, AfterValidator(_can_mean_absent)] = (404, 410)
    """One or several statuses."""
    selector: Selector | None = None
    """A CSS selector that matches."""
    contains: Text | None = None
    """Text in that element, or else in the body."""

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, value: object) -> object:
        if isinstance(value, str) and not value.isdecimal():
            return {"selector": value}
        return {"status": value} if isinstance(value, str | int | list | tuple) else value


class BasicAuth(Section):
    """Credentials for HTTP Basic authentication."""

    user: str
    """The user name."""
    password: str
    """The password."""


class HttpCheck(Section):
    """A check that asks the target over HTTP, from the host."""

    url: Url
    """The address to request."""
    method: Annotated[Method, AfterValidator(_read_only_method)] | None = Field(
        default=None, exclude_if=_is_unset
    )
    """GET by default, or POST with a body."""
    headers: dict[HeaderName, HeaderValue] = Field(default_factory=dict)
    """Request headers."""
    basic_auth: BasicAuth | None = Field(default=None, exclude_if=_is_unset)
    """Credentials for Basic authentication."""
    body: JsonBody = Field(default=None, exclude_if=lambda body: body is None)
    """A map or list to send as JSON."""
    form: dict[Text, str] | None = Field(default=None, exclude_if=lambda form: form is None)
    """Fields to send as a form."""
    session: bool = False
    """Send the session of the task's `login`, or else the cookies of its own run."""
    status: StatusCode = 200
    """The expected status."""
    json_: _ExpectedJson = Field(default=None, alias="json")
    """What the JSON body must hold."""
    contains: _ExpectedText = None
    """Text in the selected element, or else in the body."""
    selector: Annotated[Selector | None, KEEPS_TYPES] = None
    """A CSS selector for the records on the page."""
    text: _ExpectedText = None
    """The whole of one cell, which identifies the record."""
    fields: _ExpectedFields = Field(default_factory=dict, exclude_if=_is_unset)
    """The record's values, by column header or label."""
    lines: HtmlLines | None = Field(default=None, exclude_if=_is_unset)
    """For HTML: the record's [lines](rows.md#lines)."""
    count: Count = Field(default=None, exclude_if=_is_unset)
    """How many records must match: a number or `any`. By default, one."""
    partial: bool = Field(default=False, exclude_if=_is_unset)
    """Accept a match on part of a cell."""
    absent: Absent = Absent()
    """How the site says that there is no such record."""
    wait: _Wait = 0.0
    """Seconds to keep trying until it passes."""
    capture: _Captures = Field(default_factory=dict, exclude_if=_is_unset)
    """Values to take from the record that matched, by name."""

    @model_validator(mode="after")
    def _conditions_are_consistent(self) -> Self:
        if self.text is not None and self.selector is None:
            cure = "Add `selector`, or write `contains` for text anywhere in the body."
            raise FieldError("needs a `selector`", cure, at=("text",))
        if self.json_ is not None:
            self._forbid("fields", "lines", because="is for HTML, and does not go with `json`")
        if self.count == 0:
            self._forbid("lines", because="has no record to read, since `count` is 0")
        if self.count and not self._set_keys(("json_", "selector", "contains", "fields")):
            self._forbid("count", because="needs `json` or `selector`, to say what is counted")
        _check_captures(self.capture, self.count, is_json=self.json_ is not None)
        return self

    @model_validator(mode="after")
    def _is_one_request(self) -> Self:
        if self.body is not None:
            self._forbid("form", because="cannot stand beside `body`")
        if self.method in ("GET", "HEAD"):
            self._forbid("body", "form", because=f"cannot be sent with {self.method}")
        if any(name.lower() == "authorization" for name in self.headers):
            self._forbid("basic_auth", because="cannot stand beside an `Authorization` header")
        return self


class CommandCheck(HostCommand):
    """A check that runs a program on the host.

    Exit 0 is passed or present, 1 failed or absent, and 3 mismatched. Any other could not run.
    """

    contains: _ExpectedText = None
    """Text in the output."""
    json_: _ExpectedJson = Field(default=None, alias="json")
    """What the JSON output must hold."""
    count: Count = Field(default=None, exclude_if=_is_unset)
    """As for `http`."""
    partial: bool = Field(default=False, exclude_if=_is_unset)
    """As for `http`."""
    wait: _Wait = 0.0
    """As for `http`."""
    capture: _Captures = Field(default_factory=dict, exclude_if=_is_unset)
    """As for `http`, from its output."""

    @model_validator(mode="after")
    def _counts_something(self) -> Self:
        if self.count and self.contains is None and self.json_ is None:
            self._forbid("count", because="needs `json` or `contains`, to say what is counted")
        _check_captures(self.capture, self.count, is_json=True)
        return self


class FileCheck(Section):
    """A check of the collected files. One file must meet every condition."""

    name: Text
    """A glob for the file's base name."""
    contains: Text | None = None
    """Bytes that it must contain."""
    sha256: Annotated[str, AfterValidator(_digest)] | None = None
    """Its digest."""
    min_bytes: NonNegativeInt = 0
    """Its minimum size."""


class PageCheck(Section):
    """A check of the browser's last page."""

    url: Pattern | None = None
    """A regular expression for its address."""
    contains: _ExpectedText = None
    """Text that it shows."""

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        self._require_any("url", "contains")
        return self


class AnswerCheck(Section):
    """A check of the model's final answer."""

    equals: _ExpectedText = None
    """The exact answer."""
    contains: _ExpectedText = None
    """Text in the answer."""
    matches: Pattern | None = None
    """A regular expression to find in it."""
    json_: _ExpectedJson = Field(default=None, alias="json")
    """What a structured answer must hold."""

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        self._require_any("equals", "contains", "matches", "json_")
        return self


class Check(Section):
    """One check, of exactly one kind."""

    http: HttpCheck | None = None
    """Send a request from the host."""
    command: CommandCheck | None = None
    """Run a program on the host."""
    file: FileCheck | None = None
    """Inspect a collected file."""
    page: PageCheck | None = None
    """Inspect the browser's last page."""
    answer: AnswerCheck | None = None
    """Inspect the model's answer."""

    @property
    def kind(self) -> CheckKind:
        kinds: tuple[CheckKind, ...] = get_args(CheckKind)
        return next(kind for kind in kinds if getattr(self, kind) is not None)

    @property
    def capture(self) -> dict[str, Capture]:
        section = self.http or self.command
        return section.capture if section else {}

    @property
    def without_capture(self) -> Self:
        """The check as it is compared with others. `capture` does not make it another."""
        if not self.capture:
            return self
        section = getattr(self, self.kind).model_copy(update={"capture": {}})
        return self.model_copy(update={self.kind: section})

    @property
    def expected(self) -> dict[str, JsonValue]:
        """What the check expects of the record, without the keys that form its request.

        Keys at their default are left out, so that a key which is added later changes nothing.
        """
        section: Section = getattr(self, self.kind)
        asking = REQUEST_KEYS if self.http or self.command else None
        return section.model_dump(exclude=asking, exclude_defaults=True)

    @property
    def values(self) -> dict[str, JsonValue]:
        """The expected values alone, without how the record is found and counted."""
        finding = ("selector", "count", "partial", "status")
        expected = self.expected
        if isinstance(lines := expected.get("lines"), dict):
            expected["lines"] = lines["fields"]
        return {key: expected[key] for key in expected if key not in finding} or expected

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        self._require_one(*get_args(CheckKind))
        return self
