"""One sign-in for a batch, judged by each application's own records of commits and sessions.

A batch has 30 rows on Roundup and 8 elsewhere. `DESKFLEET_TEST_ROWS=30` gives every application
that many, at 3 CPU seconds a row, and 10 on Tryton.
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


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("name", APPLICATIONS)
def test_a_batch_signs_in_once_and_a_rerun_boots_only_the_login(
    deskfleet, name, application, tmp_path
):
    count = int(os.environ.get("DESKFLEET_TEST_ROWS", 30 if name == "roundup" else 8))
    manifest, rows = application.manifest(tmp_path, count), references(count)

    runs = deskfleet.run(manifest, "--parallel", 4)
    assert statuses(runs) == dict.fromkeys(rows, VERIFIED)
    assert (application.entered, len(application.logins)) == (Counter(rows), 1)
    assert sandboxes(deskfleet) == count + 1

    runs = deskfleet.run(manifest, "--parallel", 4)
    assert statuses(runs) == dict.fromkeys(rows, ALREADY_DONE)
    assert (application.entered, len(application.logins)) == (Counter(rows), 2)
    assert (booted(runs), sandboxes(deskfleet)) == ([], count + 2)
    assert files_with_a_session(deskfleet, application) == []


@pytest.mark.parametrize("name", ["roundup", "tryton", "openid-connect", "web-storage"])
def test_sessions_that_end_around_a_write_lose_and_double_no_row(
    deskfleet, name, application, tmp_path
):
    """Each time, the other sandbox is somewhere in its own row, and later rows have not begun."""
    application.expire_at_write(1, committed=True)
    application.expire_at_write(4, committed=False)
    rows = references(4)

    runs = deskfleet.run(application.manifest(tmp_path, len(rows)), "--parallel", 2)
    assert {task: status for task, (status, _) in statuses(runs).items()} == dict.fromkeys(
        rows, "verified"
    )
    assert application.entered == Counter(rows)
    if name == "openid-connect":  # A page may sign in again by itself, with no password.
        assert len(application.provider_sessions) <= 3
    else:
        assert len(application.logins) == 3
    assert ledger(deskfleet) == ["confirmed"] * len(rows)
    assert files_with_a_session(deskfleet, application) == []
