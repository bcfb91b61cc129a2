"""Parses the XML of a workbook's part: a large one as a stream, a small one as a tree."""

from collections.abc import Callable
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from deskfleet.workbook._sheet import WorkbookError

_MAX_TAGS = 30_000_000

Attributes = dict[str, str]


class Stop(Exception):
    """Raised by a callback that has read enough."""


def stream(
    xml: bytes,
    start: Callable[[str, Attributes], object],
    end: Callable[[str], object] | None = None,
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


def tree(xml: bytes) -> Element:
    """The elements and their attributes. Tags lose their prefixes, and a missing part is empty."""
    builder = TreeBuilder()
    stream(
        xml or b"<none/>",
        lambda name, attributes: builder.start(name.rpartition(":")[2], attributes),
        lambda name: builder.end(name.rpartition(":")[2]),
    )
    return builder.close()


def _refuse_document_type(*_: object) -> None:
    raise ValueError("it declares a document type")
