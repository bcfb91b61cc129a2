"""What the site makes of each step of a login, and how often a secret may reach it."""

import asyncio
import itertools
import json
from collections import Counter
from urllib.parse import urlencode

import pytest

from deskfleet.actions import Point, Type
from deskfleet.agent._login import out_of_tries
from deskfleet.agent._result import AbortRun, AttemptResult
from deskfleet.manifest import placeholder
from deskfleet.screen import ScreenContext, Window
from deskfleet.secrets import _vault
from deskfleet_network.proxy import Request, RequestRefused, Response
from tests.support.requests import post
from tests.support.secret_runs import SEED, SecretRun
from tests.support.tasks import make_task

PASSWORD, CODE = {"pw": placeholder("password")}, {"otp": placeholder("code")}
STUCK = AttemptResult("failed", "script_stuck", "stuck")


def page(html, status=200):
    return Response(status, (("Content-Type", "text/html"),), html.encode())


def data(status, **document):
    return Response(status, (("Content-Type", "application/json"),), json.dumps(document).encode())


WELCOME, ASKS_CODE = page("Welcome"), page("<input name=otp type=password>")
BAD_PASSWORD = page("<p class=error>No.</p><input name=pw type=password><input name=otp>")
BAD_CODE = page("<p class=error>Expired.</p><input name=otp>")


class Login(SecretRun):
    """A run whose site gives the answers that a test names."""

    def __init__(self, settings, **options):
        url = "https://erp.example/login"
        secrets = {
            "password": {"env": "PASSWORD", "url": url, "field": "pw"},
            "code": {"totp": {"env": "SEED"}, "url": url, "field": "otp"},
        }
        task = make_task(secrets=secrets, egress={"allow": ["erp.example"]})
        super().__init__(task, settings, **options)
        self.bodies = []

    async def submit(self, fields, answer, *, typed=True):
        for name, each in {"password": PASSWORD, "code": CODE}.items():
            if typed and each.keys() <= fields.keys():
                self.vault.placeholders.note_entered(name, placeholder(name))
        return await self.send(post(urlencode(fields)), answer)

    async def send(self, request, answer):
        async def site(request):
            self.bodies.append(request.body.decode())
            await asyncio.sleep(0)
            return answer

        return await self.inspector.judge(request, site)

    @property
    def explanation(self):
        return self.logins.explain_failure(STUCK).explanation


@pytest.fixture(autouse=True)
def secrets(monkeypatch):
    async def next_code(seed, settings):
        return str(next(codes))

    codes = itertools.count(100001)
    monkeypatch.setenv("PASSWORD", "hunter2")
    monkeypatch.setenv("SEED", SEED)
    monkeypatch.setattr(_vault, "unused_code", next_code)


@pytest.mark.parametrize(
    "asks",
    [
        ASKS_CODE,
        page("<input type=password autocomplete=one-time-code>", 401),
        page("<input name=otp1 type=password><input name=otp2 type=password>"),
        page("<p class=error>Enter your OTP token.<input name=pw type=password><input name=otp>"),
        data(401, error="mfa_required"),
        data(403, error={"message": "Enter your two-factor code"}),
    ],
)
async def test_a_code_step_is_no_refusal_of_the_password(settings, asks):
    login = Login(settings)
    for _ in range(3):
        await login.submit(PASSWORD, asks)
    assert login.explanation == "stuck"


@pytest.mark.parametrize("sign_in", [False, True])
@pytest.mark.parametrize("again", [{}, PASSWORD], ids=["alone", "with the password"])
async def test_a_refused_code_is_named_and_tried_twice(settings, sign_in, again):
    login = Login(settings, tries=Counter() if sign_in else None)
    await login.submit(PASSWORD, ASKS_CODE)
    for _ in range(2):
        await login.submit(again | CODE, BAD_CODE)
    with pytest.raises(RequestRefused):
        await login.submit(again | CODE, WELCOME)
    assert len(login.bodies) == len(set(login.bodies)) == 3
    ended = await login.abort.wait()
    assert ended.explanation == "the site refused the one-time code `code`: Expired."


@pytest.mark.parametrize("answer", [BAD_PASSWORD, data(401, error="Wrong password, OTP required")])
async def test_a_refusal_of_both_at_once_names_both(settings, answer):
    login = Login(settings)
    await login.submit(PASSWORD | CODE, answer)
    assert "the secret `password` and the one-time code `code`" in login.explanation
    await login.submit(PASSWORD | CODE, WELCOME)
    assert login.explanation == "stuck"


async def test_an_error_that_names_the_password_beside_a_missing_code_refuses_it(settings):
    login = Login(settings)
    errors = "<p class=error>Enter a correct password.<p class=error>The OTP is required."
    await login.submit(PASSWORD, page(f"{errors}<input name=pw type=password><input name=otp>"))
    assert "refused the login with the secret `password`" in login.explanation


async def test_a_code_that_is_refused_after_a_redirect_is_named(settings):
    login = Login(settings)
    await login.submit(CODE, Response(303, (("Location", "/again"),)))
    await login.send(Request("GET", "https", "erp.example", 443, "/again"), BAD_CODE)
    assert login.explanation.startswith("the site refused the one-time code")


@pytest.mark.parametrize("answer", [BAD_PASSWORD, data(200, ok=False), page("Oops", 500)])
async def test_a_named_login_sends_its_password_twice_in_all(settings, answer):
    tries = Counter()
    first, second = Login(settings, tries=tries), Login(settings, tries=tries)
    await first.submit(PASSWORD, answer)
    assert not out_of_tries(tries)
    await second.submit(PASSWORD, answer)
    with pytest.raises(RequestRefused):
        await second.submit(PASSWORD, answer)
    assert len(first.bodies + second.bodies) == 2 and out_of_tries(tries)
    assert (await second.abort.wait()).cause == "login_failed"


async def test_a_named_login_types_a_keyboard_secret_twice_at_most(settings):
    typed = {"env": "PASSWORD", "into": "keyboard", "window": "Payroll"}
    vault = SecretRun(make_task(secrets={"password": typed}), settings, tries=Counter()).vault
    action, screen = Type(text=PASSWORD["pw"]), ScreenContext(Point(0, 0), Window(1, "Payroll", ""))
    for _ in range(2):
        assert await vault.inject_keystrokes(action, screen) == Type(text="hunter2")
    with pytest.raises(AbortRun):
        await vault.inject_keystrokes(action, screen)


async def test_many_clicks_at_once_send_a_wrong_password_only_twice(settings):
    login = Login(settings)
    clicks = (login.submit(PASSWORD, BAD_PASSWORD, typed=False) for _ in range(5))
    await asyncio.gather(*clicks, return_exceptions=True)
    assert len(login.bodies) == 2


@pytest.mark.parametrize("answer", [WELCOME, BAD_CODE])
async def test_a_code_that_is_posted_twice_is_sent_once_and_both_get_the_answer(settings, answer):
    login = Login(settings)
    answers = await asyncio.gather(*(login.submit(CODE, answer, typed=False) for _ in range(2)))
    answers.append(await login.submit(CODE, WELCOME, typed=False))
    assert (login.bodies, answers) == (["otp=100001"], [answer] * 3)
    await login.submit(CODE, WELCOME)
    assert login.bodies[1:] == ["otp=100002"]


@pytest.mark.parametrize("guarded", [False, True])
async def test_a_mangled_placeholder_is_held_back_until_it_is_entered_well(settings, guarded):
    login = Login(settings, dry_run=guarded)
    with pytest.raises(RequestRefused, match="cut short"):
        await login.submit({"pw": "Secret"}, WELCOME)
    result = login.logins.explain_failure(AttemptResult("unverified"))
    assert (result.cause, login.bodies) == ("login_failed", [])
    login.vault.placeholders.note_entered("code", "712573")
    await login.submit(PASSWORD, ASKS_CODE)
    await login.submit({f"otp{n}": digit for n, digit in enumerate("712573")}, WELCOME)
    assert login.bodies == ["pw=hunter2", "otp0=1&otp1=0&otp2=0&otp3=0&otp4=0&otp5=1"]
    assert login.explanation == "stuck"


@pytest.mark.parametrize("place", [{"field": "pin"}, {"header": "X-Pin"}], ids=["field", "header"])
async def test_a_pin_from_a_command_that_goes_with_every_request_is_no_code(settings, place):
    pin = {"command": ["echo", "482913"], "url": "https://erp.example/login", **place}
    run = SecretRun(make_task(secrets={"pin": pin}, egress={"allow": ["erp.example"]}), settings)
    run.vault.placeholders.note_entered("pin", placeholder("pin"))

    async def call(name, answer):
        async def site(request):
            return answer

        body = urlencode({"call": name, "pin": placeholder("pin")})
        verdict = await run.inspector.judge(post(body, headers={"X-Pin": placeholder("pin")}), site)
        return verdict if isinstance(verdict, Response) else answer

    await call("login", WELCOME)
    for answer in (data(200, rows=1), data(200, rows=2), *[data(422, name="is taken")] * 3):
        assert await call("orders", answer) == answer
    assert run.logins.explain_failure(STUCK) == STUCK


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (page("Account locked: too many login attempts.", 429), "Account locked"),
        (page("<h1>Sorry</h1><p>Your account has been locked.", 423), "Sorry Your account"),
        (page("<h1>Your password has expired</h1><input type=password>"), "Your password has"),
    ],
)
async def test_a_lock_out_or_an_expired_password_is_a_refusal_in_the_sites_words(
    settings, answer, message
):
    login = Login(settings, tries=Counter())
    await login.submit(PASSWORD, answer)
    assert f"`password`: {message}" in login.explanation


async def test_a_rate_limit_is_no_refusal(settings):
    login = Login(settings, tries=Counter())
    await login.submit(PASSWORD, page("Too many requests", 429))
    assert login.explanation == "stuck"
