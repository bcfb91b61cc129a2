"""The `routine` key: a task's routine file, and the row that the routine is played for."""

import hashlib
from typing import Literal

from pydantic import Field, ValidationInfo, model_validator

from deskfleet.manifest.spec.base import FieldError, Section
from deskfleet.manifest.spec.paths import HostPath


class RoutineRow(Section):
    """The values that a task gives its model, and so all that a routine may enter."""

    lines: tuple[dict[str, str], ...] = ({},)
    """The cells of each line. A typed column has its bare form, such as `2027-02-03`."""
    shared: tuple[str, ...] = ()
    """The columns that are used outside any loop, and so are the same in all lines."""
    in_address: tuple[str, ...] = ()
    """The columns in `start_url`."""
    types: dict[str, Literal["date", "number"]] = Field(default_factory=dict)
    formatted: tuple[str, ...] = ()
    """The references with a format that the task has, such as `due:MM/DD/YYYY`."""
    locale: str = "en-US"


class RoutineUse(Section):
    """A task's use of a routine. A manifest gives only the file."""

    file: HostPath
    prompt: str = ""
    """The task's prompt before a row is filled in."""
    row: RoutineRow = RoutineRow()

    @property
    def prompt_digest(self) -> str:
        return hashlib.sha256(" ".join(self.prompt.split()).encode()).hexdigest()[:8]

    @property
    def name(self) -> str:
        """The same for all tasks that share this routine, in any batch."""
        return f"{self.prompt_digest} {self.file}"

    @model_validator(mode="before")
    @classmethod
    def _is_a_path(cls, value: object, info: ValidationInfo) -> object:
        if not info.context or isinstance(value, cls):
            return value
        if not (isinstance(value, str) and value.strip()):
            raise FieldError("must name a file", "Write it like `routine: orders.routine.yaml`.")
        return {"file": value}
