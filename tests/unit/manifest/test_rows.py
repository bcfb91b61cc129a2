"""Row files as people save them."""

import csv
import io
import json

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfleet.errors import InputError
from tests.support.manifests import Manifests

HEADER = ["Reference", "Customer Name"]
ROWS = [["007", 'Müller, "Jr"; €'], ["1.10", "two\nlines"]]
OBJECTS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def table(lines, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(lines)
    return text.getvalue()


def workbook(*sheets):
    book = openpyxl.Workbook()
    for lines in sheets:
        sheet = book.create_sheet()
        for line in lines:
            sheet.append(line)
    book.save(data := io.BytesIO())
    return data.getvalue()


CLEAN = table([HEADER, *ROWS])
SAVED = {
    "clean.csv": CLEAN,
    "mark.csv": CLEAN.encode("utf-8-sig"),
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "cr.csv": CLEAN.replace("\n", "\r"),
    "formulas.csv": CLEAN.replace("007", '="007"').replace("1.10", '"=""1.10"""'),
    "unicode.txt": table([HEADER, *ROWS], "\t").encode("utf-16"),
    "tabs.tsv": table([HEADER, *ROWS], "\t"),
    "semicolons.csv": "sep=;\n" + table([HEADER, *ROWS], ";"),
    "title.csv": "Shipments, week 3, north\n\n" + table([HEADER, *ROWS], ";"),
    "gaps.csv": table([[], HEADER, ["", ""], ROWS[0], [], ROWS[1], [" "]]),
    "names.csv": table([[" REFERENCE ", "customer-name", ""], *ROWS]),
    "list.json": json.dumps(OBJECTS, indent=2).replace('"1.10"', "1.10"),
    "lines.jsonl": "\n\n".join(map(json.dumps, OBJECTS)),
    "book.xlsx": workbook([["Read me"]], [["Shipments"], [], HEADER, ROWS[0], [], ROWS[1]]),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    manifests = Manifests(tmp_path_factory.mktemp("rows"))

    def read(content, name="rows.csv"):
        content = content.encode() if isinstance(content, str) else content
        (manifests.folder / name).write_bytes(content)
        tasks = manifests.tasks(id="${reference}", prompt="=${customer_name}", for_each=name)
        return [[task.id, task.prompt[1:]] for task in tasks]

    return read


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_rows(read, name):
    assert read(SAVED[name], name) == ROWS


@given(st.lists(st.text('a,;\t|"\n é', max_size=8), min_size=1), st.sampled_from(",;\t|"))
def test_no_cell_misleads_the_choice_of_delimiter(read, cells, delimiter):
    rows = [[str(number), cell.strip()] for number, cell in enumerate(cells)]
    assert read(table([HEADER, *rows], delimiter)) == rows


def test_the_text_of_an_error_can_be_entered(read):
    assert read('Reference,Customer Name,Unused\n1,="#N/A",#N/A\n') == [["1", "#N/A"]]


def test_one_column_needs_no_delimiter(tmp_path):
    (tmp_path / "r.csv").write_text("Orders, north\nOrder\n1\n2\n")
    assert [task.id for task in Manifests(tmp_path).tasks(id="${order}", for_each="r.csv")] == [
        "1",
        "2",
    ]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", "has no rows"),
        (table([HEADER]), "has no rows"),
        ("Title\nReference,Custmer Name\n1,a\n", r"of .*csv:2.\n  Did you mean `Custmer Name`"),
        ("Reference,Customer Name,reference\n1,a,2\n", "csv:1: duplicate column"),
        (CLEAN + "3,Smith, Jones\n", "csv:5: .* has 2 cells, but this row has 3"),
        (CLEAN + "Printed on Monday\n", "csv:5: .* but this row has 1"),
        (CLEAN + '3,"open\n4,b\n', "csv:5: a quote"),
        (table([[*HEADER, "refusals", "vm_seconds"], ["'007", "a", 0, 1]]), "run results.xlsx"),
        (CLEAN + CLEAN, "csv:5: the header is repeated"),
        (CLEAN + "Total,\n", "csv:5: this looks like a total"),
        (CLEAN + ",nobody\n", r"`reference` is empty \(the row at .*csv:5"),
        (CLEAN + "3,#N/A\n4,#REF!\n", "(?s)csv:5: customer_name: holds the error #N/A.*csv:6"),
        ('[{"reference": 1},\n{"customer name": 2}]', "(?s)csv:1: customer_name.*csv:2: reference"),
        (json.dumps(OBJECTS[0]) + '\n{"reference": 2}', "csv:2: customer_name: is missing"),
        ('{"reference": 1, "reference": 2}', "duplicate column"),
        ('[{"reference": 1, "customer name": {}}]', "is a list or a map"),
        ('[{"reference": 1, "customer name": "\\ud800"}]', "no character"),
        ('[\n{"reference": 1,,}]', "csv:2: this is not valid JSON"),
        (json.dumps(OBJECTS)[:-1], "not closed"),
        (json.dumps({"rows": OBJECTS}), "csv:1: .* under `rows`.\n  Give the list itself"),
        (json.dumps({"count": 0, "data": []}, indent=2), "under `data`"),
        (json.dumps({"reference": 1, "lines": OBJECTS}), "is not a column"),
        ('{"a": ' + "[" * 200_000, "nested too deeply"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_doubtful_file_is_refused_with_its_cause(read, content, expected):
    with pytest.raises(InputError, match=expected):
        read(content)


def test_a_missing_column_is_told_once_at_its_first_use(tmp_path):
    told = Manifests(tmp_path).refusal(rows=[{"n": 1}], id="${a}", prompt="${a} ${b}", lock="${b}")
    assert [line.split(" is not a column")[0] for line in told.splitlines()[::2]] == [
        "m.yaml:3: tasks[0].id: `${a}`",
        "m.yaml:4: tasks[0].prompt: `${b}`",
    ]


KEYED = '[{name: w, match: {element: Save}, key: {number: "${v}"}}]'


@pytest.mark.parametrize("value", ["1.23457E+11", "1,23457E+11", "1E+11", "1.2345e+21"])
@pytest.mark.parametrize("use", [{"id": "order-${v}"}, {"id": "${n}", "writes": KEYED}])
def test_a_shortened_number_identifies_nothing(tmp_path, value, use):
    (tmp_path / "r.csv").write_text(table([["n", "v"], ["1", "7"], ["2", value]]))
    told = Manifests(tmp_path).refusal(for_each="r.csv", **use)
    assert f"`v` is {value}, a number that a spreadsheet has shortened" in told
    assert "the row at r.csv:3" in told
    assert "formatted as text" in told


def test_a_reference_that_only_resembles_a_shortened_number_is_kept(tmp_path):
    values = ["12E45", "1E5", "1.2E10", "12E+45", "1E-11", "A1.2E+11", "123456789012"]
    tasks = Manifests(tmp_path).tasks([{"v": v} for v in values], id="${v}", writes=KEYED)
    assert [task.id for task in tasks] == values
    assert [task.writes[0].key["number"] for task in tasks] == values


def test_a_shortened_number_may_stand_anywhere_else(read):
    assert read(table([HEADER, ["a", "1.23457E+11"]])) == [["a", "1.23457E+11"]]
