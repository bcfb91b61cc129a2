"""Joins rows into the lines of one task, by `group_by` or by the JSON object that holds them."""

import json
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field

from deskfleet.manifest.parse import bounds
from deskfleet.manifest.parse.errors import ErrorCollector, ManifestError
from deskfleet.manifest.rows import Row, normalise_column

LINES = "rows"
"""Outside a loop, `${rows}` gives the lines."""

_FILL_DOWN = "If a group gives it on its first row only, add `fill_down: true` to `for_each`."


@dataclass
class Group:
    """The rows of one task."""

    rows: list[Row] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    """Their indexes in their file."""


@dataclass(frozen=True)
class Grouper:
    """Groups one file's rows. A group with a wrong row is left out, with its errors recorded."""

    keys: Sequence[str]
    shared: Set[str]
    """The columns that are used outside a loop, and so must be the same in all of a group."""
    fill_down: bool
    typed: Callable[[Row, Set[str]], Row | None]
    """Reads these columns by their types. None if it recorded an error."""
    errors: ErrorCollector

    def groups(self, rows: Sequence[Row]) -> list[Group]:
        return [group for group in self._partition(rows) if self._complete(group)]

    def _partition(self, rows: Sequence[Row]) -> list[Group]:
        found: dict[object, Group] = {}
        group = None
        for position, row in enumerate(rows):
            if self.errors.is_full:
                return []
            empty = [key for key in self.keys if not row.values[key].strip()]
            is_in_last = group and group.rows[0].parent == row.parent
            if is_in_last and row.parent is not None:
                pass
            elif not self.keys:
                group = found[position] = Group()
            elif not empty:
                group = self._group_of(row, found)
            elif not (self.fill_down and is_in_last and len(empty) == len(self.keys)):
                cure = "Fill it." if self.fill_down else f"Fill it. {_FILL_DOWN}"
                self._refuse(row, empty[0], "is empty, so the row is in no group", cure)
                group = None
            if group is not None:
                group.rows.append(row)
                group.positions.append(position)
                if self.fill_down and row.parent is None:
                    self._check_filling(row, group.rows[0])
        return list(found.values())

    def _check_filling(self, row: Row, head: Row) -> None:
        """Refuses a row that hiding or sorting has parted from the row that gives its cells."""
        key, is_continued = self._key_text(head.values), not any(self._key_text(row.values))
        hidden = [(n, values) for n, values in row.skipped_above if any(self._key_text(values))]
        if is_continued and row.results.get("task", "") not in ("", head.results.get("task")):
            cause = f"is empty, but the row is of task {row.results['task']}, unlike the one above"
            self._refuse(row, self.keys[0], cause, "Fill it, or sort the rows as they were.")
            return
        if is_continued and hidden and self._key_text(hidden[-1][1]) != key:
            lacking = [(hidden[-1][0], self.keys[0])]
        else:
            empty = sorted(name for name in self.shared if not head.values[name].strip())
            own = [(n, values) for n, values in hidden if self._key_text(values) == key]
            lacking = [(n, name) for n, values in own for name in empty if values[name]]
        for line, column in lacking[:1]:
            cause = f"is empty, and line {line}, which gives it, is hidden"
            self._refuse(row, column, cause, "Fill it, or hide the whole group.")

    def _key_text(self, values: Mapping[str, str]) -> tuple[str, ...]:
        return tuple(values[name].strip() for name in self.keys)

    def _group_of(self, row: Row, found: dict[object, Group]) -> Group | None:
        if (typed := self.typed(row, set(self.keys))) is None:
            return None
        key = tuple(unicodedata.normalize("NFC", typed.values[k].strip()) for k in self.keys)
        group = found.setdefault(key, Group())
        if group.rows and (first := group.rows[0]).parent != row.parent:
            cause = f"is also that of the group on line {first.location.line}"
            self._refuse(row, self.keys[0], cause, "Give each group once, with all its lines.")
            return None
        return group

    def _complete(self, group: Group) -> bool:
        """Fills down and types the group's rows, and says whether they make one task."""
        head = group.rows[0]
        if len(group.rows) > bounds.MAX_LINES:
            cause = f"this group has {len(group.rows):,} lines, and the limit is {bounds.MAX_LINES}"
            self.errors.add(ManifestError(head.location, cause, "Split it.", row=head.location))
            return False
        if self.errors.is_full or self._has_repeats(group):
            return False
        own = {normalise_column(name) for name in (*self.keys, *self.shared)}
        names = [name for name in head.values if normalise_column(name) in own]
        rows = [head]
        for row in group.rows[1:]:
            blank = [n for n in names if head.values[n].strip() and not row.values[n].strip()]
            if blank and not self.fill_down:
                cause = f"is empty, but is {head.values[blank[0]]!r} on line {head.location.line}"
                self._refuse(row, blank[0], f"{cause}, in the same group", f"Fill it. {_FILL_DOWN}")
            else:
                rows.append(row._replace(values=row.values | {n: head.values[n] for n in blank}))
        first = self.typed(head, head.values.keys())
        # A fault of the first row is not reported again for each row that was filled from it.
        columns = head.values.keys() - (() if first else names)
        typed = [each for each in (first, *(self.typed(r, columns) for r in rows[1:])) if each]
        differences = list(_differences(typed, names))
        self.errors.add(*differences)
        is_whole = len(typed) == len(group.rows)
        group.rows = typed
        return is_whole and not differences

    def _has_repeats(self, group: Group) -> bool:
        """A results workbook has a row once for each trial of `repeat` and `matrix`."""
        tasks: dict[str, str] = {}
        for row in group.rows:
            line, task = row.results.get("line"), row.results.get("task")
            if line and task and (first := tasks.setdefault(line, task)) != task:
                cause = f"this line of task {task} is also there for task {first}"
                self._refuse(row, "", cause, "Keep the lines of only one of them.")
                return True
        return False

    def _refuse(self, row: Row, column: str, cause: str, cure: str) -> None:
        self.errors.add(cell_error(row, column, cause, cure))


def cell_error(row: Row, column: str, cause: str, cure: str) -> ManifestError:
    return ManifestError(row.location, cause, cure, column, row.location, column)


def _differences(rows: Sequence[Row], names: Sequence[str]) -> Iterator[ManifestError]:
    cure = "Make it the same in all of the group's rows, or use it only inside `each_row`."
    for row in rows[1:]:
        for name in names:
            if (value := row.values[name]) != (first := rows[0].values[name]):
                cause = f"is {value!r}, but {first!r} on line {rows[0].location.line}"
                yield cell_error(row, name, f"{cause}, in the same group", cure)


def format_lines(rows: Sequence[Row], omit: Set[str]) -> str:
    """The text of `${rows}`: a numbered JSON object a line, so that no cell can pass for a line.

    It has every filled cell but those of the columns in `omit`, whose names are normalised.
    """
    lines = []
    for number, row in enumerate(rows, 1):
        typed = {normalise_column(name): value for name, value in row.values.items()}
        pairs = [
            f"{_quote(name)}: {_quote(typed.get(column, cell))}"
            for name, cell in row.cells
            if cell and (column := normalise_column(name)) not in omit
        ]
        lines.append(f"{number}. {{{', '.join(pairs)}}}")
    return "\n" + "\n".join(lines) + "\n"


def _quote(text: str) -> str:
    """JSON leaves U+2028 and other unprintable characters as they are, and this does not."""
    quoted = json.dumps(text, ensure_ascii=False)
    if quoted.isprintable():
        return quoted
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in quoted)
