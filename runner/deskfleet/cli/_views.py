"""Runs, as a person reads them."""

import time
from collections.abc import Sequence
from pathlib import Path

from rich.table import Table
from rich.text import Text

from deskfleet.cli._output import new_table, one_line, show, show_table
from deskfleet.fleet.results import BatchResult, RunResult

_STYLES = {"verified": "green", "unverified": "cyan", "running": "blue", "queued": "dim"}
_STYLES |= dict.fromkeys(("limit", "interrupted", "killed"), "yellow")
_DETAIL = 300


def status(name: str) -> Text:
    return Text(name, _STYLES.get(name, "red"))


def money(usd: float | None) -> str:
    return "unknown" if usd is None else f"${usd:.4f}" if 0 < usd < 1 else f"${usd:.2f}"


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
    table = new_table()
    for name in ["Batch"] * with_batch + ["Run"]:
        table.add_column(name, no_wrap=True, min_width=14)
    table.add_column("Task", overflow="fold")
    table.add_column("Status", no_wrap=True)
    for name in ("Steps", "Refused", "Cost", "Time"):
        table.add_column(name, justify="right", no_wrap=True)
    table.add_column("Detail", overflow="fold")
    for run in runs:
        table.add_row(
            *[run.batch] * with_batch,
            run.id,
            one_line(run.task),
            status(run.status),
            str(run.steps),
            str(run.refusals),
            money(run.cost_usd) if run.started else "",
            duration(run),
            detail(run),
        )
    return table


def show_result(result: BatchResult) -> None:
    show_table(runs_table(result.runs))
    started = [run for run in result.runs if run.dir]
    costs = [run.cost_usd for run in started]
    total = None if None in costs else sum(cost or 0 for cost in costs)
    counts = ", ".join(f"{count} {name}" for name, count in result.counts.most_common())
    show(f"\nBatch {result.batch}: {counts}. Model cost: {money(total)}.")
    if started:
        show(f"Evidence: {Path(started[0].dir or '').parent}")
    if any(run.shares_host_kernel for run in started):
        show("These runs used the container backend, which shares the host's kernel.")
