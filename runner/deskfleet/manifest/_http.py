"""Types for the parts of an HTTP request and response."""

import re
from decimal import Decimal
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue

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


def _json_body(body: JsonValue) -> JsonValue:
    if body is not None and not isinstance(body, dict | list):
        cure = "Write it as YAML, like `body: {method: search}`, or use `form`."
        raise Mistake("must be a map or a list, which is sent as JSON", cure)
    return _with_numbers(body, ())


def _with_numbers(value: JsonValue, at: tuple[str | int, ...]) -> JsonValue:
    """Replaces each `{$number: TEXT}`, which is how a row's value is sent as a number."""
    if isinstance(value, list):
        return [_with_numbers(item, (*at, n)) for n, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    if list(value) != ["$number"]:
        return {key: _with_numbers(inner, (*at, key)) for key, inner in value.items()}
    text = str(value["$number"]).strip()
    if re.fullmatch(r"-?(0|[1-9][0-9]{0,29})(\.[0-9]{1,30})?", text):
        number = float(text) if "." in text else int(text)
        if Decimal(str(number)) == Decimal(text):
            return number
    cure = "Write it like `12` or `8.5`, or send it as text, without `$number`."
    raise Mistake(f"{text!r} cannot be sent as a number", cure, at=(*at, "$number"))


JsonBody = Annotated[JsonValue, AfterValidator(_json_body)]
Method = Annotated[str, AfterValidator(_method)]
HeaderName = Annotated[str, AfterValidator(_header_name)]
HeaderValue = Annotated[str, AfterValidator(_header_value)]
Status = Annotated[int, Field(ge=100, le=599)]
Statuses = Annotated[tuple[Status, ...], BeforeValidator(one_or_many)]
