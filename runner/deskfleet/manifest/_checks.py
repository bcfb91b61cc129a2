"""What must be true before a task counts as done."""

from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, Field, JsonValue, NonNegativeInt, model_validator

from deskfleet.manifest._commands import HostCommand
from deskfleet.manifest._http import HeaderName, HeaderValue, Status, Statuses
from deskfleet.manifest._patterns import Pattern, Selector
from deskfleet.manifest._section import Mistake, Section, Text
from deskfleet.manifest._url import Url

CheckKind = Literal["http", "command", "file", "page", "answer"]
_Wait = Annotated[float, Field(ge=0, le=24 * 3600)]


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


class HttpCheck(Section):
    url: Url
    headers: dict[HeaderName, HeaderValue] = Field(default_factory=dict)
    session: bool = False
    """Send the cookies of the task's own login."""
    status: Status = 200
    json_: JsonValue = Field(default=None, alias="json")
    """A subset of the body. None is not checked."""
    contains: Text | None = None
    selector: Selector | None = None
    text: Text | None = None
    """What one of the selected elements must contain."""
    absent: Absent = Absent()
    wait: _Wait = 0.0
    """Seconds to keep asking."""

    @model_validator(mode="after")
    def _text_has_a_place(self) -> Self:
        if self.text is not None and self.selector is None:
            cure = "Add `selector`, or write `contains` for text anywhere in the body."
            raise Mistake("needs a `selector`", cure, at=("text",))
        return self


class CommandCheck(HostCommand):
    """Exit 0 is passed or present, 1 failed or absent, 3 mismatched. Any other could not run."""

    contains: Text | None = None
    json_: JsonValue = Field(default=None, alias="json")
    wait: _Wait = 0.0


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

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        self._one_of(*get_args(CheckKind))
        return self
