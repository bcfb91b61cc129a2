"""Loads a manifest file, and selects the tasks that `--only` and `--limit` ask for."""

import difflib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import ValidationError

from deskfleet.errors import InputError
from deskfleet.manifest._provenance import Provenance
from deskfleet.manifest.parse.defaults import with_defaults
from deskfleet.manifest.parse.errors import ErrorCollector, ManifestError, RowsError
from deskfleet.manifest.parse.expand import EXPANDING_KEYS, TaskExpander
from deskfleet.manifest.parse.for_each import GroupReader, StoredTasks
from deskfleet.manifest.parse.images import as_data, read_images
from deskfleet.manifest.parse.logins import LoginReader
from deskfleet.manifest.parse.policy_file import PolicyFiles
from deskfleet.manifest.parse.row_source import RowFile
from deskfleet.manifest.parse.task_builder import TaskBuilder
from deskfleet.manifest.parse.validation import translate_errors
from deskfleet.manifest.parse.yaml import Node, read_yaml
from deskfleet.manifest.spec.base import suggest
from deskfleet.manifest.spec.batch import BatchSpec
from deskfleet.manifest.spec.login import Login
from deskfleet.manifest.spec.task import Task

_KEYS = ("version", "defaults", "images", "logins", "batch", "tasks")
_NO_LIMITS = BatchSpec()
_Given = Callable[[Sequence[Node]], Mapping[int, RowFile | StoredTasks]]
"""From the entries of `tasks` to the untrusted rows of some of them, by index."""


@dataclass(frozen=True)
class Manifest:
    """A loaded manifest: its expanded tasks and its batch's settings."""

    path: Path
    tasks: tuple[Task, ...]
    batch: BatchSpec = _NO_LIMITS
    provenance: Mapping[str, Provenance] = field(default_factory=dict)
    """By task id."""
    logins: Mapping[str, Login] = field(default_factory=dict)
    """By name, with those that no task names."""
    is_stored: bool = False
    """Its tasks are those of a batch that exists, as they were stored."""


def load_manifest(path: Path, rows: RowFile | None = None, text: str | None = None) -> Manifest:
    """Reads, merges, expands and validates a manifest. The InputError lists every error found.

    `rows` replace those of its one `for_each`. They are untrusted, and a fault of theirs raises
    RowsError. `text` stands in for the file's contents.
    """
    given: _Given | None = (lambda entries: {only_for_each(entries): rows}) if rows else None
    return read_manifest(path, text, given)[0]


def read_manifest(
    path: Path, text: str | None, given: _Given | None
) -> tuple[Manifest, TaskExpander]:
    errors = ErrorCollector(untrusted=given is not None)
    readers: list[GroupReader] = []
    try:
        root = read_yaml(path, text=text)
        batch = _batch(root.entries().get("batch"), errors)
        expander, logins = _expand(root, errors, given)
        readers = expander.readers
    except ManifestError as error:
        errors.add(error)
    try:
        errors.raise_if_any()
    except RowsError as refusal:
        for each in readers[:1]:
            refusal.rows = tuple(map(each.source_row, range(len(each.rows))))
        raise
    tasks = tuple(expander.tasks)
    return Manifest(path.absolute(), tasks, batch, expander.provenance, logins), expander


def only_for_each(entries: Sequence[Node]) -> int:
    """The index of the one entry that has a `for_each`. Raises ManifestError."""
    found = [n for n, entry in enumerate(entries) if "for_each" in entry.entries()]
    if len(found) != 1:
        raise entries[found[1] if found else 0].error(
            f"a job needs exactly one task with `for_each`, and this has {len(found) or 'none'}",
            "Its rows are replaced by those that the job is given.",
        )
    return found[0]


def _batch(node: Node | None, errors: ErrorCollector) -> BatchSpec:
    if node is not None:
        try:
            return BatchSpec.model_validate(as_data(node))
        except ValidationError as error:
            errors.add(*translate_errors(error, BatchSpec, node))
    return _NO_LIMITS


def _expand(
    root: Node, errors: ErrorCollector, given: _Given | None
) -> tuple[TaskExpander, dict[str, Login]]:
    top = root.entries()
    for key in top.keys() - _KEYS:
        misplaced = key in Task.model_fields or key in EXPANDING_KEYS
        cure = "Move it into a task, or under `defaults`." if misplaced else suggest(key, _KEYS)
        errors.add(top[key].error("unknown key", cure))
    if "version" not in top:
        errors.add(root.error("`version` is missing", "Start the file with `version: 1`."))
    elif top["version"].value != "1":
        raise top["version"].error("only version 1 is known", "Write `version: 1`.")
    if "tasks" not in top or not isinstance(top["tasks"].value, list) or not top["tasks"].value:
        raise root.find(("tasks",)).error(
            "there is no list of tasks", "Under `tasks:`, start each task with `- id: NAME`."
        )
    images = read_images(top["images"].entries() if "images" in top else {}, errors)
    files = PolicyFiles()
    defaults = files.inline(top["defaults"]).entries() if "defaults" in top else {}
    builder = TaskBuilder(root.location.file.parent, images)
    reader = LoginReader(builder, defaults, files, errors)
    for name, node in (top["logins"].entries() if "logins" in top else {}).items():
        builder.logins[name] = reader.read(name, node)
    expander = TaskExpander(builder, errors)
    entries = [with_defaults(files.inline(entry), defaults) for entry in top["tasks"].value]
    rows = given(entries) if given else {}
    for number, entry in enumerate(entries):
        if not given or number in rows or "for_each" not in entry.entries():
            expander.add(entry, number, rows.get(number))
    return expander, {name: login for name, login in builder.logins.items() if login}


def load_selected(path: Path, only: Sequence[str], limit: int | None, dry_run: bool) -> Manifest:
    """Loads a manifest, keeping only the named tasks and at most `limit` of them."""
    manifest = load_manifest(path)
    manifest = replace(manifest, tasks=tuple(_select(manifest.tasks, only)[:limit]))
    if dry_run and (bare := next((task for task in manifest.tasks if not task.writes), None)):
        raise InputError(
            f"Task `{bare.id}` declares no writes, so a dry run would stop nothing.",
            "Add `writes` to it, or leave it out with --only.",
        )
    return manifest


def _select(tasks: Sequence[Task], only: Sequence[str]) -> Sequence[Task]:
    ids = {task.id for task in tasks}
    for wanted in only:
        if wanted not in ids:
            close = difflib.get_close_matches(wanted, ids, n=1)
            cure = f"Did you mean {close[0]!r}?" if close else "`deskfleet validate` lists them."
            raise InputError(f"The manifest has no task {wanted!r}.", cure)
    return [task for task in tasks if task.id in only] if only else tasks
