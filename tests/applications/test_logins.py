"""One sign-in for a batch, judged by each application's own records of commits and sessions."""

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
ROWS = int(os.environ.get("DESKFLEET_TEST_ROWS", "30"))
"""Four are enough to try a change."""


@pytest.fixture(params=APPLICATIONS)
def application(request, deskfleet):
    with APPLICATIONS[request.param]() as application:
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
def test_thirty_rows_sign_in_once_and_a_rerun_boots_only_the_login(
    deskfleet, application, tmp_path
):
    manifest, rows = application.manifest(tmp_path, ROWS), references(ROWS)

    runs = deskfleet.run(manifest, "--parallel", 4)
    assert statuses(runs) == dict.fromkeys(rows, VERIFIED)
    assert (application.entered, len(application.logins)) == (Counter(rows), 1)
    assert sandboxes(deskfleet) == ROWS + 1

    runs = deskfleet.run(manifest, "--parallel", 4)
    assert statuses(runs) == dict.fromkeys(rows, ALREADY_DONE)
    assert (application.entered, len(application.logins)) == (Counter(rows), 2)
    assert (booted(runs), sandboxes(deskfleet)) == ([], ROWS + 2)
    assert files_with_a_session(deskfleet, application) == []


def test_sessions_that_end_around_a_write_lose_and_double_no_row(deskfleet, application, tmp_path):
    """The other sandbox is at any point of its own row each time."""
    application.expire_at_write(1, committed=True)
    application.expire_at_write(4, committed=False)
    rows = references(4)

    runs = deskfleet.run(application.manifest(tmp_path, len(rows)), "--parallel", 2)
    assert {task: status for task, (status, _) in statuses(runs).items()} == dict.fromkeys(
        rows, "verified"
    )
    assert (application.entered, len(application.logins)) == (Counter(rows), 3)
    assert ledger(deskfleet) == ["confirmed"] * len(rows)
    assert files_with_a_session(deskfleet, application) == []
