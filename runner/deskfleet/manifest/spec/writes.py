"""The `writes` key: a task's changes to other systems, each of which must happen at most once."""

import operator
from typing import Annotated, Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator, Field, JsonValue, model_validator

from deskfleet.manifest.spec.base import FieldError, Label, Section, Text
from deskfleet.manifest.spec.checks import Check
from deskfleet.manifest.spec.fields import Area, Pattern, Selector
from deskfleet.manifest.spec.http_fields import Method, StatusCodes, UrlPatternText
from deskfleet.manifest.typed import KEEPS_TYPES, by_value

WriteKind = Literal["create", "update", "delete"]


class WriteMatch(Section):
    """How a write is recognised: as a request if there is a `url`, and otherwise as an action."""

    method: Method = "POST"
    """The request's method."""
    url: Annotated[UrlPatternText | None, KEEPS_TYPES] = None
    """A URL pattern."""
    body: Pattern | None = None
    """A regular expression to find in the body."""
    fields: dict[Text, str] = Field(default_factory=dict)
    """Field values that distinguish it from other requests to that URL."""
    region: Area | None = None
    """For a click: `[left, top, right, bottom]`."""
    element: Pattern | None = None
    """For a click: regular expression for the control's name."""
    window: Pattern | None = None
    """For a click: regular expression for the window."""

    @model_validator(mode="after")
    def _is_a_request_or_an_action(self) -> Self:
        self._require_any("url", "region", "element")
        if self.url is None:
            self._forbid("method", "body", "fields", because="goes only with `url`")
        else:
            self._forbid("region", "element", "window", because="does not go with `url`")
        return self


class RejectionSpec(Section):
    """How a response says that nothing was committed. Every given condition must hold."""

    status: StatusCodes = ()
    """One or several statuses."""
    selector: Selector | None = None
    """A CSS selector that matches."""
    contains: Text | None = None
    """Text in the response."""
    json_: JsonValue = Field(default=None, alias="json")
    """What the JSON body holds."""

    @model_validator(mode="after")
    def _has_a_condition(self) -> Self:
        self._require_any("status", "selector", "contains", "json_")
        return self


def _check_key(key: dict[str, str]) -> dict[str, str]:
    if not key:
        raise FieldError(
            "is empty", 'Name the fields that identify the write: `{number: "${no}"}`.'
        )
    for field, value in key.items():
        if not value.strip():
            cure = "Give it a value: an empty one cannot tell this write from another."
            raise FieldError("is empty", cure, at=(field,))
    return key


def _check_receipt_kind(receipt: Check) -> Check:
    if receipt.kind not in ("http", "command"):
        cure = "Use `http` or `command`: a receipt comes from the target system, not the guest."
        raise FieldError("cannot be a receipt", cure, at=(receipt.kind,))
    return receipt


_TargetCheck = Annotated[Check, AfterValidator(_check_receipt_kind)]


class Write(Section):
    """One declared change to a record of the target."""

    name: Annotated[Label, KEEPS_TYPES]
    """Unique within the task."""
    kind: WriteKind | None = Field(default=None, exclude_if=lambda kind: kind is None)
    """`create`, `update` or `delete`. Inferred if omitted."""
    match: WriteMatch
    """The request or click that makes the change."""
    key: Annotated[dict[Text, str], AfterValidator(_check_key), KEEPS_TYPES]
    """The fields that identify the record, with this task's values."""
    require: Annotated[dict[Text, str], KEEPS_TYPES] = Field(default_factory=dict)
    """Other values that the request must carry."""
    repeated: Annotated[dict[Text, tuple[str, ...]], KEEPS_TYPES] = Field(
        default_factory=dict, exclude_if=operator.not_
    )
    """Fields that a form sends once for each line under one name, with their values in order."""
    line_fields: tuple[Pattern, ...] = Field(default=(), exclude_if=operator.not_)
    """Regular expressions for names. Such a field must be empty unless `require` has it. A loop in
    `require` adds its own.
    """
    rejected: RejectionSpec | None = None
    """How a response says that nothing was saved: 413, and by default 422. Needs a `receipt`."""
    approval: Literal["none", "required"] = "none"
    """`required` holds the request until a person approves its fields."""
    optional: bool = False
    """Let the task succeed without this write."""
    idempotency_key: bool = False
    """Add an `Idempotency-Key` header, the same for every attempt."""
    scope: Annotated[Label, KEEPS_TYPES] = "shared"
    """A different scope makes it a different write."""
    free_after: Annotated[float, Field(ge=0, le=366 * 24 * 3600)] | None = None
    """Seconds after a lost response at which an absent receipt allows a resend, and so perhaps a
    duplicate.
    """
    before: _TargetCheck | None = Field(default=None, exclude_if=lambda check: check is None)
    """An `http` or `command` check that must pass just before sending."""
    receipt: _TargetCheck | None = None
    """An `http` or `command` check that finds the record."""

    @property
    def effective_kind(self) -> WriteKind:
        """Its `kind`, or the one that its request implies."""
        if self.kind:
            return self.kind
        match, receipt = self.match, self.receipt and self.receipt.http
        if match.method == "PATCH":
            return "update"
        is_there = match.method == "POST" and receipt and match.url == receipt.url
        return "update" if is_there and self.receipt_is_record_page else "create"

    @property
    def receipt_is_record_page(self) -> bool:
        """Whether the receipt's URL is the record's own page, which ends in its key."""
        address = urlsplit(self.receipt.http.url if self.receipt and self.receipt.http else "")
        last_segment = unquote(address.path.rstrip("/").rpartition("/")[2])
        return not address.query and last_segment in self.key.values()

    @model_validator(mode="after")
    def _keys_are_consistent(self) -> Self:
        if self.match.url is None:
            because = "goes only with a write that matches a request"
            self._forbid("require", "repeated", "line_fields", "idempotency_key", because=because)
            if self.rejected and self.rejected != RejectionSpec(
                contains=self.rejected.contains or "-"
            ):
                cure = "Give only `contains`: the words that appear when the page turns it down."
                raise FieldError("can only read the page's text here", cure, at=("rejected",))
        if self.receipt is None:
            self._forbid("free_after", because="needs a `receipt` that shows the write is absent")
            if self.rejected:
                cause = "frees nothing without a `receipt` that shows the write is absent"
                raise FieldError(cause, "Add a `receipt`, or remove `rejected`.", at=("rejected",))
        asked = self.receipt and (self.receipt.http or self.receipt.command)
        if self.kind == "delete" and asked and asked.count == 0:
            cure = "Remove it: the receipt of a delete finds the record that is to go."
            raise FieldError("would turn `count: 0` round", cure, at=("receipt",))
        for field, value in self.require.items():
            if by_value(self.key.get(field, value)) != by_value(value):
                raise FieldError("contradicts `key`", "Keep one of the two.", at=("require", field))
        return self


def _check_unique_names(writes: tuple[Write, ...]) -> tuple[Write, ...]:
    names = [write.name for write in writes]
    for n, name in enumerate(names):
        if name in names[:n]:
            cure = "Give each of a task's writes its own name."
            raise FieldError(f"duplicate name {name!r}", cure, at=(n, "name"))
    return writes


Writes = Annotated[tuple[Write, ...], AfterValidator(_check_unique_names)]
