"""Compares a request's fields with the typed values of a write."""

import re
from dataclasses import replace
from decimal import Decimal

from deskfleet.http import is_json
from deskfleet.manifest.typed import TypedText, is_spelling, wrapped_text
from deskfleet.writes._request import ParsedRequest

_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]{1,3})?")


def sends(parsed: ParsedRequest, text: str, value: str) -> bool:
    """Whether a field's text is the value. In JSON, `1.234` has a decimal point in any format."""
    if not isinstance(value, TypedText):
        return text == value
    if value.number is not None and is_json(parsed.request) and _JSON_NUMBER.fullmatch(text):
        return Decimal(text) == value.number
    return is_spelling(text, value, "data")


def unwrap_object(parsed: ParsedRequest, name: str) -> ParsedRequest:
    """The request with a field of this name, if it has an object there that is a number or date."""
    start = f"{name}."
    members = [(key[len(start) :], text) for key, text in parsed.fields if key.startswith(start)]
    text = wrapped_text(dict(members))
    if text is None or not is_json(parsed.request) or len(dict(members)) < len(members):
        return parsed
    return replace(parsed, fields=(*parsed.fields, (name, text)))
