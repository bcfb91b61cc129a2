"""What must be true before a task counts as done."""

from typing import Annotated, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeInt,
    model_validator,
)

from deskfleet.manifest._commands import HostCommand
from deskfleet.manifest._http import HeaderName, HeaderValue, JsonBody, Method, Status, Statuses
from deskfleet.manifest._patterns import Pattern, Selector
from deskfleet.manifest._section import Mistake, Section, Text
from deskfleet.manifest._url import Url

CheckKind = Literal["http", "command", "file", "page", "answer"]
_Wait = Annotated[float, Field(ge=0, le=24 * 3600)]
MAYBE_MORE = "..."
"""As an item of a list in `json`: the list may have other items too."""

ASKING_KEYS = {
    "url",
    "method",
    "headers",
    "basic_auth",
    "body",
    "form",
    "session",
    "absent",
    "wait",
}
ASKING_KEYS |= {"env", "cwd", "seconds"}
"""The keys of a check that put its question. The target may ignore what they hold."""


def _digest(text: str) -> str:
    if len(text) != 64 or text.lower().strip("0123456789abcdef"):
        raise Mistake("is not a SHA-256 digest", "Write the 64 digits that `sha256sum` prints.")
    return text.lower()


def _can_mean_absent(statuses: tuple[int, ...]) -> tuple[int, ...]:
    for status in statuses:
        if status // 100 not in (2, 4) or status in (401, 403, 407, 408, 429):
            raise Mistake(
                f"{status} can come from a login or a fault, so it cannot mean absent",
                "Use `selector` or `contains` for what the page says when there is no record.",
            )
    return statuses


def _count(value: object) -> object:
    if value is not None and value != "any" and not str(value).isdecimal():
        raise Mistake(f"{value!r} is not a count", "Write a whole number, or `any`.")
    return value


def _unset(value: object) -> bool:
    """Unset keys stay out of a stored task, so that its digests outlast the addition of a key."""
    return value is None or value is False or value == {}


def _only_reads(method: str) -> str:
    if method in ("PUT", "PATCH", "DELETE"):
        cure = "Use `GET` or `POST`: a check is sent many times, and must change nothing."
        raise Mistake(f"{method} changes the target", cure)
    return method


Count = Annotated[NonNegativeInt | Literal["any"] | None, BeforeValidator(_count)]


class Absent(Section):
    """How a page says that there is no such record."""

    status: Annotated[Statuses, AfterValidator(_can_mean_absent)] = (404, 410)
    selector: Selector | None = None
    contains: Text | None = None

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, value: object) -> object:
        if isinstance(value, str) and not value.isdecimal():
            return {"selector": value}
        return {"status": value} if isinstance(value, str | int | list | tuple) else value


class BasicAuth(Section):
    user: str
    password: str


class HttpCheck(Section):
    url: Url
    method: Annotated[Method, AfterValidator(_only_reads)] | None = Field(
        default=None, exclude_if=_unset
    )
    """By default POST if there is a `body` or a `form`, and otherwise GET."""
    headers: dict[HeaderName, HeaderValue] = Field(default_factory=dict)
    basic_auth: BasicAuth | None = Field(default=None, exclude_if=_unset)
    body: JsonBody = Field(default=None, exclude_if=lambda body: body is None)
    form: dict[Text, str] | None = Field(default=None, exclude_if=lambda form: form is None)
    session: bool = False
    """Send the cookies of the task's own login."""
    status: Status = 200
    json_: JsonValue = Field(default=None, alias="json")
    """The fields that the body must have. None is not checked."""
    contains: Text | None = None
    selector: Selector | None = None
    text: Text | None = None
    """The whole of a cell or field of the selected element that is the record."""
    fields: dict[Text, str] = Field(default_factory=dict, exclude_if=_unset)
    """The record's values, by column header or label."""
    count: Count = Field(default=None, exclude_if=_unset)
    """How many records have the key. By default, exactly one."""
    partial: bool = Field(default=False, exclude_if=_unset)
    """The record's key may be a part of a cell."""
    absent: Absent = Absent()
    wait: _Wait = 0.0
    """Seconds to keep asking."""

    @model_validator(mode="after")
    def _text_has_a_place(self) -> Self:
        if self.text is not None and self.selector is None:
            cure = "Add `selector`, or write `contains` for text anywhere in the body."
            raise Mistake("needs a `selector`", cure, at=("text",))
        if self.json_ is not None:
            self._none_of("fields", because="is for HTML, and does not go with `json`")
        if self.count and not self._given(("json_", "selector", "contains", "fields")):
            self._none_of("count", because="needs `json` or `selector`, to say what is counted")
        return self

    @model_validator(mode="after")
    def _is_one_request(self) -> Self:
        if self.body is not None:
            self._none_of("form", because="cannot stand beside `body`")
        if self.method in ("GET", "HEAD"):
            self._none_of("body", "form", because=f"cannot be sent with {self.method}")
        if any(name.lower() == "authorization" for name in self.headers):
            self._none_of("basic_auth", because="cannot stand beside an `Authorization` header")
        return self


class CommandCheck(HostCommand):
    """Exit 0 is passed or present, 1 failed or absent, 3 mismatched. Any other could not run."""

    contains: Text | None = None
    json_: JsonValue = Field(default=None, alias="json")
    count: Count = Field(default=None, exclude_if=_unset)
    """How many records have the key. By default, exactly one."""
    partial: bool = Field(default=False, exclude_if=_unset)
    """The record's key may be a part of a cell."""
    wait: _Wait = 0.0

    @model_validator(mode="after")
    def _counts_something(self) -> Self:
        if self.count and self.contains is None and self.json_ is None:
            self._none_of("count", because="needs `json` or `contains`, to say what is counted")
        return self


class FileCheck(Section):
    name: Text
    """A glob among the collected files."""
    contains: Text | None = None
    sha256: Annotated[str, AfterValidator(_digest)] | None = None
    min_bytes: NonNegativeInt = 0


class PageCheck(Section):
    url: Pattern | None = None
    contains: Text | None = None

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        self._some_of("url", "contains")
        return self


class AnswerCheck(Section):
    equals: Text | None = None
    contains: Text | None = None
    matches: Pattern | None = None
    json_: JsonValue = Field(default=None, alias="json")

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        self._some_of("equals", "contains", "matches", "json_")
        return self


class Check(Section):
    http: HttpCheck | None = None
    command: CommandCheck | None = None
    file: FileCheck | None = None
    page: PageCheck | None = None
    answer: AnswerCheck | None = None

    @property
    def kind(self) -> CheckKind:
        kinds: tuple[CheckKind, ...] = get_args(CheckKind)
        return next(kind for kind in kinds if getattr(self, kind) is not None)

    @property
    def expected(self) -> dict[str, JsonValue]:
        """What the check expects of the record's values, without how it asks.

        Keys at their default are left out, so that a key which is added later changes nothing.
        """
        section: Section = getattr(self, self.kind)
        asking = ASKING_KEYS if self.http or self.command else None
        return section.model_dump(mode="json", exclude=asking, exclude_defaults=True)

    @property
    def values(self) -> dict[str, JsonValue]:
        """The same, without how they are found and counted."""
        finding = ("selector", "count", "partial", "status")
        expected = self.expected
        return {key: expected[key] for key in expected if key not in finding} or expected

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        self._one_of(*get_args(CheckKind))
        return self
