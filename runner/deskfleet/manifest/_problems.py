"""What is wrong with a manifest, gathered so that one run of `validate` shows it all."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from deskfleet.errors import InputError

_SHOWN = 20
_LONGEST_LINE = 600


class Place(NamedTuple):
    file: Path
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else str(self.file)


@dataclass
class Problem(Exception):
    place: Place
    cause: str
    cure: str
    key: str = ""
    row: Place | None = None
    """The row that was being filled in, if the fault depends on it."""


class Problems:
    """A fault in `defaults`, or in a value that every row fills in, is told once."""

    def __init__(self) -> None:
        self._first: dict[object, Problem] = {}
        self._times: Counter[object] = Counter()

    def add(self, *problems: Problem) -> None:
        for problem in problems:
            kind = (problem.place, problem.key, None if problem.row else problem.cause)
            self._first.setdefault(kind, problem)
            self._times[kind] += 1

    def raise_any(self) -> None:
        if not self._first:
            return
        kinds = sorted(self._first, key=lambda kind: self._first[kind].place.line or 0)
        lines = [line for kind in kinds[:_SHOWN] for line in self._tell(kind)]
        if kinds[_SHOWN:]:
            lines.append(f"And {len(kinds) - _SHOWN} more problems.")
        *cause, cure = map(_printable, lines)
        raise InputError("\n".join(cause), cure) from None

    def _tell(self, kind: object) -> tuple[str, str]:
        problem, others = self._first[kind], self._times[kind] - 1
        text = ": ".join(filter(None, (str(problem.place), problem.key, problem.cause)))
        if problem.row:
            more = f", and {others:,} more like it" if others else ""
            text += f" (the row at {problem.row}{more})"
        return f"{text}.", f"  {problem.cure}"


def _printable(line: str) -> str:
    """Messages quote files, whose escape codes must not reach a terminal."""
    if len(line) > _LONGEST_LINE:
        line = f"{line[: _LONGEST_LINE // 2]} ... {line[-_LONGEST_LINE // 2 :]}"
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
