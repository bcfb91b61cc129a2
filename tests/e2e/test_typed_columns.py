"""A German file is entered into an American form, and verified in the site's own spellings."""

from tests.support.cli import read_audit

FORM = """<form method=post action=/pay><input name=due type=date aria-label=Due>
<input name=qty type=number step=any aria-label=Quantity><input name=typed aria-label=Typed>
<button>Pay</button></form>"""
TURNS = [
    {"action": "fill", "element": {"name": "Due"}, "value": "${due:MM/DD/YYYY}"},
    {"action": "fill", "element": {"name": "Quantity"}, "value": "${qty:1.234,5}"},
    {"action": "fill", "element": {"name": "Typed"}, "value": "${due:MM/DD/YYYY}"},
    {"action": "click", "element": {"name": "Pay"}},
    {"say": "Done."},
]
PAYMENT = {
    "name": "pay",
    "match": {"url": "http://app.example/pay"},
    "key": {"due": "${due:MM/DD/YYYY}"},
    "require": {"qty": "${qty:1,234.50}"},
    "receipt": {
        "http": {"url": "http://app.example/paid", "json": {"due": "${due}", "qty": "${qty}"}}
    },
}


def test_a_typed_row_is_entered_once_however_it_is_spelt(deskfleet, site):
    def pay(_):
        site.routes["/paid"] = {"due": "2027-02-03T00:00:00", "qty": "1234.00"}
        return "<p>Paid 1.234,00 € for 3 Feb 2027"

    def run(due, qty, date, number, **more):
        columns = {"due": {"date": date}, "qty": {"number": number}}
        manifest = deskfleet.manifest(
            [
                {
                    "id": "${due}",
                    "for_each": {"rows": [{"due": due, "qty": qty}], "columns": columns},
                }
            ],
            prompt="Pay it.",
            start_url="http://app.example/",
            model={"provider": "script", "turns": TURNS},
            policy={"preset": "unattended"},
            egress={"allow": ["app.example"], "resolve": {"app.example": site.address}},
            writes=[PAYMENT],
            **more,
        )
        return deskfleet.run(manifest)["2027-02-03"]

    site.routes = {"/": FORM, "/pay": pay}
    shown = [{"page": {"contains": "Paid ${qty} for ${due}"}}]

    first = run("3.2.2027", "1.234", "DD.MM.YYYY", "1.234,5", verify=shown)
    again = run("02/03/2027", "1,234.0", "MM/DD/YYYY", "1,234.5")

    assert (first["status"], again["status"]) == ("verified", "verified"), first["reason"]
    assert read_audit(again, "sandbox") == []
    sent = [each.form for each in site.received("/pay")]
    assert sent == [{"due": "2027-02-03", "qty": "1234", "typed": "02/03/2027"}]
