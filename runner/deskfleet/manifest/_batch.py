"""What holds for a batch as a whole."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from deskfleet.manifest._limits import Spending
from deskfleet.manifest._section import Label, Mistake, Section

_Count = Annotated[int, Field(ge=1, le=1_000_000)]


class BreakerSpec(Section):
    """The rest of the batch is held once `failures` of the last `of` tasks have failed."""

    failures: _Count
    of: _Count | None = None
    """Unset means that many in a row."""

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, value: object) -> object:
        return {"failures": value} if isinstance(value, str | int) else value

    @model_validator(mode="after")
    def _can_trip(self) -> Self:
        if self.of is not None and self.of < self.failures:
            raise Mistake("is less than `failures`", "Raise it, or remove it.", at=("of",))
        return self


def _or_off(value: object) -> object:
    """It validates the section itself, so that a mistake is not told once for each alternative."""
    word = str(value).lower()
    if word in ("false", "no", "off"):
        return False
    if value is None or word in ("true", "yes", "on"):
        return None
    return BreakerSpec.model_validate(value)


class BatchSpec(Section):
    limits: Spending = Spending()
    name: Label | None = None
    """No two batches of one name run at once in a home."""
    deadline: Annotated[float, Field(gt=0, le=366 * 24 * 3600)] | None = None
    """Seconds from the start of `run` or `resume`."""
    max_parallel: PositiveInt | None = None
    priority: Annotated[int, Field(ge=-1000, le=1000)] = 0
    """Among batches that wait for room on a host, the highest goes first."""
    breaker: Annotated[BreakerSpec | Literal[False] | None, BeforeValidator(_or_off)] = None
    """Unset judges by the causes of failures. `false` turns it off."""
