"""The back office's HTML."""

from collections.abc import Mapping
from html import escape
from importlib.resources import files
from string import Template

from deskfleet.demo._books import FIELDS, Books, Shipment


def shipments(books: Books, saved: str) -> str:
    rows = "".join(_row(shipment, saved) for shipment in reversed(books.shipments))
    notice = _notice("good", f"Shipment {saved} was saved.") if books.find(saved) else ""
    return _page("shipments", "Shipments", rows=rows, notice=notice)


def new_shipment(form: Mapping[str, str], error: str = "") -> str:
    values = {name: escape(form.get(name, "")) for name in FIELDS}
    return _page("new", "New shipment", notice=error and _notice("bad", error), **values)


def inbox(books: Books) -> str:
    notice = _notice("good", "The slot is confirmed.") if books.slot_confirmed else ""
    return _page("inbox", "Inbox", notice=notice)


def _row(shipment: Shipment, saved: str) -> str:
    cells = "".join(f"<td>{escape(getattr(shipment, name))}</td>" for name in FIELDS)
    return f'<tr class="{"fresh" if shipment.reference == saved else ""}">{cells}</tr>'


def _notice(kind: str, text: str) -> str:
    return f'<p class="notice {kind}" role="status">{escape(text)}</p>'


def _page(name: str, title: str, *, notice: str, **html: str) -> str:
    content = Template(_read(f"{name}.html")).substitute(html)
    layout = Template(_read("layout.html"))
    style = _read("style.css")
    return layout.substitute(name=name, title=title, notice=notice, content=content, style=style)


def _read(name: str) -> str:
    return (files("deskfleet.demo") / "pages" / name).read_text("utf-8")
