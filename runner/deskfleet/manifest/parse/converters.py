"""Chooses how each text in a task is escaped and typed: by its key, never by how it looks."""

import json
import re
from collections.abc import Callable, Sequence

from deskfleet.manifest.parse import escapes
from deskfleet.manifest.parse.escapes import RowValues
from deskfleet.manifest.parse.template import Template
from deskfleet.manifest.parse.yaml import Node
from deskfleet.manifest.spec.base import FieldError, KeyPath
from deskfleet.manifest.spec.checks import MORE_ITEMS
from deskfleet.manifest.typed import by_value

Converter = Callable[[Template, RowValues], object]

_NUMBER = re.compile(r"-?[0-9]{1,30}(\.[0-9]{1,30})?")
_ROUNDED = re.compile(r"-?[1-9]([.,][0-9]+)?[Ee]\+[0-9]{2,3}")
_JSON_WORDS = {
    spelling: value
    for word, value in (("true", True), ("false", False), ("null", None))
    for spelling in (word, word.title(), word.upper())
}
_ACTION_NUMBERS = {"at", "to", "path", "region", "count", "dx", "dy", "repeat", "seconds"}
_ACTION_NUMBERS |= {"nth", "depth", "wait"}
_OPTIONAL = {
    *((key,) for key in ("start_url", "launch", "answer", "timezone", "locale", "login")),
    ("routine",),
    *(("limits", key) for key in ("usd", "tokens")),
    *(("model", key) for key in ("name", "system", "effort", "tool")),
}


def converter_for(
    keys: KeyPath, node: Node, template: Template, before: Sequence[str] = ()
) -> Converter:
    """The converter for the text at `keys`. In a list, `before` are the entries ahead of it."""
    if node.plain and node.value in ("null", "~") and _may_be_unset(keys):
        return lambda template, row: None
    match keys:
        case ("id",):
            return _identity
        case ("lock",):
            return lambda template, row: by_value(template.fill(row))
        case ("start_url",):
            return escapes.url
        case ("answer", *rest) if node.plain and "type" not in rest[-2:]:
            return _schema_value
        case ("policy", "rules", _, "element" | "role" | "text" | "window" | "url"):
            return escapes.pattern
        case ("policy", "rules", _, "region", _) | ("screen", _) | ("evidence", "mask", _, _):
            return _number
        case ("model", "turns", *rest):
            return _in_script(tuple(rest), node)
        case ("egress", "reads" | "unsafe", _, "url") | ("sign_out", _, "url"):
            return _url_pattern(template)
        case ("egress", "reads" | "unsafe", _, "body"):
            return escapes.pattern
        case ("egress", *_):
            return escapes.host
        case ("inputs", _) | ("routine",):
            return escapes.path
        case ("outputs", _):
            return escapes.file_glob
        case ("setup" | "teardown", _, *rest):
            return _in_command(tuple(rest), template, before)
        case ("secrets", _, *rest):
            return _in_secret(tuple(rest), template, before)
        case ("verify", _, *rest) | ("writes", _, "receipt" | "before", *rest):
            return _in_check(tuple(rest), node, template, before)
        case ("signed_in", *rest):
            return _in_check(tuple(rest), node, template, before)
        case ("writes", _, *rest):
            return _in_write(tuple(rest), node, template)
    return Template.fill


def _in_script(keys: KeyPath, node: Node) -> Converter:
    match keys:
        case (*_, "element", "role" | "name" | "label" | "within" | "column"):
            return escapes.required_text
        case (*_, "element", "within", _) | (*_, "element", "within", int(), _):
            return escapes.required_text
        case (*_, "url"):
            return escapes.url
        case (*_, "pattern"):
            return escapes.pattern
        case (*_, "value" | "choose") if node.plain and node.value in ("true", "false"):
            return _json
        case (*_, "append" | "partial") if node.plain and node.value in ("true", "false"):
            return _json
    return _number if _ACTION_NUMBERS.intersection(keys) else Template.fill


def _in_command(keys: KeyPath, template: Template, before: Sequence[str]) -> Converter:
    match keys:
        case (int(),) | ("argv", int()) if template.secrets:
            cure = 'Pass it in the environment: `{argv: [...], env: {TOKEN: "${secrets.NAME}"}}`.'
            raise FieldError("a secret in an argument would show in the list of processes", cure)
        case (int(),) | ("argv", int()) if template.columns:
            escapes.check_argument_position(before)
            return Template.fill if "--" in before else escapes.command_argument
        case ("cwd",) | ("env", "PATH") if template.columns:
            cure = "Pass the column as an argument."
            raise FieldError("a row cannot choose the folder, and with it the program", cure)
    return Template.fill


def _in_secret(keys: KeyPath, template: Template, before: Sequence[str]) -> Converter:
    if template.secrets:
        raise FieldError("one secret cannot be built from another", "Give each its own source.")
    match keys:
        case ("totp", *rest):
            return _in_secret(tuple(rest), template, before)
        case ("env",) if template.columns and not template.texts[0]:
            cure = "Start the name in the manifest, like `PASSWORD_${account}`."
            raise FieldError("a row cannot choose among all of the host's variables", cure)
        case ("file",):
            return escapes.path
        case ("url" | "origin",):
            return _url_pattern(template)
        case ("window",):
            return escapes.pattern
        case ("command", *rest):
            return _in_command(tuple(rest), template, before)
    return _in_command(keys, template, before)


def _in_check(keys: KeyPath, node: Node, template: Template, before: Sequence[str]) -> Converter:
    match keys:
        case (_, "capture", _, "pattern"):
            return escapes.pattern
        case (_, "capture", _, "selector"):
            return escapes.selector
        case (_, "capture", *_):
            return Template.fill
        case (_, "json") if node.plain and node.value in ("null", "Null", "NULL", "~", ""):
            raise FieldError(
                "is empty, so it would check nothing", "Give it a value, or remove it."
            )
        case (_, "json", *_, int()) if template.columns:
            return _list_item
        case (_, "json", *_):
            return _json if node.plain else Template.fill
        case ("http", "body", "query") if template.columns and "{" in "".join(template.texts):
            cure = 'Pass it beside the query, like `variables: {reference: "${reference}"}`.'
            raise FieldError("a row's value could change this GraphQL query", cure)
        case ("http", "body", *_):
            return _json if node.plain else Template.fill
        case ("http", "url"):
            return escapes.url
        case (_, "selector" | "absent") | (_, "absent" | "lines", "selector"):
            return escapes.selector
        case ("page", "url") | ("answer", "matches"):
            return escapes.pattern
        case ("file", "name"):
            return escapes.file_glob
        case ("command", *rest):
            return _in_command(tuple(rest), template, before)
    return Template.fill


def _in_write(keys: KeyPath, node: Node, template: Template) -> Converter:
    match keys:
        case ("key", _) if template.secrets:
            cure = "Use a field that names the record, such as its number."
            raise FieldError(
                "a secret cannot identify a write, since the ledger keeps its key", cure
            )
        case ("key", _):
            return _identity
        case ("match", "url"):
            return _url_pattern(template)
        case ("match", "body" | "element" | "window"):
            return escapes.pattern
        case ("match", "region", _):
            return _number
        case ("rejected", *_):
            return _in_check(keys, node, template, ())
    return Template.fill


def _url_pattern(template: Template) -> Converter:
    if template.is_one_column:
        cure = "Write it like `https://erp.example/orders/${number}`."
        raise FieldError("a row cannot give this whole address", cure)
    return escapes.url_pattern


def _may_be_unset(keys: KeyPath) -> bool:
    in_a_secret = keys[0] == "secrets" and len(keys) == 3
    return keys in _OPTIONAL or (keys[0], keys[-1]) == ("model", "at") or in_a_secret


def _identity(template: Template, row: RowValues) -> object:
    """Fills in an id or key, refusing `1.23457E+11`, as which a spreadsheet saves many numbers."""
    for column in template.columns:
        if _ROUNDED.fullmatch(value := row[column].strip()):
            raise FieldError(
                f"`{column}` is {value}, a number that a spreadsheet has shortened, "
                "so two references could become one",
                "Export the rows again from their source, with that column formatted as text.",
            )
    return escapes.required_text(template, row)


def _number(template: Template, row: RowValues) -> object:
    text = template.fill(row)
    if match := _NUMBER.fullmatch(text):
        return float(text) if match[1] else int(text)
    return text


def _json(template: Template, row: RowValues) -> object:
    """A JSON value. A number must read back as written, which `007` and `1.10` do not."""
    text = template.fill(row)
    if template.columns:
        return text
    if json.dumps(number := _number(template, row)) == text:
        return number
    return _JSON_WORDS.get(text, text)


def _list_item(template: Template, row: RowValues) -> object:
    if (text := template.fill(row)) == MORE_ITEMS:
        cause = f"a row cannot bring `{MORE_ITEMS}`, which would let the list hold anything more"
        raise FieldError(cause, escapes.ROW_CURE)
    return text


def _schema_value(template: Template, row: RowValues) -> object:
    """A value in a JSON Schema, where `0.50` is a number however it is written."""
    value = _number(template, row)
    return _JSON_WORDS.get(value, value) if isinstance(value, str) else value
