"""When a task is tried again, in a fresh sandbox."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from deskfleet.manifest._section import Section, one_or_many


class Retry(Section):
    times: Annotated[int, Field(ge=0, le=100)] = 0
    on: Annotated[
        tuple[Literal["error", "failed"], ...], BeforeValidator(one_or_many), Field(min_length=1)
    ] = ("error",)
