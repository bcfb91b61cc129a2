"""Programs that run on the host. No shell reads their arguments."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from deskfleet.manifest._paths import WorkingFolder
from deskfleet.manifest._section import Mistake, Section


def _listed(value: object) -> object:
    if isinstance(value, str):
        raise Mistake(
            "must be a list, because no shell reads it",
            "Write the program and each argument apart, like `[./reset.sh, --quiet]`.",
        )
    return value


def _runnable(argv: tuple[str, ...]) -> tuple[str, ...]:
    if not argv or not argv[0].strip():
        raise Mistake("names no program", "Write it like `[./reset.sh, --quiet]`.")
    return argv


def _variable(name: str) -> str:
    if not re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name):
        raise Mistake("is not a variable's name", "Write the name alone, like `ERP_PASSWORD`.")
    return name


def _passable(value: str) -> str:
    if "\0" in value:
        raise Mistake("holds a NUL character, which no program can be given", "Remove it.")
    return value


_Passable = Annotated[str, AfterValidator(_passable)]
Variable = Annotated[str, AfterValidator(_variable)]
Argv = Annotated[tuple[_Passable, ...], BeforeValidator(_listed), AfterValidator(_runnable)]


class HostCommand(Section):
    argv: Argv
    seconds: Annotated[float, Field(gt=0, le=24 * 3600)] = 60.0
    env: dict[Variable, _Passable] = Field(default_factory=dict)
    """Added to the host's environment. This is how a command gets a secret."""
    cwd: WorkingFolder = None

    @model_validator(mode="before")
    @classmethod
    def _bare_list(cls, value: object) -> object:
        return {"argv": value} if isinstance(value, list | tuple | str) else value
