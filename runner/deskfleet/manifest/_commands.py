"""Programs that run on the host. No shell reads their arguments."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from deskfleet.manifest._section import Mistake, Section

Seconds = Annotated[float, Field(gt=0, le=7 * 24 * 3600)]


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
    if any("\0" in argument for argument in argv):
        raise Mistake("holds a NUL character, which no argument can", "Remove it.")
    return argv


Argv = Annotated[tuple[str, ...], BeforeValidator(_listed), AfterValidator(_runnable)]


class HostCommand(Section):
    argv: Argv
    seconds: Seconds = 60.0
    cwd: Path | None = None
    """In a loaded manifest, absolute: its own folder, unless it names another."""

    @model_validator(mode="before")
    @classmethod
    def _bare_list(cls, value: object) -> object:
        return {"argv": value} if isinstance(value, list | tuple | str) else value
