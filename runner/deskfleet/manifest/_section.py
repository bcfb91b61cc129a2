"""What every section of a manifest shares."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict

_LONGEST_LABEL = 200


class Section(BaseModel):
    """Frozen, because one value is shared by many tasks; closed, because a typo must not pass."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        validate_by_name=True,
        serialize_by_alias=True,
    )

    def _given(self, names: tuple[str, ...]) -> list[str]:
        """By value, not by `model_fields_set`, since a stored task spells out every key."""
        fields = type(self).model_fields
        return [
            _spelt(name)
            for name in names
            if getattr(self, name) != fields[name].get_default(call_default_factory=True)
        ]

    def _some_of(self, *names: str) -> None:
        if not self._given(names):
            choices = ", ".join(f"`{_spelt(name)}`" for name in names[:-1])
            raise Mistake("is incomplete", f"Add {choices} or `{_spelt(names[-1])}`.")

    def _one_of(self, *names: str) -> None:
        self._some_of(*names)
        first, *others = self._given(names)
        if others:
            raise Mistake(f"cannot stand beside `{first}`", "Keep one of the two.", at=(others[0],))

    def _none_of(self, *names: str, because: str) -> None:
        if given := self._given(names):
            raise Mistake(because, "Change that, or remove this key.", at=(given[0],))


def _spelt(name: str) -> str:
    return name.removesuffix("_")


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


def _label(text: str) -> str:
    """A name reaches terminals and reports, so it holds nothing that moves or hides text."""
    if not text.isprintable():
        hidden = next(character for character in text if not character.isprintable())
        raise Mistake(
            f"holds U+{ord(hidden):04X}, which cannot be printed",
            "Remove the line break, tab or invisible character.",
        )
    if len(text) > _LONGEST_LABEL:
        raise Mistake(f"is longer than {_LONGEST_LABEL} characters", "Shorten it.")
    return text


Text = Annotated[str, AfterValidator(_not_blank)]
Label = Annotated[Text, AfterValidator(_label)]


def one_or_many(value: object) -> object:
    return (value,) if isinstance(value, str | int) else value
