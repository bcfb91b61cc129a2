"""What every reader makes of a sheet. Rows and columns count from 0."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

MAX_UNPACKED_BYTES = 256 * 1024**2
MAX_FILLED_ROWS = 201_000
"""A batch's most rows, with room for titles and a header."""
MAX_CELLS = 10_000_000
"""From A1 to a sheet's last row and column that hold anything."""
MAX_CHARACTERS = 128 * 1024**2
LAST_ROW, LAST_COLUMN = 1_048_575, 16_383

SAVE_AGAIN = "Open it in a spreadsheet program, and save it as xlsx or CSV."

Kind = Literal["number", "date", "error", "no_result", "format", "invisible", "long"]
Cell = str | tuple[str, Kind, str, str]
"""Text; or text, its kind, the stored number or date, and the number format if it is known."""
Mark = Literal["struck", "struck_by_rule", "formatted_by_rule", "invisible", "raised", "total"]
"""What changes a cell's meaning. `invisible` text has the colour of its background, `raised` text
is a superscript or subscript, and a `total` is a formula that adds up its own column."""


class Area(NamedTuple):
    """A rectangle of cells, its last row and column included."""

    top: int
    left: int
    bottom: int
    right: int


class WorkbookError(Exception):
    """A workbook is refused."""

    def __init__(self, cause: str, cure: str) -> None:
        super().__init__(cause, cure)
        self.cause, self.cure = cause, cure


@dataclass
class Sheet:
    """A sheet's cells and layout."""

    name: str
    rows: list[tuple[int, Sequence[Cell]]] = field(default_factory=list)
    """Those that hold anything, in order, each up to its last cell that does."""
    is_whole: bool = True
    """False if only the first rows were read."""
    hidden_rows: list[int] = field(default_factory=list)
    hidden_columns: list[int] = field(default_factory=list)
    merged: list[Area] = field(default_factory=list)
    marks: list[tuple[Mark, Area]] = field(default_factory=list)


class Workbook(NamedTuple):
    """What was read of a workbook."""

    names: dict[str, bool]
    """Every sheet's name, and whether the sheet is visible."""
    sheets: list[Sheet]
    """Those that were asked for."""


class Request(NamedTuple):
    """What to read of a workbook."""

    names: Sequence[str] | None
    """None is every visible sheet."""
    first_rows: int
    """How many filled rows to read of each sheet, if there are several."""

    def choose(self, names: dict[str, bool]) -> tuple[list[str], int | None]:
        """The sheets to read, and the most rows to read of each."""
        if self.names is None:
            chosen = [name for name, is_visible in names.items() if is_visible]
        else:
            wanted = {name.strip().casefold() for name in self.names}
            chosen = [name for name in names if name.strip().casefold() in wanted]
        return chosen, self.first_rows if len(chosen) > 1 else None


class Style(NamedTuple):
    """What of a cell's style changes its meaning."""

    code: str = "General"
    """The number format."""
    mark: Mark | None = None


class SheetBuilder:
    """Collects a sheet's rows, and refuses it as soon as it passes a limit."""

    def __init__(self, name: str, first_rows: int | None) -> None:
        self.sheet = Sheet(name)
        self._first_rows = first_rows
        self._width = self._characters = 0

    def admit(self, count: int, row: int, width: int) -> bool:
        """Whether to read the `count`th filled row."""
        if self._first_rows is not None and count > self._first_rows:
            self.sheet.is_whole = False
            return False
        self.check_size(count, row, width)
        return True

    def check_size(self, count: int, row: int, width: int) -> None:
        if count > MAX_FILLED_ROWS:
            raise self.refusal("has more than 200,000 rows", "Split it.")
        self._width = max(self._width, width)
        if (row + 1) * self._width > MAX_CELLS or row > LAST_ROW or width > LAST_COLUMN + 1:
            raise self.refusal(
                f"reaches to {cell_name(row, self._width - 1)}, which is too many cells",
                f"Clear what lies outside the table, or split it: the limit is {MAX_CELLS:,}.",
            )

    def add(self, row: int, cells: list[Cell], styles: Sequence[Style]) -> None:
        while cells and not cells[-1]:
            cells.pop()
        for column, (cell, style) in enumerate(zip(cells, styles, strict=False)):
            if not cell:
                continue
            self._characters += len(cell if isinstance(cell, str) else cell[0])
            if style.mark:
                self.mark(style.mark, row, column)
        if self._characters > MAX_CHARACTERS:
            raise self.too_much_text()
        if cells:
            self.sheet.rows.append((row, cells))

    def mark(self, mark: Mark, row: int, column: int) -> None:
        self.sheet.marks.append((mark, Area(row, column, row, column)))

    def hide_columns(self, first: int, last: int) -> None:
        self.sheet.hidden_columns += range(max(first, 0), min(last, LAST_COLUMN) + 1)
        if len(self.sheet.hidden_columns) > 2 * LAST_COLUMN:
            raise self.refusal("describes its columns more than once", SAVE_AGAIN)

    def too_much_text(self) -> WorkbookError:
        return self.refusal(f"holds more than {MAX_CHARACTERS // 1024**2} MiB of text", "Split it.")

    def refusal(self, cause: str, cure: str) -> WorkbookError:
        return WorkbookError(f"the sheet `{self.sheet.name}` {cause}", cure)


def cell_name(row: int, column: int) -> str:
    """A cell's name, such as `B7`."""
    letters = ""
    while column >= 0:
        letters = chr(ord("A") + column % 26) + letters
        column = column // 26 - 1
    return f"{letters}{row + 1}"
