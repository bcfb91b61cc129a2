"""Reads xlsx, xls and ods workbooks as a person sees them: each cell's text, and the layout.

A workbook is untrusted, so it is read in a child process with limits on memory and processor time.
That process starts quickly because this package imports nothing else of deskfleet.
"""

from deskfleet.workbook._cells import clean
from deskfleet.workbook._format_search import formats_showing, shown_in
from deskfleet.workbook._process import read_workbook
from deskfleet.workbook._sheet import (
    SAVE_AGAIN,
    Area,
    Cell,
    Mark,
    Sheet,
    Workbook,
    WorkbookError,
    cell_name,
)

__all__ = [
    "SAVE_AGAIN",
    "Area",
    "Cell",
    "Mark",
    "Sheet",
    "Workbook",
    "WorkbookError",
    "cell_name",
    "clean",
    "formats_showing",
    "read_workbook",
    "shown_in",
]
