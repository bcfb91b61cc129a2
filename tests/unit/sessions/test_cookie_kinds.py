"""Which cookie values are searched for in pages and logs."""

import base64
import random
import uuid

import pytest

from deskfleet.http.cookie_jar import parse_set_cookie
from deskfleet.sessions._cookie_kinds import is_secret, secret_texts
from deskfleet_network.proxy import Request

UUID = "550e8400-e29b-41d4-a716-446655440000"


def cookie(pair, target="/"):
    return parse_set_cookie(pair, Request("GET", "https", "app.example", 443, target))


@pytest.mark.parametrize(
    "pair",
    [
        "lang=en",
        "session=None",
        "sid=deleted",
        "tz=Europe/Amsterdam",
        "department=Rechnungswesenabteilung",
        "customer=AcmeIndustriesGmbH",
        "last_order=ORD-2024-000123",
        "user=jane.doe@corp.example",
        "auth_user=jane.doe@corp.example",
        "auth_redirect=%2Forders%2Fnew%3Fpage%3D2",
        "seen=2026-01-31T10:00:00Z",
        "session_expires=1735689600123",
        f"return_to=/orders/{UUID}",
        f"tenant_id={UUID}",
        f"state-{UUID}={UUID}",
    ],
)
def test_data_is_left_in_pages(pair):
    assert not is_secret(cookie(pair))


@pytest.mark.parametrize("name", ["last_ticket", "author", "assessment", "sidebar"])
def test_an_id_that_the_browser_chose_is_data_unless_it_is_a_session(name):
    assert not is_secret(cookie(f"{name}={UUID}", f"/orders/{UUID}"))
    assert is_secret(cookie(f"auth={UUID}", f"/magic-link/{UUID}"))


def test_random_values_are_secret_under_any_name():
    generator = random.Random(1)
    for _ in range(2000):
        data = generator.randbytes(16)
        encoded = (each(data).decode() for each in (base64.b64encode, base64.urlsafe_b64encode))
        for value in (data.hex(), str(uuid.UUID(bytes=data)), *encoded):
            assert is_secret(cookie(f"x_={value}")), value


@pytest.mark.parametrize(
    ("name", "form", "signature", "hides_id"),
    [
        ("remember_token", "{}|{}", "9f86d081884c7d65" * 8, False),  # Flask-Login
        ("user", "s:{}.{}", "Pv9CxVk7Y6k3u8Qm27xZr41TbHd0eLwA5nGh2JsK8qU", False),  # Express
        ("owner", "{}:1tXk2a:{}", "Pv9CxVk7Y6k3u8Qm27xZr41TbHd0eLwA5nGh2JsK8qU", False),  # Django
        ("connect.sid", "s:{}.{}", "Pv9CxVk7Y6k3u8Qm27xZr41TbHd0eLwA5nGh2JsK8qU", True),
    ],
)
def test_a_signed_id_is_left_in_pages_unless_it_is_a_sessions(name, form, signature, hides_id):
    texts = secret_texts(cookie(f"{name}={form.format(UUID, signature)}"))
    assert signature in texts and (UUID in texts) is hides_id
