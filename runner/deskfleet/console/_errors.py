"""The API's errors: JSON with a code for programs, and a cause and a cure for people."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Literal

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from deskfleet.errors import DeskfleetError, InputError
from deskfleet.fleet.live import NotLive, Refused

ErrorCode = Literal[
    "input", "token", "role", "csrf", "origin", "not_found", "method", "conflict", "not_live",
    "length", "too_large", "host", "busy", "fault", "unavailable",
]  # fmt: skip
_HTTP_STATUSES: dict[ErrorCode, int] = {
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
    "busy": 429,
    "fault": 500,
    "unavailable": 503,
}
_CODES_BY_EXCEPTION: dict[type[DeskfleetError], ErrorCode] = {
    NotLive: "not_live",
    Refused: "conflict",
    InputError: "input",
}
_CODES_BY_STATUS: dict[int, ErrorCode] = {404: "not_found", 405: "method"}
_SEE_OPENAPI = "/api/v1/openapi.json describes each route. Send a body as application/json."


class AsciiJsonResponse(JSONResponse):
    """JSON with non-ASCII escaped. Untrusted text may hold a lone surrogate, which UTF-8 cannot."""

    def render(self, content: object) -> bytes:
        return json.dumps(content, allow_nan=False, separators=(",", ":")).encode()


@dataclass(frozen=True)
class ErrorDetail:
    """An error's stable code, with its cause and cure in words."""

    code: ErrorCode
    cause: str
    cure: str | None


@dataclass(frozen=True)
class ErrorBody:
    """The body of every error response."""

    error: ErrorDetail


class ApiError(DeskfleetError):
    """An error with its API code, which determines the HTTP status."""

    def __init__(
        self,
        code: ErrorCode,
        cause: str,
        cure: str | None,
        *,
        problems: Sequence[Mapping[str, object]] = (),
        retry_after: int | None = None,
    ) -> None:
        """`problems` are those of single rows, and `retry_after` is in seconds."""
        super().__init__(cause, cure)
        self.code = code
        self._problems = problems
        self._retry_after = retry_after

    def response(self) -> AsciiJsonResponse:
        body = asdict(
            ErrorBody(ErrorDetail(self.code, self.cause, self.cure and self.cure.strip()))
        )
        if self._problems:
            body["error"]["problems"] = self._problems
        headers = {"WWW-Authenticate": "Bearer"} if self.code == "token" else {}
        if self._retry_after:
            headers["Retry-After"] = str(self._retry_after)
        return AsciiJsonResponse(body, _HTTP_STATUSES[self.code], headers)


@contextmanager
def input_errors_as(code: ErrorCode) -> Iterator[None]:
    """Gives the block's InputErrors an API code, a distinction that the command line lacks."""
    try:
        yield
    except InputError as error:
        raise ApiError(code, error.cause, error.cure) from None


def add_error_handlers(app: FastAPI) -> None:
    """Makes every exception an ErrorBody, including FastAPI's own and unexpected ones."""

    async def handle(_: Request, error: Exception) -> AsciiJsonResponse:
        return _to_api_error(error).response()

    for kind in (DeskfleetError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, handle)


def _to_api_error(error: Exception) -> ApiError:
    match error:
        case ApiError():
            return error
        case DeskfleetError():
            codes = [code for kind, code in _CODES_BY_EXCEPTION.items() if isinstance(error, kind)]
            return ApiError(codes[0] if codes else "unavailable", error.cause, error.cure)
        case RequestValidationError():
            first = error.errors()[0]  # without its input, which may be a password
            where = ".".join(map(str, first["loc"]))
            message = first["msg"].removeprefix("Value error, ")
            return ApiError("input", f"{where}: {message}.", _SEE_OPENAPI)
        case HTTPException():
            code = _CODES_BY_STATUS.get(error.status_code, "input")
            return ApiError(code, f"{error.detail}.", _SEE_OPENAPI)
    return ApiError("fault", "A fault in deskfleet.", "The log of `deskfleet serve` has details.")
