"""Reading a value or a whole table from a page. The tests share one browser."""

# ruff: noqa: E501 - each case of a table is one line

import re

import pytest

from deskfleet.actions import Locator
from deskfleet.sandbox.desktop import ActionFailed

TABLE = {"role": "table"}
HEAD = "<tr><th>No. ▲<th>Item"
ROWS = f"<table>{HEAD}<tr><td>007<td>Tea<tr><td>008<td><a href=/r>Rope</a></table>"
TWO = [{"No.": "007", "Item": "Tea"}, {"No.": "008", "Item": "Rope"}]
MANY = "".join(f"<tr><td>{n}<td>Tea" for n in range(300))
ALL = [{"No.": str(n), "Item": "Tea"} for n in range(300)]
SCROLLS = "<div style='height:120px;overflow:auto'>{}</div>"
GRID = """<div role=grid {}><div role=row><span role=columnheader>A</span> <span role=columnheader>B</span>
</div><div role=row><span role=gridcell>1</span> <span role=gridcell>2</span></div></div>"""
VALUES = f"""<dl><dt>Number<dd>00123456789012345678901<dt>Note<dd></dd><dt>Twice<dd>1<dt>Twice<dd>2</dl>
<div><span>Total:</span> <b>1.234,50</b></div><p role=status>Saved as <b>SO</b>-7</p>
<label>City <input value="  Plzeň"></label><label>Paid <input type=checkbox checked></label>
<label>Way <select><option>Air<option selected>Sea</select></label>
<label>PIN <input type=password value=1234></label><label>Essay <textarea>{"x" * 2500}</textarea></label>
<table><tr><th>Owner<td>Ada <span hidden>Bob</span><tr><th>Clipped
<td><div style="width:60px;overflow:hidden;white-space:nowrap">one two three four five six</div></table>{ROWS}"""


def error(words):
    return re.compile(re.escape(words))


# fmt: off
CASES = {
    "values": (VALUES, [
        ({"label": "Number"}, "00123456789012345678901"),
        ({"label": "Twice"}, error("There are 2 matches")),
        ({"label": "Total"}, "1.234,50"),
        ({"role": "status"}, "Saved as SO-7"),
        ({"label": "City"}, "  Plzeň"),
        ({"label": "Paid"}, "true"),
        ({"label": "Way"}, "Sea"),
        ({"label": "PIN"}, error("never read")),
        ({"label": "Essay"}, error("cannot be read whole")),
        ({"label": "Owner"}, "Ada"),
        ({"label": "Clipped"}, "one two three four five six"),
        ({"label": "Item"}, error("shows no")),
        ({"column": "No.", "within": "Rope"}, "008"),
    ]),
    "by its heading": (f"<h2>Old</h2><table>{HEAD}</table><h2>Lines</h2>{ROWS}", [
        (TABLE | {"within": "Lines"}, TWO), (TABLE | {"within": "Old"}, []),
    ]),
    "spans": ("""<table><thead><tr><th rowspan=2><th colspan=2>Price<th rowspan=2>Qty<tr><th>Net<th>Gross<tbody>
        <tr><td rowspan=2>A<td>1<td>2<td><input value=5><tr><td colspan=2>free<td>6</table>""", [(TABLE, [
        {"column 1": "A", "Price Net": "1", "Price Gross": "2", "Qty": "5"},
        {"column 1": "A", "Price Net": "free", "Price Gross": "", "Qty": "6"},
    ])]),
    "none": (f"<table>{HEAD}<tr><td colspan=2>No records</table>", [(TABLE, [])]),
    "no headers": ("<table><tr><td>a<td>b<tr><td>c<td>d</table>", [(TABLE, error("no row of headers"))]),
    "split": (f"<style>td,th{{width:90px}}</style><table>{HEAD}</table>{ROWS.replace(HEAD, '')}", [
        (TABLE | {"nth": 1}, TWO), (TABLE | {"nth": 2}, TWO),
    ]),
    "scrolled": (SCROLLS.format(f"<table>{HEAD}{MANY}</table>"), [(TABLE, ALL)]),
    "virtual": (SCROLLS.format(f"<div style='height:9000px'>{ROWS}</div>"), [(TABLE, error("as it is scrolled"))]),
    "paged": (f"{ROWS}<a href=/2>Next »</a>", [(TABLE, error("not whole")), (TABLE | {"partial": True}, TWO)]),
    "paged, scrolled": (SCROLLS.format(f"<table>{HEAD}{MANY}</table>") + "<button aria-label='Go to next page'>→</button>", [(TABLE, error("not whole"))]),
    "one page": (f"{ROWS}<p>1–2 of 2 <button disabled>Next</button>", [(TABLE, TWO)]),
    "range": (f"{ROWS}<p>Showing 1 to 2 of 57", [(TABLE, error("1 to 2 of 57"))]),
    "grid": (GRID.format(""), [({"role": "grid"}, [{"A": "1", "B": "2"}])]),
    "counted": (GRID.format("aria-rowcount=500"), [({"role": "grid"}, error("it has 500"))]),
}
# fmt: on


async def value_of(reader, partial=False, **element):
    try:
        ref = await reader.resolve_locator(Locator(**element), value=True, timeout=0)
        return await reader.value(ref, partial=partial)
    except ActionFailed as failure:
        return failure


@pytest.mark.parametrize("page", CASES)
async def test_a_value_is_read_exactly_and_a_table_whole_or_not_at_all(driver, page):
    html, cases = CASES[page]
    await driver.show(html)
    wrong = []
    for element, expected in cases:
        found = await value_of(driver.desktop.reader, **element)
        if isinstance(expected, re.Pattern):
            is_right = isinstance(found, ActionFailed) and expected.search(str(found))
        else:
            is_right = found == expected
        wrong += [] if is_right else [f"{element}: {found!r}"]
    assert not wrong, "\n".join(wrong)
