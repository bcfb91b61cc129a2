"""An order desk behind a login, which counts its sign-ins and ends sessions when told to."""

import html
import itertools
import json
import secrets
import threading
import time
from collections import Counter
from dataclasses import dataclass, field

import pyotp
import yaml

from tests.support.site import Response, Site

HOST = "orders.example"
URL = f"http://{HOST}"
COOKIE = "sid"
WRONG_PASSWORD, WRONG_CODE = "That password is not right.", "That code is not right."

_LOGIN = """<!doctype html><title>Sign in</title><p role=alert class=error>{error}</p>
<form method=post action=/login>
  <label>User <input name=user></label>
  <label>Password <input name=password type=password></label>
  <button>Sign in</button>
</form>"""

_CODE = """<!doctype html><title>Your code</title><p role=alert class=error>{error}</p>
<form method=post action=/code>
  <label>Code <input name=code required maxlength=6 pattern="[0-9]{{6}}" inputmode=numeric
    autocomplete=one-time-code></label>
  <button>Verify</button>
</form>"""

_FORM = """<!doctype html><title>New order</title><p>Signed in as {user}</p>
<form method=post action=/orders>
  <input type=hidden name=csrf value={csrf}>
  <label>Reference <input name=reference></label>
  <button>Place order</button>
</form>
<form method=post action=/logout><button>Sign out</button></form>"""

_LIST = """<!doctype html><title>Orders</title><a href=/new>New order</a>
<table id=orders><thead><tr><th>Reference<th>State<tbody>{rows}</table>"""


def references(count):
    return [f"A-{number:03}" for number in range(1, count + 1)]


def cookie(request, name):
    pairs = (each.strip().partition("=") for each in request.headers.get("Cookie", "").split(";"))
    return next((value for key, _, value in pairs if key == name), None)


def redirect(path, headers=None):
    return Response(status=303, headers={"Location": path} | (headers or {}))


@dataclass
class Account:
    user: str
    password: str = field(default_factory=lambda: secrets.token_urlsafe(18))
    seed: str = field(default_factory=pyotp.random_base32)


@dataclass
class _Session:
    user: str
    awaits_code: bool = False
    csrf: str = field(default_factory=lambda: secrets.token_hex(16))


class LoginSite(Site):
    """It commits every order that it is sent with a live session, twice if sent twice.

    Signed out, `/me` is a 401, `/new` and a POST to `/orders` lead to `/login`, and the list at
    `/orders?q=` is empty. The switches:

    - `totp` or `mailed_code` asks for six digits after the password, and takes each code once.
    - `accounts` is how many there are: clerk1, clerk2 and so on.
    - `one_session` makes a sign-in end the account's earlier sessions.
    - `rotate` gives the session a new id with each order, and drops the old one.
    """

    def __init__(
        self, *, accounts=1, totp=False, mailed_code=False, one_session=False, rotate=False
    ):
        pages = {
            "/": lambda _: redirect("/new"),
            "/login": self._login,
            "/code": self._code,
            "/logout": self._logout,
            "/me": self._me,
            "/new": self._form,
            "/orders": self._orders,
        }
        super().__init__({path: self._locked(page) for path, page in pages.items()})
        self.accounts = [Account(f"clerk{number}") for number in range(1, accounts + 1)]
        self.totp, self.mailed_code = totp, mailed_code
        self.one_session, self.rotate = one_session, rotate
        self.logins = []
        """The user of each completed sign-in."""
        self.failed_logins = []
        """The form of each refused password or code."""
        self.sign_outs = []
        """The user of each live session that was signed out."""
        self.orders = []
        """Each commit's reference and user."""
        self.issued = []
        """Every session id that was ever sent, to search for."""
        self.mail = []
        """The mailed codes. Only the last is good."""
        self._sessions = {}
        self._used_codes = set()
        self._writes = itertools.count(1)
        self._expiries = {}
        self._lock = threading.RLock()

    @property
    def entered(self):
        """How many times each reference was committed."""
        return Counter(reference for reference, _ in self.orders)

    def expire(self):
        """End every session now."""
        with self._lock:
            self._sessions.clear()

    def expire_at_write(self, number, *, committed):
        """End every session at that POST to `/orders`, from 1: after its commit, or before."""
        self._expiries[number] = committed

    @property
    def env(self):
        """The variables that the manifest's secrets name."""
        return {
            f"{account.user}_{name}".upper(): getattr(account, name)
            for account in self.accounts
            for name in ("password", "seed")
        }

    def document(self, rows=2, *, login=None, task=None):
        """A manifest with the login `desk`, and a task for each of `references(rows)`.

        `login` and `task` replace keys of each, and None removes one.
        """
        egress = {"allow": [HOST], "resolve": {HOST: self.address}}
        return {
            "version": 1,
            "defaults": {"policy": {"preset": "unattended"}, "egress": egress},
            "logins": {"desk": _changed(self._login_entry(), login)},
            "tasks": [_changed(self._task_entry(rows), task)],
        }

    def manifest(self, folder, rows=2, **changes):
        """The path of `document`, written in the folder."""
        document = json.loads(json.dumps(self.document(rows, **changes)))
        path = folder / "orders.yaml"
        path.write_text(yaml.safe_dump(document, sort_keys=False))
        return path

    def _login_entry(self):
        pool = len(self.accounts) > 1
        user, variable = ("${user}", "${variable}") if pool else ("clerk1", "CLERK1")
        sources = {
            "password": {"env": f"{variable}_PASSWORD", "url": f"{URL}/login", "field": "password"}
        }
        turns = [fill("User", user), fill("Password", "${secrets.password}"), click("Sign in")]
        if self.totp:
            place = {"url": f"{URL}/code", "field": "code"}
            sources["code"] = {"totp": {"env": f"{variable}_SEED"}, **place}
            turns += [fill("Code", "${secrets.code}"), click("Verify")]
        accounts = [{"user": each.user, "variable": each.user.upper()} for each in self.accounts]
        return {
            "start_url": f"{URL}/login",
            "prompt": f"Sign in as {user} with ${{secrets.password}}.",
            "secrets": sources,
            "signed_in": {"http": {"url": f"{URL}/me", "json": {"user": user}}},
            "model": {"provider": "script", "turns": turns},
            "accounts": accounts if pool else None,
            "one_session": self.one_session or None,
        }

    def _task_entry(self, rows):
        receipt = {
            "url": f"{URL}/orders?q=${{reference}}",
            "session": True,
            "selector": "#orders tbody tr",
            "fields": {"Reference": "${reference}", "State": "open"},
            "absent": {"selector": "#orders:not(:has(td))"},
        }
        write = {
            "name": "place-order",
            "match": {"url": f"{URL}/orders"},
            "key": {"reference": "${reference}"},
            "receipt": {"http": receipt},
        }
        turns = [fill("Reference", "${reference}"), click("Place order")]
        return {
            "id": "${reference}",
            "for_each": [{"reference": reference} for reference in references(rows)],
            "login": "desk",
            "start_url": f"{URL}/new",
            "prompt": "Place the order ${reference}.",
            "writes": [write],
            "model": {"provider": "script", "turns": turns},
        }

    def _locked(self, page):
        def answer(request):
            with self._lock:
                return page(request)

        return answer

    def _session_id(self, request):
        return cookie(request, COOKIE)

    def _has_csrf_token(self, request, session):
        return request.form.get("csrf") == session.csrf

    def _signed_in(self, request):
        session = self._sessions.get(self._session_id(request))
        return None if session is None or session.awaits_code else session

    def _issue(self, session):
        """The header that gives the browser a new id for this session."""
        self.issued.append(secrets.token_hex(20))
        self._sessions[self.issued[-1]] = session
        return {"Set-Cookie": f"{COOKIE}={self.issued[-1]}; Path=/; HttpOnly; SameSite=Lax"}

    def _admit(self, user):
        if self.one_session:
            self._sessions = {id_: s for id_, s in self._sessions.items() if s.user != user}
        self.logins.append(user)
        return redirect("/new", self._issue(_Session(user)))

    def _has_password(self, request):
        given = request.form.get("user"), request.form.get("password")
        if any((each.user, each.password) == given for each in self.accounts):
            return True
        self.failed_logins.append(request.form)
        return False

    def _login(self, request):
        if request.method != "POST":
            return _LOGIN.format(error="")
        if not self._has_password(request):
            return _LOGIN.format(error=WRONG_PASSWORD)
        user = request.form["user"]
        if not (self.totp or self.mailed_code):
            return self._admit(user)
        if self.mailed_code:
            self.mail.append(f"{secrets.randbelow(10**6):06}")
        return redirect("/code", self._issue(_Session(user, awaits_code=True)))

    def _code(self, request):
        session = self._sessions.get(self._session_id(request))
        if session is None or not session.awaits_code:
            return redirect("/login")
        if request.method != "POST":
            return _CODE.format(error="")
        attempt = (session.user, request.form.get("code"))
        if attempt in self._used_codes or attempt[1] not in self._good_codes(session.user):
            self.failed_logins.append(request.form)
            return _CODE.format(error=WRONG_CODE)
        self._used_codes.add(attempt)
        del self._sessions[self._session_id(request)]
        return self._admit(session.user)

    def _good_codes(self, user):
        if self.mailed_code:
            return self.mail[-1:]
        [seed] = [each.seed for each in self.accounts if each.user == user]
        return [pyotp.TOTP(seed).at(int(time.time()) - age) for age in (0, 30)]

    def _logout(self, request):
        if session := self._sessions.pop(self._session_id(request), None):
            self.sign_outs.append(session.user)
        return redirect("/login", {"Set-Cookie": f"{COOKIE}=; Path=/; HttpOnly; Max-Age=0"})

    def _me(self, request):
        session = self._signed_in(request)
        return {"user": session.user} if session else Response("Sign in first.", 401)

    def _form(self, request):
        session = self._signed_in(request)
        return _FORM.format(user=session.user, csrf=session.csrf) if session else redirect("/login")

    def _orders(self, request):
        if request.method == "POST":
            return self._place(request)
        shown = self.orders if self._signed_in(request) else []
        found = [reference for reference, _ in shown if request.query.get("q", "") in reference]
        return _LIST.format(rows="".join(f"<tr><td>{html.escape(r)}<td>open" for r in found))

    def _place(self, request):
        committed = self._expiries.get(next(self._writes))
        if committed is False:
            self.expire()
        if not (session := self._signed_in(request)):
            return redirect("/login")
        if not self._has_csrf_token(request, session):
            return Response("This form is out of date.", 403)
        self.orders.append((request.form["reference"], session.user))
        if committed:
            self.expire()
        elif self.rotate:
            del self._sessions[self._session_id(request)]
            return redirect("/orders", self._issue(session))
        return redirect("/orders")


def fill(label, value):
    return {"action": "fill", "element": {"label": label}, "value": value}


def click(name):
    return {"action": "click", "element": {"role": "button", "name": name}}


def _changed(entry, changes):
    return {key: value for key, value in (entry | (changes or {})).items() if value is not None}
