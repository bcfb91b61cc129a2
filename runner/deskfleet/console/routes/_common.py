"""Request types, response types and dependencies that several routes share."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Query, Request, Response
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from deskfleet.console._auth import OperateToken
from deskfleet.console._bodies import read_body
from deskfleet.console._errors import input_errors_as
from deskfleet.console._services import ServicesDep
from deskfleet.store import Batch, Run

API_PREFIX = "/api/v1"


class RequestBody(BaseModel):
    """A strict request body, so that a misspelt `dry_run` is an error and not a real run."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class PngResponse(Response):
    """A response that holds a PNG image."""

    media_type = "image/png"


def _one_line(text: str) -> str:
    line = " ".join(text.split())
    if not line.isprintable():
        raise ValueError("it holds characters that cannot be shown")
    return line


def _require_absolute(path: str) -> str:
    if not path.startswith("/") or "\0" in path:
        raise ValueError("give an absolute path on the console's host")
    return path


AbsolutePath = Annotated[
    str,
    AfterValidator(_require_absolute),
    Field(description="An absolute path on the console's host."),
]
Reason = Annotated[str, Field(max_length=1000), AfterValidator(_one_line)]


@dataclass(frozen=True)
class _Paging:
    offset: Annotated[int, Query(ge=0, lt=2**31)] = 0
    limit: Annotated[int, Query(ge=1, le=500)] = 50


def _find_run(run: str, services: ServicesDep) -> Run:
    with input_errors_as("not_found"):
        return services.store.runs.find(run)


def find_batch(batch: str, services: ServicesDep) -> Batch:
    with input_errors_as("not_found"):
        return services.store.batches.find(batch)


async def _rows_body(
    token: OperateToken, request: Request, services: ServicesDep
) -> AsyncIterator[bytes]:
    with services.rate_limits.admit(token.name):
        yield await read_body(request)


def _base_name(name: str) -> str:
    return _one_line(name.replace("\\", "/").rpartition("/")[2])


RowsBody = Annotated[bytes, Depends(_rows_body, scope="function")]
"""The raw body of a request that carries rows, within the token's rate limits."""
FileName = Annotated[str, Query(min_length=1, max_length=255), AfterValidator(_base_name)]
"""What an upload is called. It is only ever shown, and tells the file's format."""
PagingDep = Annotated[_Paging, Depends()]
BatchDep = Annotated[Batch, Depends(find_batch)]
RunDep = Annotated[Run, Depends(_find_run)]
