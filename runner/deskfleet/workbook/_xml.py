"""Streams the XML of a workbook's part to callbacks."""

from collections.abc import Callable
from xml.parsers import expat

from deskfleet.workbook._sheet import WorkbookError

_MAX_TAGS = 30_000_000

Attributes = dict[str, str]


class Stop(Exception):
    """Raised by a callback that has read enough."""


def stream(
    xml: bytes,
    start: Callable[[str, Attributes], None],
    end: Callable[[str], None] | None = None,
    text: Callable[[str], None] | None = None,
) -> None:
    """Names keep their prefixes. A document type is refused, and with it every entity."""
    if xml.count(b"<") > _MAX_TAGS:
        raise WorkbookError("has too many rows or cells", "Split it.")
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = _refuse_document_type
    parser.StartElementHandler = start
    parser.EndElementHandler = end
    parser.CharacterDataHandler = text
    try:
        parser.Parse(xml, True)
    except Stop:
        return


def _refuse_document_type(*_: object) -> None:
    raise ValueError("it declares a document type")
