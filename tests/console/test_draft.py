"""`deskfleet draft`: a person signs in and enters a row in the console, and no model is needed."""

import json
import re
import secrets
from html import escape

from playwright.sync_api import expect

from tests.console.test_login import files_holding, page, take_over  # noqa: F401
from tests.console.windows import button
from tests.support.cli import wait_for_exit, wait_until
from tests.support.site import Response, Site

PASSWORD, WRONG = "correct horse 4711", "hunter-0815"
ROWS = "Reference,Customer,Due\nA-17,Alder & Sons,24.12.2031\nA-18,Birch Ltd,03.02.2031\n"
SIGN_IN = """<form method=post action=/login><label>User <input name=user autofocus></label>
<label>Password <input name=pw type=password></label><button>Sign in</button></form>"""
ORDER = """<p>Signed in as clerk1</p><img src=http://ads.example/pixel>
<form method=post action=/orders><label>Reference <input name=ref autofocus></label>
<label>Customer <input name=customer></label><label>Due <input name=due></label>
<button>Save</button></form>"""
SEARCH = "<form action=/orders><label>Search <input name=q autofocus></label></form>"


class Orders(Site):
    def __init__(self):
        super().__init__({"/": ORDER, "/login": self._sign_in, "/orders": self._orders})
        self.cookie, self.saved = f"sid={secrets.token_hex(16)}", []

    def answer(self, request):
        is_known = request.path == "/login" or request.headers["Cookie"] == self.cookie
        return super().answer(request) if is_known else Response(SIGN_IN)

    def _sign_in(self, request):
        if request.form != {"user": "clerk1", "pw": PASSWORD}:
            return SIGN_IN
        return Response(
            "", 303, headers={"Location": "/", "Set-Cookie": f"{self.cookie}; HttpOnly"}
        )

    def _orders(self, request):
        if request.method == "POST":
            self.saved.append(tuple(request.form.values()))
            return Response("", 303, headers={"Location": "/orders"})
        found = (each for each in self.saved if each[0] == request.query.get("q"))
        rows = "".join(f"<tr><td>{'<td>'.join(map(escape, each))}" for each in found)
        return f"{SEARCH}<table><tr><th>Reference<th>Customer<th>Due{rows}</table>"


def test_a_person_drafts_and_the_routines_do_the_next_row(deskfleet, image, page, tmp_path):  # noqa: F811
    def open_next_link():
        link = next(m[0] for line in process.stderr if (m := re.search(r"http\S+#token=\S+", line)))
        page.goto("about:blank")
        page.goto(link)

    def enter(*texts):
        for n, text in enumerate(texts, 1):
            page.keyboard.type(text)
            page.keyboard.press("Enter" if n == len(texts) else "Tab")

    (rows := tmp_path / "orders.csv").write_text(ROWS)
    with Orders() as site:
        process = deskfleet.start(
            *("draft", "http://shop.example/", "--rows", rows, "--out", tmp_path / "orders.yaml"),
            *("--resolve", f"shop.example={site.address}", "--backend=container", "--json"),
        )
        open_next_link()
        expect(page.get_by_text("Take over, sign in, and hand back.")).to_be_visible()
        take_over(page)
        page.keyboard.type("clerk1")
        page.keyboard.press("Tab")
        page.keyboard.type(WRONG)
        page.keyboard.press("Control+a")
        enter(PASSWORD)
        site.wait_for("/")
        button(page, "Hand back").click()

        open_next_link()
        take_over(page)
        expect(page.get_by_text("customer: Alder & Sons")).to_be_visible()
        enter("A-17", "Alder & Sons", "12/24/2031")
        site.wait_for("/orders", 2)
        button(page, "Hand back").click()
        expect(page.get_by_role("status").get_by_text("It is saved.")).to_be_visible()
        take_over(page)
        enter("A-17")
        wait_until(lambda: site.received("/orders")[-1].query)
        button(page, "Hand back").click()

        done = wait_for_exit(process)
        assert done.returncode == 0, done.stderr
        draft = json.loads(done.stdout)
        assert draft["refused_hosts"] == ["ads.example"]
        written = "".join(path.read_text() for path in tmp_path.glob("orders*.yaml"))
        print(written)  # shown if the test fails
        private = PASSWORD, WRONG, site.cookie.partition("=")[2]
        assert [each for each in (*private, "A-17", "Alder", "2031") if each in written] == []
        assert files_holding(deskfleet, *private) == []

        runs = deskfleet.run(draft["manifest"], env={"SHOP_PASSWORD": PASSWORD})
        assert [(run["status"], run["driver"]) for run in runs.values()] == [
            ("verified", None),
            ("verified", "routine"),
        ]
        assert site.saved == [
            ("A-17", "Alder & Sons", "12/24/2031"),
            ("A-18", "Birch Ltd", "02/03/2031"),
        ]
