"""What every section of a manifest shares."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict


class Section(BaseModel):
    """Frozen, because one value is shared by many tasks; closed, because a typo must not pass."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        validate_by_name=True,
        serialize_by_alias=True,
    )


class Mistake(ValueError):
    """A wrong value that knows its cure, and which key below the validated one is to blame."""

    def __init__(self, cause: str, cure: str, *, at: tuple[str | int, ...] = ()) -> None:
        super().__init__(cause)
        self.cure = cure
        self.at = at


def _not_blank(text: str) -> str:
    if not text.strip():
        raise Mistake("is empty", "Give it a value.")
    return text


Text = Annotated[str, AfterValidator(_not_blank)]


def one_or_many(value: object) -> object:
    return (value,) if isinstance(value, str) else value
