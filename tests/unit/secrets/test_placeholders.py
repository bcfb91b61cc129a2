"""A placeholder is shaped to its field, and is never sent once it has been changed."""

import base64
import hashlib
import json
import re
from urllib.parse import urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfleet.http import request_fields
from deskfleet.manifest import placeholder
from deskfleet.screen import FieldRules
from deskfleet.secrets import SecretError, Vault
from deskfleet.secrets._shaping import shape_placeholder
from deskfleet_network.proxy import Response
from tests.support.requests import JSON, post
from tests.support.tasks import make_task

WHOLE, OTHER, SHAPED = placeholder("it"), placeholder("other"), "712573"
LOGIN = "https://erp.example/login"


def vault_with(entered=SHAPED, prompt=f'Enter "{WHOLE}", or {WHOLE}.', **place):
    place = {"url": LOGIN} | (place or {"field": "pw"})
    secrets = {
        "it": {"command": ["echo", "049381"], **place},
        "other": {"command": ["echo", "hunter2"], **place},
    }
    vault = Vault(make_task(secrets=secrets, prompt=prompt, egress={"allow": ["erp.example"]}))
    if entered:
        vault.placeholders.note_entered("it", entered)
    return vault


def form(value, **more):
    return post(urlencode({"pw": value, **more}))


@pytest.mark.parametrize(
    "pattern",
    [
        r"\d{6}",
        r"[0-9]*",
        r"\d{3} ?\d{3}|[a-z]{5}-[a-z]{5}",
        r"[A-Z]{2}\d{4}",
        r"(\d{4}-){3}\d{4}",
        r"[a-f0-9]{32}",
        r"(?=.*\d)(?=.*[a-z])(?=.*[A-Z])(?=.*[^\w\s]).{8,12}",
        r"(?=.*[#$])(?=.*[A-Z])(?!.*\s)[A-Z\d#$]{10}",
        r"0\d{5}",
    ],
)
def test_a_shape_matches_the_pattern(pattern):
    assert re.fullmatch(pattern, shape_placeholder(WHOLE, FieldRules(pattern=pattern)))


@given(st.sampled_from(["text", "digits", "upper"]), st.integers(0, 40), st.integers(1, 40))
def test_a_shape_has_a_length_that_fits(kind, least, more):
    shaped = shape_placeholder(WHOLE, FieldRules(kind, least, least + more))
    assert max(1, least) <= len(shaped) <= least + more
    assert (shaped == WHOLE) == (kind == "text" and least <= 20 <= least + more)


@given(st.text(r"ad1(){}[]*+?|\=!^$-,", max_size=12))
def test_no_pattern_can_make_a_shape_that_moves_the_focus(pattern):
    assert shape_placeholder(WHOLE, FieldRules(max_length=4, pattern=pattern)).isprintable()


def test_a_pattern_that_is_too_costly_is_left_to_the_page():
    assert shape_placeholder(WHOLE, FieldRules(pattern="((a{9999}){9999}){9999}")) == WHOLE


@pytest.mark.parametrize(
    ("value", "sent"),
    [
        (WHOLE, "049381"),
        (SHAPED, "049381"),
        ("712-573", "049-381"),
        (OTHER + SHAPED, "hunter2049381"),
        (WHOLE + OTHER, "049381hunter2"),
        (f"{WHOLE}@erp.example", "049381@erp.example"),
        (f'mutation {{ verify(code: "{SHAPED}") }}', 'mutation { verify(code: "049381") }'),
        (f"1234{WHOLE}", "1234049381"),
    ],
)
async def test_an_intact_placeholder_gets_its_value(value, sent):
    vault, request = vault_with(prompt=f"Enter 1234{WHOLE}."), form(value, note=SHAPED)
    assert vault.find_mangled(request) is None
    assert request_fields(await vault.inject(request)) == [("pw", sent), ("note", SHAPED)]
    assert WHOLE in dict(request_fields(vault.with_placeholders(request)))["pw"]


async def test_a_shape_works_in_a_header_and_in_a_list_of_digits():
    sent = await vault_with(header="X-Code").inject(post(headers={"X-Code": SHAPED}))
    assert sent.header("X-Code") == "049381"
    digits = post(json.dumps({"pw": [*map(int, SHAPED)], "n": [*SHAPED]}), JSON)
    sent = await vault_with().inject(digits)
    assert json.loads(sent.body) == {"pw": [0, 4, 9, 3, 8, 1], "n": [*SHAPED]}
    with pytest.raises(SecretError, match="each of 4 boxes"):
        await vault_with("7125").inject(post("pw1=7&pw2=1&pw3=2&pw4=5"))


@pytest.mark.parametrize(
    ("entered", "request_", "how"),
    [
        (None, form("Secret"), "cut"),
        (None, form(WHOLE[:16]), "cut"),
        (None, form(re.sub(r"\D", "", WHOLE)), "filtered"),
        (None, form(WHOLE.upper()), "recased"),
        (None, form(WHOLE * 2), "doubled"),
        (None, form(f"{WHOLE} "), "stray"),
        (None, form(f"{WHOLE}."), "stray"),
        (None, form(f'"{WHOLE}"'), "stray"),
        (None, form(f"oldtext{WHOLE}"), "stray"),
        (None, form(base64.b64encode(WHOLE.encode())), "encoded"),
        (None, form("", digest=hashlib.md5(WHOLE.encode()).hexdigest()), "hashed"),
        (None, post("&".join(f"pw{n}={c}" for n, c in enumerate("Secret"))), "cut"),
        (WHOLE, form("SECRET"), "cut"),
        (WHOLE, form(WHOLE[:9] + "x" + WHOLE[10:]), "stray"),
        (WHOLE, form(hashlib.sha256(b"salt" + WHOLE.encode()).hexdigest()), "hashed"),
        (WHOLE, post(f"password={WHOLE}"), "misplaced"),
        (SHAPED, form(SHAPED[:4]), "cut"),
        (SHAPED, form(SHAPED * 2), "doubled"),
        (SHAPED, form(SHAPED + "0"), "stray"),
        (SHAPED, form(hashlib.sha1(SHAPED.encode()).hexdigest()), "hashed"),
        (SHAPED, post("pw1=7&pw2=&pw3=&pw4=&pw5=&pw6="), "cut"),
    ],
)
async def test_a_changed_placeholder_is_recognised_and_gets_no_value(entered, request_, how):
    vault = vault_with(entered)
    assert vault.find_mangled(request_) == ("it", how)
    assert await vault.inject(request_) == request_


def test_a_changed_placeholder_is_recognised_in_basic_credentials():
    basic = "Basic " + base64.b64encode(f"clerk:{WHOLE[:16]}".encode()).decode()
    request = post(headers={"Authorization": basic})
    assert vault_with(header="Authorization").find_mangled(request) == ("it", "cut")


@given(st.sampled_from([WHOLE, SHAPED]), st.data())
def test_no_single_edit_of_a_placeholder_passes(entered, data):
    at = data.draw(st.integers(0, len(entered)))
    edited = entered[:at] + data.draw(st.text("x0.", max_size=1))
    edited += entered[at + data.draw(st.integers(0, 1)) :]
    assert (vault_with(entered).find_mangled(form(edited)) is None) == (edited == entered)


@pytest.mark.parametrize("value", ["", "null", "hunter2", "493817", "Top Secret plans", OTHER])
def test_an_empty_first_step_and_ordinary_data_pass(value):
    assert vault_with().find_mangled(form(value, note="Secret", csrf="ab12" * 16)) is None


@given(st.integers(0, 99_999))
def test_once_the_secret_is_sent_no_number_in_its_field_is_suspect(number):
    vault = vault_with()
    vault.placeholders.note_sent("it")
    assert vault.find_mangled(form(str(number))) is None


async def test_a_shape_is_never_a_value_of_the_row():
    rules = FieldRules("digits", max_length=6)
    usual = await vault_with().shape("it", rules)
    other = await vault_with(prompt=f"Enter the order {usual}.").shape("it", rules)
    assert other != usual and re.fullmatch(r"\d{12}", usual + other)


async def test_a_code_that_comes_back_in_boxes_or_groups_is_hidden():
    vault, request = vault_with(), form(SHAPED)
    await vault.inject(request)
    page = '<input name=pw1 value="{}"><input name=pw value="{}"><input name=count value="4">'
    scrub = vault.on_response(request, 200, ())
    answer = scrub(Response(200, (), page.format("4", "049 381").encode()))
    assert answer.body.decode() == page.format("", "")


@pytest.mark.parametrize("value", ["Secret", "secret7", "7125", "ab12" * 16])
def test_what_a_person_types_passes(value):
    vault = vault_with()
    vault.placeholders.person_typed_last = True
    assert vault.find_mangled(form(value)) is None
    assert vault.find_mangled(form(WHOLE + value)) == ("it", "stray")


@pytest.mark.parametrize("wrapping", ['"{}"', "k={}", "pw%3D{}", "{}4711"])
async def test_what_the_page_puts_around_a_placeholder_is_no_stray_text(wrapping):
    vault, typed_on = vault_with(WHOLE), vault_with(WHOLE)
    for each in (vault, typed_on):
        each.placeholders.note_alone("it")
    typed_on.placeholders.note_typing()
    assert typed_on.find_mangled(form(wrapping.format(WHOLE))) == ("it", "stray")
    for _ in range(2):  # the page may keep it, and send it again after other typing
        sent = await vault.inject(form(wrapping.format(WHOLE)))
        assert request_fields(sent) == [("pw", wrapping.format("049381"))]
        vault.placeholders.note_typing()
