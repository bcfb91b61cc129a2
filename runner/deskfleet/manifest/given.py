"""One task that a program gives as data. It is read by the rules of a manifest's tasks."""

import json
from collections.abc import Mapping, Sequence
from decimal import Decimal
from pathlib import Path, PurePath

from deskfleet.manifest import _bounds
from deskfleet.manifest._catalogue import read_images
from deskfleet.manifest._expand import Expansion
from deskfleet.manifest._hints import choose_from
from deskfleet.manifest._load import Manifest
from deskfleet.manifest._policy_file import PolicyFiles
from deskfleet.manifest._problems import Place, Problem, Problems
from deskfleet.manifest._yaml import Keys, Node


def manifest_of(
    given: Mapping[str, object], known: Sequence[str], defaults: Mapping[str, object], source: str
) -> Manifest:
    """Errors name `source` for a file. Paths start at the working folder, and None is unset."""
    problems, place = Problems(), Place(Path(source))
    for key in given:
        if key not in known:
            problems.add(Problem(place, "unknown key", choose_from(key, known), key))
    stated = {key: value for key, value in given.items() if key in known and value is not None}
    expansion = Expansion(Path.cwd(), read_images({}, problems), problems)
    try:
        expansion.add(PolicyFiles().inline(_node({**defaults, **stated}, place, ())))
    except Problem as problem:
        problems.add(problem)
    problems.raise_any()
    return Manifest(place.file, tuple(expansion.tasks), origins=expansion.origins)


def _node(value: object, place: Place, keys: Keys) -> Node:
    """A string is as if quoted in YAML, so that "7" stays text."""
    if len(keys) > _bounds.DEPTH:
        deep = Node("", place, keys[:1])
        raise deep.problem(f"is nested more than {_bounds.DEPTH} deep", "Flatten it.")
    match value:
        case str():
            return Node(str.__str__(value), place, keys)
        case PurePath():
            return Node(str(value), place, keys)
        case None | bool() | int():
            return Node(json.dumps(value), place, keys, plain=True)
        case float():
            return Node(f"{Decimal(json.dumps(value)):f}", place, keys, plain=True)
        case list() | tuple():
            items = [_node(item, place, (*keys, n)) for n, item in enumerate(value)]
            return Node(items, place, keys)
        case Mapping() if all(isinstance(key, str) for key in value):
            entries = {key: _node(item, place, (*keys, key)) for key, item in value.items()}
            return Node(entries, place, keys)
    raise Node("", place, keys).problem(
        f"this {type(value).__name__} cannot stand in a task",
        "Use text, numbers, booleans, paths, lists, and dicts whose keys are text.",
    )
