"""A task gets what a person sees in a workbook. LibreOffice writes the xls and ods files."""

import io
import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.formatting.rule import Rule
from openpyxl.styles import Font, PatternFill
from openpyxl.styles.differential import DifferentialStyle
from openpyxl.styles.numbers import NumberFormat
from openpyxl.utils.datetime import MAC_EPOCH

from deskfleet.workbook._cells import number_cell, text_cell
from tests.support.manifests import Manifests
from tests.support.workbooks import converted, new_book, outcome, parts_of, rows_of, saved, zipped

ACCOUNTING = '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)'
DAY, MOMENT = date(2027, 3, 4), datetime(2027, 3, 4, 15, 6, 7)
SHOWN = [
    (7, "000", "007"),
    (1.1, "0.00", "1.10"),
    (2.675, "0.00", "2.68"),
    (2.5, "0", "3"),
    (-1234.5, "#,##0.00", "-1,234.50"),
    (0.125, "0.0%", "12.5%"),
    (0.1 + 0.2, "General", "0.3"),
    (0, "General", "0"),
    (4006381333931, "General", "4006381333931"),
    (12, "@", "12"),
    (-1234.5, '"$"#,##0.00', "-$1,234.50"),
    (1234.5, "#,##0.00\\ [$€-407]", "1,234.50 €"),
    (-5, "#,##0.00;[Red]\\(#,##0.00\\)", "(5.00)"),
    (1234.5, ACCOUNTING, "$1,234.50"),
    (-1234.5, ACCOUNTING, "$(1,234.50)"),
    (0, ACCOUNTING, "$-"),
    (0, "0;-0;;@", ""),
    (1234567, '0.0,,"M"', "1.2M"),
    (0.5, "#.##", ".5"),
    (12345678, "000-00-0000", "012-34-5678"),
    (2025550143, "[<=9999999]###-####;(###) ###-####", "(202) 555-0143"),
    (5550143, "[<=9999999]###-####;(###) ###-####", "555-0143"),
    (12345678, "[>=10000000]##\\,##\\,##\\,##0;#,##0", "1,23,45,678"),
    (99999, "0.00E+00", "1.00E+05"),
    (0.00012, "##0.0E+0", "120.0E-6"),
    (1.75, "# ?/?", "1 3/4"),
    (0.5, "?/16", "8/16"),
    (3, 'General" kg"', "3 kg"),
    ("17", '"ID-"@', "ID-17"),
    (True, "General", "TRUE"),
    (" two\nlines ", "General", "two\nlines"),
    ("a  b", "General", "a  b"),
    (DAY, "dd\\.mm\\.yyyy;@", "04.03.2027"),
    (DAY, "d-mmm-yy", "4-Mar-27"),
    (DAY, "dddd, mmmm d, yyyy", "Thursday, March 4, 2027"),
    (DAY, "[$-407]d\\. mmmm yyyy", "4. März 2027"),
    (date(2027, 9, 1), "[$-4009]mmm yyyy", "Sep 2027"),
    (DAY, "yyyymmdd", "20270304"),
    (MOMENT, "m/d/yyyy h:mm", "3/4/2027 15:06"),
    (MOMENT, "yyyy-mm-dd\\Thh:mm:ss", "2027-03-04T15:06:07"),
    (time(0, 5), "h:mm AM/PM", "12:05 AM"),
    (time(12, 30), "hh:mm", "12:30"),
    (time(0, 1, 2, 340000), "mm:ss.00", "01:02.34"),
    (timedelta(hours=37, minutes=30), "[h]:mm", "37:30"),
]

HEAD = ["Ref", "Item", "Qty"]
TABLE = [HEAD, ["a1", "nut", 1], ["a2", "bolt", 2], ["a3", "pin", 4]]
ALL = "a1=1 a2=2 a3=4"
STRUCK, WHITE = Font(strike=True), Font(color="FFFFFF")
BLUE = PatternFill("solid", fgColor="0000FF")
PART_STRUCK = CellRichText(TextBlock(InlineFont(strike=True), "a2"), " b2")
RAISED = TextBlock(InlineFont(vertAlign="superscript"), "2")


def hide_rows(*rows):
    return lambda sheet: [setattr(sheet.row_dimensions[row], "hidden", True) for row in rows]


def hide_column(letter):
    return lambda sheet: setattr(sheet.column_dimensions[letter], "hidden", True)


def merge(*areas):
    return lambda sheet: [sheet.merge_cells(area) for area in areas]


def style(cell, **keys):
    return lambda sheet: [setattr(sheet[cell], key, value) for key, value in keys.items()]


def rule(cells="A2:C4", **keys):
    made = Rule("expression", formula=["$C$3=2"], dxf=DifferentialStyle(**keys))
    return lambda sheet: sheet.conditional_formatting.add(cells, made)


LAYOUTS = {
    "title": ([["Orders"], [], *TABLE], merge("A1:C1"), ALL),
    "hidden": (TABLE, hide_rows(2, 4), "2: this row is hidden or filtered out, as is one more"),
    "hidden_column": (TABLE, hide_column("C"), "1: qty: the column of C1 is hidden"),
    "hidden_helper": ([*TABLE, [None, 0]], hide_column("B"), ALL),
    "merged_down": (TABLE, merge("A2:A3"), "a1=1 a1=2 a3=4"),
    "merged_all": (TABLE, merge("A2:A3", "C2:C3"), "3: every cell that the task uses is merged"),
    "merged_across": (TABLE, merge("A3:C3"), "3: the cells A3:C3 are merged across columns"),
    "two_headers": (
        [["Ref", "Line"], [None, "Item", "Qty"], *TABLE[1:]],
        merge("A1:A2", "B1:C1"),
        ALL,
    ),
    "wide_heading": ([["Ref", "Qty"], ["a1", 1, 2]], merge("B1:C1"), "1: qty: the heading B1:C1"),
    "struck": (TABLE, style("C3", font=STRUCK), "3: qty: is struck out"),
    "struck_unused": (TABLE, style("B3", font=STRUCK), ALL),
    "struck_part": (TABLE, style("A3", value=PART_STRUCK), "3: ref: is struck out"),
    "struck_by_rule": (TABLE, rule(font=STRUCK), "2: ref: may be struck out by conditional"),
    "white": (TABLE, style("C3", font=WHITE), "3: qty: holds a value that its colour"),
    "white_on_blue": (TABLE, style("C3", font=WHITE, fill=BLUE), ALL),
    "no_format": (TABLE, style("C3", number_format=";;;"), "3: qty: holds a value that its"),
    "no_text": (TABLE, style("A3", number_format=";;;"), "3: ref: holds a value that its"),
    "error": (TABLE, style("C3", value="=NA()"), "3: qty: holds the error #N/A"),
    "error_unused": (TABLE, style("B3", value="=1/0"), ALL),
    "formulas": ([HEAD, ['="a"&1', '=""', "=1-1"], ['=""', '=""', '=""']], None, "a1=0$"),
    "total": ([*TABLE, [None, None, "=SUM(C2:C4)"]], None, "5: this is a total, not a row: C5"),
    "subtotal": (
        [*TABLE[:3], ["North", "all", "=SUBTOTAL(9,$C$2:$C$3)"], TABLE[3]],
        None,
        "4: this is a total",
    ),
    "addition": ([*TABLE, ["All", "three", "=C2+C3+C4"]], None, "5: this is a total"),
    "section": ([HEAD, ["North"], *TABLE[1:]], None, "2: this looks like a note or a title"),
    "side_note": ([[*HEAD, None, "Due Friday"], *TABLE[1:]], merge("E1:E3"), ALL),
    "red_by_rule": (TABLE, rule(font=Font(color="FF0000", bold=True)), ALL),
    "sums_of_rows": ([HEAD, ["a1", 1, "=SUM(B2:B3)"], ["a2", 2, "=SUM(A3:B3)"]], None, "a1=3 a2=2"),
    "power": (TABLE, style("C3", value=CellRichText("10", RAISED)), "3: qty: has a raised"),
    "unit": (TABLE, style("C3", value=CellRichText("5 m", RAISED)), "a1=1 a2=5 m2 a3=4"),
    "card": (TABLE, style("A3", value=4111111111111111), "3: ref: is a number of more than 15"),
    "sorted": ([TABLE[1], HEAD, TABLE[2]], None, "1: this looks like a row"),
    "note": ([*TABLE, [], ["Thanks"]], None, "6: this looks like a note"),
}


@pytest.fixture(scope="module")
def books(tmp_path_factory):
    """Each workbook by its name, as a library wrote it and as LibreOffice saves it."""
    shown = new_book(rows=[["ref", "qty"], *([f"r{n}", row[0]] for n, row in enumerate(SHOWN))])
    for n, (_, code, _) in enumerate(SHOWN, 2):
        shown["rows"].cell(n, 2).number_format = code
    layouts = new_book(**{name: lines for name, (lines, _, _) in LAYOUTS.items()})
    for name, (_, change, _) in LAYOUTS.items():
        change and change(layouts[name])
    hidden = new_book(notes=[["Read me"]], old=TABLE)
    hidden["old"].sheet_state = "hidden"
    by_rule = new_book(a=TABLE)
    rule("C3", numFmt=NumberFormat(170, '0" kg"'))(by_rule["a"])
    written = {"shown": saved(shown), "layouts": saved(layouts), "hidden": saved(hidden)}
    written["by_rule"] = saved(by_rule)
    shown.epoch = MAC_EPOCH
    written["from_1904"] = saved(shown)
    folder = tmp_path_factory.mktemp("books")
    return {"library": written} | {e: converted(folder, written, e) for e in ("xlsx", "xls", "ods")}


@pytest.mark.parametrize("name", ["shown", "from_1904"])
@pytest.mark.parametrize("kind", ["library", "xlsx", "xls", "ods"])
def test_a_cell_reads_as_it_is_shown(books, kind, name):
    """An ods file holds LibreOffice's own text for each cell, which confirms the expected one."""
    cells = [row.values["qty"] for row in rows_of(books[kind][name])]
    assert cells == [text for _, _, text in SHOWN]
    stored = {cell: getattr(cell, "value", None) for cell in cells}
    assert stored["2.68"] == Decimal("2.675")
    assert stored["12.5%"] == Decimal("0.125")
    assert stored["4-Mar-27"] == datetime(2027, 3, 4)
    assert stored["3/4/2027 15:06"] == MOMENT


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])
def test_a_layout_is_honoured_or_refused_by_line(books, kind, name):
    expected, found = LAYOUTS[name][2], outcome(books[kind]["layouts"], sheet=name)
    assert found == expected if "=" in expected[:-3] else re.match(expected, found), found


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])
def test_the_manifest_says_what_hidden_rows_and_sheets_mean(books, kind):
    assert outcome(books[kind]["layouts"], sheet="hidden", hidden_rows="skip") == "a2=2"
    assert outcome(books[kind]["layouts"], sheet="Hidden ", hidden_rows="include") == ALL
    assert outcome(books[kind]["hidden"]) == "only the hidden sheet `old` has the task's columns"
    assert outcome(books[kind]["hidden"], sheet="old") == ALL


@pytest.mark.parametrize("kind", ["library", "xlsx", "ods"])  # LibreOffice saves none in xls
def test_a_number_format_from_a_rule_is_refused(books, kind):
    assert outcome(books[kind]["by_rule"]).startswith("3: qty: may be shown in another")


def test_a_hidden_column_stays_out_of_the_lines_of_a_prompt(tmp_path):
    book = new_book(a=TABLE)
    hide_column("B")(book["a"])
    book.save(tmp_path / "r.xlsx")
    keys = {"id": "${ref}", "for_each": "{file: r.xlsx, group_by: ref}"}
    assert len(Manifests(tmp_path).tasks(**keys)) == 3
    told = Manifests(tmp_path).refusal(prompt="${rows}", **keys)
    assert "r.xlsx:2: Item: is in a hidden column" in told


def test_the_total_row_of_an_excel_table_is_refused():
    with xlsxwriter.Workbook(data := io.BytesIO()) as book:
        columns = [{"header": "Ref", "total_string": "Yhteensä"}]
        columns += [{"header": "Qty", "total_function": "sum", "total_value": 3}]
        table = {"data": [["a1", 1], ["a2", 2]], "columns": columns, "total_row": True}
        book.add_worksheet().add_table("A1:B4", table)
    assert outcome(data.getvalue()).startswith("4: this is a total")


def test_a_striking_rule_among_a_sheets_extensions_is_refused():
    rule = b"<x:cfRule><x:f>b!A1</x:f><x:dxf><font><strike/></font></x:dxf></x:cfRule>"
    rule = b"<x:conditionalFormatting>%s<x:sqref>C3</x:sqref></x:conditionalFormatting>" % rule
    end = b'<extLst><ext xmlns:x="x">%s</ext></extLst></worksheet>' % rule
    parts = parts_of(saved(new_book(a=TABLE)))
    data = zipped({name: xml.replace(b"</worksheet>", end) for name, xml in parts.items()})
    assert outcome(data).startswith("3: qty: may be struck out")


def test_the_sheet_is_the_one_with_the_columns_and_is_read_to_its_end():
    long = [HEAD, *([f"a{n}", "nut", 1] for n in range(300))]
    assert len(rows_of(saved(new_book(other=[["x"]] * 300, rows=long)))) == 300
    both = saved(new_book(one=TABLE, two=TABLE))
    assert outcome(both) == "the sheets `one` and `two` both have the task's columns"
    assert outcome(both, sheet="three") == "has no sheet `three`"


def test_headings_that_repeat_in_a_second_header_row_take_the_one_above():
    book = new_book(a=[["Ref", "Bill", None, "Ship"], [None, *["City", "Zip"] * 2], [*"abcde"]])
    merge("A1:A2", "B1:C1", "D1:E1")(book["a"])
    assert outcome(saved(book), ("ref", "bill_city", "ship_zip")) == "a=b=e"


def test_a_results_workbook_is_read_without_what_deskfleet_added():
    lines = [["Ref", "Qty", "deskfleet: status"], ["a1", 1, "verified"], [None, None, "failed"]]
    book = new_book(**{"deskfleet results": lines})
    hide_rows(2)(book["deskfleet results"])
    [row] = rows_of(saved(book), sheet="Orders")
    assert (row.cells, row.results) == ((("Ref", "a1"), ("Qty", "1")), {"status": "verified"})


def test_a_results_sheet_hides_no_other_sheet_and_no_row_that_is_still_to_do():
    lines = [["Ref", "Qty", "deskfleet: status"], ["b1", 1, "verified"], ["b2", 2, "failed"]]
    book = new_book(**{"deskfleet results": lines}, Orders=TABLE)
    assert outcome(saved(book), sheet="Orders") == ALL
    assert "both have the task's columns" in outcome(saved(book))
    book["deskfleet results"].sheet_state, book.active = "hidden", 1
    assert outcome(saved(book)) == ALL

    book = new_book(**{"deskfleet results": lines})
    hide_rows(3)(book["deskfleet results"])
    assert outcome(saved(book)) == "3: this row is hidden or filtered out"
    assert outcome(saved(book), hidden_rows="skip") == "b1=1"


@pytest.mark.parametrize(
    ("value", "code", "expected"),
    [
        (DAY, "mm-dd-yy", "a=2027-03-04"),
        (MOMENT, "m/d/yy h:mm", "a=2027-03-04 15:06"),
        (DAY, "[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy", "a=2027-03-04"),
        (-0.001, "0.00", "a=0.00"),
        ("=1+1", "General", "2: qty: is a formula with no saved result"),
        (DAY, "[$-411]ggge", "2: qty: holds 46450 in the format `[$-411]ggge`"),
        (DAY, "[$-107041E]d/m/yyyy", "2: qty: holds 46450 in the format"),
        (-3, "yyyy-mm-dd", "2: qty: holds"),
        (-1.5, "[h]:mm", "a=-36:00"),
        (1e12, "yyyy-mm-dd", "2: qty: holds"),
    ],
)
def test_a_cell_whose_text_the_file_does_not_give(value, code, expected):
    book = new_book(a=[["ref", "qty"], ["a", value]])
    book["a"]["B2"].number_format = code
    assert outcome(saved(book)).startswith(expected)


def test_text_is_unescaped_once_and_a_librarys_zero_is_no_result():
    with xlsxwriter.Workbook(data := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["ref", "qty"])
        sheet.write_row(1, 0, ["a_x000D_\r\nb\x01", "=1+1"])
    assert outcome(data.getvalue(), ["ref"]) == "a_x000D_\nb\x01"
    assert outcome(data.getvalue()) == "2: qty: is a formula with no saved result"


STRICT = [
    (rb"schemas.openxmlformats.org/spreadsheetml/2006", b"purl.oclc.org/ooxml/spreadsheetml"),
    (rb"schemas.openxmlformats.org/officeDocument/2006", b"purl.oclc.org/ooxml/officeDocument"),
]
EXPORTS = {
    "strict": STRICT,
    "empty_style": [(rb"<c r=", b'<c s="" r=')],
    "unknown_style": [(rb"<c r=", b'<c s="99" r=')],
    "no_styles": [(rb"(?s)<numFmts.*</cellStyles>", b"")],
    "no_dimension": [(rb"<dimension[^>]*>", b"")],
    "small_dimension": [(rb"A1:C4", b"A1")],
    "huge_dimension": [(rb"A1:C4", b"A1:XFD1048576")],
    "no_places": [(rb'<(c|row) r="\w+"', rb"<\1")],
    "inline": [(rb'(r="A2") t="\w+">.*?</c>', rb'\1 t="inlineStr"><is><t>a1</t></is></c>')],
    "prefixes": [
        (rb"<(/?)(sheetData|row|c|v)\b", rb"<\1x:\2"),
        (b"<x:sheetData", b'<x:sheetData xmlns:x="x"'),
    ],
    "macros": [
        (
            rb"openxmlformats-officedocument.spreadsheetml.sheet.main",
            b"ms-excel.sheet.macroEnabled.main",
        )
    ],
}


@pytest.mark.parametrize("name", EXPORTS)
def test_workbooks_open_as_other_programs_export_them(name):
    parts = parts_of(saved(new_book(a=TABLE)))
    for old, new in EXPORTS[name]:
        assert any(re.search(old, xml) for xml in parts.values())
        parts = {part: re.sub(old, new, xml) for part, xml in parts.items()}
    assert outcome(zipped(parts)) == ALL


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"\xef\xbb\xbf\n<html><table><tr><td>caf\xe9", "is a web page or an XML document"),
        ('<?xml version="1.0"?><Workbook>'.encode("utf-16"), "is a web page or an XML document"),
        (b"%PDF-1.7\n\xe2", "is a PDF"),
        (b"\t\x08\x08\0\0\0\x10\0", "is an xls file of a kind before"),
        (b"PK\x03\x04 cut short", "cannot be read as a workbook"),
        (b"\xd0\xcf\x11\xe0", "cannot be read as a workbook"),
        (
            b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"),
            "is protected by a password",
        ),
        (zipped({"Index/Document.iwa": ""}), "is a Numbers document"),
        (zipped({"xl/workbook.bin": ""}), "is a binary workbook"),
        (zipped({"rows.csv": ""}), "is a zip archive with no worksheet"),
        (zipped({"content.xml": "<text/>"}), "is a document with no sheet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_workbook_is_named(data, expected):
    assert outcome(data).startswith(expected)


PIECES = [
    *'0#?.,%/@;"\\_*-1 ymdhse',
    "E+",
    "[h]",
    "[<1]",
    "[>.]",
    "[$-407]",
    "[$-",
    "AM/PM",
    "General",
]


@given(st.floats(), st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_no_format_crashes_or_silently_loses_a_value(number, code):
    assert number_cell(number, code) or number == 0
    assert text_cell("a", code)


@given(st.decimals(-(10**12), 10**12, places=2))
def test_an_amount_is_written_as_python_writes_it(amount):
    assert number_cell(float(amount), "#,##0.00")[0] == f"{amount + 0:,.2f}"
