"""A manifest, the real SDK and Chromium, from the command to a checked result.

The browser interface's case also runs on Firecracker in an emulated host, so the stand-in looks
before it acts and never assumes that the page has caught up. There the memory of the login's
guest, and then of the task's, is searched for the password and the session's cookie.
"""

import os
import warnings

import pytest
import yaml
from PIL import ImageChops

from deskfleet.manifest import placeholder
from tests.firecracker import memory
from tests.standins.anthropic import KEY, AnthropicStandIn, act, call, finish
from tests.standins.anthropic_browser import ModelView, at, browse
from tests.support.cli import read_audit
from tests.support.outline import Outline, click, fill, read
from tests.support.site import Response

HOST = "erp.example"
ORDER = {"reference": "SH-1042", "customer": "Müller & 订单 <b>"}
PASSWORD, PLACEHOLDER = "tangerine-Quay-5821", placeholder("erp")
SESSION = "7741f0c2b95e36d8a1marmalade"
FIELD, BUTTON, SAVED = (255, 255, 0), (0, 0, 255), (0, 255, 0)

LOGIN = """<!doctype html><title>Sign in</title>
<form method="post" action="/login">
  <input name="password" aria-label="Password" type="password"><button>Sign in</button>
</form>"""
FORM = f"""<!doctype html><title>New order</title>
<style>
  input, button {{ display: block; width: 500px; height: 70px; margin: 15px; font-size: 30px }}
  input {{ caret-color: transparent }}
</style>
<form method="post" action="/orders" autocomplete="off">
  <input name="reference" aria-label="Reference" style="background: rgb{FIELD}">
  <input name="customer" aria-label="Customer">
  <button style="background: rgb{BUTTON}; color: white">Save</button>
</form>"""
THANKS = f'<!doctype html><title>Saved</title><body style="background: rgb{SAVED}"><h1>Saved</h1>'
ECHO = f"<p>Your session is {SESSION}"


def find(picture, colour):
    """The centre of what is painted in exactly this colour, or None."""
    bands = zip(picture.split(), colour, strict=True)
    red, green, blue = (band.point([255 * (v == n) for v in range(256)]) for band, n in bands)
    mask = ImageChops.darker(red, ImageChops.darker(green, blue))
    if mask.histogram()[255] < 4_000:
        return None
    left, top, right, bottom = mask.getbbox()
    return [(left + right) // 2, (top + bottom) // 2]


def search_memory(page):
    """The cookie as the page shows it, and which of that and the real values the guest holds."""
    shown = page.says(r"Your session is (\S+)")
    if memory.VARIABLE in os.environ:
        return shown, memory.in_guest_memory(PASSWORD, PLACEHOLDER, SESSION, shown)
    return shown, None


class SignIn:
    """Signs in by references. Whatever fails, it looks again."""

    def __call__(self, sent):
        seen = ModelView(sent)
        page = Outline(seen.results[-1] if seen.results and not seen.errors else "")
        if "Your session is" in page.words:
            self.shown, self.in_memory = search_memory(page)
            return finish("Signed in.")
        if not page.all("button", "Sign in"):
            return act(browse("wait", duration=1), read())
        password = fill(page.one("textbox", "Password"), PLACEHOLDER)
        return act(password, click(page.one("button", "Sign in")), read())


class FormFiller:
    """Knows the form only from the screenshots that it is sent."""

    def __init__(self):
        self.filled = False

    def __call__(self, sent):
        screen = sent.pictures[-1]
        if find(screen, SAVED):
            return finish("The order is saved.")
        field, button = find(screen, FIELD), find(screen, BUTTON)
        if self.filled or not (field and button):
            return act(call("wait", duration=2))
        self.filled = True
        return act(
            call("left_click", coordinate=field),
            call("type", text=ORDER["reference"]),
            call("key", text="Tab"),
            call("type", text=ORDER["customer"]),
            call("left_click", coordinate=button),
        )


class ReferenceFormFiller(FormFiller):
    """Types the first field where a screenshot shows it, and does the rest by references.

    It saves only once the page reads back both values. Whatever fails, it looks again.
    """

    def __call__(self, sent):
        seen, look = ModelView(sent), (browse("screenshot"), read())
        if seen.errors or not seen.results:
            self.filled = False
            return act(browse("wait", duration=1), *look)
        page, screen = Outline(seen.results[-1]), sent.pictures[-1]
        if "Your session is" in page.words:
            self.shown, self.in_memory = search_memory(page)
            return finish("The order is saved.")
        fields = {line.name: line for line in page.all("textbox")}
        spot = find(screen, FIELD)
        if self.filled or not (spot and page.all("button", "Save")):
            return act(browse("wait", duration=2), *look)
        if {key: fields[key.title()].value for key in ORDER} == ORDER:
            self.filled = True
            return act(click(page.one("button", "Save")), *look)
        return act(
            browse("triple_click", target=at(*spot)),
            browse("type", text=ORDER["reference"]),
            fill(fields["Customer"], ORDER["customer"]),
            *look,
        )


def serve(site):
    """Returns a function that gives the orders that came with the session."""

    def has_session(request):
        return request.headers["Cookie"] == f"sid={SESSION}"

    def login(request):
        if request.form["password"] != PASSWORD:
            return LOGIN
        cookie = {"Set-Cookie": f"sid={SESSION}; HttpOnly"}
        return Response(f"<p>Signed in with {PASSWORD}{ECHO}", headers=cookie)

    def orders():
        return [each.form for each in site.received("/orders", "POST") if has_session(each)]

    site.routes |= {
        "/": LOGIN,
        "/login": login,
        "/me": lambda request: {"user": "clerk"} if has_session(request) else Response(status=401),
        "/new": FORM,
        "/orders": THANKS + ECHO,
        "/api/orders": lambda _: orders(),
    }
    return orders


@pytest.mark.parametrize("interface", ["desktop", "browser"])
def test_claude_fills_in_a_form_and_the_run_is_verified(deskfleet, site, image, interface):
    orders = serve(site)
    login = {
        "prompt": "Sign in with ${secrets.erp}.",
        "secrets": {"erp": {"env": "ERP", "url": f"http://{HOST}/login", "field": "password"}},
        "interface": "browser",
        "start_url": f"http://{HOST}/",
        "signed_in": {"http": {"url": f"http://{HOST}/me", "json": {"user": "clerk"}}},
    }
    task = {
        "id": "order",
        "prompt": "Enter order {reference} for {customer}.".format(**ORDER),
        "login": "erp",
        "interface": interface,
        "start_url": f"http://{HOST}/new",
        "verify": [{"http": {"url": f"http://{site.address}/api/orders", "json": [ORDER]}}],
    }
    manifest = deskfleet.manifest(
        [task],
        model={"provider": "anthropic", "name": "claude-sonnet-5-6"},
        screen="800x600",
        sandbox={"vcpus": 1},
        limits={"seconds": 1800, "steps": 300},
        egress={"allow": [HOST], "resolve": {HOST: site.address}},
        policy={"preset": "unattended"},
    )
    manifest.write_text(manifest.read_text() + yaml.safe_dump({"logins": {"erp": login}}))
    sign_in, filler = SignIn(), ReferenceFormFiller() if interface == "browser" else FormFiller()

    def is_for_the_task(sent):
        return ORDER["reference"] in str(sent.body["messages"][0])

    with AnthropicStandIn(lambda sent: (filler if is_for_the_task(sent) else sign_in)(sent)) as api:
        run = deskfleet.run(manifest, env=api.env | {"ERP": PASSWORD})["order"]

    assert (run["status"], run["answer"]) == ("verified", "The order is saved.")
    assert (run["backend"], run["refusals"]) == (deskfleet.backend, 0)
    assert run["cost_usd"] > 0
    assert orders() == [ORDER]
    assert api.violations == []
    assert len(read_audit(run, "turn")) == sum(map(is_for_the_task, api.requests))
    kept = [path for path in deskfleet.home.rglob("*") if path.is_file()]
    for secret in (KEY, PASSWORD, SESSION):
        assert not [path for path in kept if secret.encode() in path.read_bytes()]
    if memory.VARIABLE in os.environ:
        assert sign_in.in_memory == sorted([PLACEHOLDER, sign_in.shown])
        assert filler.in_memory == [filler.shown]
        assert SESSION not in (sign_in.shown, filler.shown)
    elif deskfleet.backend == "firecracker":
        warnings.warn("The guest's memory is searched only in the emulated host.", stacklevel=1)
