"""`deskfleet login`: a person signs in through the real console, and batches use what is kept."""

import json
import re
import signal

import httpx2
import pytest
from playwright.sync_api import expect

from tests.conftest import make_home
from tests.console.windows import TIMEOUT_MS, button
from tests.support.cli import Deskfleet, read_audit, wait_for_exit, wait_until
from tests.support.console import ConsoleProcess
from tests.support.login_sites import HOST, LoginSite
from tests.support.prometheus import parse_metrics
from tests.support.site import Response

BY_PERSON = {"by": "person", "model": None, "secrets": None, "prompt": "Sign in as clerk1."}
WRONG_CODE = "90817"


class FocusedSite(LoginSite):
    """Each page's first field has the focus, so that a person needs only the keyboard."""

    def answer(self, request):
        response = super().answer(request)
        if isinstance(response.body, str):
            response.body = response.body.replace("<input name", "<input autofocus name", 1)
        return response


@pytest.fixture(scope="module")
def site():
    with FocusedSite(mailed_code=True) as site:
        yield site


def new_deskfleet(folder, site):
    deskfleet = Deskfleet(make_home(folder / "home"), "container")
    deskfleet.env |= site.env | {"XDG_CONFIG_HOME": str(folder / "config")}
    return deskfleet


@pytest.fixture(scope="module")
def deskfleet(tmp_path_factory, site):
    deskfleet = new_deskfleet(tmp_path_factory.mktemp("login"), site)
    yield deskfleet
    deskfleet.stop_all()


@pytest.fixture
def page(browser):
    errors = []
    with browser.new_context() as context:
        context.set_default_timeout(TIMEOUT_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error.stack))
        yield page
    assert errors == []


def take_over(page):
    button(page, "Take over").click()
    expect(page.get_by_role("img", name="that you are driving")).to_be_visible()
    page.get_by_label("The desktop's keyboard").focus()


def files_holding(deskfleet, *texts):
    files = (path for path in deskfleet.home.rglob("*") if path.is_file())
    return [path for path in files if any(text.encode() in path.read_bytes() for text in texts)]


@pytest.mark.in_order
def test_a_script_types_the_password_and_a_person_the_mailed_code(deskfleet, site, page):
    manifest = site.manifest(deskfleet.home.parent, login={"egress": {"read_only": [HOST]}})
    process = deskfleet.start("login", manifest, "desk", "--backend=container", "--json")
    link = next(m[0] for line in process.stderr if (m := re.search(r"http://\S+#token=\S+", line)))
    url, token = link.split("/#token=")
    [run] = deskfleet.json("ps")["runs"]
    assert run["login"] == "desk" and len(site.mail) == 1

    headers = {"Authorization": f"Bearer {token}"}
    api = httpx2.Client(base_url=f"{url}/api/v1", headers=headers, timeout=120, trust_env=False)
    for route in ("/overview", "/batches", "/approvals", "/runs", "/runs/r-"):
        assert api.get(route).status_code == 403
    assert api.post("/batches", json={"manifest": str(manifest)}).status_code == 403

    page.goto(link)
    expect(page.get_by_role("heading", name="Sign in to desk")).to_be_visible()
    expect(page.get_by_text("Finish signing in.")).to_be_visible()
    take_over(page)
    page.keyboard.type(WRONG_CODE)
    button(page, "Hand back").click()
    expect(page.get_by_role("status").get_by_text("not show you signed in yet")).to_be_visible()
    assert api.get(f"/runs/{run['id']}/screen").headers["X-Screen-State"] == "withheld"
    [request] = deskfleet.json("approvals")["approvals"]
    assert not request["screen"] and list(request["details"]) == ["reason"]

    take_over(page)
    page.keyboard.press("Control+a")
    page.keyboard.type(f"{site.mail[-1]}\n")
    wait_until(lambda: site.logins)
    button(page, "Hand back").click()
    expect(page.get_by_text("Signed in. You can close this page.")).to_be_visible()

    done = wait_for_exit(process)
    kept = json.loads(done.stdout)
    assert (done.returncode, kept["run"], kept["site"]) == (0, run["id"], HOST)
    assert kept["expires"] - kept["created"] == pytest.approx(24 * 3600)
    assert deskfleet.json("sessions", "list") == {"sessions": [kept]}
    with pytest.raises(httpx2.TransportError):
        api.get("/session")
    assert deskfleet.json("tokens", "list") == {"tokens": []}

    records = read_audit(deskfleet.json("show", run["id"]))
    after = records[[each["event"] for each in records].index("takeover") :]
    assert "observation" in [each["event"] for each in after]
    assert not any(each.get(key) for each in after for key in ("frame", "page", "path"))
    assert files_holding(deskfleet, f"={site.mail[-1]}", token, *site.issued) == []
    assert deskfleet("audit", "verify", run["id"]).returncode == 0


@pytest.mark.in_order
def test_a_later_batch_starts_signed_in(deskfleet, site):
    manifest = site.manifest(deskfleet.home.parent)
    [kept] = deskfleet.json("sessions", "list")["sessions"]
    row = deskfleet.run(manifest, "--limit=1")["A-001"]
    assert (site.logins, site.entered) == (["clerk1"], {"A-001": 1})
    assert f"desk, signed in by {kept['run']}" in deskfleet("show", row["id"]).stdout
    assert files_holding(deskfleet, *site.issued) == []


def test_a_batch_asks_for_a_person_keeps_nothing_and_shows_the_login_apart(tmp_path, page):
    with FocusedSite() as site, ConsoleProcess(new_deskfleet(tmp_path, site)) as console:
        deskfleet = console.deskfleet
        manifest, site.routes["/hook"] = site.manifest(tmp_path, rows=1, login=BY_PERSON), ""
        with (deskfleet.home / "config.yaml").open("a") as config:
            config.write(f"\nwebhook: {{url: 'http://{site.address}/hook'}}")
        secret = {"DESKFLEET_WEBHOOK_SECRET": "whsec_" + "A" * 32}
        process = deskfleet.start_run(manifest, "--log-format=json", env=secret)
        asked = site.wait_for("/hook", timeout=120).json["data"]
        assert (asked["action"], asked["task"]) == ("takeover", "login:desk")
        page.goto(f"{console.url}/#token={console.tokens['operate']}")
        page.get_by_role("link", name="Inbox").click()
        expect(page.get_by_role("article")).to_contain_text("Sign in as clerk1.")
        take_over(page)
        page.keyboard.type(f"clerk1\t{site.accounts[0].password}\n")
        wait_until(lambda: site.logins)
        button(page, "Hand back").click()
        done = wait_for_exit(process)
        outcome = json.loads(done.stdout)
        [row], [login], batch = outcome["runs"], outcome["logins"], outcome["batch"]
        assert (row["status"], login["status"]) == ("verified", "verified")

        page.goto(f"{console.url}/#/run/{row['id']}")
        page.get_by_role("link", name=login["id"]).click()
        expect(page.get_by_text("no later screen was stored")).to_be_visible()
        page.goto(f"{console.url}/#/batch/{batch}")
        expect(page.get_by_text("1 of 1", exact=True)).to_be_visible()
        expect(
            page.get_by_role("region", name="Logins").get_by_text("login", exact=True)
        ).to_be_visible()

    lines = [json.loads(line) for line in done.stderr.splitlines()]
    assert [line["phase"] for line in lines if line.get("event") == "login"] == [
        "signed_in",
        "used",
    ]
    assert {"login:desk: signed in", "[1/1] A-001: verified"} <= {each["message"] for each in lines}
    metrics = parse_metrics((deskfleet.home / "metrics/deskfleet.prom").read_text())
    assert metrics["logins_total:signed_in"] == metrics["runs_total:verified"] == 1
    assert "Tasks: 1 verified.\nLogins: 1 signed in." in deskfleet("show", batch).stdout

    assert deskfleet("report", batch).returncode == 0
    folder = deskfleet.home / "reports" / batch
    report = json.loads((folder / "report.json").read_text())
    assert (report["total"]["tasks"], report["interventions"]["takeovers"]) == (1, 1)
    assert [each["run"] for each in report["logins"]] == [login["id"]]
    assert report["total"]["vm_seconds"] > report["tasks"][0]["vm_seconds"]
    assert f'id="{login["id"]}"' in (folder / "report.html").read_text()
    assert "login:" not in (folder / "results.csv").read_text() + (folder / "junit.xml").read_text()

    assert not (deskfleet.home / "sessions").exists() and not (tmp_path / "config").exists()
    assert files_holding(deskfleet, site.accounts[0].password, *site.issued) == []
    assert not any(value in done.stderr for value in site.issued)


def test_one_account_of_a_pool_is_kept_unattended_and_bad_arguments_boot_nothing(tmp_path):
    with LoginSite(accounts=2) as site:
        deskfleet, manifest = new_deskfleet(tmp_path, site), site.manifest(tmp_path)
        for arguments, words in [
            (["erp"], "Its logins are: desk."),
            (["desk"], "from 1 to 2"),
            (["desk", "--account=3"], "from 1 to 2"),
            (["desk", "--account=2", "--keep=12"], "like 30m"),
            (["desk", "--account=2", "--by-hand", "--unattended"], "Leave out --unattended."),
        ]:
            done = deskfleet("login", manifest, *arguments)
            assert done.returncode == 2 and words in done.stderr
        command = "login", manifest, "desk", "--account=2", "--unattended", "--backend=container"
        done = deskfleet("login", manifest, "desk", "--account=2", env={"CLERK2_PASSWORD": ""})
        assert done.returncode == 2 and "Or pass --by-hand" in done.stderr
        done = deskfleet(*command, env={"CLERK2_PASSWORD": "not the password"})
        assert done.returncode == 1 and "That password is not right." in done.stderr
        me = site.routes["/me"]
        for page, code, cure in [
            (Response("Back soon.", 503), 1, "Check the site"),
            ({"user": "clerk2"}, 2, "Name a page or a text that only the signed-in get"),
        ]:
            site.routes["/me"] = lambda _, page=page: page
            done = deskfleet(*command)
            assert done.returncode == code and cure in done.stderr
        site.routes["/me"] = me
        assert deskfleet.json("sessions", "list") == {"sessions": []}
        kept = deskfleet.json(*command, "--keep=30m")
    assert (kept["account"], site.logins) == (2, ["clerk2"])
    assert kept["expires"] - kept["created"] == pytest.approx(1800)


def test_signing_in_by_hand_needs_no_key_or_secret_and_can_be_given_up(tmp_path):
    with LoginSite() as site:
        deskfleet = new_deskfleet(tmp_path, site)
        del deskfleet.env["CLERK1_PASSWORD"]
        model = {"provider": "anthropic", "name": "claude-sonnet-5-6"}
        manifest = site.manifest(tmp_path, login={"model": model})
        process = deskfleet.start("login", manifest, "desk", "--by-hand", "--backend=container")
        assert any("#token=" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert wait_for_exit(process).returncode == 130
    [run] = deskfleet.json("ps", "--all")["runs"]
    assert run["status"] == "interrupted" and deskfleet.json("sessions", "list")["sessions"] == []
    for command in (["batches"], ["show", run["batch"]], ["report", run["batch"]]):
        assert deskfleet(*command).returncode == 0
    assert ": no tasks." in deskfleet("resume", run["batch"]).stdout
