"""Terminal output for runs, and for the outcome of a batch."""

import math
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from rich.table import Table
from rich.text import Text

from deskfleet.cli._output import (
    new_table,
    one_line,
    print_error,
    print_json,
    print_stdout,
    print_table,
    stdout_console,
)
from deskfleet.scheduler.replay_share import ReplayShare
from deskfleet.scheduler.results import (
    BatchOutcome,
    Completion,
    RunOutcome,
    count_unproved_in,
    describe_unproved,
    format_usd,
)
from deskfleet.status import RESUMABLE_STATUSES, SUCCESS_STATUSES
from deskfleet.store import Run

_STATUS_STYLES = {"verified": "green", "unverified": "cyan", "running": "blue", "queued": "dim"}
_STATUS_STYLES["signed in"] = "green"
_STATUS_STYLES |= dict.fromkeys(("limit", "interrupted", "killed"), "yellow")
_MAX_DETAIL_LENGTH = 300
_NUMERIC_COLUMNS = ("Steps", "Refused", "Cost", "Time")
_MIN_TERMINAL_WIDTH = {"Steps": 90, "Driver": 100, "Refused": 105, "Batch": 125}
_SHORT_ID_LENGTH = 10
_MAX_RESULT_ROWS = 200
EVIDENCE_ON_WORKERS = "Evidence: `deskfleet show RUN` fetches a run's from its worker."


def styled_status(name: str) -> Text:
    return Text(name, _STATUS_STYLES.get(name, "red"))


def short_id(identifier: str) -> str:
    """Shortens an id on a terminal. A pipe gets the whole id."""
    return identifier[:_SHORT_ID_LENGTH] if stdout_console.is_terminal else identifier


def format_cost(runs: Sequence[RunOutcome]) -> str:
    """The runs' total cost, which is unknown if that of any run is."""
    known = all(run.cost_usd is not None for run in runs)
    usd = sum(run.cost_usd or 0 for run in runs) if known else None
    return format_usd(usd, at_least=any(run.unreported_requests for run in runs))


def format_duration(run: RunOutcome) -> str:
    if run.started is None:
        return ""
    minutes, seconds = divmod(round((run.ended or time.time()) - run.started), 60)
    return f"{minutes}:{seconds:02}"


def describe_logins(logins: Sequence[Run]) -> str:
    """Such as `Logins: 2 signed in, 1 failed.`"""
    counts = Counter(login_outcome(run) for run in logins)
    return f"Logins: {', '.join(f'{count:,} {name}' for name, count in counts.most_common())}."


def login_outcome(run: Run) -> str:
    return "signed in" if run.status == "verified" else run.status


def run_detail(run: RunOutcome) -> Text:
    """What a run is doing, or else why it ended, or else its answer."""
    text = one_line(run.doing or run.reason or run.answer)
    text.truncate(_MAX_DETAIL_LENGTH, overflow="ellipsis")
    return text


def runs_table(runs: Sequence[RunOutcome], *, with_batch: bool = False) -> Table:
    """A table of runs. A narrow terminal loses minor columns rather than the task and detail."""
    columns: dict[str, Callable[[RunOutcome], str | Text]] = {
        "Batch": lambda run: short_id(run.batch),
        "Run": lambda run: short_id(run.id),
        "Task": lambda run: one_line(run.task),
        "Status": lambda run: styled_status(run.status),
        "Driver": lambda run: run.driver or "",
        "Worker": lambda run: one_line(run.worker),
        "Steps": lambda run: str(run.steps),
        "Refused": lambda run: str(run.refusals),
        "Cost": lambda run: format_cost([run]) if run.started else "",
        "Time": format_duration,
        "Detail": run_detail,
    }
    width = stdout_console.width if stdout_console.is_terminal else math.inf
    wanted = {"Batch": with_batch, "Worker": any(run.worker for run in runs)}
    wanted["Driver"] = len({run.driver for run in runs if run.driver}) > 1
    shown = [n for n in columns if wanted.get(n, True) and width >= _MIN_TERMINAL_WIDTH.get(n, 0)]
    table = new_table()
    for name in shown:
        if name in ("Task", "Detail"):
            table.add_column(name, overflow="fold")
        else:
            table.add_column(
                name, justify="right" if name in _NUMERIC_COLUMNS else "left", no_wrap=True
            )
    for run in runs:
        table.add_row(*(columns[name](run) for name in shown))
    return table


def print_outcome(result: BatchOutcome, *, as_json: bool, dry_run: bool) -> None:
    """Prints how a batch ended, as the last output of `run`, `resume` and `submit --wait`."""
    if as_json:
        print_json(result.as_json())
    else:
        print_result(result)
        if dry_run:
            _print_dry_run_writes(result)
    if result.fatal:
        print_error(result.fatal)


def print_result(result: BatchOutcome) -> None:
    """Prints the table of a batch's runs, its totals and where its evidence is."""
    if result.runs:
        print_table(runs_table(_select_rows(result.runs)))
    if (more := len(result.runs) - _MAX_RESULT_ROWS) > 0:
        print_stdout(
            f"... and {more:,} more. `deskfleet show {short_id(result.batch)}` groups all by cause."
        )
    started = [run for run in (*result.logins, *result.retried, *result.runs) if run.dir]
    counts = ", ".join(f"{count} {name}" for name, count in result.counts.most_common())
    print_stdout("")
    print_completion(result.completion, count_unproved_in(result.runs))
    print_stdout(
        f"Batch {result.batch}: {counts or 'no tasks'}. Model cost: {format_cost(started)}."
    )
    at_least = any(run.unreported_requests for run in started)
    print_replay_and_cost(result.replayed, result.cost_usd_per_verified, at_least=at_least)
    if result.logins:
        print_stdout(describe_logins(result.logins))
    if result.counts.keys() & set(RESUMABLE_STATUSES):
        command = f"deskfleet resume {short_id(result.batch)}"
        print_stdout(f"`{command}` takes up what is left, and repeats nothing.")
    if any(run.worker for run in started):
        print_stdout(EVIDENCE_ON_WORKERS)
    elif started:
        print_stdout(f"Evidence: {Path(started[0].dir or '').parent}")
    if any(run.shares_host_kernel for run in started):
        print_stdout("These runs used the container backend, which shares the host's kernel.")


def print_completion(completion: Completion, not_proved: Mapping[str, int]) -> None:
    """Prints how many tasks are done, and which columns nothing proved."""
    print_stdout(one_line(completion.words, "bold yellow" if completion.not_done else "bold"))
    if words := describe_unproved(not_proved):
        print_stdout(one_line(words))


def print_replay_and_cost(
    replayed: ReplayShare | None, usd_per_verified: float | None, *, at_least: bool
) -> None:
    """Prints the cost per verified task, unless it is nothing, and the share that was replayed."""
    if usd_per_verified:
        print_stdout(f"Cost per verified task: {format_usd(usd_per_verified, at_least=at_least)}.")
    if replayed:
        print_stdout(replayed.words)


def _select_rows(runs: Sequence[RunOutcome]) -> list[RunOutcome]:
    """The runs to list, in the manifest's order. In a large batch, failures are chosen first."""
    ranked = sorted(runs, key=lambda run: (run.status in SUCCESS_STATUSES, run.status == "queued"))
    return sorted(ranked[:_MAX_RESULT_ROWS], key=lambda run: run.position)


def _print_dry_run_writes(result: BatchOutcome) -> None:
    for run in result.runs:
        for write in cast(dict[str, Any], run.answer or {}).get("dry_run", []):
            print_stdout(
                Text.assemble("\n", one_line(f"{run.task} would send {write['write']}:", "bold"))
            )
            for name, value in write["fields"]:
                print_stdout(one_line(f"  {name} = {value!r}"))
