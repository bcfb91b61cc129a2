"""Oversized row files are refused for their own cause, under caps on CPU time and memory."""

import json
import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor

import pytest

from deskfleet.manifest import RowFile
from deskfleet.manifest.parse.errors import ManifestError
from deskfleet.manifest.rows import read_row_file
from deskfleet.workbook import _process, read_workbook
from tests.support.workbooks import new_book, outcome, parts_of, saved, zipped

MIB = 1024**2
MEMORY, CPU_SECONDS = 768 * MIB, 20
CELL = "<c><v>1</v></c>"
ODS_CELL = "<table:table-cell {}><text:p>{}</text:p></table:table-cell>"
HEADER = "".join(f'<c t="inlineStr"><is><t>{name}</t></is></c>' for name in ("ref", "qty"))


def xlsx(rows, after="", before="", **more):
    sheet = (
        f"{before}<worksheet><sheetData><row>{HEADER}</row>{rows}</sheetData>{after}</worksheet>"
    )
    parts = parts_of(saved(new_book(a=[["ref"]]))) | {"xl/worksheets/sheet1.xml": sheet}
    return zipped(parts | {f"xl/{name}.xml": xml for name, xml in more.items()})


def ods(rows=1, columns=1, text="x", attributes=""):
    cell = ODS_CELL.format(f'{attributes} table:number-columns-repeated="{columns}"', text)
    row = f'<table:table-row table:number-rows-repeated="{rows}">{cell}</table:table-row>'
    table = f'<table:table table:name="a">{row}</table:table>'
    return zipped({"content.xml": f"<office:spreadsheet>{table}</office:spreadsheet>"})


def shared(size, uses):
    strings = f"<sst><si><t>{'x' * size}</t></si></sst>"
    return xlsx('<row><c t="s"><v>0</v></c></row>' * uses, sharedStrings=strings)


FILES = {
    "nine million rows": (lambda: xlsx("<row><c/></row>" * 9_000_000), "more than 1,048,576 rows"),
    "filled rows": (lambda: xlsx(f"<row>{CELL}</row>" * 250_000), "more than 200,000 rows"),
    "zip bomb": (lambda: xlsx("", bomb=bytes(257 * MIB)), "unpacks to more than 256 MiB"),
    "last cell": (
        lambda: xlsx('<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>'),
        "reaches to XFD1048576",
    ),
    "cell outside its row": (
        lambda: xlsx('<row r="2"><c r="ZZ100000"><v>1</v></c></row>'),
        "needs more than 768 MiB",
    ),
    "long shared string": (lambda: shared(32_000, 5_000), "more than 128 MiB of text"),
    "huge shared string": (lambda: shared(20 * MIB, 10_000), "needs more than 768 MiB"),
    "entities": (lambda: xlsx("", before='<!DOCTYPE a [<!ENTITY b "c">]>'), "a document type"),
    "overlapping merges": (
        lambda: xlsx(f"<row>{CELL * 2}</row>" * 5000, '<mergeCell ref="A2:A9999"/>' * 5000),
        "too many merged",
    ),
    "repeated rows": (lambda: ods(rows=10**12), "more than 200,000 rows"),
    "repeated cells": (lambda: ods(columns=10**12), "too many cells"),
    "repeated both": (lambda: ods(rows=10**5, columns=16_000), "too many cells"),
    "repeated spaces": (lambda: ods(text='x<text:s text:c="9999999999"/>'), "MiB of text"),
    "columns": (
        lambda: xlsx("", '<col min="1" max="16384" hidden="1"/>' * 10**6),
        "more than once",
    ),
    "many tags": (lambda: xlsx("<a/>" * 30_000_001), "too many rows or cells"),
    "bytes": (lambda: b"ref,qty\n".ljust(64 * MIB + 1), "is larger than 64 MiB"),
    "csv lines": (lambda: b"ref,qty" + b"\n" * (60 * MIB), "more than 2,000,000 lines"),
    "csv rows": (lambda: csv(rows=300_000, columns=40), "more than 200,000 rows"),
    "csv cells": (lambda: csv(rows=20_000, columns=1_000), "more than 10,000,000 cells"),
    "csv row": (lambda: b"ref,qty\n" + b"ab," * 20_000_000, "2: this row is longer than"),
    "csv row of lines": (
        lambda: b"ref,qty\n" + b'"\n",ab,ab,' * 1_900_000,
        "2: this row is longer",
    ),
    "csv header": (lambda: b"ab," * 20_000_000, "1: this row is longer than"),
    "csv cell": (lambda: b"ref,qty\na," + b"1" * 200_000, "a cell is too long"),
    "json rows": (lambda: b'{"ref":1,"qty":1}\n' * 3_000_000, "more than 200,000 rows"),
    "json values": (lambda: order(fields=1000, lines=500) * 12, "more than 5,000,000 values"),
}


def csv(rows, columns):
    header = ",".join(["ref", "qty", *(f"c{n}" for n in range(columns - 2))])
    return (header + ("\n" + ",".join(["12"] * columns)) * rows).encode()


def order(fields, lines):
    own = {f"c{n}": 1 for n in range(fields)}
    return json.dumps({"ref": 1, **own, "lines": [{"qty": 1}] * lines}).encode()


def capped_outcome(name):
    """Runs in a process of its own. A workbook's reader inherits the caps."""
    data = FILES[name][0]()
    _process.MAX_MEMORY_BYTES = MEMORY
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS + 1))
    return outcome(data, nested=True)


def under_caps(name):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.support.workbooks"])
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(capped_outcome, name).result()


@pytest.mark.parametrize("name", FILES)
def test_an_oversized_file_is_refused_under_caps(name):
    assert FILES[name][1] in under_caps(name)


def test_an_upload_may_have_a_lower_limit():
    with pytest.raises(ManifestError, match="has more than 10 rows"):
        read_row_file(RowFile("f", csv(rows=11, columns=2), max_rows=10))


def test_cells_that_a_workbook_repeats_share_their_memory():
    number = 'office:value-type="float" office:value="1"'
    book = read_workbook(ods(rows=2, attributes=number, text="1"), None, first_rows=2)
    (_, [first]), (_, [second]) = book.sheets[0].rows
    assert first is second


def test_a_reader_that_runs_too_long_is_stopped(monkeypatch):
    monkeypatch.setattr(_process, "MAX_CPU_SECONDS", 1)
    assert outcome(xlsx("", after="<a/>" * 10_000_000)).startswith("takes more than 1 seconds")


def test_a_crash_of_the_reader_is_a_refusal(monkeypatch):
    crash = "import os, signal; os.kill(os.getpid(), signal.SIGKILL)"
    monkeypatch.setattr(_process, "_READER", (sys.executable, "-c", crash))
    assert outcome(xlsx("")).startswith("is damaged")
