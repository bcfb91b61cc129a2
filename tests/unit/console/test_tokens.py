"""The tokens that open the console."""

import time

import pytest
from typer.testing import CliRunner

from deskfleet.cli._app import app
from deskfleet.console._sessions import SESSION_SECONDS, BrowserSessions
from deskfleet.errors import InputError
from deskfleet.settings import load_settings
from deskfleet.store import Store, token_digest


@pytest.fixture
def tokens(tmp_path, monkeypatch):
    monkeypatch.setenv("DESKFLEET_HOME", str(tmp_path))
    with Store(load_settings()) as store:
        yield store.tokens


@pytest.mark.parametrize("name", ["", "root@host", "deskfleet", "a b", "a\n", "-a", "a" * 65])
def test_a_name_that_could_mislead_the_record_is_refused(tokens, name):
    with pytest.raises(InputError, match="cannot be a token's name"):
        tokens.create(name, "view", "me")


def test_a_name_has_one_valid_token_at_a_time(tokens):
    old = tokens.create("ci", "view", "me")
    with pytest.raises(InputError, match="already a token"):
        tokens.create("ci", "operate", "me")
    tokens.revoke("ci")
    with pytest.raises(InputError, match="No valid token"):
        tokens.revoke("ci")
    new = tokens.create("ci", "operate", "me")
    assert tokens.valid(token_digest(old)) is None
    assert tokens.valid(token_digest(new)).role == "operate"


def test_a_token_is_not_limited_to_a_misspelt_job(tokens):
    with pytest.raises(InputError, match="no job 'ordres'"):
        tokens.create("dana", "run", "me", ["ordres"])


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_the_list_shows_neither_a_secret_nor_its_digest(tokens, options):
    secret = tokens.create("night-shift", "approve", "me")
    listed = CliRunner().invoke(app, ["tokens", "list", *options]).output
    assert "night-shift" in listed
    assert secret not in listed and token_digest(secret) not in listed


def test_sessions_are_bounded_for_each_token_and_in_time(tokens, monkeypatch):
    eager, other = (tokens.valid(token_digest(tokens.create(name, "view", "me"))) for name in "ab")
    sessions = BrowserSessions()
    kept = sessions.begin(other)
    first, *_, last = (sessions.begin(eager) for _ in range(100))
    assert [sessions.find(each.id) for each in (kept, first, last)] == [kept, None, last]
    monkeypatch.setattr(time, "time", lambda: last.created + SESSION_SECONDS)
    assert sessions.find(last.id) is None
