"""Results go to stdout and all else to stderr. No text from outside can drive the terminal."""

import io
import json
import logging
import os
import sys
import threading
import unicodedata
from itertools import islice
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from deskfleet.cli._stderr import replace_stderr
from deskfleet.errors import DeskfleetError

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value on stdout.")]


class _SafeLog(logging.Handler):
    """A library's message or a traceback may quote a page, a guest or a model."""

    def emit(self, record: logging.LogRecord) -> None:
        say(self.format(record))


def _log_fault(fault: Any) -> None:
    details = fault.exc_type, fault.exc_value, fault.exc_traceback
    logging.error("A fault in deskfleet", exc_info=details)


def prepare_streams() -> None:
    """No locale and no vanished reader can then raise an error in the middle of a run."""
    replace_stderr()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s", handlers=[_SafeLog()], force=True)
    logging.captureWarnings(True)
    threading.excepthook = sys.unraisablehook = _log_fault


def flush_output() -> None:
    """Python would do it on exit, too late for a failure to be explained."""
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for its second try
        raise


out = Console(highlight=False, markup=False, emoji=False)
err = Console(stderr=True, highlight=False, markup=False, emoji=False)

_UNBOUNDED = 10_000
_PIECES_AT_ONCE = 4096
_REORDERING = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def printable(text: str) -> str:
    """Control characters, and those that reorder text, are shown as their escapes."""
    return "".join(
        ascii(character)[1:-1]
        if character in _REORDERING
        or (character != "\n" and unicodedata.category(character) in ("Cc", "Cs"))
        else character
        for character in text
    )


def plain(text: object, style: str = "") -> Text:
    return Text("" if text is None else printable(str(text)), style)


def one_line(text: object, style: str = "") -> Text:
    """For outside text in a line of ours, where a line break could forge the next one."""
    return plain(None if text is None else str(text).replace("\n", " "), style)


def say(text: str | Text, style: str = "") -> None:
    err.print(plain(text, style) if isinstance(text, str) else text, soft_wrap=True)


def show(text: str | Text) -> None:
    out.print(plain(text) if isinstance(text, str) else text, soft_wrap=True)


def new_table(*columns: str) -> Table:
    return Table(*columns, box=None, pad_edge=False, header_style="bold")


def show_table(table: Table) -> None:
    """In a pipe nothing is wrapped or cut, so that each row can be searched."""
    if out.is_terminal:
        out.print(table)
        return
    for line in out.render_lines(table, out.options.update(width=_UNBOUNDED), pad=False):
        show("".join(segment.text for segment in line).rstrip())


def show_json(value: object) -> None:
    """In pieces, since a large batch's text would take more memory than its results do."""
    pieces = json.JSONEncoder(indent=2).iterencode(value)
    while text := "".join(islice(pieces, _PIECES_AT_ONCE)):
        print(text, end="")
    print()


def complain(error: DeskfleetError) -> None:
    say(Text.assemble(("Error: ", "bold red"), plain(error.cause)))
    if error.cure:
        say(error.cure)
