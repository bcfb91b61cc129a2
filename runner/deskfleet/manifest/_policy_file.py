"""A policy in a file of its own."""

from dataclasses import replace
from pathlib import Path
from typing import get_args

from pydantic import ValidationError

from deskfleet.manifest._draft import Draft
from deskfleet.manifest._explain import explain
from deskfleet.manifest._paths import beside
from deskfleet.manifest._policy import PolicySpec
from deskfleet.manifest._problems import Problem, Problems
from deskfleet.manifest._rows import Row
from deskfleet.manifest._yaml import Node, read_yaml

_PRESETS = get_args(PolicySpec.model_fields["preset"].annotation)
_START = "Start with `preset:` or `rules:`."


class PolicyFiles:
    """Puts a file's own nodes where it is named, so that a problem keeps that file's line."""

    def __init__(self) -> None:
        self._read: dict[Path, Node] = {}

    def inline(self, task: Node) -> Node:
        """`task` may be the defaults too."""
        entries = task.entries()
        if "policy" not in entries:
            return task
        return replace(task, value=entries | {"policy": self._policy(entries["policy"])})

    def _policy(self, node: Node) -> Node:
        if isinstance(node.value, str) and node.value:
            return self._file(node)
        if not isinstance(node.value, dict) or "file" not in node.value:
            return node
        own = dict(node.value)
        return _extended(self._file(own.pop("file")), replace(node, value=own))

    def _file(self, name: Node) -> Node:
        if name.value in _PRESETS:
            raise name.problem("names a preset, not a file", f"Write `{{preset: {name.value}}}`.")
        if isinstance(name.value, str) and "${" in name.value:
            raise name.problem("a row cannot choose the policy file", "Write the file's name.")
        if (path := beside(name)) not in self._read:
            self._read[path] = _read(path)
        return self._read[path]


def _read(path: Path) -> Node:
    root = read_yaml(path, start=_START)
    if not isinstance(root.value, dict):
        raise root.problem("a policy must be a map", _START)
    return root


def _extended(base: Node, over: Node) -> Node:
    """Keys beside `file` replace the file's, but rules go after its own and so cannot undo them."""
    if isinstance(base.value, dict) and isinstance(over.value, dict):
        shared = base.value.keys() & over.value.keys()
        merged = {key: _extended(base.value[key], over.value[key]) for key in shared}
        return replace(over, value=base.value | over.value | merged)
    if isinstance(over.value, list):
        return (
            replace(over, value=base.value + over.value) if isinstance(base.value, list) else base
        )
    return over


def load_policy(path: Path) -> PolicySpec | None:
    """The policy in a policy file. None if the file is a manifest."""
    problems = Problems()
    policy = None
    try:
        if not (root := _read(path)).entries().keys() & {"version", "tasks"}:
            policy = _without_rows(root, problems)
    except Problem as problem:
        problems.add(problem)
    problems.raise_any()
    return policy


def _without_rows(root: Node, problems: Problems) -> PolicySpec | None:
    draft = Draft("policy", root)
    problems.add(*draft.problems)
    for use in draft.uses:
        cause = f"`${{{use.column}}}` has no row to come from"
        raise use.node.problem(cause, "Give the manifest that uses this file instead.")
    try:
        return PolicySpec.model_validate(draft.fill(Row(root.place, {})))
    except ValidationError as error:
        problems.add(*explain(error, PolicySpec, root))
        return None
