"""The part of a manifest that an operator asks for."""

import difflib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from deskfleet.errors import InputError
from deskfleet.manifest._load import Manifest, load_manifest
from deskfleet.manifest._task import Task


def chosen_tasks(path: Path, only: Sequence[str], limit: int | None, dry_run: bool) -> Manifest:
    manifest = load_manifest(path)
    manifest = replace(manifest, tasks=tuple(_chosen(manifest.tasks, only)[:limit]))
    if dry_run and (bare := next((task for task in manifest.tasks if not task.writes), None)):
        raise InputError(
            f"Task `{bare.id}` declares no writes, so a dry run would stop nothing.",
            "Add `writes` to it, or leave it out with --only.",
        )
    return manifest


def _chosen(tasks: Sequence[Task], only: Sequence[str]) -> Sequence[Task]:
    ids = {task.id for task in tasks}
    for wanted in only:
        if wanted not in ids:
            close = difflib.get_close_matches(wanted, ids, n=1)
            cure = f"Did you mean {close[0]!r}?" if close else "`deskfleet validate` lists them."
            raise InputError(f"The manifest has no task {wanted!r}.", cure)
    return [task for task in tasks if task.id in only] if only else tasks
