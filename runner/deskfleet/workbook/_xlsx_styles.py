"""Reads the styles of an xlsx file. Programs leave out any part of them, so each has a default."""

import re
from xml.etree.ElementTree import Element

from deskfleet.workbook._cells import clean
from deskfleet.workbook._format_codes import BUILT_IN
from deskfleet.workbook._marks import Run, font_mark, runs_mark
from deskfleet.workbook._sheet import Mark, Style
from deskfleet.workbook._xml import Attributes, stream, tree

_WHITE, _BLACK = "FFFFFF", "000000"
_NAMED = {("theme", "0"): _WHITE, ("indexed", "1"): _WHITE, ("indexed", "9"): _WHITE}
_NAMED |= {("theme", "1"): _BLACK, ("indexed", "0"): _BLACK, ("indexed", "8"): _BLACK}


class Styles:
    """The styles of cells, and what each conditional format does to them."""

    def __init__(self, xml: bytes) -> None:
        root = tree(xml)
        codes = {str(number): code for number, code in BUILT_IN.items()}
        for entry in root.iterfind("numFmts/numFmt"):
            codes[entry.get("numFmtId", "")] = entry.get("formatCode", "General")
        fonts = {
            str(n): (_is_struck(font), _colour(font.find(".//color")))
            for n, font in enumerate(root.iterfind("fonts/*"))
        }
        fills = {str(n): _background(fill) for n, fill in enumerate(root.iterfind("fills/*"))}
        self.cells: dict[str, Style] = {}
        """By a cell's `s` attribute."""
        for n, entry in enumerate(root.iterfind("cellXfs/*")):
            number = entry.get("numFmtId") or "0"
            code = codes.get(number, "General" if int(number) > 163 else f"[built-in {number}]")
            is_struck, ink = fonts.get(entry.get("fontId", "0"), (False, None))
            ink = _WHITE if code.lower().startswith("[white]") else ink
            is_invisible = bool(ink) and ink == fills.get(entry.get("fillId", "0"), _WHITE)
            self.cells[str(n)] = Style(
                code, font_mark(is_struck=is_struck, is_invisible=is_invisible)
            )
        rules = enumerate(root.iterfind("dxfs/*"))
        self.rules = {str(n): _rule_mark(rule) for n, rule in rules}
        """By the `dxfId` of a conditional format."""


def is_on(value: str | None) -> bool:
    return value in ("1", "true")


def marked_texts(xml: bytes) -> dict[str, Mark]:
    """The texts, among shared or inline strings, of which some part is struck out or raised."""
    found: dict[str, Mark] = {}
    if not re.search(rb"strike(?! val=.[0f])[ />]|su(?:per|b)script", xml):
        return found
    runs: list[Run] = []
    inside, is_pronunciation = "", False
    mark: Mark | None = None

    def start(name: str, attributes: Attributes) -> None:
        nonlocal inside, mark, is_pronunciation
        inside = name.rpartition(":")[2]
        if inside in ("si", "is"):
            runs.clear()
        elif inside == "rPh":
            is_pronunciation = True
        elif inside == "strike" and is_on(attributes.get("val", "1")):
            mark = "struck"
        elif inside == "vertAlign" and attributes.get("val") != "baseline":
            mark = mark or "raised"

    def end(name: str) -> None:
        nonlocal inside, mark, is_pronunciation
        inside, name = "", name.rpartition(":")[2]
        if name == "r":
            mark = None
        elif name == "rPh":
            is_pronunciation = False
        elif name in ("si", "is") and (of_cell := runs_mark(runs)):
            found[clean("".join(text for text, _ in runs))] = of_cell

    def add(text: str) -> None:
        if inside == "t" and not is_pronunciation:
            runs.append((text, mark))

    stream(xml, start, end, add)
    return found


def _rule_mark(rule: Element) -> Mark | None:
    if _is_struck(rule):
        return "struck_by_rule"
    return next(filter(None, (format_mark(each.attrib) for each in rule.iter("numFmt"))), None)


def format_mark(number_format: Attributes) -> Mark | None:
    """Of a conditional format's `numFmt`."""
    return None if number_format.get("formatCode") == "General" else "formatted_by_rule"


def _is_struck(font: Element) -> bool:
    return any(is_on(strike.get("val", "1")) for strike in font.iterfind(".//strike"))


def _background(fill: Element) -> str | None:
    pattern = fill.find("patternFill")
    if pattern is None:
        return None
    kind = pattern.get("patternType", "none")
    if kind == "solid":
        return _colour(pattern.find("fgColor"))
    return _WHITE if kind == "none" else None


def _colour(colour: Element | None) -> str | None:
    """A value that is equal for equal colours. None is the automatic colour."""
    for kind in ("rgb", "theme", "indexed"):
        if colour is not None and (value := colour.get(kind)):
            name = value[-6:].upper() if kind == "rgb" else _NAMED.get((kind, value), kind + value)
            tint = round(float(colour.get("tint") or 0), 2)
            return f"{name} {tint}" if tint else name
    return None
