"""`validate`, the whole command, on ten times the rows: the time for each row must not grow."""

import csv
import json
from statistics import median

import openpyxl

from tests.benchmarks._home import Home
from tests.benchmarks._measure import Measure, Series, Target

_GROWTH = Target(1.5, relative=True)
_HEADER = ("Reference", "Customer")
_MANIFEST = """
version: 1
tasks:
  - id: ship-${reference}
    for_each: ROWS
    model: {provider: anthropic, name: claude-sonnet-5-6}
    egress: {allow: [erp.example]}
    start_url: https://erp.example/shipments/new
    prompt: Enter shipment ${reference} for ${customer}.
    verify:
      - http: {url: "https://erp.example/api/${reference}", json: {customer: "${customer}"}}
"""


def measures(folder, quick):
    """The command's start, measured on one row, is taken off: it would flatter the larger file."""
    few = 2_000 if quick else 10_000
    home = Home(folder / "home")
    for ending, write in (("csv", _csv), ("jsonl", _lines), ("xlsx", _workbook)):
        spent = {}
        for count in (1, few, 10 * few):
            rows = [(f"{number:07}", f"Customer {number}") for number in range(count)]
            write(folder / f"rows.{ending}", rows)
            (folder / "rows.yaml").write_text(_MANIFEST.replace("ROWS", f"rows.{ending}"))
            samples = range(3 if count <= few else 1)  # the very first also compiles bytecode
            spent[count] = [home.run("validate", folder / "rows.yaml").cpu for _ in samples]
        start = median(spent[1])
        small, large = ([(cpu - start) / n * 1000 for cpu in spent[n]] for n in (few, 10 * few))
        name = f"validate, {10 * few:,} {ending} rows: CPU for each"
        yield Measure(name, "ms", Series(large), Series(small, f"{few:,} rows"), _GROWTH)


def _csv(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([_HEADER, *rows])


def _lines(path, rows):
    path.write_text("\n".join(json.dumps(dict(zip(_HEADER, row, strict=True))) for row in rows))


def _workbook(path, rows):
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in (_HEADER, *rows):
        sheet.append(row)
    book.save(path)
