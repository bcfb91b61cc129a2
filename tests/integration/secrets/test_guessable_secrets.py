"""A code or a word as a secret: its echoes are hidden, and a site's own data is left alone."""

import base64
import json
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfleet.actions import Point, Type
from deskfleet.manifest import placeholder
from deskfleet.screen import Element, Page, ScreenContext, Window
from deskfleet.secrets import Vault
from deskfleet.secrets._guessable import GuessableSecret, is_guessable
from deskfleet_network import proxy
from deskfleet_network.proxy import Inspector
from tests.support.inspection import SHOP, inspected, let_pass, send_whole
from tests.support.requests import post
from tests.support.site import Response
from tests.support.tasks import make_task

PLACEHOLDER, SITE = placeholder("erp"), f"http://{SHOP}"
FIELD = {"url": f"{SITE}/login", "field": "pw"}
FORM = '<form action="/admin/login/"><input name=pw type=password></form>'
JSON = "application/json"
DATA = """<link href="/static/@/base.css"><h1>@istrator</h1><p>Invoice 20@, signed in as @.
<a class="@" href="/@/">@</a><table><tr><td>@</td></table><input name=user value="@">
<select><option>@</select><script>const user = {"name": "@", "code": "@"}</script>"""

values = pytest.mark.parametrize("value", ["admin", "493817", "Summer2024"])


class InjectingInspector(Inspector):
    def __init__(self, vault, verdict):
        self.on_response, self.redactions, self._vault, self._verdict = (
            vault.on_response,
            vault.redactions,
            vault,
            verdict,
        )

    def inspects(self, host):
        return True

    def reads_body(self, request):
        return self._vault.may_go_in_body(request)

    async def judge(self, request, send):
        return await self._verdict(await self._vault.inject(request), send)


@pytest.fixture
def vault_of(monkeypatch):
    def make(value, **place):
        monkeypatch.setenv("ERP_PASSWORD", value)
        secrets = {"erp": {"env": "ERP_PASSWORD", **(place or FIELD)}}
        return Vault(make_task(secrets=secrets, egress={"allow": [SHOP]}))

    return make


@pytest.fixture
def guest(site, vault_of, tmp_path):
    @asynccontextmanager
    async def start(value, verdict=let_pass, **place):
        inspector = InjectingInspector(vault_of(value, **place), verdict)
        async with inspected({SHOP: site}, inspector, authority, None) as rig:
            yield rig.client

    authority = proxy.CertificateAuthority.load(tmp_path / "authority")
    return start


async def sign_in(client, **more):
    return await client.post(
        f"{SITE}/login", data={"pw": PLACEHOLDER, **more}, follow_redirects=True
    )


def redirect(to):
    return Response("", 302, headers={"Location": to})


@values
@pytest.mark.parametrize("redirected", [False, True])
async def test_data_is_as_the_site_sent_it(site, guest, value, redirected):
    page = DATA.replace("@", value)
    later = f"{page}{FORM}<p>Product code {value}"
    first = redirect(f"/{value}/") if redirected else page
    site.routes = {"/login": first, f"/{value}/": page, "/later": later}
    async with guest(value) as client:
        assert (await sign_in(client)).text == page
        assert (await client.get(f"{SITE}/later")).text == later
    assert site.requests[0].form == {"pw": value}


@values
@pytest.mark.parametrize("verdict", [let_pass, send_whole])
async def test_an_echo_in_the_answer_or_its_redirect_is_hidden(site, guest, value, verdict):
    """`@` is an echo, and `#` is the same text as data."""
    answers = [
        Response('<input value="#" name=user><input value="@" name="pw"><a href="/#/">#</a>'),
        Response(f"<p>„@“ ist falsch, 20# nicht.</p><td>#</td><textarea>#</textarea>{FORM}"),
        Response("<p class=#>Wrong password <b>@</b></p><p>Try as #</p>"),
        Response("The code @ was refused. '@' is not a valid code."),
        Response("<h1>@?</h1>", 403),
        Response('{"detail": [{"input": "@"}]}', 422, JSON),
        Response('{"error": {"message": "no: @"}}', 200, JSON),
        Response('{"error": null, "user": "#", "sent": {"pw": "@"}}', 200, JSON),
    ]
    async with guest(value, verdict) as client:
        for answer in answers:
            sent = replace(answer, body=answer.body.replace("@", value).replace("#", value))
            for first in (sent, redirect("/again?next=1")):
                site.routes = {"/login": first, "/again": sent}
                got = await sign_in(client)
                assert got.text == answer.body.replace("@", PLACEHOLDER).replace("#", value)
            assert (await client.get(f"{SITE}/again")).text == sent.body


async def test_an_echo_in_a_redirects_address_is_hidden(site, guest):
    site.routes = {"/login": redirect("/admin/?user=admin&pw=admin"), "/admin/": ""}
    async with guest("admin") as client:
        assert (await sign_in(client)).url == f"{SITE}/admin/?user=admin&pw={PLACEHOLDER}"


async def test_a_users_name_that_is_also_the_password_stays(site, guest):
    page = "<p>admin is locked out.<input name=user value=admin><input name=pw value={}>"
    site.routes = {"/login": Response(page.format("admin"), 401)}
    async with guest("admin") as client:
        assert (await sign_in(client, user="admin")).text == page.format(f'"{PLACEHOLDER}"')


async def test_a_header_goes_with_every_request_so_only_its_refusal_counts(site, guest):
    page = DATA.replace("@", "admin") + FORM
    site.routes = {
        "/users": page,
        "/debug": lambda request: request.headers["Authorization"],
        "/closed": Response("No: admin", 401),
    }
    async with guest("admin", url=f"{SITE}/*", header="Authorization") as client:
        client.auth = "clerk", PLACEHOLDER
        got = [(await client.get(SITE + path)).text for path in site.routes]
    given = base64.b64encode(f"clerk:{PLACEHOLDER}".encode()).decode()
    assert got == [page, f"Basic {given}", f"No: {PLACEHOLDER}"]


@pytest.mark.parametrize("value", ["Xk3p9Qz1", "tangerine5821", "correct horse battery", "4" * 16])
async def test_an_unguessable_value_is_hidden_anywhere(site, guest, value):
    site.routes = {"/login": "", "/later": DATA.replace("@", value)}
    async with guest(value) as client:
        await sign_in(client)
        assert (await client.get(f"{SITE}/later")).text == DATA.replace("@", PLACEHOLDER)


@values
async def test_the_model_and_the_details_get_the_sites_data(vault_of, value):
    vault = vault_of(value)
    await vault.inject(post(f"pw={PLACEHOLDER}", scheme="http", host=SHOP, port=80))
    page = DATA.replace("@", value)
    assert vault.page_scrubber()(f"{page} Code: {value}") == f"{page} Code: {value}"
    for detail in (page, value, f'$.owner is "{value}", not "Ada"'):
        assert vault.scrub(detail) == detail
    assert vault.scrub(f"wrong password '{value}'") == f"wrong password '{PLACEHOLDER}'"
    assert (
        vault.scrub_output(f"curl -u me:{value} /{value}/") == f"curl -u me:{PLACEHOLDER} /{value}/"
    )
    address = await vault.resolve(f"key={PLACEHOLDER}&id=7")
    assert vault.scrub(f"redirected to /?{address}") == f"redirected to /?key={PLACEHOLDER}&id=7"


@values
async def test_a_typed_value_is_hidden_in_its_own_field_only(vault_of, value):
    vault = vault_of(value, into="keyboard", origin=SITE)
    window, focus = Window(1, "", "Chromium"), Element("textbox", "Kennwort")
    context = ScreenContext(Point(0, 0), window, Page(SITE, loading=False), focus)
    await vault.inject_keystrokes(Type(text=PLACEHOLDER), context)
    outline = """textbox "User" [ref_1] value="#"
        textbox "Kennwort *" [ref_2] value="@"
        cell "#" link "20#" href="http://shop.example/#/?pin=@"
        alert "Wrong password: @\""""
    scrub = vault.page_scrubber()
    read = scrub(outline.replace("@", value).replace("#", value))
    assert read == outline.replace("@", PLACEHOLDER).replace("#", value)
    detail = f"value={json.dumps(value)}"
    assert [scrub(detail, name) for name in ("User", "Kennwort")] == [
        detail,
        f'value="{PLACEHOLDER}"',
    ]
    assert vault.scrub(value) == PLACEHOLDER


@given(st.from_regex("[a-z]{4,15}|[0-9]{4,15}", fullmatch=True), st.text("ab19/_", min_size=1))
def test_part_of_a_longer_word_is_never_replaced(value, more):
    assert is_guessable(value)
    secret = GuessableSecret(value, PLACEHOLDER, "pw")
    for text in (f"password: {value}{more}", f"pw={more}{value}"):
        assert secret.scrub_labelled(text) == secret.scrub_word(text) == text
    assert secret.scrub_labelled(f"pw={value}&a") == secret.scrub_word(f"pw={value}&a")
