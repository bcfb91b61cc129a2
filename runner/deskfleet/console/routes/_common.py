"""What several routes take or give."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Query, Response
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from deskfleet.console._errors import failing_as
from deskfleet.console._services import Using
from deskfleet.store import Batch, Run

PREFIX = "/api/v1"


class Body(BaseModel):
    """Strict, so that a misspelt `dry_run` is an error and not a real run."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class Png(Response):
    media_type = "image/png"


def _one_line(text: str) -> str:
    line = " ".join(text.split())
    if not line.isprintable():
        raise ValueError("it holds characters that cannot be shown")
    return line


Reason = Annotated[str, Field(max_length=1000), AfterValidator(_one_line)]


@dataclass(frozen=True)
class _Page:
    offset: Annotated[int, Query(ge=0, lt=2**31)] = 0
    limit: Annotated[int, Query(ge=1, le=500)] = 50


def _run(run: str, using: Using) -> Run:
    with failing_as("not_found"):
        return using.store.runs.find(run)


def find_batch(batch: str, using: Using) -> Batch:
    with failing_as("not_found"):
        return using.store.batches.find(batch)


Page = Annotated[_Page, Depends()]
TheBatch = Annotated[Batch, Depends(find_batch)]
TheRun = Annotated[Run, Depends(_run)]
