"""The `for_each` key: where an entry's rows come from, and how they are read and grouped."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from deskfleet.manifest.parse.files import find_encoding
from deskfleet.manifest.rows import normalise_column
from deskfleet.manifest.spec.base import FieldError, Label, Section, Text, one_or_many
from deskfleet.manifest.spec.columns import ColumnType


def _encoding(label: str) -> str:
    try:
        find_encoding(label)
    except (LookupError, ValueError):
        cure = "Write it like `windows-1250` or `shift_jis`."
        raise FieldError(f"{label!r} is not an encoding", cure) from None
    return label


class ForEach(Section):
    """The rows of an entry. A bare path stands for `file`, and a bare list for `rows`."""

    file: Text | None = None
    """The row file. A job may leave it out."""
    rows: list[dict[str, Any]] | None = None
    """The rows themselves, as a list of maps."""
    encoding: Annotated[Text, AfterValidator(_encoding)] | None = None
    """Of a text file that is not UTF-8 and has no byte-order mark."""
    sheet: Text | None = None
    """The workbook's sheet."""
    hidden_rows: Literal["skip", "include"] | None = None
    """`skip` or `include` the rows that a workbook hides."""
    columns: dict[Label, ColumnType] = Field(default_factory=dict)
    """The columns that hold dates or numbers, by name."""
    group_by: Annotated[tuple[Label, ...], BeforeValidator(one_or_many)] = ()
    """One or several columns. Rows that agree in them are the lines of one task."""
    fill_down: bool = False
    """A group's own fields, its key included, may be given on its first row only."""
    lines: Label | None = None
    """The list that holds a JSON object's lines, if it has several."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.file:
            self._forbid("rows", because="cannot stand beside `file`")
        if not self.group_by:
            self._forbid("fill_down", because="needs `group_by`")
        names: dict[str, str] = {}
        for name in self.columns:
            if (first := names.setdefault(normalise_column(name), name)) != name:
                cause = f"is the same column as `{first}`"
                raise FieldError(cause, "Keep one of the two.", at=("columns", name))
        return self
