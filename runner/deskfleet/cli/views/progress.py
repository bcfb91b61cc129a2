"""The progress display of a batch that runs in the foreground."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from deskfleet.cli._output import one_line, print_stderr, stderr_console
from deskfleet.cli.views.cost_forecast import CostForecast
from deskfleet.cli.views.runs import format_duration, login_outcome, run_detail, styled_status
from deskfleet.scheduler.results import RunOutcome
from deskfleet.store import Run


class LiveProgress:
    """Prints a line as each run ends and, on a terminal, shows the running tasks and a bar."""

    def __init__(self, total: int, home: Path, forecast: CostForecast | None = None) -> None:
        self._total = total
        self._home = home
        self._forecast = forecast
        self._ended: set[str] = set()
        self._running: dict[str, RunOutcome] = {}
        self._deferred: list[Text] | None = None
        self._live = self._new_display()

    def __enter__(self) -> Self:
        if stderr_console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """Frees the terminal for a prompt. Lines that come meanwhile are printed afterwards."""
        self._live.stop()
        self._deferred = lines = list[Text]()
        try:
            yield
        finally:
            self._deferred = None
            for line in lines:
                print_stderr(line)
            self._live = self._new_display()
            self.__enter__()

    def _new_display(self) -> Live:
        """A display is never restarted, since that would erase the lines printed meanwhile."""
        return Live(
            console=stderr_console,
            get_renderable=self._render,
            transient=True,
            redirect_stdout=False,
        )

    def notify(self, message: str) -> None:
        self._print(one_line(message))

    def _print(self, line: Text) -> None:
        if self._deferred is None:
            print_stderr(line)
        else:
            self._deferred.append(line)

    def update(self, row: Run) -> None:
        """Takes in a change to a run."""
        run = RunOutcome.of(row, self._home)
        if run.ended is None:
            if run.id not in self._running and not stderr_console.is_terminal:
                self._print(one_line(f"{run.task}: started as {run.id}"))
            self._running[run.id] = run
            self._ended.discard(run.task)  # it is being tried again
            return
        self._running.pop(run.id, None)
        if run.status == "queued":
            self._print(Text.assemble(one_line(run.task), ": queued again: ", run_detail(run)))
            return
        line = Text.assemble(one_line(run.task), ": ")
        if run.login:
            line += styled_status(login_outcome(run))
        else:
            self._ended.add(run.task)
            line = Text(f"[{len(self._ended)}/{self._total}] ") + line + styled_status(run.status)
        self._print(Text.assemble(line, ": ", run_detail(run)) if run.reason else line)
        if self._forecast and (words := self._forecast.add(run, self._total - len(self._ended))):
            self.notify(words)

    def _render(self) -> Group:
        rows = Table.grid(padding=(0, 2))
        for run in list(self._running.values()):  # it is drawn by another thread
            rows.add_row(
                run.id,
                one_line(run.task),
                format_duration(run),
                f"step {run.steps}",
                run_detail(run),
            )
        bar = Table.grid(padding=(0, 2))
        bar.add_row(
            ProgressBar(self._total, len(self._ended), width=30),
            f"{len(self._ended)}/{self._total}",
        )
        return Group(rows, bar) if self._total else Group(rows)
