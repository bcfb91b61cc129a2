"""A freight firm's back office: screens for the agent, and a read-only API for the checks."""

import json
from contextlib import suppress
from dataclasses import asdict
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import parse_qsl

from deskfleet.demo import _pages
from deskfleet.demo._books import Books

UNANSWERED = "SH-1043"
"""The back office saves this shipment and then hangs up, the first time that it is sent."""

_LARGEST_FORM = 16 * 1024


class BackOffice(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.books = Books()


class _Handler(BaseHTTPRequestHandler):
    server: BackOffice

    def do_GET(self) -> None:
        books = self.server.books
        path, _, query = self.path.partition("?")
        match path.strip("/").split("/"):
            case [""] | ["shipments"]:
                self._send(_pages.shipments(books, dict(parse_qsl(query)).get("saved", "")))
            case ["shipments", "new"]:
                self._send(_pages.new_shipment({}))
            case ["inbox"]:
                self._send(_pages.inbox(books))
            case ["api", "shipments", reference] if shipment := books.find(reference):
                self._send(json.dumps(asdict(shipment)), kind="application/json")
            case ["api", "slot"]:
                self._send(json.dumps({"confirmed": books.slot_confirmed}), kind="application/json")
            case _:
                self.send_error(HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if not (length.isdecimal() and len(length) < 9 and int(length) <= _LARGEST_FORM):
            self.send_error(HTTPStatus.BAD_REQUEST)
            return
        form = dict(parse_qsl(self.rfile.read(int(length)).decode(errors="replace")))
        if self.path == "/shipments":
            self._save(form)
        elif self.path == "/inbox/confirm":
            self.server.books.slot_confirmed = True
            self._redirect("/inbox")
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def _save(self, form: dict[str, str]) -> None:
        try:
            shipment = self.server.books.add(form)
        except ValueError as error:
            self._send(_pages.new_shipment(form, str(error)), HTTPStatus.UNPROCESSABLE_ENTITY)
            return
        if shipment.reference == UNANSWERED and self.server.books.count(UNANSWERED) == 1:
            self.close_connection = True
        else:
            self._redirect(f"/shipments?saved={shipment.reference}")

    def _redirect(self, location: str) -> None:
        self.send_response(HTTPStatus.SEE_OTHER)
        self.send_header("Location", location)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def _send(self, text: str, status: HTTPStatus = HTTPStatus.OK, kind: str = "text/html") -> None:
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def handle(self) -> None:
        with suppress(ConnectionError):  # the end of a run cuts its connections
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        """Each run's audit log already has its requests."""
