"""Manifest errors, collected so that one run of `validate` shows them all."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from deskfleet.errors import InputError

if TYPE_CHECKING:
    from deskfleet.manifest._provenance import SourceRow

MAX_PROBLEMS = 200
_MAX_ERRORS = 20
_MAX_LINE_LENGTH = 600


class Location(NamedTuple):
    """A file, and a line in it."""

    file: Path
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else str(self.file)


@dataclass
class ManifestError(Exception):
    """One error in a manifest or row file."""

    location: Location
    cause: str
    cure: str
    key: str = ""
    row: Location | None = None
    """The row that was being filled in, if the fault depends on it."""
    column: str = ""
    """The column at fault, if it is just one."""
    loop_index: int | None = None
    """Within a loop, the index of the line."""
    others: Sequence["ManifestError"] = ()
    """Further faults of the same row file, each with its `row` and `column`."""


class RowProblem(NamedTuple):
    """One fault of untrusted rows. It names no file of the host, so their sender may see it."""

    line: int | None
    """None if it concerns the whole file."""
    column: str | None
    cause: str
    cure: str


class RowsError(InputError):
    """Untrusted rows are wrong, and the manifest is not."""

    def __init__(self, cause: str, cure: str, problems: Sequence[RowProblem], more: bool) -> None:
        super().__init__(cause, cure)
        self.problems = tuple(problems)
        """By line, up to MAX_PROBLEMS."""
        self.more = more
        """Whether there are more than those."""
        self.rows: tuple[SourceRow, ...] = ()
        """All the rows, right or wrong. Empty if the file itself was refused."""


class ErrorCollector:
    """Collects errors. One in `defaults`, or one that many rows share, is reported once."""

    def __init__(self, *, untrusted: bool = False) -> None:
        """For `untrusted` rows, each fault of a row is kept as a problem."""
        self._untrusted = untrusted
        self._problems: dict[RowProblem, None] = {}
        self._first: dict[object, ManifestError] = {}
        self._times: Counter[object] = Counter()

    @property
    def is_full(self) -> bool:
        """Whether there is no use in looking for more."""
        return len(self._problems) > MAX_PROBLEMS

    def add(self, *errors: ManifestError) -> None:
        for error in (each for first in errors for each in (first, *first.others)):
            if self._untrusted and error.row:
                if not self.is_full:
                    self._problems[_as_problem(error, error.row)] = None
                continue
            kind = (error.location, error.key, None if error.row else error.cause)
            self._first.setdefault(kind, error)
            self._times[kind] += 1

    def raise_if_any(self) -> None:
        if not self._first:
            if self._problems:
                raise self._rows_error() from None
            return
        kinds = sorted(self._first, key=lambda kind: self._first[kind].location.line or 0)
        lines = [line for kind in kinds[:_MAX_ERRORS] for line in self._format(kind)]
        if kinds[_MAX_ERRORS:]:
            lines.append(f"And {len(kinds) - _MAX_ERRORS} more problems.")
        *cause, cure = map(_printable, lines)
        raise InputError("\n".join(cause), cure) from None

    def _rows_error(self) -> RowsError:
        problems = sorted(self._problems, key=lambda problem: problem.line or 0)[:MAX_PROBLEMS]
        lines = []
        for line, column, cause, cure in problems[:_MAX_ERRORS]:
            place = ", ".join(filter(None, (f"Line {line}" if line else "", column))) or "The file"
            lines += [f"{place}: {cause}.", f"  {cure}"]
        if problems[_MAX_ERRORS:]:
            lines.append("And there are more problems.")
        return RowsError("\n".join(lines[:-1]), lines[-1], problems, self.is_full)

    def _format(self, kind: object) -> tuple[str, str]:
        error, others = self._first[kind], self._times[kind] - 1
        text = ": ".join(filter(None, (str(error.location), error.key, error.cause)))
        if error.row and (others or error.row != error.location):
            more = f", and {others:,} more like it" if others else ""
            text += f" (the row at {error.row}{more})"
        return f"{text}.", f"  {error.cure}"


def _as_problem(error: ManifestError, row: Location) -> RowProblem:
    cause = error.cause
    if error.key and row.line and not error.column:
        cause = f"{error.key.partition('.')[2] or error.key}: {cause}"
    column = _printable(error.column) or None
    return RowProblem(row.line, column, _printable(cause), _printable(error.cure))


def _printable(line: str) -> str:
    """Shortens a line and escapes it: messages quote files, and reach a terminal."""
    if len(line) > _MAX_LINE_LENGTH:
        line = f"{line[: _MAX_LINE_LENGTH // 2]} ... {line[-_MAX_LINE_LENGTH // 2 :]}"
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
