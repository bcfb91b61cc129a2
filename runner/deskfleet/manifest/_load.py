"""The top level of a manifest."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from deskfleet.manifest._batch import BatchSpec
from deskfleet.manifest._catalogue import as_data, read_images
from deskfleet.manifest._defaults import with_defaults
from deskfleet.manifest._expand import EXPANDING, Expansion
from deskfleet.manifest._explain import explain
from deskfleet.manifest._hints import choose_from
from deskfleet.manifest._origin import Origin
from deskfleet.manifest._policy_file import PolicyFiles
from deskfleet.manifest._problems import Problem, Problems
from deskfleet.manifest._task import Task
from deskfleet.manifest._yaml import Node, read_yaml

_KEYS = ("version", "defaults", "images", "batch", "tasks")
_NO_LIMITS = BatchSpec()


@dataclass(frozen=True)
class Manifest:
    path: Path
    tasks: tuple[Task, ...]
    batch: BatchSpec = _NO_LIMITS
    origins: Mapping[str, Origin] = field(default_factory=dict)
    """By task id."""


def load_manifest(path: Path) -> Manifest:
    """Read, merge, expand and check. The InputError tells every problem that was found."""
    problems = Problems()
    try:
        root = read_yaml(path)
        batch = _batch(root.entries().get("batch"), problems)
        expansion = _expand(root, problems)
    except Problem as problem:
        problems.add(problem)
    problems.raise_any()
    return Manifest(path.absolute(), tuple(expansion.tasks), batch, expansion.origins)


def _batch(node: Node | None, problems: Problems) -> BatchSpec:
    if node is not None:
        try:
            return BatchSpec.model_validate(as_data(node))
        except ValidationError as error:
            problems.add(*explain(error, BatchSpec, node))
    return _NO_LIMITS


def _expand(root: Node, problems: Problems) -> Expansion:
    top = root.entries()
    for key in top.keys() - _KEYS:
        misplaced = key in Task.model_fields or key in EXPANDING
        cure = "Move it into a task, or under `defaults`." if misplaced else choose_from(key, _KEYS)
        problems.add(top[key].problem("unknown key", cure))
    if "version" not in top:
        problems.add(root.problem("`version` is missing", "Start the file with `version: 1`."))
    elif top["version"].value != "1":
        raise top["version"].problem("only version 1 is known", "Write `version: 1`.")
    if "tasks" not in top or not isinstance(top["tasks"].value, list) or not top["tasks"].value:
        raise root.find(("tasks",)).problem(
            "there is no list of tasks", "Under `tasks:`, start each task with `- id: NAME`."
        )
    images = read_images(top["images"].entries() if "images" in top else {}, problems)
    files = PolicyFiles()
    defaults = files.inline(top["defaults"]).entries() if "defaults" in top else {}
    expansion = Expansion(root.place.file.parent, images, problems)
    for entry in top["tasks"].value:
        expansion.add(with_defaults(files.inline(entry), defaults))
    return expansion
