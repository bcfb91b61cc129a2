"""A batch while it runs: a line for each ending and, on a terminal, what is going on now."""

from pathlib import Path
from typing import Self

from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from deskfleet.cli._output import err, one_line, say
from deskfleet.cli._views import detail, duration, status
from deskfleet.fleet.results import RunResult
from deskfleet.store import Run


class LiveProgress:
    def __init__(self, total: int, home: Path) -> None:
        self._total = total
        self._home = home
        self._done = 0
        self._running: dict[str, RunResult] = {}
        self._live = Live(
            console=err, get_renderable=self._render, transient=True, redirect_stdout=False
        )

    def __enter__(self) -> Self:
        if err.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def update(self, row: Run) -> None:
        run = RunResult.of(row, self._home)
        if run.ended is None:
            if run.id not in self._running and not err.is_terminal:
                say(one_line(f"{run.task}: started as {run.id}"))
            self._running[run.id] = run
            return
        self._running.pop(run.id, None)
        self._done += 1
        line = Text.assemble(f"[{self._done}/{self._total}] ", one_line(run.task), ": ")
        line += status(run.status)
        say(Text.assemble(line, ": ", detail(run)) if run.reason else line)

    def _render(self) -> Group:
        rows = Table.grid(padding=(0, 2))
        for run in list(self._running.values()):  # it is drawn by another thread
            rows.add_row(
                run.id, one_line(run.task), duration(run), f"step {run.steps}", detail(run)
            )
        bar = Table.grid(padding=(0, 2))
        bar.add_row(ProgressBar(self._total, self._done, width=30), f"{self._done}/{self._total}")
        return Group(rows, bar)
