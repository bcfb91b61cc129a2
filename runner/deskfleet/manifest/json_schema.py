"""A manifest's JSON Schema, for editors. It covers keys and types; `load_manifest` checks more.

It is generated from the models, and widened to what a person may write: an editor gives `007` and
`true` a type, which the parser does not, and sees `${column}` before a row has filled it.
"""

from collections.abc import Callable
from typing import Any

from pydantic import Field, PositiveInt, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from deskfleet.manifest.parse.logins import SIGN_IN_KEYS
from deskfleet.manifest.parse.loops import LOOP
from deskfleet.manifest.spec.base import Section
from deskfleet.manifest.spec.batch import BatchSpec
from deskfleet.manifest.spec.checks import Check
from deskfleet.manifest.spec.for_each import ForEach
from deskfleet.manifest.spec.image import ImageSpec
from deskfleet.manifest.spec.login import LoginOptions
from deskfleet.manifest.spec.model import ModelSpec
from deskfleet.manifest.spec.policy import PolicySpec
from deskfleet.manifest.spec.task import Task

Schema = dict[str, Any]

_TEXT: Schema = {"type": ["string", "number", "boolean"]}
_CELLS: Schema = {"type": "object", "additionalProperties": _TEXT}
_TAKE_LOOPS = ("_Entry", "ModelSpec", "ScriptTurn", "Write", "HttpCheck")
_COLUMN = r"\$\{"
_NUMBER = r"^[-+]?[0-9.][0-9._eE+-]*$"
_TRUTH = "^([Tt]rue|TRUE|[Ff]alse|FALSE|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF|[01])$"


def _either(*choices: Schema) -> Schema:
    return {"anyOf": list(choices)}


def _or_string(schema: Schema, *patterns: str) -> Schema:
    return _either(schema, {"type": "string", "pattern": "|".join((_COLUMN, *patterns))})


def _or_text(full: Schema) -> Schema:
    return _either(full, _TEXT)


_SHORT_FORMS: dict[str, Callable[[Schema], Schema]] = {
    # Of values, by the name of the validator that reads them.
    "one_or_many": lambda full: _either(full, full["items"]),
    "_texts_or_cells": lambda full: _either(
        _TEXT, _CELLS, {"type": "array", "items": _either(_TEXT, _CELLS), "minItems": 1}
    ),
    "_join_lines": lambda full: _either(full, {"type": "array", "items": _TEXT}),
    "_chord": _or_text,
    "_modifiers": _or_text,
    "_parse_size": lambda full: _or_string(full, "^[0-9]+ ?[xX×] ?[0-9]+$"),
}


class _ManifestSchemaGenerator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def str_schema(self, schema: core_schema.StringSchema) -> Schema:
        return super().str_schema(schema) | _TEXT

    def int_schema(self, schema: core_schema.IntSchema) -> Schema:
        return _or_string(super().int_schema(schema), _NUMBER)

    def float_schema(self, schema: core_schema.FloatSchema) -> Schema:
        return _or_string(super().float_schema(schema), _NUMBER)

    def bool_schema(self, schema: core_schema.BoolSchema) -> Schema:
        return _or_string(super().bool_schema(schema), _TRUTH)

    def literal_schema(self, schema: core_schema.LiteralSchema) -> Schema:
        return _or_string({"enum": schema["expected"]})

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> Schema:
        return _either(*map(self.generate_inner, schema["choices"].values()))

    def dict_schema(self, schema: core_schema.DictSchema) -> Schema:
        return {k: v for k, v in super().dict_schema(schema).items() if k != "propertyNames"}

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> Schema:
        full = super().function_before_schema(schema)
        widen = _SHORT_FORMS.get(schema["function"]["function"].__name__)
        return widen(full) if widen else full


class _Matrix(Section):
    model: list[ModelSpec]


class _Policy(PolicySpec):
    file: str = ""


_Entry = create_model(
    "_Entry",
    __base__=Task,
    image=(str, "default"),
    login=(str | None, None),
    routine=(str | None, None),
    policy=(_Policy | str, Field(default_factory=_Policy)),
    for_each=(str | list[dict[str, Any]] | ForEach, Field(default_factory=list)),
    repeat=(PositiveInt, 1),
    matrix=(_Matrix | None, None),
)
_SIGN_IN: dict[str, Any] = {
    key: (field.annotation, field) for key in SIGN_IN_KEYS for field in [_Entry.model_fields[key]]
}
_Login = create_model(
    "_Login",
    __base__=LoginOptions,
    signed_in=Check,
    accounts=(str | list[dict[str, Any]], Field(default_factory=list)),
    **_SIGN_IN,
)


def manifest_schema() -> Schema:
    document = create_model(
        "deskfleet manifest",
        __base__=Section,
        version=int,
        defaults=(_Entry | None, None),
        images=(dict[str, ImageSpec] | None, None),
        logins=(dict[str, _Login] | None, None),
        batch=(BatchSpec | None, None),
        tasks=(list[_Entry], Field(min_length=1)),
    )
    schema = document.model_json_schema(
        ref_template="#/definitions/{model}", schema_generator=_ManifestSchemaGenerator
    )
    schema["properties"]["version"] = {"enum": [1, "1"]}
    sections = schema["definitions"] = schema.pop("$defs")
    del sections["ImageSpec"]["properties"]["name"]
    for merged in ("_Entry", "ModelSpec"):  # `defaults` may give what a task leaves out
        del sections[merged]["required"]
    sections["_Login"]["required"] = ["signed_in"]
    for section in sections.values():
        _to_draft_7(section)
    _add_short_forms(sections)
    for name in _TAKE_LOOPS:
        _allow_loops(sections[name])
    return {"$schema": "http://json-schema.org/draft-07/schema#"} | schema


def _add_short_forms(sections: dict[str, Schema]) -> None:
    """Allows the short forms of whole sections: one key's value alone, or one action as a turn."""
    for name, *keys in (
        ("Absent", "status", "selector"),
        ("BreakerSpec", "failures"),
        ("HostCommand", "argv"),
        ("CommandCheck", "argv"),
    ):
        full = sections[name]
        sections[name] = _either(full, *(full["properties"][key] for key in keys))
    turn = sections["ScriptTurn"]
    listed, optional = (turn["properties"][key] for key in ("actions", "optional"))
    alone = []
    for choice in listed["items"]["anyOf"]:
        action = sections[choice["$ref"].rpartition("/")[2]]
        action["required"] = ["action", *action.get("required", ())]
        alone.append(action | {"properties": action["properties"] | {"optional": optional}})
    sections["ScriptTurn"] = _either(turn, listed, *alone)


def _allow_loops(schema: object) -> None:
    """Allows `each_row` as an item of each list, and as a key of each map with free keys."""
    if not isinstance(schema, dict | list):
        return
    for inner in schema.values() if isinstance(schema, dict) else schema:
        _allow_loops(inner)
    if isinstance(schema, list):
        return
    if schema.get("type") == "array" and isinstance(item := schema.get("items"), dict):
        body = {LOOP: _either(item, {"type": "array", "items": item})}
        loop = {"properties": body, "required": [LOOP], "additionalProperties": False}
        schema["items"] = _either(item, {"type": "object"} | loop)
    elif isinstance(value := schema.get("additionalProperties"), dict):
        schema["properties"] = {LOOP: {"type": "object", "additionalProperties": value}}


def _to_draft_7(section: Schema) -> None:
    if "prefixItems" in section:  # draft 7, which every editor reads, has the older word
        section["items"] = section.pop("prefixItems")
    for value in section.get("properties", {}).values():
        if "anyOf" in value and "maxLength" in value:  # of a list, and not of its short form
            value["maxItems"] = value.pop("maxLength")
