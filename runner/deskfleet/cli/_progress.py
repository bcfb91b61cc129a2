"""A batch while it runs: a line for each ending and, on a terminal, what is going on now."""

from collections.abc import Iterator
from contextlib import contextmanager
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
        self._ended: set[str] = set()
        self._running: dict[str, RunResult] = {}
        self._held: list[Text] | None = None
        self._live = self._display()

    def __enter__(self) -> Self:
        if err.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Leaves the terminal to a prompt, and tells afterwards what has ended meanwhile."""
        self._live.stop()
        self._held = lines = list[Text]()
        try:
            yield
        finally:
            self._held = None
            for line in lines:
                say(line)
            self._live = self._display()
            self.__enter__()

    def _display(self) -> Live:
        """A new one each time: one that is started again erases the lines printed since."""
        return Live(console=err, get_renderable=self._render, transient=True, redirect_stdout=False)

    def tell(self, news: str) -> None:
        self._tell(one_line(news))

    def _tell(self, line: Text) -> None:
        if self._held is None:
            say(line)
        else:
            self._held.append(line)

    def update(self, row: Run) -> None:
        run = RunResult.of(row, self._home)
        if run.ended is None:
            if run.id not in self._running and not err.is_terminal:
                self._tell(one_line(f"{run.task}: started as {run.id}"))
            self._running[run.id] = run
            self._ended.discard(run.task)  # it is being tried again
            return
        self._running.pop(run.id, None)
        if run.status == "queued":
            self._tell(Text.assemble(one_line(run.task), ": queued again: ", detail(run)))
            return
        self._ended.add(run.task)
        line = Text.assemble(f"[{len(self._ended)}/{self._total}] ", one_line(run.task), ": ")
        line += status(run.status)
        self._tell(Text.assemble(line, ": ", detail(run)) if run.reason else line)

    def _render(self) -> Group:
        rows = Table.grid(padding=(0, 2))
        for run in list(self._running.values()):  # it is drawn by another thread
            rows.add_row(
                run.id, one_line(run.task), duration(run), f"step {run.steps}", detail(run)
            )
        bar = Table.grid(padding=(0, 2))
        bar.add_row(
            ProgressBar(self._total, len(self._ended), width=30),
            f"{len(self._ended)}/{self._total}",
        )
        return Group(rows, bar)
