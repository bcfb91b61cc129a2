"""`deskfleet draft` on Roundup and Tryton: the draft, as it is written, enters further rows."""

from contextlib import contextmanager

from tests.applications.clerks import roundup_clerk, tryton_clerk
from tests.applications.install import PASSWORD
from tests.applications.results import ALREADY_DONE, VERIFIED, captured, statuses
from tests.applications.servers import Roundup, Tryton
from tests.applications.test_roundup import issues
from tests.applications.test_tryton import lines
from tests.standins.anthropic import AnthropicStandIn
from tests.standins.anthropic_browser import ScriptedModel

MODEL = "claude-sonnet-5-6"
PUMP, GATE = "Replace pump 30", "Müller & Söhne: <gate> sticks, again"
ISSUES = f'title,priority,watcher\n{PUMP},urgent,admin\n"{GATE}",wish,admin\n'
ORDERS = """\
reference,customer,product,quantity,price
PO-41,Müller & Söhne,Rope,3,8.50
PO-41,Müller & Söhne,Anchor,1,99.00
PO-4,Müller & Söhne,Shackle,6,4.25
"""


@contextmanager
def playing(deskfleet, clerk):
    model = ScriptedModel(clerk)
    with AnthropicStandIn(model) as api:
        deskfleet.env |= api.env
        try:
            yield api
        finally:
            assert not model.failures, model.failures[0]


def assert_holds_none(folder, *texts):
    written = "".join(path.read_text() for path in folder.glob("drafted*.yaml"))
    print(written)  # shown if the test fails
    assert written and [text for text in (PASSWORD, *texts) if text in written] == []


def test_a_model_drafts_for_roundup(deskfleet):
    with Roundup() as tracker, playing(deskfleet, roundup_clerk) as api:
        (rows := tracker.folder / "rows.csv").write_text(ISSUES)
        command = (
            *("draft", "http://tracker.example/t/issue?@template=item", "--rows", rows),
            *("--out", tracker.folder / "drafted.yaml", "--backend", deskfleet.backend),
            *("--resolve", f"tracker.example=127.0.0.1:{tracker.port}"),
            *("--model", MODEL, "--prompt", "File this issue."),
            *("--user", "clerk", "--password-env", "TRACKER_PASSWORD"),
        )
        done = deskfleet(*command)
        print(done.stdout, done.stderr)
        assert done.returncode == 0 and "will really be entered" in done.stderr
        assert "Nothing checks `priority`" in " ".join(done.stdout.split())
        again = deskfleet(*command, "--out", tracker.folder / "again.yaml")
        assert again.returncode == 2 and "has been entered already" in again.stderr
        assert issues(tracker) == [(PUMP, "urgent")]
        assert_holds_none(tracker.folder, PUMP, "urgent")
        assert not any(PASSWORD in str(each.body) for each in api.requests)

        runs = deskfleet.run(tracker.folder / "drafted.yaml")
        assert statuses(runs) == {PUMP: ALREADY_DONE, GATE: VERIFIED}
        assert runs[GATE]["driver"] == "routine"
        assert issues(tracker) == [(PUMP, "urgent"), (GATE, "wish")]
        assert captured(runs, "site_id") == {PUMP: "1", GATE: "2"}


def test_a_model_drafts_an_order_with_lines_for_tryton(deskfleet):
    with Tryton() as erp, playing(deskfleet, tryton_clerk):
        (rows := erp.folder / "rows.csv").write_text(ORDERS)
        draft = deskfleet.json(
            *("draft", "https://erp.example/#erp/model/sale.sale", "--rows", rows),
            *("--group-by", "reference", "--ca", erp.authority.path),
            *("--out", erp.folder / "drafted.yaml", "--backend", deskfleet.backend),
            *("--resolve", f"erp.example=127.0.0.1:{erp.port}"),
            *("--model", MODEL, "--prompt", "Save this as a sale."),
            *("--user", "admin", "--password-env", "ERP_PASSWORD"),
        )
        assert_holds_none(erp.folder, "PO-41", "Müller", "Rope", "99")

        runs = deskfleet.run(draft["manifest"])
        assert statuses(runs) == {"PO-41": ALREADY_DONE, "PO-4": VERIFIED}
        assert runs["PO-4"]["driver"] == "routine" and all(runs["PO-4"]["proved"].values())
        assert lines(erp) == [
            ("PO-41", "Müller & Söhne", "Rope", 3, 8.5),
            ("PO-41", "Müller & Söhne", "Anchor", 1, 99),
            ("PO-4", "Müller & Söhne", "Shackle", 6, 4.25),
        ]
