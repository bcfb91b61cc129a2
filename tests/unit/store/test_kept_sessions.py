"""Kept sessions' files, and the commands that list and revoke them."""

import json
import os
import stat
import threading
import time

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from deskfleet.cli.commands.login import parse_duration
from deskfleet.errors import HostError, InputError
from deskfleet.settings import SESSION_KEY_VARIABLE, session_key_path
from deskfleet.store.kept_sessions import KeptHeader, KeptSessions, kept_id
from deskfleet.util.subprocess import run_command
from tests.support.cli import Deskfleet

DATA = b'{"sid": "0123456789abcdef"}'


def header(seconds=3600, **changes):
    now = time.time()
    facts = {"login": "erp", "account": 1, "site": "erp.example", "run": "r-1", "by": "ada"}
    return KeptHeader(**facts | changes, created=now, expires=now + seconds)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.delenv(SESSION_KEY_VARIABLE, raising=False)
    return tmp_path / "home"


@pytest.fixture
def files(home):
    files = KeptSessions(home)
    files.keep("ada", header(), DATA)
    return files


def path_of(home, identity="ada"):
    return home / "sessions" / f"{kept_id(identity)}.session"


def test_a_session_is_encrypted_and_private_and_its_key_is_outside_the_home(files, home):
    assert files.read("ada").data == DATA
    assert files.read("bob") is None
    key = session_key_path().read_bytes().strip()
    for path in filter(os.path.isfile, home.rglob("*")):
        assert b"0123456789abcdef" not in path.read_bytes() and key not in path.read_bytes()
    private = {path_of(home): 0o600, session_key_path(): 0o600, home / "sessions": 0o700}
    assert {path: stat.S_IMODE(path.stat().st_mode) for path in private} == private


def test_a_file_cannot_be_given_to_another_account_or_prolonged(files, home):
    whole = path_of(home).read_bytes()
    path_of(home, "bob").write_bytes(whole)
    line, _, rest = whole.partition(b"\n")
    later = json.loads(line) | {"expires": time.time() + 9999}
    path_of(home).write_bytes(json.dumps(later).encode() + b"\n" + rest)
    for identity in ("ada", "bob"):
        with pytest.raises(HostError, match="is damaged"):
            files.read(identity)


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(at=st.integers(0, 250), cut=st.integers(0, 300), junk=st.binary(max_size=3))
def test_any_damage_gives_a_cure_and_never_a_session(files, home, at, cut, junk):
    whole = path_of(home).read_bytes()
    path_of(home).write_bytes(damaged := whole[:at] + junk + whole[at + cut :])
    try:
        assert list(files.list_all()) == [kept_id("ada")]
        assert files.read("ada") is None or damaged == whole
    except HostError as error:
        assert f"deskfleet sessions revoke {kept_id('ada')}" in error.cure
    finally:
        path_of(home).write_bytes(whole)


def test_a_newer_format_is_refused_and_left_alone(files, home):
    path_of(home).write_bytes(b'{"format": 2}\n')
    files.delete_expired()
    with pytest.raises(HostError, match="newer deskfleet"):
        files.read("ada")


def test_a_lost_wrong_or_short_key_is_named(files, monkeypatch):
    key = session_key_path().read_text()
    session_key_path().unlink()
    for variable, problem in [
        ("", "cannot be read from .*session-key"),
        ("x" * 32, f"not encrypted with the key in {SESSION_KEY_VARIABLE}"),
        ("short", "fewer than 32"),
    ]:
        monkeypatch.setenv(SESSION_KEY_VARIABLE, variable)
        with pytest.raises(HostError, match=problem):
            files.read("ada")
    monkeypatch.setenv(SESSION_KEY_VARIABLE, key)
    files.ensure_key()
    assert files.read("ada").data == DATA and not session_key_path().exists()


def test_no_key_is_made_inside_the_home(home, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home))
    with pytest.raises(HostError, match="would be in the home"):
        KeptSessions(home).ensure_key()


async def test_a_manifests_commands_do_not_get_the_key(monkeypatch):
    monkeypatch.setenv(SESSION_KEY_VARIABLE, "x" * 32)
    assert (await run_command(["printenv", SESSION_KEY_VARIABLE], seconds=60)).status == 1


def test_writers_never_tear_a_file_or_bring_a_revoked_one_back(files, home):
    kept = files.read("ada")

    def write(data):
        while KeptSessions(home).update("ada", kept.header, data):
            time.sleep(0.001)

    writers = [threading.Thread(target=write, args=[each], daemon=True) for each in (b"a", b"b")]
    for writer in writers:
        writer.start()
    seen = {files.read("ada").data for _ in range(100)}
    files.revoke(kept_id("ada"))
    for writer in writers:
        writer.join()
    assert seen <= {DATA, b"a", b"b"} and files.list_all() == {}

    files.keep("ada", header(run="r-2"), DATA)
    assert files.update("ada", kept.header, b"the old one") is None
    assert files.current("ada") != kept.header


def test_the_commands_list_and_revoke_with_no_key_and_delete_what_has_expired(files, home):
    for identity, each in {"bob": header(account=2), "crm": header(login="crm")}.items():
        files.keep(identity, each, DATA)
    path_of(home, "torn").write_bytes(b"\xff")
    session_key_path().unlink()
    deskfleet = Deskfleet(home, "container")
    for command in (["ps"], ["sessions", "list"]):
        files.keep("old", header(-1), DATA)
        assert files.read("old") is None
        listing = deskfleet(*command).stdout
        assert not path_of(home, "old").exists()
    assert listing.count("erp.example") == 3 and "(unreadable)" in listing

    def revoke(*target):
        return {each["id"] for each in deskfleet.json("sessions", "revoke", *target)["revoked"]}

    assert [deskfleet("sessions", "revoke", *bad).returncode for bad in ([], ["er"])] == [2, 2]
    assert revoke("erp") == {kept_id("ada"), kept_id("bob")}
    assert revoke(kept_id("torn")) == {kept_id("torn")}
    assert revoke("--all") == {kept_id("crm")}
    assert deskfleet.json("sessions", "list") == {"sessions": []}


def test_a_time_needs_a_unit_and_is_bounded():
    assert [*map(parse_duration, ("90s", "30m", "1.5h", "7d"))] == [90, 1800, 5400, 604_800]
    for text in ("12", "0h", "-1h", "366d", "1h\n", "nanh", "", "9" * 400 + "s"):
        with pytest.raises(InputError, match="cannot be kept"):
            parse_duration(text)


@given(st.text("0123456789.smhd -e", max_size=12))
def test_any_time_is_refused_or_within_a_year(text):
    try:
        assert 0 < parse_duration(text) <= 365 * 86_400
    except InputError as error:
        assert error.cure
