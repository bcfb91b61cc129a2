"""Builds a one-task manifest from a Python dict, by the same rules as a YAML file."""

import json
from collections.abc import Mapping, Sequence
from decimal import Decimal
from pathlib import Path, PurePath

from deskfleet.manifest._load import Manifest
from deskfleet.manifest.parse import bounds
from deskfleet.manifest.parse.errors import ErrorCollector, Location, ManifestError
from deskfleet.manifest.parse.expand import TaskExpander
from deskfleet.manifest.parse.images import read_images
from deskfleet.manifest.parse.policy_file import PolicyFiles
from deskfleet.manifest.parse.task_builder import TaskBuilder
from deskfleet.manifest.parse.yaml import Node
from deskfleet.manifest.spec.base import KeyPath, suggest


def manifest_from_dict(
    given: Mapping[str, object], known: Sequence[str], defaults: Mapping[str, object], source: str
) -> Manifest:
    """A manifest of one task. Errors name `source` in place of a file.

    Paths start at the working folder, and None leaves a key unset.
    """
    errors, location = ErrorCollector(), Location(Path(source))
    for key in given:
        if key not in known:
            errors.add(ManifestError(location, "unknown key", suggest(key, known), key))
    stated = {key: value for key, value in given.items() if key in known and value is not None}
    expander = TaskExpander(TaskBuilder(Path.cwd(), read_images({}, errors)), errors)
    try:
        expander.add(PolicyFiles().inline(_node({**defaults, **stated}, location, ())))
    except ManifestError as error:
        errors.add(error)
    errors.raise_if_any()
    return Manifest(location.file, tuple(expander.tasks), provenance=expander.provenance)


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
