"""Reads ods files. They save each cell's text as it was shown, so nothing is formatted here.

No library gives that text with the layout, short of building the whole document in memory.
"""

import re
from collections.abc import Iterator
from datetime import datetime
from zipfile import ZipFile

from deskfleet.workbook._cells import clean, number_cell
from deskfleet.workbook._marks import Run, font_mark, is_total, runs_mark
from deskfleet.workbook._sheet import (
    LAST_COLUMN,
    MAX_CHARACTERS,
    SAVE_AGAIN,
    Area,
    Cell,
    Mark,
    Request,
    SheetBuilder,
    Style,
    Workbook,
    WorkbookError,
)
from deskfleet.workbook._xml import Attributes, Stop, stream

_CELLS = ("table:table-cell", "table:covered-table-cell")
_BREAKS = {"text:line-break": "\n", "text:tab": "\t"}
_ERROR = re.compile(r"#[A-Z/0]+[!?]|#N/A|Err:\d+")
_PLAIN = Style()


def read_ods(archive: ZipFile, request: Request) -> Workbook:
    parts = archive.namelist()
    if "META-INF/manifest.xml" in parts and b"encryption-data" in archive.read(
        "META-INF/manifest.xml"
    ):
        raise WorkbookError("is protected by a password", "Save it with none.")
    content, styles = archive.read("content.xml"), _Styles()
    for xml in (archive.read("styles.xml") if "styles.xml" in parts else b"<none/>", content):
        stream(xml, styles.start)
    tables: list[Attributes] = []
    for tag in re.findall(rb"<table:table\s(?:[^>\"]|\"[^\"]*\")*>", content):
        stream(tag.rstrip(b"/>") + b"/>", lambda _, attributes: tables.append(attributes))
    names = {
        table.get("table:name", ""): styles.is_displayed(table.get("table:style-name", ""))
        for table in tables
        if "table:name" in table and not table["table:name"].startswith("'file:")
    }
    if not names or b"<office:spreadsheet" not in content:
        raise WorkbookError("is a document with no sheet in it", SAVE_AGAIN)
    chosen, first_rows = request.choose(names)
    builders = {name: SheetBuilder(name, first_rows) for name in chosen}
    reader = _Reader(builders, styles)
    stream(content, reader.start, reader.end, reader.text)
    return Workbook(names, [builder.sheet for builder in builders.values()])


class _Styles:
    """The named styles, each with the properties that it inherits."""

    def __init__(self) -> None:
        self._properties: dict[str, Attributes] = {}
        self._current: Attributes = {}
        self._marks: dict[str, Mark | None] = {}
        self._rules: dict[str, list[str]] = {}
        self._name = ""

    def start(self, name: str, attributes: Attributes) -> None:
        if name == "office:body":
            raise Stop
        if "style:name" in attributes or name == "style:default-style":
            self._name = attributes.get("style:name", "") if name == "style:style" else ""
            self._current = dict(attributes)
            if self._name:
                self._properties[self._name] = self._current
        elif name == "style:map":
            self._rules.setdefault(self._name, []).append(attributes["style:apply-style-name"])
        elif name.endswith("-properties"):
            self._current.update(attributes)

    def is_displayed(self, name: str) -> bool:
        return self._get(name, "table:display") != "false"

    def rule_marks(self, name: str) -> Iterator[Mark]:
        """What a style's conditional formats do. A cell's saved text is without them."""
        for rule in self._rules.get(name, ()):
            if self.mark(rule) == "struck":
                yield "struck_by_rule"
            elif self._get(rule, "style:data-style-name") not in ("", "n0"):  # N0 is General
                yield "formatted_by_rule"

    def mark(self, name: str) -> Mark | None:
        if name not in self._marks:
            paper = self._get(name, "fo:background-color").replace("transparent", "") or "#ffffff"
            is_automatic = self._get(name, "style:use-window-font-color") == "true"
            lines = {self._get(name, f"style:text-line-through-{key}") for key in ("style", "type")}
            position = self._get(name, "style:text-position")
            self._marks[name] = font_mark(
                is_struck=bool(lines - {""}) and "none" not in lines,
                is_invisible=self._get(name, "fo:color") == paper and not is_automatic,
                is_raised=position.partition("%")[0] not in ("", "0"),
            )
        return self._marks[name]

    def _get(self, name: str, key: str) -> str:
        for _ in range(20):  # parents may form a cycle
            properties = self._properties.get(name, {})
            if key in properties:
                return properties[key].lower()
            name = properties.get("style:parent-style-name", "")
        return ""


class _Reader:
    """Fills the chosen sheets. Empty rows and cells are counted, however often they repeat."""

    def __init__(self, builders: dict[str, SheetBuilder], styles: _Styles) -> None:
        self._builders, self._styles = builders, styles
        self._builder: SheetBuilder | None = None
        self._row = self._column = self._skipped_depth = self._spaces = 0
        self._column_styles: list[str] = []
        self._row_attributes: Attributes = {}
        self._cell_attributes: Attributes = {}
        self._cells: list[Cell] = []
        self._cell_styles: list[Style] = []
        self._runs: list[Run] = []
        self._span_mark: Mark | None = None
        self._in_paragraph = False

    def start(self, name: str, attributes: Attributes) -> None:
        if self._skipped_depth or name.startswith(("office:annotation", "draw:")):
            self._skipped_depth += 1
        elif name == "table:table":
            self._builder = self._builders.get(attributes.get("table:name", ""))
            self._row, self._column_styles = 0, []
        elif self._builder is None:
            return
        elif name in _CELLS:
            self._cell_attributes, self._runs = attributes, []
        elif name == "text:p":
            self._runs.append(("\n", None))
            self._in_paragraph = True
        elif name == "table:table-row":
            self._row_attributes = attributes
            self._column, self._cells, self._cell_styles = 0, [], []
        elif name == "table:table-column":
            self._add_columns(self._builder, attributes)
        elif name == "text:span":
            self._span_mark = self._styles.mark(attributes.get("text:style-name", ""))
        elif name == "text:s":
            count = _count(attributes, "text:c")
            self._spaces += count
            if self._spaces > MAX_CHARACTERS:
                raise self._builder.too_much_text()
            self._runs.append((" " * count, None))
        elif name in _BREAKS:
            self._runs.append((_BREAKS[name], None))

    def text(self, text: str) -> None:
        if self._in_paragraph and not self._skipped_depth:
            self._runs.append((text, self._span_mark))

    def end(self, name: str) -> None:
        if self._skipped_depth:
            self._skipped_depth -= 1
        elif self._builder is None:
            return
        elif name == "text:p":
            self._in_paragraph = False
        elif name == "text:span":
            self._span_mark = None
        elif name in _CELLS:
            self._end_cell(self._builder, self._cell_attributes)
        elif name == "table:table-row":
            self._end_row(self._builder)

    def _add_columns(self, builder: SheetBuilder, attributes: Attributes) -> None:
        first = len(self._column_styles)
        count = min(_count(attributes, "table:number-columns-repeated"), LAST_COLUMN + 1 - first)
        self._column_styles += [attributes.get("table:default-cell-style-name", "")] * count
        if attributes.get("table:visibility", "visible") != "visible":
            builder.hide_columns(first, first + count - 1)

    def _end_cell(self, builder: SheetBuilder, attributes: Attributes) -> None:
        row, column, sheet = self._row, self._column, builder.sheet
        count = _count(attributes, "table:number-columns-repeated")
        self._column += count
        height = _count(attributes, "table:number-rows-spanned")
        width = _count(attributes, "table:number-columns-spanned")
        if (height > 1 or width > 1) and column <= LAST_COLUMN:
            sheet.merged.append(Area(row, column, row + height - 1, column + width - 1))
        cell = _cell(attributes, [text for text, _ in self._runs])
        if not cell or not builder.admit(len(sheet.rows) + 1, row, self._column):
            return
        self._cell_styles += [_PLAIN] * (column - len(self._cells))
        self._cells += [""] * (column - len(self._cells)) + [cell] * count
        if is_total(attributes.get("table:formula", "").partition("=")[2], column):
            builder.mark("total", row, column)
        of_runs = runs_mark(self._runs)
        own = attributes.get("table:style-name")
        own = own or self._row_attributes.get("table:default-cell-style-name")
        for n in range(column, self._column):
            name = own or (self._column_styles[n] if n < len(self._column_styles) else "")
            mark = self._styles.mark(name)
            self._cell_styles.append(Style(mark=of_runs or (None if mark == "raised" else mark)))
            for by_rule in self._styles.rule_marks(name):
                builder.mark(by_rule, row, n)

    def _end_row(self, builder: SheetBuilder) -> None:
        first, sheet = self._row, builder.sheet
        self._row += _count(self._row_attributes, "table:number-rows-repeated")
        if self._cells:
            builder.check_size(len(sheet.rows) + self._row - first, self._row - 1, len(self._cells))
        for row in range(first, self._row) if self._cells else ():
            if not builder.admit(len(sheet.rows) + 1, row, len(self._cells)):
                break
            builder.add(row, self._cells, self._cell_styles)
            if self._row_attributes.get("table:visibility", "visible") != "visible":
                sheet.hidden_rows.append(row)
        if not sheet.is_whole:
            self._builder = None


def _count(attributes: Attributes, key: str) -> int:
    return max(int(attributes[key]), 1) if key in attributes else 1


def _cell(attributes: Attributes, texts: list[str]) -> Cell:
    text, kind = clean("".join(texts)), attributes.get("office:value-type")
    has_formula = "table:formula" in attributes
    if attributes.get("calcext:value-type") == "error" or (has_formula and _ERROR.fullmatch(text)):
        return text, "error", "", ""
    if has_formula and not kind and not texts:
        return "", "no_result", "", ""
    if kind in ("float", "percentage", "currency") and "office:value" in attributes:
        plain = number_cell(float(attributes["office:value"]), "General")
        if plain[1] != "number":
            return plain
        if text:
            return text, "number", plain[0], ""
        if texts:
            return "" if plain[0] == "0" else (plain[0], "invisible", "", "")
        return plain
    if kind == "date" and (stored := attributes.get("office:date-value")):
        moment = datetime.fromisoformat(stored).replace(tzinfo=None).isoformat()
        return (
            (text or stored, "date", moment, "")
            if text or not texts
            else (stored, "invisible", "", "")
        )
    if kind == "boolean":
        return text or attributes.get("office:boolean-value", "").upper()
    stored = clean(attributes.get("office:string-value") or attributes.get("office:time-value", ""))
    return text or ((stored, "invisible", "", "") if stored and texts else stored)
