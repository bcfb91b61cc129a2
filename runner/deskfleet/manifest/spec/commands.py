"""Host commands, as in `setup`, `teardown` and `command` checks."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from deskfleet.manifest.spec.base import FieldError, Section
from deskfleet.manifest.spec.paths import WorkingFolder
from deskfleet.manifest.typed import KEEPS_TYPES


def _require_list(value: object) -> object:
    if isinstance(value, str):
        raise FieldError(
            "must be a list, because no shell reads it",
            "Write the program and each argument apart, like `[./reset.sh, --quiet]`.",
        )
    return value


def _require_program(argv: tuple[str, ...]) -> tuple[str, ...]:
    if not argv or not argv[0].strip():
        raise FieldError("names no program", "Write it like `[./reset.sh, --quiet]`.")
    return argv


def _variable(name: str) -> str:
    if not re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name):
        raise FieldError("is not a variable's name", "Write the name alone, like `ERP_PASSWORD`.")
    return name


def _reject_nul(value: str) -> str:
    if "\0" in value:
        raise FieldError("holds a NUL character, which no program can be given", "Remove it.")
    return value


_Argument = Annotated[str, AfterValidator(_reject_nul)]
Variable = Annotated[str, AfterValidator(_variable)]
Argv = Annotated[
    tuple[_Argument, ...], BeforeValidator(_require_list), AfterValidator(_require_program)
]


class HostCommand(Section):
    """A program that runs on the host, with no shell."""

    argv: Annotated[Argv, KEEPS_TYPES]
    """The program and its arguments. Secrets are not allowed here."""
    seconds: Annotated[float, Field(gt=0, le=24 * 3600)] = 60.0
    """Time after which its process group is killed."""
    env: dict[Variable, _Argument] = Field(default_factory=dict)
    """Extra variables, which may hold secrets."""
    cwd: WorkingFolder = None
    """Where it runs. By default, the manifest's folder."""

    @model_validator(mode="before")
    @classmethod
    def _bare_list(cls, value: object) -> object:
        return {"argv": value} if isinstance(value, list | tuple | str) else value
