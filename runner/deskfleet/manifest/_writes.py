"""The changes that a task makes to other systems, each of which must happen at most once."""

from typing import Annotated, Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator, Field, JsonValue, model_validator

from deskfleet.manifest._checks import Check
from deskfleet.manifest._http import Method, Statuses
from deskfleet.manifest._patterns import Pattern, Selector
from deskfleet.manifest._region import Area
from deskfleet.manifest._section import Label, Mistake, Section, Text
from deskfleet.manifest._url import UrlPatternText


class Match(Section):
    """A request if it has a `url`, and otherwise an action."""

    method: Method = "POST"
    url: UrlPatternText | None = None
    body: Pattern | None = None
    fields: dict[Text, str] = Field(default_factory=dict)
    region: Area | None = None
    element: Pattern | None = None
    window: Pattern | None = None

    @model_validator(mode="after")
    def _is_a_request_or_an_action(self) -> Self:
        self._some_of("url", "region", "element")
        if self.url is None:
            self._none_of("method", "body", "fields", because="goes only with `url`")
        else:
            self._none_of("region", "element", "window", because="does not go with `url`")
        return self


class Rejected(Section):
    """How a response says that nothing was committed. All that is given must hold."""

    status: Statuses = ()
    selector: Selector | None = None
    contains: Text | None = None
    json_: JsonValue = Field(default=None, alias="json")

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        self._some_of("status", "selector", "contains", "json_")
        return self


def _identifies(key: dict[str, str]) -> dict[str, str]:
    if not key:
        raise Mistake("is empty", 'Name the fields that identify the write: `{number: "${no}"}`.')
    for field, value in key.items():
        if not value.strip():
            cure = "Give it a value: an empty one cannot tell this write from another."
            raise Mistake("is empty", cure, at=(field,))
    return key


def _from_the_target(receipt: Check) -> Check:
    if receipt.kind not in ("http", "command"):
        cure = "Use `http` or `command`: a receipt comes from the target system, not the guest."
        raise Mistake("cannot be a receipt", cure, at=(receipt.kind,))
    return receipt


WriteKind = Literal["create", "update", "delete"]
_TargetCheck = Annotated[Check, AfterValidator(_from_the_target)]


class Write(Section):
    """One change to a record of the target."""

    name: Label
    kind: WriteKind | None = Field(default=None, exclude_if=lambda kind: kind is None)
    """Unset is `create`, unless the request is plainly an update."""
    match: Match
    key: Annotated[dict[Text, str], AfterValidator(_identifies)]
    """The fields that identify the write, and the values that they must have."""
    require: dict[Text, str] = Field(default_factory=dict)
    rejected: Rejected | None = None
    approval: Literal["none", "required"] = "none"
    optional: bool = False
    """The task can succeed without it."""
    idempotency_key: bool = False
    scope: Label = "shared"
    free_after: Annotated[float, Field(ge=0, le=366 * 24 * 3600)] | None = None
    """Seconds after a lost response at which an absent receipt frees the key."""
    before: _TargetCheck | None = Field(default=None, exclude_if=lambda check: check is None)
    """What the target must show just before the write is sent."""
    receipt: _TargetCheck | None = None
    """Finds the record as the write leaves it. For a delete, it finds the record that is to go."""

    @property
    def effect(self) -> WriteKind:
        """Its kind. A PATCH is an update, and so is a POST to the page that shows the record."""
        if self.kind:
            return self.kind
        match, receipt = self.match, self.receipt and self.receipt.http
        if match.method == "PATCH":
            return "update"
        is_there = match.method == "POST" and receipt and match.url == receipt.url
        return "update" if is_there and self.receipt_is_its_page else "create"

    @property
    def receipt_is_its_page(self) -> bool:
        """Whether the receipt's address is the record's own, which ends in its key."""
        address = urlsplit(self.receipt.http.url if self.receipt and self.receipt.http else "")
        last_segment = unquote(address.path.rstrip("/").rpartition("/")[2])
        return not address.query and last_segment in self.key.values()

    @model_validator(mode="after")
    def _can_be_kept(self) -> Self:
        if self.match.url is None:
            because = "goes only with a write that matches a request"
            self._none_of("require", "idempotency_key", because=because)
            if self.rejected and self.rejected != Rejected(contains=self.rejected.contains or "-"):
                cure = "Give only `contains`: the words that appear when the page turns it down."
                raise Mistake("can only read the page's text here", cure, at=("rejected",))
        if self.receipt is None:
            self._none_of("free_after", because="needs a `receipt` that shows the write is absent")
            if self.rejected:
                cause = "frees nothing without a `receipt` that shows the write is absent"
                raise Mistake(cause, "Add a `receipt`, or remove `rejected`.", at=("rejected",))
        asked = self.receipt and (self.receipt.http or self.receipt.command)
        if self.kind == "delete" and asked and asked.count == 0:
            cure = "Remove it: the receipt of a delete finds the record that is to go."
            raise Mistake("would turn `count: 0` round", cure, at=("receipt",))
        for field, value in self.require.items():
            if self.key.get(field, value) != value:
                raise Mistake("contradicts `key`", "Keep one of the two.", at=("require", field))
        return self


def _named_apart(writes: tuple[Write, ...]) -> tuple[Write, ...]:
    names = [write.name for write in writes]
    for n, name in enumerate(names):
        if name in names[:n]:
            cure = "Give each of a task's writes its own name."
            raise Mistake(f"duplicate name {name!r}", cure, at=(n, "name"))
    return writes


Writes = Annotated[tuple[Write, ...], AfterValidator(_named_apart)]
