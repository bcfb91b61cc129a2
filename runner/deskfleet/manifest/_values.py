"""What a piece of text means, which depends on the key that it stands under and nothing else."""

import json
import re
from collections.abc import Callable, Mapping
from urllib.parse import quote

from deskfleet.manifest._section import Mistake
from deskfleet.manifest._template import Template
from deskfleet.manifest._yaml import Keys, Node

Reader = Callable[[Template, Mapping[str, str]], object]

_NUMBER = re.compile(r"-?[0-9]{1,30}(\.[0-9]{1,30})?")
_JSON_WORDS = {"true": True, "false": False, "null": None}
_ACTION_NUMBERS = {"at", "to", "path", "region", "count", "dx", "dy", "repeat", "seconds"}
_OPTIONAL = {
    *((key,) for key in ("start_url", "launch", "answer")),
    *(("limits", key) for key in ("usd", "tokens")),
    *(("model", key) for key in ("name", "system", "effort", "tool")),
}


def reader_for(keys: Keys, node: Node) -> Reader:
    """`keys` lead from the task to the text."""
    if node.plain and node.value in ("null", "~") and _may_be_unset(keys):
        return lambda template, row: None
    match keys:
        case ("id",):
            return _id
        case ("start_url",) | ("verify", _, "http", "url"):
            return _url
        case ("verify", _, "http", "json") if node.plain and node.value in ("null", "~", ""):
            raise Mistake("is empty, so it would check nothing", "Give it a value, or remove it.")
        case ("verify", _, "http", "json", *_) if node.plain:
            return _json
        case ("answer", *rest) if node.plain and "type" not in rest[-2:]:
            return _schema_value
        case ("policy", "rules", _, "element"):
            return _pattern
        case ("policy", "rules", _, "region", _) | ("screen", _):
            return _number
        case ("model", "turns", *rest) if _ACTION_NUMBERS.intersection(rest):
            return _number
        case ("egress", *_):
            return _host
    return Template.fill


def _may_be_unset(keys: Keys) -> bool:
    return keys in _OPTIONAL or (keys[0], keys[-1]) == ("model", "at")


def _require_a_value(template: Template, row: Mapping[str, str]) -> None:
    if template.columns and not any(row[column].strip() for column in template.columns):
        raise Mistake(f"the column `{template.columns[0]}` is empty", "Fill it, or remove the row.")


def _id(template: Template, row: Mapping[str, str]) -> str:
    _require_a_value(template, row)
    return template.fill(row)


def _pattern(template: Template, row: Mapping[str, str]) -> str:
    _require_a_value(template, row)
    return template.fill(row, re.escape)


def _host(template: Template, row: Mapping[str, str]) -> str:
    if any("*" in row[column] for column in template.columns):
        raise Mistake("a row cannot bring a wildcard", "Write the `*` in the manifest.")
    return template.fill(row)


def _url(template: Template, row: Mapping[str, str]) -> str:
    """No encoding keeps an empty or `..` segment from leading to another page."""
    if not template.columns or template.texts == ("", ""):
        return template.fill(row)
    url = template.fill(row, lambda value: quote(value, safe=""))
    for filled, written in zip(_segments(url), _segments("x".join(template.texts)), strict=True):
        if filled != written and filled in ("", ".", ".."):
            value = f"`{filled}`" if filled else "an empty value"
            raise Mistake(f"{value} would lead to another page", "Mend the value in the row.")
    return url


def _segments(url: str) -> list[str]:
    return url.partition("#")[0].partition("?")[0].split("/")


def _number(template: Template, row: Mapping[str, str]) -> object:
    text = template.fill(row)
    if match := _NUMBER.fullmatch(text):
        return float(text) if match[1] else int(text)
    return text


def _json(template: Template, row: Mapping[str, str]) -> object:
    """A number counts only if it reads back as it was written, which `007` and `1.10` do not."""
    text = template.fill(row)
    if template.columns:
        return text
    if json.dumps(number := _number(template, row)) == text:
        return number
    return _JSON_WORDS.get(text, text)


def _schema_value(template: Template, row: Mapping[str, str]) -> object:
    """Unlike a check's `json`, a bound such as `0.50` is a number however it is written."""
    value = _number(template, row)
    return _JSON_WORDS.get(value, value) if isinstance(value, str) else value
