"""Roundup and Tryton with the interface of `LoginSite`, answered from their own databases."""

import http.client
import itertools
import sqlite3
import ssl
import threading
from collections import Counter
from contextlib import closing
from urllib.parse import urlencode

from tests.applications.servers import Roundup, Tryton
from tests.support.login_sites import references
from tests.support.site import Response, Site


class _SignedIn:
    """Runs `signed-in.yaml`. A session ends by the deletion of its record."""

    env = {}  # noqa: RUF012 (the `deskfleet` fixture has the passwords)
    session_table: str
    session_key: str
    tls = None

    def __init__(self):
        super().__init__()
        self._ended = []
        self._expiries = {}
        self._lock = threading.Lock()

    @property
    def issued(self):
        """The key of every session that there has been."""
        return self._ended + self._sessions(f"SELECT {self.session_key} FROM {self.session_table}")

    logins = issued

    def expire(self):
        with self._lock:
            statement = f"DELETE FROM {self.session_table} RETURNING {self.session_key}"
            self._ended += self._sessions(statement)

    def expire_at_write(self, number, *, committed):
        """Call it before `manifest`, which then points at a relay that watches for the write."""
        self._expiries[number] = committed

    def manifest(self, _folder, rows):
        (self.folder / "names.csv").write_text("\n".join(["name", *references(rows)]))
        path = self.folder / "signed-in.yaml"
        if self._expiries:
            relay = self.enter_context(_Relay(self, self._expiries))
            path.write_text(path.read_text().replace(f"127.0.0.1:{self.port}", relay.address))
        return path

    def _sessions(self, statement):
        with closing(sqlite3.connect(self.session_database, timeout=60)) as connection, connection:
            return [key for (key,) in connection.execute(statement).fetchall()]


class SignedInRoundup(_SignedIn, Roundup):
    session_table, session_key = "sessions", "session_key"

    @property
    def session_database(self):
        return self.database.with_name("db-session")

    @property
    def entered(self):
        return Counter(title for (title,) in self.sql("SELECT _title FROM _issue"))

    def is_write(self, request):
        return (request.method, request.path) == ("POST", "/t/issue")

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port)


class SignedInTryton(_SignedIn, Tryton):
    session_table, session_key = "ir_session", "key"

    def prepare(self):
        """On SQLite, Tryton's counter gives the same code to parties that are saved at once."""
        command = super().prepare()
        by_the_clock = "type = 'hexadecimal timestamp', timestamp_rounding = 0.000001"
        self.sql(f"UPDATE ir_sequence SET {by_the_clock} WHERE name = 'Party'")
        return command

    @property
    def session_database(self):
        return self.database

    @property
    def entered(self):
        return Counter(n for (n,) in self.sql("SELECT name FROM party_party WHERE name LIKE 'A-%'"))

    @property
    def tls(self):
        return self.authority.server

    def is_write(self, request):
        return b"model.party.party.create" in request.body

    def connect(self):
        context = ssl.create_default_context(cafile=self.authority.path)
        context.check_hostname = False
        return http.client.HTTPSConnection("127.0.0.1", self.port, context=context)


class _Relay(Site):
    """A reverse proxy that ends the application's sessions just before or after chosen writes."""

    def __init__(self, application, expiries):
        super().__init__(tls=application.tls)
        self._application, self._expiries = application, expiries
        self._writes = itertools.count(1)

    def answer(self, request):
        is_write = self._application.is_write(request)
        committed = self._expiries.get(next(self._writes)) if is_write else None
        if committed is False:
            self._application.expire()
        response = self._forward(request)
        if committed:
            self._application.expire()
        return response

    def _forward(self, request):
        target = f"{request.path}?{urlencode(request.query)}".removesuffix("?")
        with closing(self._application.connect()) as connection:
            connection.request(request.method, target, request.body, dict(request.headers))
            reply = connection.getresponse()
            own = ("connection", "content-length", "date", "server", "transfer-encoding")
            headers = {name.title(): v for name, v in reply.getheaders() if name.lower() not in own}
            return Response(reply.read(), reply.status, headers=headers)
