"""The `init`, `schema` and `validate` commands, which help to write a manifest."""

import math
import shlex
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from deskfleet.cli._options import JsonOption, ManifestArgument, ParallelOption
from deskfleet.cli._output import (
    format_count,
    new_table,
    one_line,
    print_json,
    print_stdout,
    print_table,
)
from deskfleet.manifest import Manifest, Task, load_manifest, logins_of, proof_kinds, with_sign_ins
from deskfleet.manifest.json_schema import manifest_schema
from deskfleet.manifest.starter import write_starter
from deskfleet.settings import load_settings

_MAX_LISTED_TASKS = 20


def init(
    path: Annotated[
        Path, typer.Argument(metavar="[PATH]", help="A new .yaml file, or a folder for tasks.yaml.")
    ] = Path(),
    as_json: JsonOption = False,
) -> None:
    """Write a commented manifest that runs with no API key. No file is overwritten.

    Example: deskfleet init orders.yaml
    """
    from deskfleet.doctor import best_backend

    backend, why = best_backend(load_settings())
    written = write_starter(path)
    manifest = shlex.quote(str(written[0]))
    run = f"deskfleet run {manifest}" + " --backend container" * (backend == "container")
    if as_json:
        print_json({"manifest": str(written[0]), "files": list(map(str, written)), "run": run})
        return
    print_stdout(f"Wrote {', '.join(map(str, written))}.\n\nNext, with no API key:")
    print_stdout(f"  deskfleet validate {manifest}\n  {run}\n")
    if backend == "container":
        print_stdout(f"{why}\nA container shares the host's kernel. `deskfleet doctor` says more.")
    print_stdout("The manifest's comments say how to use a real model and a web page.")


def schema(as_json: JsonOption = False) -> None:
    """Print the manifest's JSON Schema, by which an editor completes and checks keys.

    Start a manifest with the line `# yaml-language-server: $schema=deskfleet.schema.json`.

    Example: deskfleet schema > deskfleet.schema.json
    """
    print_json(manifest_schema())


def validate(
    manifest: ManifestArgument, parallel: ParallelOption = 1, as_json: JsonOption = False
) -> None:
    """Check a manifest, list its tasks and say the most that they can cost. Nothing boots.

    Example: deskfleet validate shipments.yaml
    """
    from deskfleet.providers import check_task, pricing_for
    from deskfleet.routines import read_routine_files
    from deskfleet.scheduler.cost_estimate import check_priced, cost_ceiling, one_task_per_model

    loaded, settings = load_manifest(manifest), load_settings()
    tasks, runnable = loaded.tasks, with_sign_ins(loaded.tasks)
    models = one_task_per_model(runnable)
    for task in models:
        check_task(task, settings)
    check_priced(runnable, loaded.batch, settings)
    routines = read_routine_files(tasks).values()
    ceiling = cost_ceiling(runnable, loaded.batch, settings, parallel)
    if as_json:
        listed = list(map(_as_json, tasks))
        logins = {name: login.model_dump(mode="json") for name, login in loaded.logins.items()}
        proofs = {task.id: _proofs_by_column(loaded, task) for task in tasks}
        lines = {task.id: _lines(loaded, task) for task in tasks}
        found = {"tasks": listed, "max_cost_usd": ceiling, "proofs": proofs, "logins": logins}
        print_json(found | {"lines": lines})
        return
    _print_tasks(loaded)
    _print_logins(loaded)
    _print_proofs(loaded)
    for each in routines:
        if not each.routine:
            state = "is for another prompt" if each.text else "does not exist yet"
            print_stdout(f"The routine {each.use.file} {state}. `deskfleet learn` writes it.")
    rows = {(r.entry, r.position) for each in loaded.provenance.values() for r in each.rows}
    of_rows = f" of {format_count(len(rows), 'row')}" if _has_groups(loaded) else ""
    print_stdout(f"\n{manifest} is valid: {format_count(len(tasks), 'task')}{of_rows}.")
    if ceiling is None:
        unpriced = next(task.model for task in models if pricing_for(task.model, settings) is None)
        print_stdout(
            f"Its cost is unknown: {unpriced.provider} lists no price for {unpriced.name}."
        )
        print_stdout("Check the name, or add it to `prices` in config.yaml.")
    else:
        print_stdout(f"It can cost at most ${math.ceil(round(ceiling * 100, 6)) / 100:,.2f}.")
    if ceiling and logins_of(tasks) and not loaded.batch.limits.usd:
        print_stdout("That counts one sign-in for each account. An expiry or a worker adds more.")
    if ceiling and not (loaded.batch.limits.usd or all(task.limits.usd for task in tasks)):
        print_stdout("Set `limits.usd` or `batch.limits.usd` for a tighter bound.")


def _as_json(task: Task) -> dict[str, object]:
    """A task with only the name of its login, which is listed once."""
    keys = task.model_dump(mode="json", exclude={"login"})
    return keys | {"login": task.login.name} if task.login else keys


def _print_logins(manifest: Manifest) -> None:
    if not manifest.logins:
        return
    users = Counter(task.login.name for task in manifest.tasks if task.login)
    table = new_table("Login", "By", "Accounts", "Tasks", "Checked at")
    for name, login in manifest.logins.items():
        first = login.accounts[0]
        model, http = first.task.model, first.signed_in.http
        by = "a person" if login.by == "person" else model.name or model.provider
        tasks = f"{users[name]:,}" if users[name] else one_line("none", "yellow")
        url = one_line(http.url if http else "")
        table.add_row(one_line(name), one_line(by), str(len(login.accounts)), tasks, url)
    print_stdout("")
    print_table(table)


def _lines(manifest: Manifest, task: Task) -> list[int | None]:
    """Where each of the task's rows stands in its file."""
    return [row.line for row in manifest.provenance[task.id].rows]


def _has_groups(manifest: Manifest) -> bool:
    return any(len(each.rows) > 1 for each in manifest.provenance.values())


def _format_lines(lines: Sequence[int | None]) -> str:
    """Like `3 (lines 2-3, 7)`."""
    numbers = sorted(set(filter(None, lines)))
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0])]
    spans = ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs[:4])
    more = ", ..." if runs[4:] else ""
    return f"{len(lines)} (line{'s' * (len(numbers) > 1)} {spans}{more})" if lines else ""


def _print_tasks(manifest: Manifest) -> None:
    tasks, has_groups = manifest.tasks, _has_groups(manifest)
    table = new_table("Task", *["Rows"] * has_groups, "Model", "Checks", "Prompt")
    for task in tasks[:_MAX_LISTED_TASKS]:
        prompt = one_line(task.prompt)
        prompt.truncate(100, overflow="ellipsis")
        model = one_line(task.model.name or task.model.provider)
        checks = len(task.verify) + sum(write.receipt is not None for write in task.writes)
        rows = [_format_lines(_lines(manifest, task))] if has_groups else []
        table.add_row(one_line(task.id), *rows, model, str(checks), prompt)
    print_table(table)
    if len(tasks) > _MAX_LISTED_TASKS:
        print_stdout(f"... and {len(tasks) - _MAX_LISTED_TASKS} more; --json lists them all.")


def _proofs_by_column(manifest: Manifest, task: Task) -> dict[str, list[str]]:
    proofs = manifest.provenance[task.id].proofs or {}
    return {column: proof_kinds(each) for column, each in proofs.items()}


def _print_proofs(manifest: Manifest) -> None:
    """Prints a table for each set of tasks whose rows are proved in the same way."""
    groups: dict[tuple[object, ...], list[Task]] = {}
    for task in manifest.tasks:
        if proofs := manifest.provenance[task.id].proofs:
            kinds = tuple((column, *proof_kinds(each)) for column, each in proofs.items())
            groups.setdefault(kinds, []).append(task)
    for first, *others in list(groups.values())[:_MAX_LISTED_TASKS]:
        more = f" and {len(others):,} more" if others else ""
        print_stdout("")
        print_stdout(one_line(f"What `verified` will prove of the row, for {first.id}{more}:"))
        table = new_table("Column", "Proved by")
        for column, names in _proofs_by_column(manifest, first).items():
            by = one_line(", ".join(names)) if names else one_line("nothing", "yellow")
            table.add_row(one_line(column), by)
        print_table(table)
