"""The columns that the workbook and the CSV share: the user's own, and the captured values."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from deskfleet.manifest import SourceRow, normalise_column
from deskfleet.report._row_types import RowResult
from deskfleet.util.captured import value_text

_FROM_THE_PAGE = "read from the page"


class OwnColumns:
    """The columns of a batch's rows. Names that a manifest takes for the same share one."""

    def __init__(self, rows: Iterable[SourceRow]) -> None:
        self._names: dict[tuple[str, int], str] = {}
        for row in rows:
            for key, name, _ in _keyed(row):
                self._names.setdefault(key, name)
        self.names = list(self._names.values())
        """Each spelt as it was first."""

    def cells(self, row: SourceRow) -> list[str]:
        found = {key: cell for key, _, cell in _keyed(row)}
        return [found.get(key, "") for key in self._names]


class ValueColumns:
    """A column for each captured value. One that is only the guest's word says so in its name."""

    def __init__(self, results: Sequence[RowResult]) -> None:
        self.names = list(dict.fromkeys(name for each in results for name in value_cells(each)))

    def cells(self, result: RowResult) -> list[str]:
        found = value_cells(result)
        return [found.get(name, "") for name in self.names]


def value_cells(result: RowResult) -> dict[str, str]:
    """The row's captured values as text, by the names of their columns."""
    return {
        f"{name} ({_FROM_THE_PAGE if value['source'] == 'guest' else 'record'})": value_text(value)
        for name, value in result.values.items()
    }


def _keyed(row: SourceRow) -> Iterator[tuple[tuple[str, int], str, str]]:
    seen = Counter[str]()
    for name, cell in row.cells:
        seen[key := normalise_column(name)] += 1
        yield (key, seen[key]), name, cell
