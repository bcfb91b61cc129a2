"""Builds a one-task manifest from a Python dict, by the same rules as a YAML file."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path, PurePath

from deskfleet.manifest._load import Manifest
from deskfleet.manifest.parse import bounds
from deskfleet.manifest.parse.errors import ErrorCollector, Location, ManifestError
from deskfleet.manifest.parse.expand import TaskExpander
from deskfleet.manifest.parse.images import read_images
from deskfleet.manifest.parse.logins import LoginReader
from deskfleet.manifest.parse.policy_file import PolicyFiles
from deskfleet.manifest.parse.task_builder import TaskBuilder
from deskfleet.manifest.parse.yaml import Node
from deskfleet.manifest.spec.base import KeyPath, suggest

_LOGIN = "default"
_SHARED_WITH_THE_LOGIN = ("egress", "policy", "timezone", "locale", "sandbox", "evidence")


def manifest_from_dict(
    given: Mapping[str, object], known: Sequence[str], defaults: Mapping[str, object], source: str
) -> Manifest:
    """A manifest of one task. Errors name `source` in place of a file.

    Paths start at the working folder, and None leaves a key unset. `login` is a whole login.
    """
    errors, location = ErrorCollector(), Location(Path(source))
    for key in given:
        if key not in known:
            errors.add(ManifestError(location, "unknown key", suggest(key, known), key))
    stated = {key: value for key, value in given.items() if key in known and value is not None}
    builder, files = TaskBuilder(Path.cwd(), read_images({}, errors)), PolicyFiles()
    expander = TaskExpander(builder, errors)
    try:
        task = files.inline(_node({**defaults, **stated}, location, ()))
        if login := (entries := task.entries()).get("login"):
            shared = {key: entries[key] for key in _SHARED_WITH_THE_LOGIN if key in entries}
            reader = LoginReader(builder, shared, files, errors)
            builder.logins[_LOGIN] = reader.read(_LOGIN, _as_map(login))
            task = replace(task, value=entries | {"login": replace(login, value=_LOGIN)})
        expander.add(task)
    except ManifestError as error:
        errors.add(error)
    errors.raise_if_any()
    return Manifest(location.file, tuple(expander.tasks), provenance=expander.provenance)


def _as_map(login: Node) -> Node:
    if not isinstance(login.value, dict):
        cure = "Give the login's keys, or open a task of the manifest that defines it."
        raise login.error("must be a dict", cure)
    return login


def _node(value: object, location: Location, keys: KeyPath) -> Node:
    """The YAML node for a Python value. A string counts as quoted, so that "7" stays text."""
    if len(keys) > bounds.MAX_DEPTH:
        deep = Node("", location, keys[:1])
        raise deep.error(f"is nested more than {bounds.MAX_DEPTH} deep", "Flatten it.")
    match value:
        case str():
            return Node(str.__str__(value), location, keys)
        case PurePath():
            return Node(str(value), location, keys)
        case None | bool() | int():
            return Node(json.dumps(value), location, keys, plain=True)
        case float():
            return Node(f"{Decimal(json.dumps(value)):f}", location, keys, plain=True)
        case list() | tuple():
            items = [_node(item, location, (*keys, n)) for n, item in enumerate(value)]
            return Node(items, location, keys)
        case Mapping() if all(isinstance(key, str) for key in value):
            entries = {key: _node(item, location, (*keys, key)) for key, item in value.items()}
            return Node(entries, location, keys)
    raise Node("", location, keys).error(
        f"this {type(value).__name__} cannot stand in a task",
        "Use text, numbers, booleans, paths, lists, and dicts whose keys are text.",
    )
