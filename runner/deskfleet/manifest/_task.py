"""One task, complete: the defaults are merged in and its row is filled in."""

import re
from pathlib import Path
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
from deskfleet.manifest._policy import PolicySpec
from deskfleet.manifest._reach import check_reachable
from deskfleet.manifest._retry import Retry
from deskfleet.manifest._secrets import Secret
from deskfleet.manifest._section import Label, Mistake, Section, Text
from deskfleet.manifest._transfer import InputName, OutputGlob
from deskfleet.manifest._url import Url, origin_of
from deskfleet.manifest._writes import Writes

FROM_MANIFEST = "from a manifest"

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
    interface: Literal["desktop"] = "desktop"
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
    inputs: dict[InputName, Path] = Field(default_factory=dict)
    """From a file's name in the guest's Documents folder to the file on the host."""
    outputs: tuple[OutputGlob, ...] = ()
    """Globs under the guest's home."""
    setup: tuple[HostCommand, ...] = ()
    teardown: tuple[HostCommand, ...] = ()
    retry: Retry = Retry()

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
    def _can_reach_its_start(self, info: ValidationInfo) -> Self:
        """Only when a manifest is read: a stored task must load whatever later versions refuse."""
        if self.start_url is not None and info.context == FROM_MANIFEST:
            check_reachable(origin_of(self.start_url), self.egress.rules())
        return self
