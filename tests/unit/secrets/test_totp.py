"""Seeds as people paste them, and codes that nobody else has had."""

import asyncio
import base64
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pyotp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfleet.manifest import placeholder
from deskfleet.secrets import SecretError, Vault, _totp, check_secrets
from deskfleet.secrets._totp import Seed
from deskfleet.store import Store
from tests.support.requests import post
from tests.support.secret_runs import SEED
from tests.support.tasks import make_task

PLACEHOLDER = placeholder("code")
ADDRESS = f"otpauth://totp/ERP:clerk?secret={SEED}"


def task_with(**source):
    code = {"totp": source or {"env": "SEED"}, "url": "https://erp.example/login", "field": "otp"}
    return make_task(secrets={"code": code}, egress={"allow": ["erp.example"]})


@pytest.mark.parametrize(
    ("algorithm", "length", "code"),
    [("sha1", 20, "94287082"), ("SHA-256", 32, "46119246"), ("SHA512", 64, "90693936")],
)
def test_codes_are_those_of_rfc_6238(algorithm, length, code):
    key = base64.b32encode((b"1234567890" * 7)[:length]).decode()
    address = f"otpauth://totp/A #1:b c?issuer=B&secret={key}&digits=8&algorithm={algorithm}&x=y"
    assert Seed.parse("code", address).code(59 // 30) == code


@pytest.mark.filterwarnings("ignore:Loaded a")
@given(st.binary(min_size=10, max_size=64), st.sampled_from(["", " ", "-", "\u00a0", "\n"]))
def test_every_spelling_is_the_same_seed(key, gap):
    text = base64.b32encode(key).decode()
    pasted = gap.join(text.lower().rstrip("=")[n : n + 4] for n in range(0, len(text), 4))
    seeds = [
        Seed.parse("code", s) for s in (text, f" {pasted}\n", f"otpauth://totp/?secret={text}")
    ]
    assert {(each.digest, each.code(7)) for each in seeds} == {
        (seeds[0].digest, pyotp.HOTP(text).at(7))
    }
    assert text[:10] not in repr(seeds)


@given(st.sampled_from(["", SEED, "otpauth://", ADDRESS, f"{ADDRESS}&digits="]), st.text())
def test_any_text_is_a_seed_that_works_or_a_clear_error(start, rest):
    try:
        assert Seed.parse("code", start + rest).code(1).isdigit()
    except SecretError as error:
        assert SEED not in str(error)


@pytest.mark.parametrize(
    ("seed", "words"),
    [
        (ADDRESS.replace("totp", "hotp") + "&counter=1", "HOTP"),
        (ADDRESS.replace("totp", "steam"), "another kind"),
        (ADDRESS + "&encoder=steam", "another kind"),
        (f"otpauth-migration://offline?data={SEED}", "export"),
        (f"https://erp.example/?secret={SEED}", "neither Base32"),
        (f"otpauth://totp/{SEED}", "exactly one `secret`"),
        (ADDRESS + "&algorithm=MD5", "`algorithm`"),
        (ADDRESS + "&digits=4", "`digits`"),
        (ADDRESS + "&period=0", "`period`"),
        (SEED + "01", "not Base32"),
        (SEED + "A", "too few or too many"),
        (SEED[:8], "only a part"),
        ("493 817", "one code"),
    ],
)
def test_a_bad_seed_is_named_before_anything_runs_and_never_quoted(monkeypatch, seed, words):
    monkeypatch.setenv("SEED", seed)
    with pytest.raises(SecretError, match=words) as raised:
        check_secrets(task_with())
    assert "`code`" in str(raised.value) and SEED[:6] not in str(raised.value)


def test_a_seed_that_is_pasted_into_the_manifest_is_not_quoted():
    with pytest.raises(SecretError, match="looks like a seed") as raised:
        check_secrets(task_with(env=SEED))
    assert SEED not in str(raised.value)
    with pytest.raises(ValueError, match="where the seed is"):
        make_task(secrets={"code": {"totp": SEED}})


async def test_a_seed_in_a_file_or_from_a_command_is_checked_too_and_only_once(tmp_path):
    (tmp_path / "seed").write_text("not a seed!\n")
    for source in ({"file": tmp_path / "seed"}, {"command": ["cat", "seed"], "cwd": tmp_path}):
        with pytest.raises(SecretError, match="not Base32"):
            check_secrets(task_with(**source))
    counted = task_with(command=["sh", "-c", f"echo >>runs; echo {SEED}"], cwd=tmp_path)
    check_secrets(counted, counted.model_copy(update={"id": "other"}))
    assert (tmp_path / "runs").read_text() == "\n"


def test_each_step_is_claimed_once(settings, tmp_path, database_url):
    settings = settings.model_copy(update={"home": tmp_path, "database_url": database_url})
    with Store(settings) as one, Store(settings) as other, ThreadPoolExecutor(4) as threads:
        claims = threads.map(lambda store: store.totp_steps.claim("a", 1000), [one, other] * 4)
        assert sum(claims) == 1
        claim = other.totp_steps.claim
        assert [claim("a", 999), claim("b", 1000), claim("a", 1001)] == [False, True, True]
        assert claim("a", 10**9) and claim("a", 1002)  # after the clock was put right


async def test_a_code_waits_for_the_next_period_if_it_is_used_or_nearly_over(
    settings, tmp_path, monkeypatch
):
    async def sleep(seconds):
        now[0] += seconds

    now = [30_000 + 27.0]
    monkeypatch.setenv("SEED", SEED)
    monkeypatch.setattr(Store, "now", lambda store: now[0])
    monkeypatch.setattr(_totp, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(_totp, "asyncio", SimpleNamespace(sleep=sleep, to_thread=asyncio.to_thread))
    for step in (1001, 1002, 1003):
        vault = Vault(task_with(), settings.model_copy(update={"home": tmp_path}))
        sent = await vault.inject(post(f"otp={PLACEHOLDER}"))
        assert (sent.body.decode(), now[0]) == (f"otp={pyotp.HOTP(SEED).at(step)}", step * 30)


async def test_seed_and_code_are_hidden_but_the_same_digits_in_data_are_not(
    settings, tmp_path, monkeypatch
):
    monkeypatch.setenv("SEED", f"{ADDRESS}&period=3")
    vault = Vault(task_with(), settings.model_copy(update={"home": tmp_path}))
    assert SEED not in vault.scrub_output(f"bad key {SEED}")
    code = await vault.resolve(PLACEHOLDER)
    assert vault.scrub(f"otp={code}, {SEED.lower()}") == f"otp={PLACEHOLDER}, {PLACEHOLDER}"
    data = f"Invoice {code} of 20{code}"
    assert vault.scrub(data) == vault.page_scrubber()(data) == data
    assert vault.scrub(code) == code and code.encode() not in vault.redactions()
    assert SEED.encode() in vault.redactions()
