"""In a real browser, a secret gets past its field's own rules, however it is entered."""

import asyncio
import itertools
import json
import time
from urllib.parse import parse_qsl

import pyotp
import pytest

from deskfleet.actions import Locator, parse_action
from deskfleet.agent._input import InputSender
from deskfleet.agent._result import AttemptResult
from deskfleet.agent._targeting import read_context
from deskfleet.manifest import placeholder
from deskfleet.policy import Gate
from deskfleet.sandbox.backends import make_backend
from deskfleet_network.proxy import CertificateAuthority
from tests.support.browser import HOST, open_browser
from tests.support.secret_runs import SEED, SecretRun
from tests.support.tasks import make_task

PLACEHOLDER, CODE, PASSWORD = placeholder("it"), "049381", "Tr0ub4dor&3"
PAGES = itertools.count()

STRIP = r"value = value.replace(/\D/g, '')"
SUBMIT_AT_SIX = "if (value.length == 6) form.requestSubmit()"
NEXT = "if (value) nextElementSibling?.focus()"
JOIN = "<input type=hidden name=pw>"
JOINED = "onsubmit=\"pw.value = [...querySelectorAll('.box')].map(box => box.value).join('')\""
AS_NUMBER = """onsubmit="fetch('/login', {method: 'POST', body: JSON.stringify({pw: +pw.value})});
    return false\""""


def field(attributes=""):
    return f"<input name=pw aria-label=It autofocus {attributes}>"


def boxes(attributes, name=""):
    names = (f"name={name.format(n)} " * bool(name) for n in range(1, 7))
    first = ["aria-label=It autofocus", *[""] * 5]
    return "".join(
        f"<input class=box {n} {f} {attributes}>" for n, f in zip(names, first, strict=True)
    )


class Switch:
    """The inspector of whichever run a test has started."""

    def inspects(self, host):
        return True  # a connection outlives a test

    def __getattr__(self, name):
        return getattr(self.run.inspector, name)


@pytest.fixture(scope="module")
async def shared(request, image, settings, tmp_path_factory):
    timeouts = settings.timeouts.model_copy(update={"settle": 3 * settings.timeouts.settle})
    settings = settings.model_copy(update={"timeouts": timeouts})
    backend = make_backend(request.config.getoption("--backend"), settings)
    await backend.prepare(image)
    switch = Switch()
    switch.run = SecretRun(make_task(), settings)
    authority = CertificateAuthority.load(tmp_path_factory.mktemp("authority"))
    inspection = {"inspector": switch, "authority": authority}
    async with open_browser(backend, image, settings, inspection=inspection) as browser:
        yield browser, switch


class Form:
    """One page with a form, and a run of its own with the secret `it`."""

    def __init__(self, browser, switch, settings):
        self.desktop, self.site = browser.desktop, browser.site
        self._switch, self._settings = switch, settings

    async def show(self, inputs, form="", **secret):
        place = {} if "into" in secret else {"url": f"http://{HOST}/login", "field": "pw"}
        task = make_task(secrets={"it": place | secret}, egress={"allow": [HOST]})
        self.run = self._switch.run = SecretRun(task, self._settings)
        self.sender = InputSender(self.desktop, Gate(task.policy), self.run.vault)
        self.site.requests.clear()
        path = f"/form/{next(PAGES)}"
        page = f"<form method=post action=/login {form}>{inputs}<button>Go</button></form>"
        self.site.routes |= {path: page, "/login": "Welcome"}
        await self.do("navigate", url=f"http://{HOST}{path}")
        async with asyncio.timeout(60):
            while not ((focus := (await self.desktop.context()).focus) and focus.name == "It"):
                await self.desktop.settle()

    async def do(self, action, **fields):
        action = parse_action({"action": action, **fields})
        context = await read_context(self.desktop, action)
        return await self.sender.send(action, await self.sender.prepare(action, context), context)

    async def enter(self, how):
        if how == "fill":
            ref = await self.desktop.reader.resolve_locator(Locator(name="It"))
            await self.do("fill", element={"ref": ref}, value=PLACEHOLDER)
        elif how == "keys":
            for key in PLACEHOLDER:
                await self.do("key", keys=key)
        else:
            await self.do("type", text=PLACEHOLDER)

    async def received(self):
        """The values of the one request that has reached the site, joined."""
        await asyncio.to_thread(self.site.wait_for, "/login")
        (sent,) = self.site.received("/login")
        if sent.body.startswith(b"{"):
            return json.loads(sent.body)["pw"]
        return "".join(value for _, value in parse_qsl(sent.body.decode()))


@pytest.fixture
def form(shared, settings):
    return Form(*shared, settings)


def printed(value):
    return {"command": ["echo", value]}


@pytest.mark.parametrize(
    ("how", "inputs", "attributes", "value", "sent"),
    [
        ("type", field("maxlength=6 pattern=[0-9]{6} required"), "", CODE, CODE),
        ("keys", field("maxlength=6 pattern=[0-9]{6} required"), "", CODE, CODE),
        ("fill", field("type=password maxlength=8 value=old"), "", PASSWORD, PASSWORD),
        ("type", field("type=password minlength=24"), "", PASSWORD, PASSWORD),
        ("keys", field("type=password"), "", PASSWORD, PASSWORD),
        ("fill", field(r"pattern='[A-Z]{2}\d{2}-\d{3}'"), "", "XY12-345", "XY12-345"),
        ("type", field(), 'onsubmit="pw.value = `p=${pw.value}`"', PASSWORD, f"p={PASSWORD}"),
        ("fill", field("type=email"), "", "ann@erp.example", "ann@erp.example"),
        ("type", field("type=number min=1000 max=9999"), AS_NUMBER, "4711", 4711),
        ("type", field('oninput="value = value.toUpperCase()"'), "", "AB12CD", "AB12CD"),
        ("fill", field(f'type=password oninput="{STRIP}.slice(0, 4)"'), "", "4711", "4711"),
        ("type", field(r'onkeypress="return /\d|Enter/.test(event.key)"'), "", CODE, CODE),
        (
            "type",
            field(f"oninput=\"{STRIP}.replace(/(...)(?=.)/, '$1 ')\""),
            "",
            CODE,
            "049 381",
        ),
        ("type", boxes(f'maxlength=1 oninput="{NEXT}"') + JOIN, JOINED, CODE, CODE),
        ("fill", boxes("maxlength=1 required", "pw{}"), "", CODE, CODE),
        ("keys", boxes(f'size=1 oninput="{STRIP}; {NEXT}"', "pw[]"), "", CODE, CODE),
    ],
    ids=lambda value: value[:44] if isinstance(value, str) else None,
)
async def test_a_secret_passes_its_field(form, how, inputs, attributes, value, sent):
    await form.show(inputs, attributes, **printed(value))
    await form.enter(how)
    shown = await form.do("run_script", code="[...document.forms[0]].map(e => e.value).join('')")
    assert value not in shown
    await form.do("key", keys="Return")
    assert await form.received() == sent


@pytest.mark.parametrize("how", ["type", "keys"])
async def test_a_page_that_submits_the_code_by_itself_gets_it_once(form, monkeypatch, how):
    seed = pyotp.random_base32()
    monkeypatch.setenv("SEED", seed)
    await form.show(field(f'oninput="{STRIP}; {SUBMIT_AT_SIX}"'), totp={"env": "SEED"})
    began = time.time()
    await form.enter(how)
    code = await form.received()
    assert code in map(pyotp.TOTP(seed).at, range(int(began), int(time.time()) + 1))


async def test_a_code_for_the_keyboard_is_spread_over_its_boxes(form, monkeypatch):
    monkeypatch.setenv("SEED", f"otpauth://totp/x?secret={SEED}&period=6")
    place = {"into": "keyboard", "origin": f"http://{HOST}"}
    await form.show(boxes("maxlength=1", "pw{}"), totp={"env": "SEED"}, **place)
    began = time.time()
    await form.do("type", text=f"{PLACEHOLDER}\n")
    code = await form.received()
    assert code in map(pyotp.TOTP(SEED, interval=6).at, range(int(began), int(time.time()) + 1))


async def test_a_page_that_cuts_the_placeholder_sends_nothing_but_a_person_can_sign_in(form):
    cuts = 'onsubmit="pw.value = pw.value.slice(0, 6)"'
    await form.show(field(), cuts, **printed(CODE))
    await form.do("type", text=f"{PLACEHOLDER}\n")
    async with asyncio.timeout(60):
        while not form.run.logins.explain_failure(AttemptResult("unverified")).reason:
            await form.desktop.settle()
    reason = form.run.logins.explain_failure(AttemptResult("unverified")).reason
    assert "`it`" in reason and "cut short" in reason and "into: keyboard" in reason
    assert not form.site.received("/login")

    await form.show(field(), cuts, **printed(CODE))
    typed = parse_action({"action": "type", "text": "Secret\n"})
    await form.sender.send_ungated(typed, await form.desktop.context())
    assert await form.received() == "Secret"


async def test_text_that_only_starts_like_a_placeholder_is_typed_whole(form):
    await form.show(field(), **printed(CODE))
    for key in f"{PLACEHOLDER[:8]}-{'z' * 12}\n":
        await form.do("key", keys=key)
    assert await form.received() == f"{PLACEHOLDER[:8]}-{'z' * 12}"
