"""One sign-in for a batch, judged by each application's own records of commits and sessions.

A batch has one row more than it runs at once, so the last begins on a session that has been used.
`DESKFLEET_TEST_ROWS=30` gives it that many, at 3 CPU seconds a row. Tryton's take 10, so only the
test of expiries runs on it.
"""

import os
from collections import Counter
from functools import partial

import pytest

from tests.applications.results import ALREADY_DONE, VERIFIED, booted, ledger, statuses
from tests.applications.signed_in import SignedInRoundup, SignedInTryton
from tests.support.cli import read_audit
from tests.support.login_sites import LoginSite, references
from tests.support.login_sites_sso import SsoSite
from tests.support.login_sites_token import TokenSite

APPLICATIONS = {
    "roundup": SignedInRoundup,
    "tryton": SignedInTryton,
    "totp": partial(LoginSite, totp=True),
    "openid-connect": SsoSite,
    "web-storage": TokenSite,
}


@pytest.fixture
def application(name, deskfleet):
    with APPLICATIONS[name]() as application:
        deskfleet.env |= application.env
        yield application


def sandboxes(deskfleet):
    """How many runs have had one, with the sign-ins."""
    logs = deskfleet.home.rglob("audit.jsonl")
    return sum(len(read_audit({"dir": log.parent}, "sandbox")) for log in logs)


def files_with_a_session(deskfleet, application):
    """The home has the database, the logs and the frames."""
    values = [*application.issued, *getattr(application, "provider_sessions", [])]
    files = [path for path in deskfleet.home.rglob("*") if path.is_file()]
    return [path for path in files if any(value.encode() in path.read_bytes() for value in values)]


def assert_a_rerun_boots_only_the_login(deskfleet, application, manifest, rows):
    logins, before = len(application.logins), sandboxes(deskfleet)
    runs = deskfleet.run(manifest, "--parallel", 4)
    assert statuses(runs) == dict.fromkeys(rows, ALREADY_DONE)
    assert (application.entered, len(application.logins)) == (Counter(rows), logins + 1)
    assert (booted(runs), sandboxes(deskfleet)) == ([], before + 1)


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("name", ["roundup", "totp", "openid-connect", "web-storage"])
def test_a_batch_signs_in_once_and_a_rerun_boots_only_the_login(
    deskfleet, name, application, tmp_path
):
    count = int(os.environ.get("DESKFLEET_TEST_ROWS", 3))
    manifest, rows = application.manifest(tmp_path, count), references(count)

    runs = deskfleet.run(manifest, "--parallel", 2)
    assert statuses(runs) == dict.fromkeys(rows, VERIFIED)
    assert (application.entered, len(application.logins)) == (Counter(rows), 1)
    assert sandboxes(deskfleet) == count + 1

    assert_a_rerun_boots_only_the_login(deskfleet, application, manifest, rows)
    assert files_with_a_session(deskfleet, application) == []


@pytest.mark.parametrize("name", ["roundup", "tryton", "openid-connect", "web-storage"])
def test_sessions_that_end_around_a_write_lose_and_double_no_row(
    deskfleet, name, application, tmp_path
):
    """Each time, the other sandbox is somewhere in its own row, and later rows have not begun."""
    application.expire_at_write(1, committed=True)
    application.expire_at_write(4, committed=False)
    manifest, rows = application.manifest(tmp_path, 4), references(4)

    runs = deskfleet.run(manifest, "--parallel", 2)
    assert {task: status for task, (status, _) in statuses(runs).items()} == dict.fromkeys(
        rows, "verified"
    )
    assert application.entered == Counter(rows)
    if name == "openid-connect":  # A page may sign in again by itself, with no password.
        assert len(application.provider_sessions) <= 3
    else:
        assert len(application.logins) == 3
    assert ledger(deskfleet) == ["confirmed"] * len(rows)
    if name == "tryton":
        assert_a_rerun_boots_only_the_login(deskfleet, application, manifest, rows)
    assert files_with_a_session(deskfleet, application) == []
