"""One task, complete: the defaults are merged in and its row is filled in."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from deskfleet.actions import Size
from deskfleet.manifest._answer import AnswerSchema
from deskfleet.manifest._checks import Check
from deskfleet.manifest._commands import HostCommand
from deskfleet.manifest._egress import EgressSpec
from deskfleet.manifest._evidence import EvidenceSpec
from deskfleet.manifest._image import ImageSpec
from deskfleet.manifest._limits import Limits, Shape
from deskfleet.manifest._model import ModelSpec
from deskfleet.manifest._paths import HostFile
from deskfleet.manifest._policy import PolicySpec
from deskfleet.manifest._reach import check_reachable
from deskfleet.manifest._retry import Retry
from deskfleet.manifest._script import needs_a_page
from deskfleet.manifest._secrets import Secret
from deskfleet.manifest._section import Label, Mistake, Section, Text
from deskfleet.manifest._transfer import InputName, OutputGlob
from deskfleet.manifest._url import Url, origin_of
from deskfleet.manifest._writes import Writes
from deskfleet.manifest._yaml import Keys

_SMALLEST_SIDE, _LARGEST_SIDE = 200, 4096


def _parse_size(value: object) -> object:
    if not isinstance(value, str):
        return value
    if match := re.fullmatch(r"([0-9]{1,6}) ?[xX×] ?([0-9]{1,6})", value):
        return Size(*map(int, match.groups()))
    raise Mistake(f"{value!r} is not a size", "Write it like `1280x800`.")


def _usable(screen: Size) -> Size:
    if min(screen) < _SMALLEST_SIDE or max(screen) > _LARGEST_SIDE:
        raise Mistake(
            f"{screen} is out of range",
            f"Each side is from {_SMALLEST_SIDE} to {_LARGEST_SIDE} pixels.",
        )
    return screen


class Task(Section):
    id: Label
    """Safe to print, but any text: never a path."""
    prompt: Text
    model: ModelSpec
    interface: Literal["desktop", "browser", "hybrid"] = "desktop"
    marks: bool = False
    """Under `hybrid`, draw each listed element's number on the screenshot."""
    screen: Annotated[Size, BeforeValidator(_parse_size), AfterValidator(_usable)] = Size(1280, 800)
    image: ImageSpec = ImageSpec()
    sandbox: Shape = Shape()
    start_url: Url | None = None
    launch: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """A program in the guest and its arguments. No shell reads them."""
    limits: Limits = Limits()
    egress: EgressSpec = EgressSpec()
    policy: PolicySpec = PolicySpec()
    evidence: EvidenceSpec = EvidenceSpec()
    answer: AnswerSchema | None = None
    secrets: dict[Label, Secret] = Field(default_factory=dict)
    writes: Writes = ()
    verify: tuple[Check, ...] = ()
    inputs: dict[InputName, HostFile] = Field(default_factory=dict)
    """From a file's name in the guest's Documents folder to the file on the host."""
    outputs: tuple[OutputGlob, ...] = ()
    """Globs under the guest's home."""
    setup: tuple[HostCommand, ...] = ()
    teardown: tuple[HostCommand, ...] = ()
    retry: Retry = Retry()
    repeatable: bool = False
    """Running it twice does no harm."""
    lock: Label | None = None
    """No two tasks that name the same lock run at once in a home."""

    @model_validator(mode="after")
    def _starts_one_way(self) -> Self:
        if self.start_url is None and self.launch is None:
            raise Mistake(
                "has nothing to start",
                "Add `start_url` for a web page, or `launch` for a desktop program.",
            )
        if self.start_url is not None and self.launch is not None:
            raise Mistake(
                "cannot stand beside `start_url`",
                "Keep one of the two.",
                at=("launch",),
            )
        return self

    @model_validator(mode="after")
    def _fits_the_interface(self) -> Self:
        if self.marks and self.interface != "hybrid":
            cure = "Write `interface: hybrid`, or `marks: false`."
            raise Mistake("is for the interface `hybrid` only", cure, at=("marks",))
        if self.interface == "browser" and self.model.tool:
            raise Mistake(
                "is a version of the desktop tool, which `interface: browser` does not use",
                "Remove it, or write `interface: hybrid`.",
                at=("model", "tool"),
            )
        return self

    @model_validator(mode="after")
    def _has_the_page_it_needs(self) -> Self:
        if self.launch is None:
            return self
        if self.interface != "desktop":
            raise Mistake(
                f"`{self.interface}` needs a web page, and this task launches a program",
                "Give it a `start_url` instead of `launch`, or write `interface: desktop`.",
                at=("interface",),
            )
        for n, turn in enumerate(self.model.turns):
            if any(map(needs_a_page, turn.actions)):
                raise Mistake(
                    "works on a web page, and this task launches a program",
                    "Give it a `start_url` instead of `launch`, or use points and keys.",
                    at=("model", "turns", n),
                )
        return self

    @model_validator(mode="after")
    def _can_be_carried_out(self, info: ValidationInfo) -> Self:
        """Only when a manifest is read: a stored task must load whatever later versions refuse."""
        if info.context:
            for at, url in self._addresses():
                if url is not None:
                    check_reachable(origin_of(url), self.egress.rules(), at)
            self._check_files()
            self._check_listed_requests()
        return self

    def _addresses(self) -> Iterator[tuple[Keys, str | None]]:
        """Those that the guest is meant to reach."""
        yield ("start_url",), self.start_url
        for name, secret in self.secrets.items():
            yield ("secrets", name, "url"), secret.url
            yield ("secrets", name, "origin"), secret.origin
        for n, write in enumerate(self.writes):
            yield ("writes", n, "match", "url"), write.match.url
        for at, entry in self.egress.listed():
            yield ("egress", *at, "url"), entry.url

    def _check_listed_requests(self) -> None:
        for at, entry in self.egress.listed():
            if write := next(filter(entry.covers, self.writes), None):
                raise Mistake(
                    f"covers the address of the write `{write.name}`, so any other change that is "
                    "sent there would pass unchecked, such as a second copy of the record",
                    "Narrow it with `fields` or `body` that the write does not have, like "
                    '`fields: {method: "*.search"}`, and list calls that change nothing in '
                    "`egress.reads`. Without the entry, a dry run names each call that it refuses.",
                    at=("egress", *at),
                )

    def _check_files(self) -> None:
        size = sum(path.stat().st_size for path in self.inputs.values())
        if size > self.limits.file_bytes:
            cause = f"take {size:,} bytes, and the limit is {self.limits.file_bytes:,}"
            raise Mistake(cause, "Raise `limits.file_bytes`.", at=("inputs",))
        for n, check in enumerate(self.verify):
            if check.file and not self.outputs:
                cure = "Say which files to collect, like `outputs: [Downloads/*]`."
                raise Mistake("has no files to look at", cure, at=("verify", n, "file"))
