"""Pages, and what locators must find on them: the element of a CSS selector, or a complaint."""

import re

_DELETE = "<button>Delete</button>"
NO_RECORD = re.compile("shows no record or section")
NO_MATCH = re.compile("shows no (?!record)")
SEVERAL = re.compile(r"There are \d+ matches|\d records fit")


def table(header, *rows):
    """Each row is its id and its cells, with `|` between them."""
    head = "<tr><th>" + header.replace("|", "<th>") if header else ""
    body = (f"<tr id={row.replace('|', '>|', 1).replace('|', '<td>')}" for row in rows)
    return f"<table>{head}{''.join(body)}</table>"


def delete(within):
    return {"role": "button", "name": "Delete", "within": within}


CASES = {}

CASES["labels"] = (
    """<div><label>Batch</label><input id=batch></div>
    <div><label>From *</label><input id=from placeholder=YYYY-MM-DD></div>
    <div><label>Until:</label><input id=until placeholder=YYYY-MM-DD></div>
    <p><label for=linked>Linked</label> <span>optional</span> <input id=linked>
    <div><label for=gone>Tariff</label><p>As printed on the invoice</p><input id=tariff></div>
    <div><input id=floating><label style="position: absolute; left: 12px">Floating</label></div>
    <p>Town <input id=town> Postcode <input id=postcode> €
    <p><input type=checkbox id=red> Red <input type=checkbox id=blue> Blue
    <table><tr><th>Priority<td><select id=priority><option>Low</select><th>Owner<td><input id=owner>
    </table><table><tr><td>Width<td>Height<tr><td><input id=width><td><input id=height></table>
    <p><b>Account</b><br><input id=account><br><input id=secret type=password>
    <div><label>Carrier</label><button id=carrier>Choose…</button></div>
    <div><label for=unseen>Client</label><select id=unseen hidden></select><span role=combobox
    id=client aria-labelledby=chosen><span id=chosen role=textbox aria-readonly=true>Acme</span>
    </span> <a href=#>Add</a> <a href=#>View</a></div>
    <div><label>Region</label><span><input id=region role=combobox style="opacity: 0">North</span>
    </div><p>Café： <input id=cafe>
    <p><input id=hinted aria-label=Remark><p>Note <input><p>Note <input>""",
    [
        *(
            ({"label": name}, f"#{name.lower()}")
            for name in re.findall(
                r"\w+",
                """Batch From Until Linked Tariff Floating Town Postcode Red Blue Priority Owner
                Width Height Account Carrier Client Region""",
            )
        ),
        ({"label": "Cafe\u0301"}, "#cafe"),
        ({"label": "Password"}, "#secret"),
        ({"label": "remark"}, "#hinted"),
        ({"role": "textbox", "name": "Batch"}, "#batch"),
        ({"label": "Note"}, SEVERAL),
        ({"label": "Batch", "role": "checkbox"}, NO_MATCH),
        ({"label": "Bach"}, re.compile('The nearest: .*label="Batch"')),
    ],
)

CASES["tickets"] = (
    "<input value=OPS-3><button>Delete</button>"
    + table(
        "Key|Title|Parent|Owner|",
        f"a|OPS-30|Printer|OPS-9|Ann Lee|{_DELETE}",
        f"b|OPS-7|Waiting for <a href=#>OPS-3</a>|OPS-3|Bob|{_DELETE}",
        f"c|<a href=#>OPS-3</a>|Toner||Ann|{_DELETE}",
        "d|OPS-4|Locked||Eve|",
        f"e|OPS-3.1|See OPS-4 and OPS-5||Bob|{_DELETE}",
        f"f|OPS-8|Paper||Joe Lee|{_DELETE}",
        f"g|OPS-11|Eve||Kim|{_DELETE}",
    ),
    [
        (delete("OPS-3"), "#c button"),
        (delete("ops-30"), "#a button"),
        (delete("Ann"), "#c button"),
        (delete("Ann Lee"), "#a button"),
        (delete(["Bob", "OPS-7"]), "#b button"),
        ({"within": "OPS-3"}, "#c"),
        ({"within": "OPS-3", "column": "Owner"}, "#c td:nth-child(4)"),
        (delete("OPS-7 | Waiting for OPS-3 | OPS-3 | Bob"), "#b button"),
        (delete("OPS-3 | Toner"), "#c button"),
        (delete("OPS-3 | Ton"), NO_RECORD),
        (delete("OPS-4"), NO_MATCH),
        (delete("OPS-5"), re.compile('only contain it: "OPS-3.1 | See OPS-4')),
        (delete("OPS-9"), NO_RECORD),
        (delete("OPS"), NO_RECORD),
        (delete("Joe"), NO_RECORD),
        (delete("Lee"), NO_RECORD),
        (delete(["Ann", "OPS-7"]), NO_MATCH),
        (delete("Bob"), re.compile('2 matches .* within="OPS-7 .* within="OPS-3.1 ')),
        (delete("Eve"), re.compile('2 records fit .*"OPS-4 .*"OPS-11 ')),
    ],
)

CASES["a record that is gone"] = (
    table("Id|Title|", f"a|2041|OPS-3: follow up|{_DELETE}", f"b|2042|Toner|{_DELETE}")
    + table("Title|Code|", f"c|PO-3: again|PO-30|{_DELETE}")
    + table("#|Name|Manager|Room|", f"d|101|Bob Roy|Ann Lee|103|{_DELETE}")
    + f"<main><div><span>Kim</span></div><div><h5>Kim Day</h5>{_DELETE}</div></main>",
    [
        *((delete(text), NO_RECORD) for text in ("OPS-3", "PO-3", "103", {"Name": "Ann Lee"})),
        (delete("Kim"), NO_MATCH),
        (delete({"Manager": "Ann Lee", "Room": "103"}), "#d button"),
        (delete({"Name": "Bob"}), NO_RECORD),
    ],
)

CASES["people who are another record's manager"] = (
    table(
        "Name|Manager|",
        f"a|Bob Roy|Ann Lee|{_DELETE}",
        f"b|Kim Day|Eve Fox|{_DELETE}",
        f"c|Eve Fox||{_DELETE}",
    )
    + table("Login|Created by|", f"d|joe@a.example|root@a.example|{_DELETE}")
    + table("Company|Parent|", f"e|Bolt|Acme|{_DELETE}")
    + f"""<ul><li id=f><b>Tom Ray</b><p>Reports to: Sue Kay</p>{_DELETE}
    <li><b>Max Orr</b><p>Reports to: Lou Fay</p>{_DELETE}</ul>
    <ul><li><b>Ida Low</b><dl><dt>Supervisor<dd>Ned Ash</dl>{_DELETE}
    <li><b>Una Poe</b><dl><dt>Supervisor<dd>Gus Elm</dl>{_DELETE}</ul>""",
    [
        *((delete(text), NO_RECORD) for text in ("root@a.example", "Acme", "Sue Kay", "Ned Ash")),
        (delete("Ann Lee"), re.compile('or a map from a column.*"Bob Roy')),
        (delete("Eve Fox"), "#c button"),
        (delete({"Manager": "Ann Lee"}), "#a button"),
        (delete(["Bob Roy", "Ann Lee"]), "#a button"),
        (delete("Tom Ray"), "#f button"),
    ],
)

CASES["questions"] = (
    "".join(
        f"<div role=dialog><p>{question}</p><button id={name}>Delete</button></div>"
        for name, question in {
            "a": "Delete Mary Ann?",
            "b": "Delete Acme & Sons?",
            "c": "Delete user kim day?",
            "f": "Delete PO-3 (copy)?",
            "d": "Really delete Bolt for good?",
        }.items()
    )
    + f"""<main><h1>Are you sure?</h1><p>Do you want to delete the ticket “OPS-30”? It has:</p>
    <h2>Summary</h2><ul><li>{"Its lines. " * 30}</ul><form><button id=e>Delete</button></form>""",
    [
        *((delete(text), NO_RECORD) for text in ("Ann", "Acme", "Sons", "kim", "OPS-3", "PO-3")),
        (delete("Mary Ann"), "#a"),
        (delete("Acme & Sons"), "#b"),
        (delete("Bolt"), "#d"),
        (delete("OPS-30"), "#e"),
    ],
)

CASES["rows that a th heads"] = (
    """<table><thead><tr><th><input type=checkbox><th>Name<tbody>
    <tr><td><input type=checkbox><th>Acme Ltd<tr><td><input type=checkbox id=a><th>Acme</table>
    <table><tr><td><input type=checkbox id=b><th>Bolt<tr><td><input type=checkbox><th>Zed
    </table>""",
    [
        ({"role": "checkbox", "within": {"Name": "Acme"}}, "#a"),
        ({"role": "checkbox", "within": "Bolt"}, "#b"),
    ],
)

CASES["a form that is clickable"] = (
    """<form id=zone style="cursor: pointer">Drop files<input name=childNodes type=hidden></form>
    <button>Send</button>""",
    [({"name": "Send"}, "button"), ({"name": "Drop files"}, "#zone")],
)

CASES["numbered rows"] = (
    table("ID|Item|Qty|", f"a|3|Tea|7|{_DELETE}", f"b|4|Jam|3|{_DELETE}", f"c|5|Jam|1|{_DELETE}"),
    [(delete("3"), "#a button"), (delete("7"), NO_RECORD), (delete(["Jam", "3"]), "#b button")],
)

CASES["search results"] = (
    table(
        "",
        f"a|<span class=hit>OPS-3</span><span>0</span>|{_DELETE}",
        f"b|<span class=hit>Ann</span><span> Lee</span>|{_DELETE}",
        f"c|<i>Waiting for</i> <a href=#>PO-7</a>|{_DELETE}",
        f"d|<b style='margin-right: 9px'>Kim</b><span>admin</span>|{_DELETE}",
    ),
    [
        *((delete(text), NO_RECORD) for text in ("OPS-3", "Ann", "PO-7")),
        (delete("OPS-30"), "#a button"),
        (delete("Kim"), "#d button"),
    ],
)

CASES["rows without markup"] = (
    "<button>Delete</button><div>"
    + "".join(
        f"""<div id={name} style="display: flex; gap: 9px"><div><b>{name}</b> <span>in stock</span>
        </div><div><span>4 boxes</span> {_DELETE * (name != "Fig")}</div></div>"""
        for name in ("Fig", "Pear", "Plum")
    )
    + f"""</div><div style="display: grid; grid-template-columns: 99px 99px 99px">
    <span>Oslo</span><span>12</span><button id=oslo>Delete</button>
    <span>Bern</span><span>7</span><span></span>
    <span>Riga</span><span>3</span><button id=riga>Delete</button></div>
    <p>Iron<br>Zinc <button id=zinc>Delete</button><br>Lead {_DELETE}</p>
    <ul><li id=x>Invoice INV-1 {_DELETE}<li id=y>Invoice INV-12 {_DELETE}
    <li>Refund for INV-2 {_DELETE}<li id=z>INV-3: Toner · Acme {_DELETE}</ul>
    <ul><li>Europe<ul><li id=spain>Spain {_DELETE}</ul><li id=asia>Asia {_DELETE}
        <ul><li>Laos {_DELETE}</ul></ul>
    <section><div><span>Only one</span> <span>SO-5</span> <button id=lone>Delete</button></div>
    </section><div style="width: 260px"><div id=long style="display: flex"><div style="overflow:
    hidden; white-space: nowrap; text-overflow: ellipsis">Amalgamated Harbour and Dock Supplies of
    the North</div>{_DELETE}</div></div>""",
    [
        (delete("Pear"), "#Pear button"),
        (delete("Fig"), NO_MATCH),
        (delete("in stock"), SEVERAL),
        (delete("Oslo"), "#oslo"),
        (delete("Riga"), "#riga"),
        (delete("Bern"), NO_MATCH),
        (delete("Zinc"), "#zinc"),
        (delete("Iron"), NO_MATCH),
        (delete("INV-1"), "#x button"),
        (delete("INV-2"), NO_RECORD),
        (delete("INV-3"), "#z button"),
        (delete("Acme"), NO_RECORD),
        (delete("Spain"), "#spain button"),
        (delete("Asia"), "#asia > button"),
        (delete("Europe"), NO_MATCH),
        (delete("SO-5"), "#lone"),
        (delete("Amalgamated Harbour and Dock Supplies of the North"), "#long button"),
    ],
)

_LINES = "<tr><th>Part<th>Qty<tr><td>Bolt<td><input class=bolt><tr><td>Nut<td><input class=nut>"
CASES["cards and sections"] = (
    "<div style='display: flex'>"
    + "".join(
        f"""<div class=card id=o{n}><h3>Order {n}</h3><ul><li>Client {n}<li>Open</ul>
        <table>{_LINES}</table>{_DELETE * (n != 3)}</div>"""
        for n in (1, 12, 3)
    )
    + """</div><h2>Billing</h2><p>Street <input id=billing>
    <h2>Shipping</h2><p>Street <input id=shipping><h2>Pickup</h2><h2>Return</h2><p>Street <input>
    <fieldset><legend>Contact</legend><label>Street <input id=contact></label></fieldset>
    <div><div><label>Attachments</label> <button id=new>New</button></div><p>None</div>
    <button>New</button><button role=tab id=tab>Notes</button>
    <div role=tabpanel aria-labelledby=tab><button id=note>New</button></div>""",
    [
        (delete("Order 1"), "#o1 button"),
        (delete("Client 12"), "#o12 button"),
        (delete("Order 3"), NO_MATCH),
        ({"within": ["Order 12", "Nut"], "column": "Qty"}, "#o12 .nut"),
        ({"within": ["Order 3", "Bolt"], "label": "Qty"}, "#o3 .bolt"),
        ({"within": "Bolt", "column": "Qty"}, SEVERAL),
        (delete(["Order 1", "Bolt"]), NO_MATCH),
        ({"label": "Street", "within": "Billing"}, "#billing"),
        ({"label": "Street", "within": "Shipping"}, "#shipping"),
        ({"label": "Street", "within": "Pickup"}, NO_MATCH),
        ({"label": "Street", "within": "Contact"}, "#contact"),
        ({"name": "New", "within": "Attachments"}, "#new"),
        ({"name": "New", "within": "Notes"}, "#note"),
    ],
)

CASES["columns"] = (
    """<style>[role=row], .line { display: flex } [role=row] > *, .line > * { width: 190px }</style>
    <table><tr><th rowspan=2>Shop<th rowspan=2>Item<th colspan=2>Q1<th colspan=2>Q2
    <tr><th>Units ▲<th>Price<th>Units<th>Price
    <tr><td rowspan=2>Leeds<td>Tea<td><input id=a><td><input><td><input id=b><td><input>
    <tr><td>Jam<td colspan=2>none<td><input id=c><td><input id=d>
    <tr><td>York<td><input value=Oats><td><input id=e><td><td><td></table>
    <div role=grid><div role=row><div role=columnheader>Claim</div>
        <div role=columnheader>Net</div><div role=columnheader>Tax</div></div>
    <div style="display: flex"><div><div role=row><div role=gridcell>C-1</div></div>
        <div role=row><div role=gridcell>C-2</div></div></div>
    <div><div role=row><div role=gridcell>5</div><div role=gridcell>1</div></div>
        <div role=row><div role=gridcell>8</div><div role=gridcell id=f>2</div></div></div></div>
    </div><table width=400 style="table-layout: fixed"><tr><th>Day<th>Hours</table>
    <table width=400 style="table-layout: fixed"><tr><td>Mon<td><input id=g></table>
    <div><div class=line><b>Van</b><b>Out</b><b>Back</b></div>
    <div class=line><span>V-1</span><span><input></span><span><input id=h></span></div>
    <div class=line><span>V-2</span><span><input></span><span><input></span></div></div>""",
    [
        ({"within": "Tea", "column": "Q1 Units"}, "#a"),
        ({"within": "Tea", "column": "q2 units"}, "#b"),
        ({"within": "Tea", "column": "Units"}, SEVERAL),
        ({"within": "Jam", "column": "Q2 Units"}, "#c"),
        ({"within": ["Leeds", "Jam"], "column": "Q2 Price"}, "#d"),
        ({"within": "Leeds", "column": "Q2 Price"}, SEVERAL),
        ({"within": "Oats", "column": "Q1 Units"}, "#e"),
        ({"within": "C-2", "column": "Tax"}, "#f"),
        ({"within": "Mon", "column": "Hours"}, "#g"),
        ({"within": "V-1", "column": "Back", "role": "textbox"}, "#h"),
        ({"within": "Tea", "column": "Weight"}, NO_MATCH),
    ],
)

_BEHIND = f"""<p>Reason <input><button>Save</button><button id=help>Help</button>
    {table("", f"a|OPS-3|{_DELETE}", f"b|OPS-4|{_DELETE}")}
    <p style="margin-top: 2000px"><button>Save</button></p>"""
_ASKS = """<p>Really delete OPS-3 for good?<p>Reason <input id=reason>
    <button id=save>Save</button><button id=delete>Delete</button>"""
_IN_FRONT = [
    ({"name": "Save"}, "#save"),
    ({"label": "Reason"}, "#reason"),
    (delete("OPS-3"), "#delete"),
    (delete("OPS-4"), "#b button"),
    ({"name": "Help"}, "#help"),
    ({"name": "Save", "nth": 3}, "#save"),
]
_SHADE = "position: fixed; inset: 0; background: #0006"
_BOX = "position: fixed; top: 200px; left: 400px; background: white"
CASES["a modal dialog"] = (
    f"{_BEHIND}<dialog id=ask>{_ASKS}</dialog><script>ask.showModal()</script>",
    _IN_FRONT,
)
CASES["a box in a backdrop"] = (
    f"{_BEHIND}<div style='{_SHADE}'><div style='{_BOX}'>{_ASKS}</div></div>",
    _IN_FRONT,
)
CASES["a box beside a backdrop"] = (
    f"""<main>{_BEHIND}</main>
    <div><div style='{_SHADE}'></div><div style='{_BOX}'>{_ASKS}</div></div>""",
    _IN_FRONT,
)
CASES["a list of two in a dialog"] = (
    f"<div role=dialog><div>Ann</div><div>Bob {_DELETE}</div></div>",
    [(delete("Ann"), NO_MATCH), (delete("Bob"), "button")],
)
CASES["a page of one record"] = (
    f"""<div><h1>OPS-30</h1><dl><dt>Parent<dd><a href=#>OPS-3</a></dl>{_DELETE}</div>
    <div role=dialog><b>Close OPS-7?</b><p>It blocks OPS-8.</p><button id=yes>Yes</button></div>""",
    [
        (delete("OPS-30"), "button"),
        (delete("OPS-3"), NO_MATCH),
        ({"name": "Yes", "within": "OPS-7"}, "#yes"),
        ({"name": "Yes", "within": "OPS-8"}, NO_MATCH),
    ],
)
CASES["a banner, which is not modal"] = (
    f"""{_DELETE}<p style="margin-top: 200px">{_DELETE}
    <div style="position: fixed; inset: 0 0 auto; height: 99px; background: white">Banner</div>""",
    [({"name": "Delete"}, re.compile("2 matches .* covered; "))],
)

CASES["a large page"] = (
    "<h2>Ledger</h2><button id=plain>Plain</button>"
    + "".join(
        table(
            "Entry|Note|",
            *(
                f"r{n}|E-{n}|{'Twin' if n in (150, 1350) else 'Plain'}|{_DELETE}"
                + "<button title=Void>×</button>" * (n in (250, 1250))
                for n in range(start, start + 700)
            ),
        )
        for start in (0, 700)
    ),
    [
        (delete("E-1234"), "#r1234 button"),
        (delete("E-12"), "#r12 button"),
        ({"within": ["Twin", "E-1350"], "column": "Note"}, "#r1350 td:nth-child(2)"),
        (delete("Twin"), SEVERAL),
        ({"name": "Void"}, SEVERAL),
        ({"name": "Delete"}, re.compile("at least")),
        (delete("E-1400"), NO_RECORD),
        ({"role": "button", "name": "Plain"}, "#plain"),
    ],
)
