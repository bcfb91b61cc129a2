"""Roundup: forms rendered on the server, with CSRF tokens and ids that the site assigns."""

import pytest

from tests.applications.results import (
    ALREADY_DONE,
    CHANGED_SINCE,
    REJECTED,
    VERIFIED,
    booted,
    captured,
    ledger,
    statuses,
)
from tests.applications.servers import Roundup

PUMP, MISTAKEN, GATE = "Replace pump 30", "Replace pump 3", "Müller & Söhne: <gate> sticks, again"


@pytest.fixture
def tracker():
    with Roundup() as tracker:
        yield tracker


def issues(tracker):
    return tracker.sql(
        "SELECT _title, _priority._name FROM _issue JOIN _priority ON _priority.id = _priority"
        " ORDER BY _issue.id"
    )


def status_and_edits(tracker):
    [(status,)] = tracker.sql("SELECT _name FROM _issue JOIN _status ON _status.id = _status")
    return status, len(tracker.sql("SELECT date FROM issue__journal WHERE action = 'set'"))


def test_issues_are_filed_once_and_a_rejected_row_can_be_corrected(deskfleet, tracker):
    """The search for the rejected row's title finds the row before it."""
    manifest, sheet = tracker.folder / "create.yaml", tracker.folder / "issues.csv"

    runs = deskfleet.run(manifest, code=1)
    assert statuses(runs) == {PUMP: VERIFIED, MISTAKEN: REJECTED, GATE: VERIFIED}
    assert "'nobody-here' is not a user" in runs[MISTAKEN]["reason"]
    assert issues(tracker) == [(PUMP, "urgent"), (GATE, "wish")]
    assert ledger(deskfleet) == ["confirmed", "confirmed", "freed"]
    assert captured(runs, "issue") == {PUMP: "1", GATE: "2"}

    sheet.write_text(sheet.read_text().replace("nobody-here", "admin"))
    assert booted(deskfleet.run(manifest)) == [MISTAKEN]
    filed = [(PUMP, "urgent"), (GATE, "wish"), (MISTAKEN, "bug")]
    assert issues(tracker) == filed

    runs = deskfleet.run(manifest)
    assert statuses(runs) == dict.fromkeys((PUMP, MISTAKEN, GATE), ALREADY_DONE)
    assert (booted(runs), issues(tracker)) == ([], filed)
    assert captured(runs, "issue") == {PUMP: "1", GATE: "2", MISTAKEN: "3"}

    tracker.admin("retire", "issue3")
    runs = deskfleet.run(manifest, code=1)
    assert statuses(runs) == {PUMP: ALREADY_DONE, MISTAKEN: CHANGED_SINCE, GATE: ALREADY_DONE}
    assert (booted(runs), issues(tracker)) == ([], filed)


def test_an_issue_is_resolved_and_later_reopened_once_each(deskfleet, tracker):
    manifest = tracker.folder / "update.yaml"
    tracker.admin("create", "issue", f"title={PUMP}", "priority=bug", "status=unread")

    for edits, (was, status) in enumerate([("unread", "resolved"), ("resolved", "testing")], 1):
        (tracker.folder / "statuses.csv").write_text(f"issue,was,status\nissue1,{was},{status}\n")
        first, second = deskfleet.run(manifest), deskfleet.run(manifest)
        assert (statuses(first), statuses(second)) == (
            {"issue1": VERIFIED},
            {"issue1": ALREADY_DONE},
        )
        assert (booted(second), status_and_edits(tracker)) == ([], (status, edits))

    tracker.admin("set", "issue1", "status=resolved")
    runs = deskfleet.run(manifest, code=1)
    assert statuses(runs) == {"issue1": CHANGED_SINCE}
    assert (booted(runs), status_and_edits(tracker)) == ([], ("resolved", 3))


def test_a_wrong_password_is_named_as_the_cause(deskfleet, tracker):
    wrong = {"TRACKER_PASSWORD": "last year's password"}
    runs = deskfleet.run(tracker.folder / "create.yaml", "--limit", 1, env=wrong, code=1)
    assert statuses(runs) == {PUMP: ("error", "login_failed")}
    assert "Invalid login" in runs[PUMP]["reason"]
    assert (issues(tracker), ledger(deskfleet)) == ([], [])
