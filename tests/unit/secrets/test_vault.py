"""The vault injects a secret into its own place and nowhere else, and no message shows it."""

import base64
import html
import json
import os
from dataclasses import replace
from unittest.mock import patch
from urllib.parse import quote, quote_plus, urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfleet.actions import Key, Point, Type
from deskfleet.http import request_fields
from deskfleet.manifest import placeholder
from deskfleet.screen import Element, Page, ScreenContext, Window
from deskfleet.secrets import SecretError, Vault, check_secrets
from tests.support.requests import JSON, MULTIPART, multipart, post
from tests.support.tasks import make_task

VALUE, PLACEHOLDER = "p&ss \"wörd'/<+>", placeholder("erp")
LOGIN = "https://erp.example/login"
FIELD, HEADER = {"url": LOGIN, "field": "pw"}, {"url": LOGIN, "header": "Authorization"}
ORIGIN, WINDOW = {"origin": "https://erp.example"}, {"window": "^Payroll"}

TERMINAL = ScreenContext(Point(0, 0), Window(1, "Payroll", "XTerm"))
BROWSER = ScreenContext(
    Point(0, 0),
    Window(1, "Payroll - Chromium", "Chromium"),
    Page(LOGIN, loading=False),
    Element("textbox", "Password"),
)


@pytest.fixture(autouse=True, scope="module")
def variable():
    with patch.dict(os.environ, ERP_PASSWORD=VALUE):
        yield


def task_with(**secret):
    source = {} if {"env", "file", "command"} & set(secret) else {"env": "ERP_PASSWORD"}
    return make_task(secrets={"erp": source | secret}, egress={"allow": ["erp.example"]})


def vault_with(**secret):
    return Vault(task_with(**secret))


def basic(credentials):
    return f"Basic {base64.b64encode(credentials.encode()).decode()}"


@pytest.mark.parametrize(
    "sent",
    [
        post(urlencode({"pw": PLACEHOLDER, "note": PLACEHOLDER})),
        post(json.dumps({"pw": PLACEHOLDER, "note": PLACEHOLDER}), JSON),
        post(multipart([("pw", PLACEHOLDER), ("note", PLACEHOLDER)]), MULTIPART),
    ],
    ids=["form", "json", "multipart"],
)
async def test_the_value_goes_into_its_own_field_only(sent):
    vault = vault_with(**FIELD)
    assert vault.hosts == {"erp.example"} and vault.has_placeholder(sent)
    assert request_fields(await vault.inject(sent)) == [("pw", VALUE), ("note", PLACEHOLDER)]


@pytest.mark.parametrize(
    "sent",
    [
        post(f"note={PLACEHOLDER}", headers={"pw": PLACEHOLDER}),
        post(f"pw={PLACEHOLDER}", host="wiki.example"),
        post(f"pw={PLACEHOLDER}", target="/notes"),
        post(f"pw={PLACEHOLDER}", target="/login/../notes"),
        post(f"pw={PLACEHOLDER}", scheme="http", port=80),
        post(f"pw={PLACEHOLDER}", port=8443),
        post(f"pw={PLACEHOLDER}", "text/plain"),
        post(multipart([('pw"; filename="a', PLACEHOLDER)]), MULTIPART),
    ],
)
async def test_anywhere_else_the_placeholder_stays_and_nothing_is_fetched(sent):
    vault = vault_with(command=["false"], **FIELD)
    assert not vault.has_placeholder(sent)
    assert await vault.inject(sent) == sent
    assert vault.redactions() == {}


@pytest.mark.parametrize("spell", ["Bearer {}".format, lambda word: basic(f"clerk:{word}")])
async def test_the_value_goes_into_its_own_header_only(spell):
    vault = vault_with(**HEADER)
    sent = await vault.inject(
        post(headers={"authorization": spell(PLACEHOLDER), "X-Note": spell(PLACEHOLDER)})
    )
    assert sent.header("Authorization").encode("latin-1").decode() == spell(VALUE)
    assert sent.header("X-Note") == spell(PLACEHOLDER)


async def test_a_value_cannot_start_another_header(monkeypatch):
    monkeypatch.setenv("ERP_PASSWORD", "hunter2\r\nX-Admin: 1")
    with pytest.raises(SecretError, match="control character") as raised:
        await vault_with(**HEADER).inject(post(headers={"Authorization": PLACEHOLDER}))
    assert "hunter2" not in str(raised.value)


async def test_the_value_is_in_the_character_set_of_the_page_that_held_the_form():
    vault = vault_with(**FIELD)
    vault.on_response(
        post(target="/old?a=1"), 200, [("Content-Type", "text/html; charset=iso-8859-1")]
    )
    for page, charset in (("old?a=1", "cp1252"), ("new", "utf-8")):
        sent = post(f"pw={PLACEHOLDER}", headers={"Referer": f"https://erp.example/{page}"})
        assert (await vault.inject(sent)).body.decode() == urlencode(
            {"pw": VALUE}, encoding=charset
        )
        assert vault.redactions()[VALUE.encode(charset)] == PLACEHOLDER.encode()


async def test_a_command_runs_at_each_use_and_never_before(tmp_path):
    counter = ["sh", "-c", "echo >>uses; echo code-$(wc -l <uses)"]
    task = task_with(command=counter, cwd=tmp_path, **FIELD)
    check_secrets(task)
    vault, sent = Vault(task), post(f"pw={PLACEHOLDER}")
    assert vault.has_placeholder(sent)
    assert [(await vault.inject(sent)).body for _ in range(2)] == [b"pw=code-1", b"pw=code-2"]
    assert vault.scrub_output("code-1 code-2") == f"{PLACEHOLDER} {PLACEHOLDER}"


async def test_what_a_failed_command_printed_is_not_shown():
    vault = vault_with(command=["sh", "-c", "echo $ERP_PASSWORD | tee /dev/stderr; exit 4"])
    with pytest.raises(SecretError, match="exit status 4") as raised:
        await vault.resolve(PLACEHOLDER)
    assert VALUE not in str(raised.value)


async def test_a_file_is_read_at_each_use_without_its_last_line_break(tmp_path):
    vault = vault_with(file=tmp_path / "password")
    for value in ("first one", "second one"):
        (tmp_path / "password").write_text(f"{value}\n")
        assert await vault.resolve(f"?key={PLACEHOLDER}", quote) == f"?key={quote(value)}"


def test_a_missing_source_is_named_before_anything_runs(tmp_path):
    (tmp_path / "empty").write_text("\n")
    (tmp_path / "binary").write_bytes(b"hunter2\xff")
    for source, message in [
        ({"env": "ERP_UNSET"}, "ERP_UNSET, which is not set"),
        ({"file": tmp_path / "absent"}, "no such file"),
        ({"file": tmp_path}, "not a regular file"),
        ({"file": tmp_path / "empty"}, "is empty"),
        ({"file": tmp_path / "binary"}, "is not UTF-8"),
        ({"command": ["./absent"], "cwd": tmp_path}, "not a program"),
    ]:
        with pytest.raises(SecretError, match=message) as raised:
            check_secrets(task_with(**source))
        assert "hunter2" not in str(raised.value)


@given(st.text("pw&<>\"'/+ %\\~é订", min_size=16, max_size=20), st.text("user:", max_size=5))
async def test_the_usual_echoes_of_a_used_value_are_hidden(value, user):
    vault = vault_with(**FIELD)
    with patch.dict(os.environ, ERP_PASSWORD=value):
        await vault.inject(post(f"pw={PLACEHOLDER}"))
    in_json = (json.dumps(value, ensure_ascii=only)[1:-1] for only in (True, False))
    for echo in (value, quote(value), quote_plus(value), html.escape(value), *in_json):
        assert vault.redactions()[echo.encode()] == PLACEHOLDER.encode()
        assert vault.scrub(f"[{echo}]") == f"[{PLACEHOLDER}]"
    assert vault.scrub(basic(value)) == basic(PLACEHOLDER)
    assert vault.scrub(credentials := basic(f"{user}{value}:")) != credentials


def test_a_value_that_a_host_command_read_for_itself_is_scrubbed_too():
    assert vault_with().scrub(f"wrong password {VALUE}") == f"wrong password {PLACEHOLDER}"


def on_page(url, **page):
    return replace(BROWSER, page=Page(url, loading=False, **page))


@pytest.mark.parametrize(
    ("place", "context", "typed"),
    [
        (WINDOW, TERMINAL, VALUE),
        (ORIGIN, BROWSER, VALUE),
        (ORIGIN | WINDOW, BROWSER, VALUE),
        (WINDOW, replace(TERMINAL, window=Window(1, "Notes", "XTerm")), PLACEHOLDER),
        (WINDOW, replace(TERMINAL, window=None), PLACEHOLDER),
        (WINDOW, replace(BROWSER, page=None, focus=None), PLACEHOLDER),
        (WINDOW, replace(BROWSER, focus=Element("toolbar", "")), PLACEHOLDER),
        (ORIGIN, replace(BROWSER, focus=Element("toolbar", "")), PLACEHOLDER),
        (ORIGIN, replace(BROWSER, focus=None), PLACEHOLDER),
        (ORIGIN, TERMINAL, PLACEHOLDER),
        (ORIGIN, on_page("http://erp.example/login"), PLACEHOLDER),
        (ORIGIN, on_page("https://erp.example@wiki.example/"), PLACEHOLDER),
        (ORIGIN, on_page("about:blank"), PLACEHOLDER),
        (ORIGIN, on_page(LOGIN, dialog="Your name?"), PLACEHOLDER),
        (ORIGIN | {"window": "^Notes"}, BROWSER, PLACEHOLDER),
    ],
)
async def test_the_keyboard_gets_the_value_only_where_it_belongs(place, context, typed):
    vault = vault_with(into="keyboard", **place)
    assert await vault.inject_keystrokes(Type(text=f"{PLACEHOLDER}\n"), context) == Type(
        text=f"{typed}\n"
    )


async def test_a_secret_for_requests_is_never_typed():
    for action in (Type(text=PLACEHOLDER), Key(keys="a")):
        assert await vault_with(**FIELD).inject_keystrokes(action, BROWSER) == action


async def test_nothing_is_typed_once_the_focus_may_have_moved():
    vault, action = vault_with(into="keyboard", **ORIGIN), Type(text=f"clerk\t{PLACEHOLDER}")
    assert await vault.inject_keystrokes(action, BROWSER) == action
    assert vault.must_split(action, BROWSER)
    assert not vault.must_split(Type(text=f"{PLACEHOLDER}\n"), BROWSER)


async def test_a_value_that_would_move_the_focus_is_not_typed(monkeypatch):
    monkeypatch.setenv("ERP_PASSWORD", "one\ttwo")
    with pytest.raises(SecretError, match="cannot be typed"):
        await vault_with(into="keyboard", **WINDOW).inject_keystrokes(
            Type(text=PLACEHOLDER), TERMINAL
        )
