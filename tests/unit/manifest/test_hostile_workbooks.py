"""Oversized workbooks are refused for their own cause, under caps on CPU time and memory."""

import sys

import pytest

from deskfleet.workbook import _process
from tests.support.workbooks import new_book, outcome, parts_of, saved, zipped

MIB = 1024**2
CELL = "<c><v>1</v></c>"
ODS_CELL = "<table:table-cell {}><text:p>{}</text:p></table:table-cell>"
HEADER = "".join(f'<c t="inlineStr"><is><t>{name}</t></is></c>' for name in ("ref", "qty"))


def xlsx(rows, after="", before="", **more):
    sheet = (
        f"{before}<worksheet><sheetData><row>{HEADER}</row>{rows}</sheetData>{after}</worksheet>"
    )
    parts = parts_of(saved(new_book(a=[["ref"]]))) | {"xl/worksheets/sheet1.xml": sheet}
    return zipped(parts | {f"xl/{name}.xml": xml for name, xml in more.items()})


def ods(rows=1, columns=1, text="x"):
    cell = ODS_CELL.format(f'table:number-columns-repeated="{columns}"', text)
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
}


@pytest.mark.parametrize("name", FILES)
def test_an_oversized_workbook_is_refused_under_caps(name, monkeypatch):
    monkeypatch.setattr(_process, "MAX_CPU_SECONDS", 15)
    monkeypatch.setattr(_process, "MAX_MEMORY_BYTES", 768 * MIB)
    make, expected = FILES[name]
    data = make()
    assert expected in outcome(data)


def test_a_reader_that_runs_too_long_is_stopped(monkeypatch):
    monkeypatch.setattr(_process, "MAX_CPU_SECONDS", 1)
    assert outcome(xlsx("", after="<a/>" * 10_000_000)).startswith("takes more than 1 seconds")


def test_a_crash_of_the_reader_is_a_refusal(monkeypatch):
    crash = "import os, signal; os.kill(os.getpid(), signal.SIGKILL)"
    monkeypatch.setattr(_process, "_READER", (sys.executable, "-c", crash))
    assert outcome(xlsx("")).startswith("is damaged")
