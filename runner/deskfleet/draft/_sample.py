"""The row file, and the one task of it that is entered while the proxy watches."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from deskfleet.checks import contains_word
from deskfleet.draft._options import DraftOptions
from deskfleet.errors import InputError
from deskfleet.manifest import normalise_column
from deskfleet.manifest.parse.errors import ErrorCollector, Location, ManifestError
from deskfleet.manifest.parse.files import find_encoding
from deskfleet.manifest.parse.row_source import RowOptions
from deskfleet.manifest.parse.yaml import Node
from deskfleet.manifest.rows import MissingColumns, read_rows

Line = Mapping[str, str]
"""One row's cells, by column."""

_ROWS_TO_TRY = 3
_KEY_NAME = re.compile(r"(^|_)(ref|reference|id|no|nr|number|code|key)($|_)")
_NOT_A_NAME = re.compile(r"\W*\d+[.,]\d+\W*|\d{1,4}([-./])\d{1,2}\1\d{1,4}|\d{1,2}")
"""An amount, a date or a count, which may differ in each row and still name no record."""


@dataclass(frozen=True)
class Sample:
    """A file's tasks, each a list of lines, and the one that is entered."""

    tasks: Sequence[Sequence[Line]]
    index: int = 0
    group_by: Sequence[str] = ()
    given_key: Sequence[str] = ()

    @property
    def lines(self) -> Sequence[Line]:
        return self.tasks[self.index]

    @property
    def row(self) -> Line:
        return self.lines[0]

    @property
    def columns(self) -> list[str]:
        return list(self.row)

    @cached_property
    def line_columns(self) -> list[str]:
        """Those that differ among the lines of some task."""
        return [
            column
            for column in self.columns
            if any(len({line[column] for line in task}) > 1 for task in self.tasks)
        ]

    @property
    def own_columns(self) -> list[str]:
        """Those that have one value for a whole task."""
        return [column for column in self.columns if column not in self.line_columns]

    @cached_property
    def key(self) -> Sequence[str]:
        """The columns that tell one record from another. Empty if none does."""
        if given := self.given_key or self.group_by:
            return given
        unique = [column for column in self.own_columns if self.identify([column])]
        ranked = sorted(
            unique,
            key=lambda c: (not _KEY_NAME.search(c), bool(_NOT_A_NAME.fullmatch(self.row[c]))),
        )
        return ranked[:1]

    def identify(self, columns: Sequence[str]) -> bool:
        """Whether every task has a value in these columns, and no two have the same."""
        keys = {tuple(task[0][column] for column in columns) for task in self.tasks}
        return len(keys) == len(self.tasks) and all(map(all, keys))

    def cells(self, column: str) -> list[str]:
        """The column's distinct cells in the whole file, those that are entered first."""
        return self._cells[column]

    @cached_property
    def _cells(self) -> dict[str, list[str]]:
        lines = [*self.lines, *(line for task in self.tasks for line in task)]
        return {column: [*dict.fromkeys(each[column] for each in lines)] for column in self.columns}

    @cached_property
    def columns_with_gaps(self) -> set[str]:
        return {column for column in self.columns if "" in self.cells(column)}

    def is_shown_in(self, text: str) -> bool:
        """Whether a text has an entered value. A short one or a plain word may be a site's own."""
        cells = (cell for line in self.lines for cell in line.values() if len(cell) > 3)
        return any(contains_word(text, c) for c in cells if not (c.isalpha() and c.islower()))

    def unentered(self) -> list[Sequence[Line]]:
        """Tasks that are likely not at the site: the file's last few, and a made-up one."""
        others = [task for n, task in enumerate(self.tasks) if n != self.index][-_ROWS_TO_TRY:]
        made_up = {column: _other_value(self.row[column]) for column in self.key}
        return [*others, [{**line, **made_up} for line in self.lines]]


def read_sample(options: DraftOptions) -> Sample:
    """Reads the row file, and picks the task and its key. Raises InputError."""
    lines = _read_lines(options)
    group_by, key = (_named(each, lines[0]) for each in (options.group_by, options.key))
    groups: dict[object, list[Line]] = {}
    for n, line in enumerate(lines):
        groups.setdefault(tuple(line[column] for column in group_by) or n, []).append(line)
    if options.row > len(groups):
        what = "groups of rows" if group_by else "rows"
        raise InputError(f"{options.rows} has {len(groups)} {what}.", "Give a lower --row.")
    sample = Sample(list(groups.values()), options.row - 1, group_by, key)
    if not (sample.key and sample.identify(sample.key)) or {*key} & {*sample.line_columns}:
        which = f"`{'` and `'.join(sample.key)}` does not have" if sample.key else "No column has"
        raise InputError(
            f"{which} a value of its own for each record of {options.rows}.",
            "Name the columns that identify a record with --key, and fill them in every row. "
            "If several rows are the lines of one record, pass --group-by.",
        )
    return sample


def _read_lines(options: DraftOptions) -> list[Line]:
    try:
        find_encoding(options.encoding or "utf-8")
    except (LookupError, ValueError):
        cure = "Write it like `windows-1250` or `shift_jis`."
        raise InputError(f"{options.encoding!r} is not an encoding.", cure) from None
    source, errors = Node(str(options.rows.absolute()), Location(Path("--rows"))), ErrorCollector()
    named, rows = {*options.key, *options.group_by}, []
    try:
        rows = read_rows(source, named, RowOptions(options.encoding, options.sheet))
    except MissingColumns as error:
        raise InputError(
            f"{options.rows} has no column `{min(error.columns)}`.",
            f"Its columns are: {', '.join(error.header)}.",
        ) from None
    except ManifestError as error:
        errors.add(error)
    errors.raise_if_any()
    cells = [{_reference_name(name): cell for name, cell in row.cells} for row in rows]
    columns = [name for name in cells[0] if re.fullmatch(r"(?!secrets\.)[^{}\n]+", name)]
    return [{column: each.get(column, "") for column in columns} for each in cells]


def _reference_name(heading: str) -> str:
    """`Due date` as `due_date`, which names the same column."""
    return re.sub(r"[\s_-]+", "_", heading.strip()).lower()


def _named(names: Iterable[str], line: Line) -> list[str]:
    by_name = {normalise_column(column): column for column in line}
    if missing := [name for name in names if normalise_column(name) not in by_name]:
        raise InputError(f"`{missing[0]}` cannot stand in `${{...}}`.", "Rename the column.")
    return [by_name[normalise_column(name)] for name in names]


def _other_value(value: str) -> str:
    """Another value of the same kind: a date stays a date, and a number a number."""
    if year := re.search(r"(?<!\d)(19|20)\d\d(?!\d)", value):
        return f"{value[: year.start()]}{int(year[0]) + 28}{value[year.end() :]}"
    return f"{value}7391"
