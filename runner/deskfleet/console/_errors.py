"""Every failure is answered as JSON, with a code for programs and a cause and cure for people."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Literal

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from deskfleet.errors import DeskfleetError, InputError
from deskfleet.fleet.live import NotLive, Refused

Code = Literal[
    "input", "token", "role", "csrf", "origin", "not_found", "method", "conflict", "not_live",
    "length", "too_large", "host", "fault", "unavailable",
]  # fmt: skip
_STATUS: dict[Code, int] = {
    "input": 400,
    "token": 401,
    "role": 403,
    "csrf": 403,
    "origin": 403,
    "not_found": 404,
    "method": 405,
    "conflict": 409,
    "not_live": 409,
    "length": 411,
    "too_large": 413,
    "host": 421,
    "fault": 500,
    "unavailable": 503,
}
_KINDS: dict[type[DeskfleetError], Code] = {
    NotLive: "not_live",
    Refused: "conflict",
    InputError: "input",
}
_ROUTING: dict[int, Code] = {404: "not_found", 405: "method"}
_SEE_OPENAPI = "/api/v1/openapi.json describes each route. Send a body as application/json."


class AsciiJson(JSONResponse):
    """Outside text can hold half a surrogate pair, which only an escape can carry."""

    def render(self, content: object) -> bytes:
        return json.dumps(content, allow_nan=False, separators=(",", ":")).encode()


@dataclass(frozen=True)
class Problem:
    code: Code
    cause: str
    cure: str | None


@dataclass(frozen=True)
class Failure:
    error: Problem


class ApiError(DeskfleetError):
    def __init__(self, code: Code, cause: str, cure: str | None) -> None:
        super().__init__(cause, cure)
        self.code = code

    def response(self) -> AsciiJson:
        failure = Failure(Problem(self.code, self.cause, self.cure and self.cure.strip()))
        headers = {"WWW-Authenticate": "Bearer"} if self.code == "token" else None
        return AsciiJson(asdict(failure), _STATUS[self.code], headers)


@contextmanager
def failing_as(code: Code) -> Iterator[None]:
    """Says what bad input means in this block. The command line has no need to tell them apart."""
    try:
        yield
    except InputError as error:
        raise ApiError(code, error.cause, error.cure) from None


def answer_errors(app: FastAPI) -> None:
    async def answer(_: Request, error: Exception) -> AsciiJson:
        return _explained(error).response()

    for kind in (DeskfleetError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, answer)


def _explained(error: Exception) -> ApiError:
    match error:
        case ApiError():
            return error
        case DeskfleetError():
            codes = [code for kind, code in _KINDS.items() if isinstance(error, kind)]
            return ApiError(codes[0] if codes else "unavailable", error.cause, error.cure)
        case RequestValidationError():
            first = error.errors()[0]  # without its input, which may be a password
            where = ".".join(map(str, first["loc"]))
            fault = first["msg"].removeprefix("Value error, ")
            return ApiError("input", f"{where}: {fault}.", _SEE_OPENAPI)
        case HTTPException():
            code = _ROUTING.get(error.status_code, "input")
            return ApiError(code, f"{error.detail}.", _SEE_OPENAPI)
    return ApiError("fault", "A fault in deskfleet.", "The log of `deskfleet serve` has details.")
