"""One task, complete: the defaults are merged in and its row is filled in."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from deskfleet.actions import Size
from deskfleet.manifest._answer import AnswerSchema
from deskfleet.manifest._checks import Check
from deskfleet.manifest._egress import EgressSpec
from deskfleet.manifest._image import ImageSpec
from deskfleet.manifest._limits import Limits, Shape
from deskfleet.manifest._model import ModelSpec
from deskfleet.manifest._policy import PolicySpec
from deskfleet.manifest._reach import check_reachable
from deskfleet.manifest._section import Mistake, Section, Text
from deskfleet.manifest._url import Url, origin_of

FROM_MANIFEST = "from a manifest"

_LONGEST_ID = 200
_SMALLEST_SIDE, _LARGEST_SIDE = 200, 4096


def _id(text: str) -> str:
    """An id reaches terminals and reports, so it holds nothing that moves or hides text."""
    if not text.isprintable():
        hidden = next(character for character in text if not character.isprintable())
        raise Mistake(
            f"holds U+{ord(hidden):04X}, which cannot be printed",
            "Remove the line break, tab or invisible character.",
        )
    if len(text) > _LONGEST_ID:
        raise Mistake(f"is longer than {_LONGEST_ID} characters", "Shorten it.")
    return text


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
    id: Annotated[Text, AfterValidator(_id)]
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
    answer: AnswerSchema | None = None
    verify: tuple[Check, ...] = ()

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
