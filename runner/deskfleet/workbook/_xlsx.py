"""Reads xlsx files. calamine gives the values, but no styles or layout, which are read here."""

import io
import posixpath
import re
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from zipfile import ZipFile

from python_calamine import CalamineWorkbook, CellError

from deskfleet.workbook._cells import clean, number_cell, text_cell
from deskfleet.workbook._format_dates import EPOCH
from deskfleet.workbook._marks import is_total
from deskfleet.workbook._sheet import (
    LAST_COLUMN,
    LAST_ROW,
    SAVE_AGAIN,
    Area,
    Cell,
    Mark,
    Request,
    Sheet,
    SheetBuilder,
    Style,
    Workbook,
    WorkbookError,
)
from deskfleet.workbook._xlsx_styles import Styles, format_mark, is_on, marked_texts
from deskfleet.workbook._xml import Attributes, Stop, stream, tree

_PLAIN = Style()
_ZEROS = (0, time(), timedelta())


def read_xlsx(archive: ZipFile, data: bytes, request: Request) -> Workbook:
    package = _Package(archive)
    path = next((p for kind, p in package.links("").values() if kind == "officeDocument"), "")
    book = tree(package.read(path or "xl/workbook.xml"))
    links = package.links(path or "xl/workbook.xml")
    names, parts = {}, {}
    for entry in book.iterfind("sheets/sheet"):
        link = next((value for key, value in entry.items() if key.endswith(":id")), "")
        kind, part = links.get(link, ("", ""))
        if kind == "worksheet":
            names[entry.attrib["name"]] = entry.get("state", "visible") == "visible"
            parts[entry.attrib["name"]] = part
    if not names:
        raise WorkbookError("is a zip archive with no worksheet in it", SAVE_AGAIN)
    by_kind = dict(links.values())
    styles = Styles(package.read(by_kind.get("styles", "xl/styles.xml")))
    chosen, first_rows = request.choose(names)
    marked = marked_texts(package.read(by_kind.get("sharedStrings", "")))
    # A library that cannot calculate saves 0 for each formula, and asks for this.
    is_stale = any(is_on(entry.get("fullCalcOnLoad")) for entry in book.iterfind("calcPr"))
    layouts = []
    for name in chosen:
        xml = package.read(parts[name])
        layouts.append(_Layout(SheetBuilder(name, first_rows), styles, xml))
        marked |= marked_texts(xml)
    values = CalamineWorkbook.from_filelike(io.BytesIO(data))
    return Workbook(names, [_sheet(values, layout, marked, is_stale) for layout in layouts])


class _Package:
    """The parts of an xlsx file, whose names may be in any case."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._names = {name.replace("\\", "/").lower(): name for name in archive.namelist()}

    def read(self, path: str) -> bytes:
        name = self._names.get(path.lower())
        return self._archive.read(name) if name else b""

    def links(self, path: str) -> dict[str, tuple[str, str]]:
        """The kind and path of each part that this one refers to, by id."""
        folder, name = posixpath.split(path)
        return {
            link.attrib["Id"]: (
                posixpath.basename(link.attrib["Type"]),
                posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/"),
            )
            for link in tree(self.read(posixpath.join(folder, "_rels", f"{name}.rels")))
        }


class _Layout:
    """All of a sheet but its values. It is read first, so that calamine gets no oversized sheet."""

    def __init__(self, builder: SheetBuilder, styles: Styles, xml: bytes) -> None:
        self.builder = builder
        self.styles: dict[int, list[Style]] = {}
        """Of the cells of each filled row."""
        self.formulas: dict[tuple[int, int], bool] = {}
        """Whether the result of each is text."""
        self._book_styles = styles
        self._row = self._column = -1
        self._rows_seen = 0
        self._is_hidden = False
        self._cell: Attributes = {}
        self._ranges = ""
        self._rule: Mark | None = None
        """What the rules so far do. One in `extLst` holds its own style, and then its cells."""
        self._awaited = ""
        """The element whose text comes next, if that is wanted."""
        stream(xml, self._start, text=self._text)

    def _start(self, name: str, attributes: Attributes) -> None:
        if ":" in name:
            name = name.partition(":")[2]
        if name == "c":
            self._cell = attributes
            place = attributes.get("r")
            self._column = _column(place.rstrip("0123456789")) if place else self._column + 1
        elif name == "v" or name == "is":
            self._fill()
        elif name == "row":
            self._start_row(attributes)
        elif name == "f" and self._cell:
            self._fill()
            self.formulas[self._row, self._column] = self._cell.get("t") == "str"
            self._awaited = name
        else:
            self._other(name, attributes)

    def _text(self, text: str) -> None:
        if self._awaited == "f" and is_total(text, self._column):
            self.builder.mark("total", self._row, self._column)
        elif self._awaited == "sqref":
            self._mark_ranges(self._rule, text)
            self._rule = None
        self._awaited = ""

    def _start_row(self, attributes: Attributes) -> None:
        self._row, self._column = int(attributes.get("r") or self._row + 2) - 1, -1
        self._is_hidden = _is_hidden(attributes, "ht")
        self._rows_seen += 1
        if self._rows_seen > LAST_ROW + 1:
            raise self.builder.refusal(f"has more than {LAST_ROW + 1:,} rows", "Split it.")

    def _fill(self) -> None:
        styles = self.styles.get(self._row)
        if styles is None or self._column >= len(styles):
            count = len(self.styles) + (styles is None)
            if not self.builder.admit(count, self._row, self._column + 1):
                raise Stop
            if styles is None:
                styles = self.styles[self._row] = []
                if self._is_hidden:
                    self.builder.sheet.hidden_rows.append(self._row)
            styles += [_PLAIN] * (self._column + 1 - len(styles))
        styles[self._column] = self._book_styles.cells.get(self._cell.get("s") or "0", _PLAIN)

    def _other(self, name: str, attributes: Attributes) -> None:
        if name == "col" and "min" in attributes and _is_hidden(attributes, "width"):
            self.builder.hide_columns(int(attributes["min"]) - 1, int(attributes["max"]) - 1)
        elif name == "mergeCell":
            self.builder.sheet.merged.append(_area(attributes["ref"]))
        elif name == "conditionalFormatting":
            self._ranges, self._rule = attributes.get("sqref", ""), None
        elif name == "cfRule":
            mark = self._book_styles.rules.get(attributes.get("dxfId", ""))
            self._mark_ranges(mark, self._ranges)
        elif name == "strike" and is_on(attributes.get("val", "1")):
            self._rule = "struck_by_rule"
        elif name == "numFmt":
            self._rule = self._rule or format_mark(attributes)
        elif name == "sqref":
            self._awaited = name
        elif name == "extLst":  # whose `f` elements are no cell's formulas
            self._cell, self._rule = {}, None

    def _mark_ranges(self, mark: Mark | None, ranges: str) -> None:
        if mark:
            self.builder.sheet.marks += [(mark, _area(cells)) for cells in ranges.split()]


def _sheet(
    book: CalamineWorkbook, layout: _Layout, marked: dict[str, Mark], is_stale: bool
) -> Sheet:
    builder = layout.builder
    sheet = book.get_sheet_by_name(builder.sheet.name, load_merged_cells=False)
    last = None if builder.sheet.is_whole else max(layout.styles, default=0) + 1
    rows = sheet.to_python(skip_empty_area=False, nrows=last, preserve_errors=True)
    for row in range(max(len(rows), max(layout.styles, default=-1) + 1)):
        styles = layout.styles.get(row, [])
        values = rows[row] if row < len(rows) else []
        if values[len(styles) :].count("") != len(values[len(styles) :]):
            raise builder.refusal(f"has cells out of their place in row {row + 1}", SAVE_AGAIN)
        cells = [_cell(value, style.code) for value, style in zip(values, styles, strict=False)]
        cells += [""] * (len(styles) - len(cells))
        for column in range(len(cells)) if layout.formulas or marked else ():
            value = values[column] if column < len(values) else ""
            if (is_text := layout.formulas.get((row, column))) is not None:
                if (value == "" and not is_text) or (is_stale and value in _ZEROS):
                    cells[column] = "", "no_result", "", ""
            elif isinstance(value, str) and (mark := marked.get(clean(value))):
                builder.mark(mark, row, column)
        builder.add(row, cells, styles)
    return builder.sheet


def _cell(value: object, code: str) -> Cell:
    match value:
        case str():
            return text_cell(value, code)
        case bool():
            return str(value).upper()
        case float() | int():
            return number_cell(value, code)
        case CellError():
            return value.value, "error", "", ""
        case datetime():
            elapsed, usual = value.replace(tzinfo=None) - EPOCH, "yyyy-mm-dd hh:mm:ss"
        case date():
            elapsed, usual = value - EPOCH.date(), "yyyy-mm-dd"
        case time():
            elapsed, usual = datetime.combine(EPOCH, value, None) - EPOCH, "hh:mm:ss"
        case timedelta():
            elapsed, usual = value, "[h]:mm:ss"
        case _:
            raise TypeError(value)
    return number_cell(elapsed / timedelta(days=1), usual if code == "General" else code)


def _is_hidden(attributes: Attributes, size: str) -> bool:
    return is_on(attributes.get("hidden")) or float(attributes.get(size) or 1) < 0.5


@lru_cache(maxsize=LAST_COLUMN + 1)
def _column(letters: str) -> int:
    return sum((ord(c) - 64) * 26**n for n, c in enumerate(reversed(letters[:4].upper()))) - 1


def _area(cells: str) -> Area:
    """Of `B2:C7`, `B2`, `B:C` or `2:7`."""
    corners = re.findall(r"(?i)(?=\w)([a-z]*)(\d*)", cells.replace("$", ""))
    (left, top), (right, bottom) = corners[0], corners[-1]
    last_column = _column(right) if right else LAST_COLUMN
    last_row = min(int(bottom or LAST_ROW + 1) - 1, LAST_ROW)
    first_column = min(_column(left or "A"), LAST_COLUMN)
    return Area(int(top or 1) - 1, first_column, last_row, last_column)
