"""A web server on loopback that records what it is sent."""

import json
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: Message
    body: bytes

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode(), keep_blank_values=True))

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Response:
    body: str | bytes = ""
    status: int = 200
    content_type: str = "text/html; charset=utf-8"
    headers: dict | None = None


class Site:
    """`routes` maps a path to HTML, JSON data, a Response, or a function from Request to those."""

    def __init__(self, routes=None, tls=None):
        self.routes = dict(routes or {})
        self.requests = []
        self._arrived = threading.Condition()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.site = self
        if tls:
            self._server.socket = tls.wrap_socket(
                self._server.socket, server_side=True, do_handshake_on_connect=False
            )
        self.port = self._server.server_port
        self.address = f"127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def received(self, path, method=None):
        return [r for r in self.requests if r.path == path and method in (None, r.method)]

    def wait_for(self, path, count=1, timeout=60):
        """Blocks; from an async test whose proxy must keep running, use `asyncio.to_thread`."""
        with self._arrived:
            arrived = self._arrived.wait_for(lambda: len(self.received(path)) >= count, timeout)
        assert arrived, f"no request for {path}; saw {[r.path for r in self.requests]}"
        return self.received(path)[count - 1]

    def answer(self, request):
        with self._arrived:
            self.requests.append(request)
            self._arrived.notify_all()
        route = self.routes.get(request.path, Response("not found", 404))
        reply = route(request) if callable(route) else route
        if isinstance(reply, dict | list):
            return Response(json.dumps(reply), content_type="application/json")
        return reply if isinstance(reply, Response) else Response(reply or "")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), self.headers, body)
        reply = self.server.site.answer(request)
        content = reply.body.encode() if isinstance(reply.body, str) else reply.body
        headers = {"Content-Type": reply.content_type, "Content-Length": len(content)}
        self.send_response(reply.status)
        for name, value in (headers | (reply.headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def handle(self):
        try:
            super().handle()
        except OSError:  # a client that was cut off is part of many tests
            self.close_connection = True

    def log_message(self, *_):
        pass
