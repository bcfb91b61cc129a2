"""Workbooks for tests: written by a library, saved again by LibreOffice, or edited as XML."""

import io
import subprocess
import zipfile

import openpyxl

from deskfleet.manifest.parse.errors import ManifestError
from deskfleet.manifest.parse.row_source import RowFile, RowOptions
from deskfleet.manifest.rows import read_row_file


def new_book(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, lines in sheets.items():
        sheet = book.create_sheet(name)
        for line in lines:
            sheet.append(line)
    return book


def saved(book):
    book.save(data := io.BytesIO())
    return data.getvalue()


def converted(folder, books, ending):
    """These xlsx files, by name, as LibreOffice saves them."""
    for name, data in books.items():
        (folder / f"{name}.xlsx").write_bytes(data)
    command = ["soffice", f"-env:UserInstallation={folder.as_uri()}/profile", "--headless"]
    command += ["--convert-to", ending, "--outdir", "out", *(f"{name}.xlsx" for name in books)]
    environment = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": folder, "LC_ALL": "C.UTF-8"}
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    return {name: (folder / "out" / f"{name}.{ending}").read_bytes() for name in books}


def zipped(parts):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as out:
        for name, content in parts.items():
            out.writestr(name, content)
    return data.getvalue()


def parts_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rows_of(data, columns=("ref", "qty"), **options):
    return read_row_file(RowFile("f", data), set(columns), RowOptions(**options))


def outcome(data, columns=("ref", "qty"), **options):
    """The rows as `a=1 b=2`, or the refusal as `line: column: cause`."""
    try:
        rows = rows_of(data, columns, **options)
    except ManifestError as error:
        assert error.cure
        return ": ".join(
            str(part) for part in (error.location.line, error.key, error.cause) if part
        )
    return " ".join("=".join(row.values[column] for column in columns) for row in rows)
