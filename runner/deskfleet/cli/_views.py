"""Runs, as a person reads them."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from rich.table import Table
from rich.text import Text

from deskfleet.cli._output import new_table, one_line, out, show, show_table
from deskfleet.fleet.results import (
    SUCCESSES,
    UNFINISHED,
    BatchResult,
    Completion,
    RunResult,
    money,
    not_proved_in,
    not_proved_words,
)

_STYLES = {"verified": "green", "unverified": "cyan", "running": "blue", "queued": "dim"}
_STYLES |= dict.fromkeys(("limit", "interrupted", "killed"), "yellow")
_DETAIL = 300
_NUMBERS = ("Steps", "Refused", "Cost", "Time")
_NEEDS_WIDTH = {"Steps": 90, "Refused": 105, "Batch": 125}
_SHORT_ID = 10
_RESULT_ROWS = 200
ON_WORKERS = "Evidence: `deskfleet show RUN` fetches a run's from its worker."


def status(name: str) -> Text:
    return Text(name, _STYLES.get(name, "red"))


def short(identifier: str) -> str:
    """Enough of an id to type. A pipe gets the whole of it."""
    return identifier[:_SHORT_ID] if out.is_terminal else identifier


def cost_of(runs: Sequence[RunResult]) -> str:
    known = all(run.cost_usd is not None for run in runs)
    usd = sum(run.cost_usd or 0 for run in runs) if known else None
    return money(usd, at_least=any(run.unreported_requests for run in runs))


def duration(run: RunResult) -> str:
    if run.started is None:
        return ""
    minutes, seconds = divmod(round((run.ended or time.time()) - run.started), 60)
    return f"{minutes}:{seconds:02}"


def detail(run: RunResult) -> Text:
    text = one_line(run.doing or run.reason or run.answer)
    text.truncate(_DETAIL, overflow="ellipsis")
    return text


def runs_table(runs: Sequence[RunResult], *, with_batch: bool = False) -> Table:
    """A narrow terminal loses the lesser columns rather than the task and its detail."""
    columns: dict[str, Callable[[RunResult], str | Text]] = {
        "Batch": lambda run: short(run.batch),
        "Run": lambda run: short(run.id),
        "Task": lambda run: one_line(run.task),
        "Status": lambda run: status(run.status),
        "Worker": lambda run: one_line(run.worker),
        "Steps": lambda run: str(run.steps),
        "Refused": lambda run: str(run.refusals),
        "Cost": lambda run: cost_of([run]) if run.started else "",
        "Time": duration,
        "Detail": detail,
    }
    width = out.width if out.is_terminal else math.inf
    wanted = {"Batch": with_batch, "Worker": any(run.worker for run in runs)}
    shown = [n for n in columns if wanted.get(n, True) and width >= _NEEDS_WIDTH.get(n, 0)]
    table = new_table()
    for name in shown:
        if name in ("Task", "Detail"):
            table.add_column(name, overflow="fold")
        else:
            table.add_column(name, justify="right" if name in _NUMBERS else "left", no_wrap=True)
    for run in runs:
        table.add_row(*(columns[name](run) for name in shown))
    return table


def show_result(result: BatchResult) -> None:
    show_table(runs_table(_most_telling(result.runs)))
    if (more := len(result.runs) - _RESULT_ROWS) > 0:
        show(f"... and {more:,} more. `deskfleet show {short(result.batch)}` groups all by cause.")
    started = [run for run in (*result.retried, *result.runs) if run.dir]
    counts = ", ".join(f"{count} {name}" for name, count in result.counts.most_common())
    show("")
    show_completion(result.completion, not_proved_in(result.runs))
    show(f"Batch {result.batch}: {counts}. Model cost: {cost_of(started)}.")
    if result.counts.keys() & set(UNFINISHED):
        show(
            f"`deskfleet resume {short(result.batch)}` takes up what is left, and repeats nothing."
        )
    if any(run.worker for run in started):
        show(ON_WORKERS)
    elif started:
        show(f"Evidence: {Path(started[0].dir or '').parent}")
    if any(run.shares_host_kernel for run in started):
        show("These runs used the container backend, which shares the host's kernel.")


def show_completion(completion: Completion, not_proved: Mapping[str, int]) -> None:
    show(one_line(completion.words, "bold yellow" if completion.not_done else "bold"))
    if words := not_proved_words(not_proved):
        show(one_line(words))


def _most_telling(runs: Sequence[RunResult]) -> list[RunResult]:
    """Of a large batch, those that went wrong before any other, in the manifest's order."""
    ranked = sorted(runs, key=lambda run: (run.status in SUCCESSES, run.status == "queued"))
    return sorted(ranked[:_RESULT_ROWS], key=lambda run: run.position)


def show_stopped_writes(result: BatchResult) -> None:
    for run in result.runs:
        for write in cast(dict[str, Any], run.answer or {}).get("dry_run", []):
            show(Text.assemble("\n", one_line(f"{run.task} would send {write['write']}:", "bold")))
            for name, value in write["fields"]:
                show(one_line(f"  {name} = {value!r}"))
