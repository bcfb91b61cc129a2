"""The simulated site, which saves an order as often as it is asked to, and injects faults.

It keeps a history of each record. It has one thread, so requests take effect in the order of their
arrival.
"""

import asyncio
import json
import math
import secrets
import time
from collections import Counter
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from urllib.parse import parse_qsl, urlsplit

from tests.simulation.rows import (
    LATE_COMMIT,
    HostFault,
    OrderRow,
    OutsideChange,
    PageFault,
    ReadFault,
    SaveFault,
)

PASSWORD = "marmot-quartz-7391-lantern"
TOKEN = "t0k3n-5f1c9e77d2ab4c60"

_LOGIN_FORM = '<form method="post"><input name="password" type="password"></form>'
_UNCOMMITTED = {
    SaveFault.REQUEST_LOST,
    SaveFault.ERROR_BEFORE_COMMIT,
    SaveFault.ACCEPTED_AND_DROPPED,
    SaveFault.REFUSED,
    SaveFault.TOO_FREQUENT,
    SaveFault.SIGNED_OUT,
}


def _response(status, body="", content_type="text/html", **headers):
    headers |= {"Content-Type": content_type, "Content-Length": len(body), "Connection": "close"}
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\n{lines}\r\n{body}".encode()


_SAVED = _response(200, "<h1>Saved</h1>")
_REFUSED = _response(422, '<ul class="errorlist"><li>The period is locked.</li></ul>')
_TO_LOGIN = _response(302, Location="/login")
_SIGNED_OUT_ANSWERS = (
    _TO_LOGIN,
    _response(302, Location="/anmelden"),
    _response(401),
    _response(403, "<h1>CSRF verification failed</h1>"),
    _response(200, _LOGIN_FORM),
    _response(200, "<ul class=errorlist><li>We cannot validate your session.</ul>"),
    _response(200, '{"id": 1, "error": {"message": "NotLogged"}}', "application/json"),
)
"""What a save gets when the session of its task's login has ended."""
_ACCEPTED_ANSWERS = _response(202), _SAVED, _response(303, Location="/queue")
_ENDS_SESSION = {
    SaveFault.SIGNED_OUT,
    SaveFault.SIGNED_OUT_YET_COMMITTED,
    SaveFault.ACCEPTED_AND_SIGNED_OUT,
}
_ANSWERS = {
    SaveFault.REQUEST_LOST: b"",
    SaveFault.RESPONSE_LOST: b"",
    SaveFault.RESPONSE_CUT: _SAVED[:-5],
    SaveFault.ERROR_BEFORE_COMMIT: _response(500),
    SaveFault.ERROR_AFTER_COMMIT: _response(500),
    SaveFault.LATE: _response(504),
    SaveFault.VERY_LATE: _response(504),
    SaveFault.REFUSED: _REFUSED,
    SaveFault.REFUSED_YET_COMMITTED: _REFUSED,
    SaveFault.TOO_FREQUENT: _response(429),
    SaveFault.SIGNED_OUT: _TO_LOGIN,
    SaveFault.SIGNED_OUT_YET_COMMITTED: _TO_LOGIN,
    ReadFault.LOST: b"",
    ReadFault.ERROR: _response(500),
    ReadFault.TOO_FREQUENT: _response(429),
    ReadFault.SIGNED_OUT: _response(200, _LOGIN_FORM),
    ReadFault.CUT: _response(200, "[] and the rest", "application/json")[:-13],
    PageFault.LOST: b"",
    PageFault.ERROR: _response(503),
}


@dataclass
class Order:
    """All that the site has, and has had, under one row's reference."""

    row: OrderRow
    amounts: list[str]
    """One for each record."""
    late: list[tuple[float, str]] = field(default_factory=list)
    """The saves that are still to commit: when, and with which amount."""
    commits: int = 0
    reentries: list[float] = field(default_factory=list)
    """The times of the commits that came after somebody had deleted the record."""
    correct_read_times: list[float] = field(default_factory=list)
    """The times of the readings that it answered while it held just the row's record."""
    history: list[tuple[float, str]] = field(default_factory=list)
    keeper: str | None = None
    """The name of the last sandbox that came for it."""

    @property
    def is_correct(self):
        return self.amounts == [self.row.amount]

    def log(self, what):
        self.history.append((time.time(), what))

    def commit_until(self, moment):
        """Every request calls it first, so no delay of the site's own makes a commit later."""
        for save in [each for each in self.late if each[0] <= moment]:
            self.late.remove(save)
            if self.row.is_update and not self.amounts:
                continue
            if self.commits and not self.amounts:
                self.reentries.append(time.time())
            self.commits += 1
            self.amounts = [save[1], *self.amounts[self.row.is_update :]]
            self.log(f"commit {self.commits}: {self.amounts}")


class OrderSite:
    def __init__(self, rows, inject_host_fault):
        """`inject_host_fault(fault, order)` returns whether it could cause the fault."""
        self.orders = {row.ref: Order(row, [row.was] * row.is_update) for row in rows}
        self.injected = Counter()
        self._inject_host_fault = inject_host_fault
        self._sessions = set()
        self._login_sessions = set()
        self._faults_stopped = False

    @asynccontextmanager
    async def serving(self):
        """Yields its port."""
        async with await asyncio.start_server(self._serve, "127.0.0.1", 0) as server:
            yield server.sockets[0].getsockname()[1]

    def between_runs(self):
        """Half of the very late saves commit, and people change records."""
        for order in self.orders.values():
            order.commit_until(math.inf if order.row.rng.random() < 0.5 else time.time())
            self._change(order)

    def stop_faults(self):
        """Every save commits, and nothing goes wrong any more."""
        self._faults_stopped = True
        for order in self.orders.values():
            order.commit_until(math.inf)

    async def _serve(self, reader, writer):
        with suppress(OSError, EOFError):
            first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            method, target, _ = first.split()
            pairs = (line.split(": ", 1) for line in lines)
            headers = {name.lower(): value for name, value in pairs}
            body = await reader.readexactly(int(headers.get("content-length", 0)))
            address = urlsplit(target)
            fields = dict(parse_qsl(f"{address.query}&{body.decode()}"))
            writer.write(await self._answer(f"{method} {address.path}", headers, fields))
        writer.close()

    async def _answer(self, route, headers, fields):
        session = headers.get("cookie", "").removeprefix("session=")
        if "ref" not in fields:
            return self._answer_for_login(route, session, fields)
        order = self.orders[fields["ref"]]
        order.keeper = headers.get("x-keeper", order.keeper)
        order.commit_until(time.time())
        match route:
            case "GET /desk":
                await self._reach("page", order)
                page = _response(200, "<h1>Orders</h1>")
                if session not in self._sessions:
                    return _response(302, Location="/anmelden")
                return _ANSWERS.get(self._next_fault("page", order), page)
            case "GET /login":
                await self._reach("page", order)
                return _ANSWERS.get(self._next_fault("page", order), _response(200, _LOGIN_FORM))
            case "POST /login" if fields["password"] == PASSWORD:
                await self._reach("login", order)
                return self._admit(secrets.token_hex(8))
            case "POST /create" | "POST /update" if session in self._sessions:
                return await self._save(order, fields, session)
            case "GET /orders" if session in self._sessions:
                return await self._read(order, _as_page, session)
            case "GET /api/orders" if headers.get("authorization") == f"Bearer {TOKEN}":
                return await self._read(order, _as_json)
        order.log(f"{route} without a session")
        if order.row.has_login:
            return (
                _as_page([])
                if route == "GET /orders"
                else order.row.rng.choice(_SIGNED_OUT_ANSWERS)
            )
        return _TO_LOGIN

    def _answer_for_login(self, route, session, fields):
        match route:
            case "GET /me":
                return _response(200, "clerk") if session in self._sessions else _response(401)
            case "POST /login" if fields["password"] == PASSWORD:
                self._login_sessions.add(session := secrets.token_hex(16))
                return self._admit(session)
        return _response(200, _LOGIN_FORM)

    def _admit(self, session):
        self._sessions.add(session)
        return _response(200, "<h1>Orders</h1>", **{"Set-Cookie": f"session={session}; HttpOnly"})

    def _expire_login(self):
        """Whether it had a session."""
        ended = self._sessions & self._login_sessions
        self._sessions -= ended
        return bool(ended)

    async def _save(self, order, fields, session):
        row, sent = order.row, float(fields["sent"])
        order.log(f"save of {fields['amount']}")
        if row.is_update and not order.amounts:
            return _REFUSED
        fault = self._next_fault("save", order)
        if fault in _ENDS_SESSION:
            self._sessions.discard(session)
        if fault not in _UNCOMMITTED:
            delay = LATE_COMMIT * row.rng.uniform(0.3, 3 if row.declared else 1)
            due = {
                SaveFault.LATE: sent + delay,
                SaveFault.VERY_LATE: math.inf,
                SaveFault.ACCEPTED_AND_SIGNED_OUT: math.inf,
            }.get(fault, sent)
            order.late.append((due, "1.00" if fault is SaveFault.ALTERED else fields["amount"]))
        await self._reach("before commit", order)
        order.commit_until(time.time())
        await self._reach("after commit", order)
        if fault is SaveFault.ACCEPTED_AND_SIGNED_OUT:
            return row.rng.choice(_ACCEPTED_ANSWERS)
        if fault in _ENDS_SESSION and row.has_login:
            return row.rng.choice(_SIGNED_OUT_ANSWERS)
        return _ANSWERS.get(fault, _SAVED)

    async def _read(self, order, render, session=None):
        row = order.row
        if order.commits:
            await self._reach("reading", order)
        fault = self._next_fault("read", order)
        if fault is ReadFault.EXPIRED:
            self._expire_login()
            if session in self._login_sessions:
                return render([])
        elif fault:
            return _ANSWERS[fault]
        if order.commits and row.changed_after_readings is not None:
            if not row.changed_after_readings:
                self._change(order)
            row.changed_after_readings -= 1
        order.log(f"read: {order.amounts}")
        if order.is_correct:
            order.correct_read_times.append(time.time())
        found = [(f"{row.ref}0", row.amount)] * row.has_look_alike
        return render(found + [(row.ref, amount) for amount in order.amounts])

    def _change(self, order):
        row = order.row
        if self._faults_stopped or not (row.change and order.commits):
            return
        after = {
            OutsideChange.EDITED: [row.was],
            OutsideChange.DELETED: [],
            OutsideChange.COPIED: order.amounts * 2,
        }
        order.amounts = after[row.change]
        self._count(row.change, order)
        row.change = None

    async def _reach(self, point, order):
        fault = None if self._faults_stopped else order.row.host_faults.pop(point, None)
        if fault is HostFault.SESSION_EXPIRES:
            was_injected = self._expire_login()
        else:
            was_injected = fault and await self._inject_host_fault(fault, order)
        if was_injected:
            self._count(fault, order, f" at {point}")

    def _next_fault(self, request, order):
        faults = order.row.faults[request]
        if fault := faults.popleft() if faults and not self._faults_stopped else None:
            self._count(fault, order)
        return fault

    def _count(self, fault, order, where=""):
        self.injected[fault.value] += 1
        order.log(f"FAULT: {fault.value}{where}")


def _as_json(found):
    records = [{"ref": ref, "amount": float(amount)} for ref, amount in found]
    return _response(200, json.dumps(records), "application/json")


def _as_page(found):
    lines = "".join(f"<tr><td>{ref}</td><td>{amount}</td></tr>" for ref, amount in found)
    return _response(200, f"<table><tbody>{lines}</tbody></table><p>{len(found)} orders</p>")
