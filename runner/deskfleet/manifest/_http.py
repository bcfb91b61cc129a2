"""The small words of HTTP."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from deskfleet.manifest._section import Mistake, one_or_many


def _method(text: str) -> str:
    if not re.fullmatch("[A-Za-z][A-Za-z-]*", text):
        raise Mistake(f"{text!r} is not a method", "Write one like `POST` or `DELETE`.")
    return text.upper()


def _header_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+", text):
        raise Mistake(f"{text!r} is not a header's name", "Write one like `Authorization`.")
    return text


def _header_value(text: str) -> str:
    if not text.isprintable():
        raise Mistake("holds a line break or control character", "Remove it.")
    return text


Method = Annotated[str, AfterValidator(_method)]
HeaderName = Annotated[str, AfterValidator(_header_name)]
HeaderValue = Annotated[str, AfterValidator(_header_value)]
Status = Annotated[int, Field(ge=100, le=599)]
Statuses = Annotated[tuple[Status, ...], BeforeValidator(one_or_many)]
