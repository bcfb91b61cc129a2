"""Where a draft lets a model's password go, and what it learns of a person's."""

import asyncio
from pathlib import Path

import pytest

from deskfleet.draft import DraftOptions
from deskfleet.draft._login import Place, SecretPlacer, read_sign_in
from deskfleet.draft._traffic import Exchange
from deskfleet.manifest import placeholder
from deskfleet.secrets import Vault
from deskfleet_network.proxy import Request, RequestRefused
from tests.support.requests import JSON, post
from tests.support.tasks import make_task

STAND_IN = placeholder("password")
PLACE = Place("https://erp.example/login", "pwd")


def options(**given):
    return DraftOptions("https://erp.example/", Path("rows.csv"), Path("rows.yaml"), **given)


@pytest.fixture
def send(monkeypatch):
    """The body with which a request would leave."""
    monkeypatch.setenv("PASSWORD", "real")
    vault = Vault(make_task(secrets={"password": {"env": "PASSWORD"}}))

    def send(placer, request):
        placer(Exchange(request), vault)
        return asyncio.run(vault.inject(request)).body.decode()

    return send


def test_the_password_goes_to_its_first_place_and_no_other(send):
    placer, body = SecretPlacer(options()), f"pwd={STAND_IN}&note={STAND_IN}"
    assert send(placer, post(body)) == f"pwd=real&note={STAND_IN}"
    assert send(placer, post(body, target="/notes")) == body
    assert placer.places == {"password": PLACE}


@pytest.mark.parametrize(
    "sent, cure",
    [
        (post(f"title={STAND_IN}"), "--password-field"),
        (Request("GET", "https", "erp.example", 443, f"/?pwd={STAND_IN}"), "--password-field"),
        (post(f"pwd={STAND_IN}", host="cdn.example"), "--password-url"),
        (post(f"pwd={STAND_IN}", scheme="http", port=80), "--password-url"),
    ],
)
def test_the_model_cannot_choose_another_place(send, sent, cure):
    with pytest.raises(RequestRefused, match=cure):
        send(SecretPlacer(options(allow=["cdn.example"])), sent)


def test_the_user_can(send):
    placer = SecretPlacer(options(password_url="https://id.example/*", password_field="p"))
    assert send(placer, post(f"p={STAND_IN}", host="id.example")) == "p=real"


def test_a_persons_sign_in_in_three_steps():
    posts = "email=ann@shop.example", "pwd=hunter22&remember=on", "otp=123456"
    login = read_sign_in([Exchange(post(each)) for each in posts], [], options())
    assert login.user == "ann@shop.example"
    assert login.places == {"password": PLACE, "code": Place(PLACE.url, "otp")}


def test_a_name_that_is_the_password_is_a_secret_too():
    login = read_sign_in([Exchange(post("user=admin&pwd=admin"))], [], options())
    assert (login.user, login.places["user"].field) == (None, "user")


def test_a_name_in_an_unnamed_field_is_what_was_entered():
    call = post('{"id": 1, "method": "login", "params": ["en", "ann", {"pwd": "hunter22"}]}', JSON)
    assert read_sign_in([Exchange(call)], ["an", "ann"], options()).user == "ann"
