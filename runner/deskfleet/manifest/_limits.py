"""How much a task may use."""

from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from deskfleet.manifest._section import Section


class Spending(Section):
    """Checked before each request to a model."""

    usd: PositiveFloat | None = None
    tokens: PositiveInt | None = None


class Limits(Spending):
    """The first of these to run out ends the run."""

    steps: PositiveInt = 60
    seconds: Annotated[float, Field(gt=0, le=7 * 24 * 3600)] = 600.0
    refusals: PositiveInt = 10
    """Actions refused by the policy or by a person."""
    repeats: PositiveInt = 8
    """Turns tried again while nothing on screen changes."""
    file_bytes: PositiveInt = 100 * 1024**2
    """Of all input files together, and again of all output files."""


class Shape(Section):
    """The size of a sandbox."""

    vcpus: Annotated[int, Field(ge=1, le=32)] = 2
    memory_mib: Annotated[int, Field(ge=256, le=1024**2)] = 2048
    scratch_mib: Annotated[int, Field(ge=16, le=1024**2)] = 1024
