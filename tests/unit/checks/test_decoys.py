"""Decoys: answers that hold the expected text, though not as the record's own data."""

import sys

import pytest

from deskfleet.checks import CheckContext, run_check
from deskfleet.secrets import Vault
from tests.support.answers import ROW, cards, check_against, table, task_with
from tests.support.site import Site

PAGE = {"target": "/orders/OPS-3"}
WHOLE_LIST = {"target": "/list"}
"""It needs no control request, which the tests' site would answer with the same page."""
HAS_KEY, HAS_PAID = WHOLE_LIST | {"contains": "OPS-3"}, {"contains": "paid"}
PAID_ROW, PAID_PAGE = ROW | HAS_PAID, PAGE | HAS_PAID
AMOUNT = ROW | {"fields": {"Amount": "20"}}
CARD = WHOLE_LIST | {"selector": ".card", "text": "OPS-3"}
ID_7 = WHOLE_LIST | {"key": {"id": "7"}}
LINE_1 = {"key": {"ref": "OPS-3", "line": "1"}}
OURS, OPEN, OTHER = ("OPS-3", "paid", "20"), ("OPS-3", "open", "7"), ("OPS-30", "paid", "20")
RECORD = {"ref": "OPS-3", "amount": 20}
LISTED, ONLY_AMOUNT = {"json": [RECORD]}, {"json": [{"amount": 20}]}
HEAD = "<table><tr><th>Ticket<th>Status<th>Amount"


@pytest.fixture(scope="module")
def site():
    with Site() as site:
        yield site


def record_page(content):
    return f"<h1>Order OPS-3</h1>{content}"


def row(attributes):
    return f"{HEAD}<tr {attributes}><td>OPS-3<td>paid<td>20</table>"


def shown_as(amount, expected):
    return table(("OPS-3", "open", amount)), ROW | {"contains": expected}


def status(cell):
    return table(("OPS-3", cell, "20")), PAID_ROW


def radios(checked):
    choice = "<label><input type=radio name=s value={0} {1}>{0}</label>"
    return "".join(choice.format(each, "checked" * (each == checked)) for each in ("open", "paid"))


def form(opening):
    fields = "<label for=r>Ref</label><input id=r value=OPS-3>"
    return f"{opening}{fields}<label for=a>Amount</label><input id=a value=20></form>"


DECOYS = {
    "no such record": [
        *(
            (f"<h1>{title}</h1><p>OPS-3<p>paid", PAID_PAGE)
            for title in ("404 Not Found", "Forbidden")
        ),
        ("<h1>No such order: OPS-3</h1><p>paid", PAID_PAGE),
        (record_page("<p>This order has been deleted.<p>paid"), PAID_PAGE),
        ("<h1>Order OPS-3 was not found.</h1><p>Invoices are paid monthly", PAID_PAGE),
    ],
    "struck-out": [
        *((row(mark), AMOUNT) for mark in ("class=removed", "data-deleted=true")),
        ("<style>p{} .x td {text-decoration: line-through}</style>" + row("class=x"), AMOUNT),
        (table(("<s>OPS-3</s>", "paid", "20")), AMOUNT),
        (row("style='text-decoration: line-through'"), AMOUNT),
        (row("class=deleted"), AMOUNT),
        shown_as("<del>20</del> <ins>25</ins>", "20"),
        (record_page("<p><del>paid</del> open"), PAID_PAGE),
    ],
    "marked as deleted": [
        (table(("OPS-3", "Deleted", "20")), AMOUNT),
        (table(("OPS-3", "Yes", "20"), head=("Ticket", "Deleted", "Amount")), AMOUNT),
    ],
    "recent, former or unsaved": [
        ("<h2>Recently viewed</h2><ul><li>OPS-3</ul>" + table(), HAS_KEY),
        ("<h2>Deleted items</h2>" + table(OURS), AMOUNT),
        (record_page("<p>open<h2>History</h2><ul><li>From paid to open</ul>"), PAID_PAGE),
    ],
    "empty field": [(record_page("<dl><dt>Amount paid<dd>0.00</dl>"), PAID_PAGE)],
    "hidden element": [
        (row("aria-hidden=true"), AMOUNT),
        ("<style>.x{display:none}</style>" + row("class=x"), AMOUNT),
        *(
            status(f"open <b {mark}>paid</b>")
            for mark in ("role=tooltip", "class=ng-hide", "popover")
        ),
        (record_page("<div class=modal>Mark as paid?</div>"), PAID_PAGE),
        (row("class=d-none"), AMOUNT),
        (row("style='visibility: collapse'"), AMOUNT),
        (record_page("<span class='badge hidden'>paid</span>"), PAID_PAGE),
        (record_page("<dialog>The order is paid</dialog>"), PAID_PAGE),
    ],
    "form field": [
        (table(("OPS-3", "open", "25<div hidden><input value=20></div>")), AMOUNT),
        (form("<form method=get>") + table(), {"fields": {"Amount": "20"}}),
        (form("<form><p class=error>Locked</p>"), PAGE | {"fields": {"Amount": "20"}}),
    ],
    "message": [
        ("<div role=status><b>OPS-3</b><p>was deleted</div>" + table(), HAS_KEY),
        ("<ul class=messagelist><li><a>OPS-3</a> <i>was deleted</i></ul>" + table(), HAS_KEY),
        ("<ul class=messages><li class=error><b>OPS-3</b></ul>" + table(), HAS_KEY),
        (record_page("<p class=error>It cannot be set to paid"), PAID_PAGE),
    ],
    "navigation": [
        ("<aside><ul><li>OPS-3</ul></aside>" + table(), HAS_KEY),
        status("open <ul class=dropdown-menu><li>paid</ul>"),
        (record_page("<p class=help-text>Set this to paid when done"), PAID_PAGE),
        ("<nav><ul><li><a>OPS-3</a></ul></nav>" + table(), HAS_KEY),
        ("<nav><a>open</a> <a>paid</a></nav>" + record_page("<p>open"), PAID_PAGE),
        ("<h1>No order OPS-3</h1><footer>Invoices are paid monthly</footer>", PAID_PAGE),
        (
            "<ul class=pagination><li>6<li>7</ul>",
            WHOLE_LIST | {"contains": "7", "key": {"id": "7"}},
        ),
    ],
    "button or a choice": [
        status("open <a href=/pay>Mark as paid</a>"),
        status("open <label><input type=checkbox> paid</label>"),
        (record_page("<ol><li aria-current=step>open<li>paid</ol>"), PAID_PAGE),
        (table(("OPS-3", "open", "<button>Mark as paid</button>")), PAID_ROW),
        (record_page(radios("open")), PAID_PAGE),
        (record_page(radios("open")), PAGE | {"selector": "[name=s]", "text": "paid"}),
    ],
    "headers or totals": [
        (table(head=("Ticket", "paid")), HAS_PAID),
        (f"{HEAD}<tfoot><tr><td>OPS-3<td>total<td>20</table>", AMOUNT),
        (f"{HEAD}<tfoot><tr><td>Sum<td><td>20", {"selector": "tr", "fields": {"Amount": "20"}}),
    ],
    "holds no record": [
        (f"{HEAD}<tr><td colspan=3>No results</table>", {"selector": "tr", "key": None}),
    ],
    "highlighted": [
        (cards("<h3><mark>OPS-3</mark><span>0</span></h3>"), CARD),
        (cards("<a><mark>OPS-3</mark>0</a>"), CARD | {"selector": "mark"}),
    ],
    "longer number or a negation": [
        *map(status, ("to be paid", "no longer paid", "has not been paid", "isn't paid")),
        *map(status, ("paid: no", "paid → refunded")),
        *(shown_as(amount, "20") for amount in ("20\u201330", "< 20")),
        *(shown_as(amount, "200") for amount in ("1\u00a0200", "200\u202f000", "1'200", ".200")),
        *(shown_as(amount, "20.00") for amount in ("-$20.00", "\u201320.00", "(20.00)", "20.00-")),
        *(shown_as(amount, "20") for amount in ("01/20/2027", "10:20")),
        (table(("OPS-3", "not paid", "20")), PAID_ROW),
    ],
    "another record": [
        ("<h1>Order OPS-9</h1><p>paid<p>Replaces <a>OPS-3</a>", PAID_PAGE),
        (cards("<h3>OPS-3</h3><p>open", "<h3>OPS-30</h3><p>paid"), HAS_PAID),
        (cards("<h3>OPS-30</h3><p>paid"), CARD | {"text": "paid"}),
        (table(OTHER), {"selector": "tr", "fields": {"Amount": "20"}, "target": "/list"}),
        (f"<div id=r>{table(OPEN, OTHER)}</div>", PAID_ROW | {"selector": "#r"}),
        (f"<div id=r>{table(OPEN, ('Rent', 'paid', '9'))}</div>", PAID_ROW | {"selector": "#r"}),
        ("<table><tr><td>OPS-3<td>open<tr><td>OPS-9<td>paid", PAID_ROW | {"selector": "table"}),
        (table(("OPS-3", "open", "<table><tr><td>OPS-9<td>paid</table>")), PAID_ROW),
        (table(("OPS-9", "<table><tr><td>Blocked by<td>OPS-3</table>", "20")), ROW | WHOLE_LIST),
        (table(("OPS-9", "OPS-3", "20"), head=("Number", "Replaces", "Amount")), AMOUNT),
        (
            "<table><tr><th>No<th>After<tr><td rowspan=2>OPS-9<td>x<tr><td>OPS-3</table>",
            ROW | WHOLE_LIST,
        ),
        (record_page("<p>open<h2>Related</h2>" + table(OTHER)), PAID_PAGE),
        (table(("OPS-3", "2", "20"), head=("Ref", "Line", "Amount")), AMOUNT | LINE_1),
        (table(("9", "7"), head=("No", "Qty")), ROW | ID_7 | {"text": "7"}),
        ([{"no": 9, "qty": 7, "amount": 20}], ONLY_AMOUNT | ID_7),
        ([RECORD | {"line": 2}], LISTED | LINE_1),
        ({"ref": "OPS-9", "amount": 20}, PAGE | {"json": {"amount": 20}}),
        ([{"no": "OPS-9", "parent": {"no": "OPS-3"}, "amount": 20}], ONLY_AMOUNT),
        ([{"no": "OPS-9", "amount": 20}], ONLY_AMOUNT | WHOLE_LIST),
        ([{"no": "OPS-9", "links": [{"no": "OPS-3"}]}], HAS_KEY),
        ([RECORD | {"parent": {"ref": "OPS-9", "status": "paid"}}], HAS_PAID),
        ([RECORD, {"ref": "OPS-30", "status": "paid"}], LISTED | HAS_PAID),
        (
            {"params": {"ref": "OPS-3"}, "items": [{"ref": "OPS-30", "amount": 20}]},
            {"json": {"items": [{"amount": 20}]}},
        ),
        ({"count": 1, "results": [{"no": "OPS-30"}]}, {"json": {"count": 1}}),
        ({"OPS-30": {"status": "paid"}}, HAS_PAID),
    ],
    "failure": [
        *(
            (envelope | {"data": RECORD}, {"json": {"data": RECORD}})
            for envelope in ({"status": "error"}, {"code": 404}, {"success": 0})
        ),
        (RECORD | {"exists": False}, {"json": RECORD}),
        (RECORD | {"errors": {"amount": ["is too high"]}}, {"json": RECORD}),
        ({"success": False, "data": RECORD}, {"json": {"data": RECORD}}),
    ],
    "deleted record": [
        *(
            ([RECORD | flag], LISTED)
            for flag in (
                {"state": "DELETED"},
                {"is_deleted": "Y"},
                {"deleted": 1},
                {"saved": False},
            )
        ),
        ([RECORD | {"deleted": True}], LISTED),
        (RECORD | {"deletedAt": "2027-01-05"}, PAGE | {"json": RECORD}),
    ],
    "suggestion": [
        ({"results": [], "not_found": ["OPS-3"]}, HAS_KEY),
        *(
            (RECORD | field, PAID_PAGE)
            for field in ({"paid": 0}, {"previous_status": "paid"}, {"allowed_states": ["paid"]})
        ),
        ({"results": [], "suggestions": ["OPS-3"]}, HAS_KEY),
        (RECORD | {"paid": False}, PAID_PAGE),
    ],
}


@pytest.mark.parametrize(
    ("decoy", "reply", "spec"), [(k, *case) for k, cases in DECOYS.items() for case in cases]
)
async def test_a_decoy_neither_shows_the_record_nor_rules_it_out(site, decoy, reply, spec):
    result = await check_against(site, reply, spec)
    assert (result.outcome, result.answer) == ("failed", "cannot_tell")
    assert decoy in result.detail


NOISE = """<nav><a>paid</a> <a>OPS-9</a></nav><div class=toast>OPS-3 was saved</div>
<form method=get><input name=q value=OPS-3><button>Show paid</button></form>
<dialog>Is it paid?</dialog>"""
SUBTASK = table(("OPS-50", "Call back", "20"))
NESTED = {"amount": 20, "lines": [{"source": "OPS-1", "deleted": True}], "parent": {"ref": "OPS-9"}}


@pytest.mark.parametrize(
    ("reply", "spec"),
    [
        # Among decoys
        ("<h1>OPS-3 not found error on save</h1><p>paid", PAID_PAGE),
        (table(("7", "7"), head=("No", "Qty")), ROW | ID_7 | {"text": "7"}),
        (NOISE + table(OTHER, OURS, ("<s>OPS-4</s>", "paid", "20")), AMOUNT | HAS_PAID),
        (NOISE + record_page("<p><del>open</del> paid" + table(OTHER)), PAID_PAGE),
        (NOISE + cards("<h3>OPS-30</h3><p>open", "<h3>OPS-3</h3><p>paid"), CARD | HAS_PAID),
        (table(("<mark>OPS-3</mark>0", "open", "1"), ("<mark>OPS-3</mark>", "", "20")), AMOUNT),
        (table(("OPS-<wbr>3", "paid", "20")), AMOUNT),
        (table(("OPS-3", "OPS-9", "20"), head=("Number", "Replaces", "Amount")), AMOUNT),
        (table(("OPS-9", "OPS-3", "20"), head=("Invoice", "Your order", "Amount")), AMOUNT),
        (table(("OPS-3", "1", "20"), head=("Ref", "Line", "Amount")), AMOUNT | LINE_1),
        (table(("OPS-3", "Rope", "20"), head=("Ref", "Line", "Amount")), AMOUNT | LINE_1),
        (record_page(radios("paid")), PAID_PAGE),
        (record_page("<div class=alert role=alert>This order is paid</div>"), PAID_PAGE),
        (record_page("<div class='tab hidden'><dl><dt>Status<dd>paid</dl></div>"), PAID_PAGE),
        (row("class='d-none d-md-table-row'"), AMOUNT),
        (table(("OPS-3", "<button>paid</button>", "20")), PAID_ROW),
        (table(("<button>OPS-3</button>", "paid", "20")), AMOUNT),
        (table(("OPS-3", "paid", "<input value=20> EUR")), AMOUNT),
        ("<form method=get>" + table(("OPS-3", "paid", "<input value=20>")), AMOUNT),
        (f"<div id=r>{table(OPEN, ('', 'paid', '9'))}</div>", PAID_ROW | {"selector": "#r"}),
        *(shown_as(amount, "20") for amount in ("$20", "20 EUR", "Items (20)", "- 20")),
        shown_as("1\u00a0200", "1 200"),
        shown_as("-20.00", "-20.00"),
        shown_as("10:20:00", "10:20"),
        ([RECORD | {"deleted": False, "deleted_at": None, "error": "none"}], LISTED),
        ([{"ref": "OPS-9", "deleted": True}, RECORD | NESTED], LISTED),
        ([RECORD | {"lines": [{"source": "OPS-1"}]}], {"json": [{"lines": [{"source": "OPS-1"}]}]}),
        (RECORD | NESTED | {"error": "late"}, PAGE | {"json": {"amount": 20}}),
        ({"cursor": "OPS-4", "ok": True, "rows": [RECORD]}, {"json": {"rows": [RECORD]}}),
        (RECORD | {"paid": True}, PAID_PAGE),
        (table(("OPS-3", "No", "20"), head=("Ticket", "Deleted", "Amount")), AMOUNT),
        ("<h1>Order OPS-9</h1><dl><dt>Your order<dd>OPS-3<dt>Status<dd>paid</dl>", PAID_PAGE),
        (record_page("<dl><dt>paid<dd><img alt=True></dl>"), PAID_PAGE),
        ("<style>@media print{p{} .x{display:none}}</style>" + row("class=x"), AMOUNT),
        (
            [RECORD | {"deleted": {"valid": False}, "deleted_at": "0000-00-00", "removed": 0}],
            LISTED,
        ),
        ({"deleted": 2, "status": "ok", "data": [RECORD]}, {"json": {"data": [RECORD]}}),
        (RECORD | {"status": "failed", "data": 1}, PAGE | {"json": RECORD}),
        # Where the check names what would be a decoy
        (table(("<del>OPS-3</del>", "paid", "20")), AMOUNT | {"selector": "tr:has(del)"}),
        (record_page("<div class=toast>paid</div>"), PAID_PAGE | {"selector": ".toast"}),
        (
            f"{HEAD}<tfoot><tr><th>Total<td>20",
            PAGE | {"selector": "tr", "text": "Total", "contains": "20"},
        ),
        (record_page(SUBTASK), PAGE | {"selector": "tr", "text": "Call back"}),
        (record_page(SUBTASK), PAGE | {"contains": "20", "key": {"a": "OPS-3", "b": "Call back"}}),
        (
            table(("OPS-9", "OPS-3"), head=("No", "Parent")),
            {"selector": "tr", "fields": {"Parent": "OPS-3", "No": "OPS-9"}},
        ),
        (table(("OPS-3", "not paid", "20")), ROW | {"contains": "not paid"}),
        ("<nav>Signed in as Ada</nav>", {"contains": "Ada", "target": "/me", "key": None}),
        ([RECORD | {"deleted": True}], {"json": [RECORD | {"deleted": True}]}),
        (table(("OPS-3", "Deleted", "20")), ROW | {"fields": {"Status": "Deleted"}}),
        (RECORD | {"success": False}, {"json": RECORD | {"success": False}}),
    ],
)
async def test_the_record_itself_is_still_present(site, reply, spec):
    result = await check_against(site, reply, spec)
    assert result.answer == "present", result.detail


async def test_a_cell_that_spans_all_rows_keeps_the_others_in_their_columns(site):
    head = "<table><tr><th>Group<th>Ticket<th>Amount<th>Due"
    page = f"{head}<tr><td rowspan=0>A<td>OPS-9<td>1<td>1<tr><td>OPS-3<td>5<td>20</table>"
    assert (await check_against(site, page, AMOUNT)).detail == 'Amount is "5", not "20"'


@pytest.mark.parametrize(
    ("output", "spec"),
    [("OPS-3|not paid", HAS_PAID), ('[{"ref": "OPS-3", "amount": 20, "deleted": true}]', LISTED)],
)
async def test_a_commands_output_can_hold_a_decoy_too(output, spec):
    argv = [sys.executable, "-ISc", f"print({output!r})", "OPS-3"]
    task = task_with({"command": {"argv": argv, **spec}})
    result = await run_check(task.verify[0], CheckContext(task, 30, Vault(task)))
    assert (result.answer, "matches only in" in result.detail) == ("cannot_tell", True)
