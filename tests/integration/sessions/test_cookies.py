"""A session's cookies through the real proxy: what a guest gets, and what the site gets."""

import asyncio
import base64
import html
import json
import re
import uuid
from urllib.parse import quote, urlencode

import pytest

from deskfleet.manifest import placeholder
from deskfleet.sandbox.desktop import BrowserCookie, BrowserState
from deskfleet.sessions import Session
from deskfleet.store import Store
from tests.support.egress import PATIENCE, RawServer, get
from tests.support.shared_session import (
    APP,
    OTHER,
    SSO,
    cookies_in,
    new_id,
    setting,
    shared_session,
)
from tests.support.site import Response

SID, CSRF = "Pv9C/Vk+Y6k3u8Qm27xZr41TbHd0eLwA", "9f86d081884c7d659a2feaa0c55ad015"
ECHO = re.compile("deskfleetecho[0-9a-f]+")


@pytest.fixture
async def shared(site):
    site.routes |= {
        "/login": setting(
            f"sid={SID}; Path=/; HttpOnly", f"_csrf={CSRF}; HttpOnly", "lang=en; HttpOnly", "tab=2"
        ),
        "/me": lambda request: "clerk" if cookies_in(request).get("sid") == SID else "nobody",
        "/form": f'<input name="_csrf" value="{CSRF}"><p>{SID}',
        "/save": "Saved.",
    }
    async with shared_session(site) as shared:
        shared.login = await shared.sign_in()
        yield shared


async def test_no_guest_gets_an_http_only_cookie_and_the_site_gets_each(shared, site):
    run = await shared.run()
    for guest in (shared.login, run):
        await guest.get("/save")
        assert cookies_in(site.requests[-1]) == {
            "sid": SID,
            "_csrf": CSRF,
            "lang": "en",
            "tab": "2",
        }
        assert guest.cookies["tab"] == "2" and guest.cookies["lang"] != "en"
    everything = f"{shared.login.seen}{run.session.browser_state().to_json()}{run.connections}"
    everything += f"{vars(shared.session)}{vars(run.session)}"
    assert SID not in everything and CSRF not in everything
    assert "; Path=/; HttpOnly" in shared.login.seen


async def test_a_login_is_followed_over_redirects_between_hosts(site):
    state, nonce, sso, sid, shared_by_both = (new_id() for _ in range(5))
    to_sso = f"http://{SSO}/authorize?" + urlencode({"state": state, "nonce": nonce})
    site.routes |= {
        "/login": setting(
            f"state={state}; HttpOnly", f"n={nonce}; HttpOnly", status=302, Location=to_sso
        ),
        "/authorize": lambda request: setting(
            f"SSO={sso}.node1; HttpOnly",
            f"corp={shared_by_both}; Domain=corp.example; HttpOnly",
            status=302,
            Location=f"http://{APP}/callback?code=a.{sso}.b&state={request.query['state']}",
        ),
        "/callback": setting(f"sid={sid}; HttpOnly", "state=; HttpOnly; Max-Age=0"),
    }
    async with shared_session(site) as shared:
        login, url = await shared.sign_in("/start"), "/login"
        while url:
            url = (await login.get(url)).headers.get("location")
        assert site.received("/authorize")[0].query == {"state": state, "nonce": nonce}
        assert site.received("/callback")[0].query == {"code": f"a.{sso}.b", "state": state}
        assert not any(each in login.seen for each in (state, nonce, sso, sid, shared_by_both))
        run, real = await shared.run(), {}
        for host in (APP, SSO, OTHER):
            await run.get(f"http://{host}/")
            sent = cookies_in(site.requests[-1])
            real[host] = {name for name in sent if sent[name] != run.cookies[name]}
        assert real == {APP: {"n", "corp", "sid"}, SSO: {"SSO", "corp"}, OTHER: set()}


async def test_a_placeholder_outside_its_scope_or_name_stays_a_placeholder(site):
    top, admin = new_id(), new_id()
    site.routes["/login"] = setting(f"id={top}; HttpOnly", f"id={admin}; Path=/admin; HttpOnly")
    async with shared_session(site) as shared:
        await shared.sign_in()
        run = await shared.run()
        for_top, for_admin = (cookie.value for cookie in run.session.browser_state().cookies)
        header = f"id={for_admin}; id={for_top}; note={for_top}"
        for url, expected in {
            "/admin/x": f"id={admin}; id={top}; note={for_top}",
            "/administrator": f"id={for_admin}; id={top}; note={for_top}",
            f"http://{OTHER}/admin/x": header,
        }.items():
            await run.get(url, headers={"Cookie": header})
            assert site.requests[-1].headers["Cookie"] == expected


async def test_a_cookie_that_browsers_refuse_reaches_no_guest(shared, site):
    value = new_id()
    site.routes["/bad"] = setting(f"x={value}; Domain={OTHER}; HttpOnly", body=value)
    run = await shared.run()
    await run.get("/bad")
    assert value not in run.seen and "x" not in run.cookies


async def test_what_a_site_echoes_is_hidden_and_short_values_are_not(shared, site):
    forms = [SID, quote(SID, safe=""), json.dumps(SID).replace("/", "\\/"), html.escape(SID)]
    site.routes |= {
        "/debug": lambda request: f"{request.headers['Cookie']} {forms} <html lang=en> ten men",
        "/go": setting(status=302, Location=f"/list;jsessionid={CSRF}?sid={quote(SID, safe='')}"),
    }
    run = await shared.run()
    assert "lang=en; tab=2" in (page := (await run.get("/debug")).text)
    assert page.endswith("<html lang=en> ten men")
    location = (await run.get("/go")).headers["location"]
    assert "Y6k3u8Qm27xZr41TbHd0eLwA" not in run.seen and CSRF not in run.seen
    await run.get(location)
    assert (site.requests[-1].path, site.requests[-1].query) == (
        f"/list;jsessionid={CSRF}",
        {"sid": SID},
    )
    await run.get(f"/other;jsessionid={ECHO.findall(location)[0]}?page=2")
    assert (site.requests[-1].path, site.requests[-1].query) == ("/other", {"page": "2"})


async def test_the_secret_part_of_a_value_is_hidden_alone_too(site):
    key = new_id() * 2
    site.routes["/login"] = setting(f"erp_session=admin:1:{key}; HttpOnly", body=f"admin {key}")
    async with shared_session(site) as shared:
        login = await shared.sign_in()
        assert key not in login.seen and "admin deskfleetecho" in login.seen


async def test_a_records_id_that_a_task_is_given_in_a_cookie_stays_in_pages(shared, site):
    order, cart, key = str(uuid.uuid4()), new_id(), new_id()
    cookies = f"last_order={order}", f"cartId={cart}", f"crm={key}"
    site.routes["/save"] = setting(*(f"{c}; HttpOnly" for c in cookies), body=" ".join(cookies))
    run = await shared.run()
    page = (await run.post("/save")).text
    assert page.startswith(f"last_order={order} cartId={cart} crm=deskfleetecho")


async def test_a_double_submitted_value_goes_back_only_where_it_is_compared(shared, site):
    run = await shared.run()
    csrf, sid = ECHO.findall((await run.get("/form")).text)
    fields = {"_csrf": csrf, "sid": sid, "back": f"/list;jsessionid={sid}"}
    await run.post("/save", data=fields, headers={"X-CSRF-Token": csrf, "X-Author": sid})
    sent = site.requests[-1]
    assert sent.form == fields | {"_csrf": CSRF, "sid": SID}
    assert (sent.headers["X-CSRF-Token"], sent.headers["X-Author"]) == (CSRF, sid)
    await run.post("/save", json={"params": {"csrfToken": csrf}})
    assert site.requests[-1].json == {"params": {"csrfToken": CSRF}}
    await run.post("/save", data={"_csrf": csrf}, files={"file": ("a.txt", b"text")})
    assert site.requests[-1].body.count(CSRF.encode()) == 1
    await run.post(f"http://{OTHER}/save", headers={"X-CSRF-Token": csrf})
    await run.post("/save", data={"_csrf": run.cookies["_csrf"], "sid": run.cookies["sid"]})
    for request in site.requests[-2:]:
        assert CSRF not in f"{request.body}{request.headers['X-CSRF-Token']}"
    assert run.session.take_notes() == []


async def test_a_placeholder_is_never_saved_in_the_place_of_data(shared, site):
    run = await shared.run()
    csrf, sid = ECHO.findall((await run.get("/form")).text)
    refused = [
        await run.post("/save", data={"_csrf": csrf, "note": csrf}),
        await run.post("/save", data={"order[sid]": sid}),
        await run.post("/save", json={"params": {"title": csrf}}),
        await run.post("/save", files={"file": ("a.txt", csrf.encode())}),
        await run.post(f"http://{OTHER}/save", data={"_csrf": csrf}),
    ]
    assert all(each.status_code == 403 and "in_guest" in each.text for each in refused)
    assert not site.received("/save")
    await run.get(f"/save?note={csrf}")
    assert site.requests[-1].query == {"note": csrf}
    assert ["in_guest" in note for note in run.session.take_notes()] == [True, True]
    assert run.session.take_notes() == [] and '"_csrf"' in run.session.advice()


@pytest.mark.parametrize("before", ["", "a", "ab"])
async def test_a_value_inside_base64_is_hidden_and_a_view_state_comes_back_whole(
    shared, site, before
):
    site.routes["/state"] = state = base64.b64encode(f"{before}{SID}, page 2".encode()).decode()
    run = await shared.run()
    shown = (await run.get("/state")).text
    assert len(ECHO.findall(shown)) == 1 and state[20:40] not in shown
    await run.post("/save", data={"__VIEWSTATE": shown})
    assert site.requests[-1].form == {"__VIEWSTATE": state}


async def test_a_readable_copy_of_an_http_only_cookie_works_as_a_placeholder(site):
    site.routes["/login"] = setting(f"XSRF-TOKEN={CSRF}", f"_csrf={CSRF}; HttpOnly")
    async with shared_session(site) as shared:
        login, run = await shared.sign_in(), await shared.run()
        await run.post("/save", headers={"X-XSRF-TOKEN": run.cookies["XSRF-TOKEN"]})
        assert CSRF not in f"{login.seen}{run.cookies}"
        assert cookies_in(site.requests[-1]) == {"XSRF-TOKEN": CSRF, "_csrf": CSRF}
        assert site.requests[-1].headers["X-XSRF-TOKEN"] == CSRF


async def test_cookies_that_pages_read_enter_the_guest_but_no_log(site):
    site.routes["/login"] = setting(f"sid={SID}", f"csrftoken={CSRF}", "wanted=abc; HttpOnly")
    async with shared_session(site, in_guest=["wanted"]) as shared:
        await shared.sign_in()
        run = await shared.run()
        assert run.cookies == {"sid": SID, "csrftoken": CSRF, "wanted": "abc"}
        for scrub in (run.vault.scrub, run.vault.page_scrubber()):
            assert scrub(f"/x?s={quote(SID, safe='')} abc é") == "/x?s=[cookie] abc é"
        await run.check("/search", form={"q": "1"})
        assert site.requests[-1].headers["X-CSRFToken"] == CSRF


async def test_the_ledger_and_the_answer_to_a_write_hold_only_placeholders(
    shared, site, settings, tmp_path
):
    later, events = new_id(), []
    site.routes["/orders"] = setting(
        f"flash={later}; HttpOnly", status=303, Location=f"/?f={later}"
    )
    write = {"name": "order", "match": {"url": f"http://{APP}/orders"}, "key": {"ref": "A-1"}}
    with Store(settings.model_copy(update={"home": tmp_path})) as store:
        run = await shared.run(store, events, writes=[write])
        csrf = ECHO.findall((await run.get("/form")).text)[0]
        assert (await run.post("/orders", data={"ref": "A-1", "_csrf": csrf})).status_code == 303
    sent = site.received("/orders")[0]
    assert (sent.form["_csrf"], cookies_in(sent)["sid"]) == (CSRF, SID)
    stored = "".join(
        each.read_bytes().decode("latin-1") for each in tmp_path.glob("*.*") if each.is_file()
    )
    assert "A-1" in stored and events
    assert not any(each in f"{stored}{events}{run.seen}" for each in (SID, CSRF, later))


async def test_heads_are_rewritten_for_streams_and_websockets_and_trace_gets_no_cookie():
    value, finish = new_id(), asyncio.Event()
    cookie = f"Set-Cookie: sid={value}; HttpOnly\r\n"

    async def reply(reader, writer):
        upgrade = "101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket"
        status = upgrade if b"websocket" in server.heads[-1] else "200 OK"
        writer.write(f"HTTP/1.1 {status}\r\n{cookie}\r\nfirst part\n".encode())
        await finish.wait()

    async with RawServer(reply) as server, shared_session(server) as shared:
        run, shown = await shared.run(), "none"
        for method, headers in [
            ("GET", ()),
            ("GET", ("Connection: Upgrade", "Upgrade: websocket")),
            ("TRACE", ()),
        ]:
            request = get(f"http://{APP}/", f"Cookie: sid={shown}", *headers, method=method)
            reader, _ = await run.rig.connect(request)
            answer = (await asyncio.wait_for(reader.readuntil(b"first part"), PATIENCE)).decode()
            shown = re.search("sid=(deskfleetcookie[0-9a-f]+); HttpOnly", answer)[1]
        assert [value.encode() in head for head in server.heads] == [False, True, False]


async def test_a_runs_new_cookies_changes_and_deletions_are_its_own(shared, site):
    site.routes["/change"] = setting("draft=7; HttpOnly", "lang=de; HttpOnly", "sid=; Max-Age=0")
    first, second = await shared.run(), await shared.run()
    before = second.session.browser_state()
    await first.get("/change")
    await first.check("/save")
    assert cookies_in(site.requests[-1]) == {"_csrf": CSRF, "lang": "de", "tab": "2", "draft": "7"}
    await second.get("/save")
    assert cookies_in(site.requests[-1]) == {"sid": SID, "_csrf": CSRF, "lang": "en", "tab": "2"}
    assert shared.session.open().browser_state() == before
    assert (await first.session.is_alive(), await shared.session.is_alive()) == (False, True)


@pytest.mark.parametrize("browser_takes_it", [False, True])
async def test_the_answer_to_a_request_without_cookies_counts_only_if_the_browser_takes_it(
    shared, site, browser_takes_it
):
    anonymous = new_id()
    site.routes["/manifest"] = setting(f"sid={anonymous}; HttpOnly", body=anonymous)
    run = await shared.run()
    before = dict(run.cookies)
    await run.get("/manifest", headers={"Cookie": ""})
    run.cookies = run.cookies if browser_takes_it else before
    for _ in range(2):
        await run.get("/save")
        assert cookies_in(site.requests[-1])["sid"] == (anonymous if browser_takes_it else SID)
    assert anonymous not in run.seen and await shared.session.is_alive()


async def test_a_cookie_that_is_set_again_without_http_only_stays_on_the_host(shared, site):
    site.routes["/prolong"] = setting(f"sid={SID}; Max-Age=600")
    for guest in (shared.login, await shared.run()):
        await guest.get("/prolong")
        assert (await guest.get("/me")).text == "clerk" and SID not in guest.seen


async def test_an_open_quote_cannot_make_the_session_part_of_another_cookie(shared, site):
    run = await shared.run()
    await run.get("/save", headers={"Cookie": f'theme="x; sid={run.cookies["sid"]}; end="'})
    assert site.requests[-1].headers["Cookie"] == f'sid={SID}; theme="x; end="'


async def test_a_sign_out_is_refused_with_its_reason_but_not_in_the_login(shared, site):
    run = await shared.run()
    refused = [
        await run.get("/logout"),
        await run.post("/", data={"@action": "logout"}),
        await run.post("/rpc", json={"id": 1, "method": "common.db.logout", "params": []}),
        await run.get(f"http://{SSO}/oidc/end_session"),
    ]
    assert all("other tasks share" in each.text and each.status_code == 403 for each in refused)
    assert sum("would sign out" in (event.reason or "") for event in run.connections) == 4
    assert [request.path for request in site.requests] == ["/login"]
    await shared.login.get("/logout")
    assert site.received("/logout")


async def test_the_browsers_own_cookies_are_kept_and_survive_a_dump(shared, site):
    state = shared.login.session.browser_state()
    by_script = [BrowserCookie("theme", "dunkel-é", APP), BrowserCookie("a", "b\r\nX: y", APP)]
    forged = BrowserCookie("sid", "forged", APP)
    kept = [each for each in state.cookies if each.name not in ("tab", "sid")]
    shared.login.session.keep_browser_state(BrowserState((*kept, *by_script, forged)))
    old = shared.session
    shared.session = Session.load(old.login, old.account, old.dump())
    run = await shared.run()
    assert run.session.browser_state() == old.open().browser_state()
    assert run.cookies.keys() == {"sid", "_csrf", "lang", "theme"}
    await run.check("/save")
    assert cookies_in(site.requests[-1]) == {
        "sid": SID,
        "_csrf": CSRF,
        "lang": "en",
        "theme": "dunkel-é".encode().decode("latin-1"),
    }
    for damaged in (b"", b"[]", old.dump().replace(b'"version": 1', b'"version": 2', 1)):
        with pytest.raises(ValueError, match="damaged") as caught:
            Session.load(old.login, old.account, damaged)
        assert SID not in str(caught.value)


def basic(password):
    return "Basic " + base64.b64encode(f"clerk:{password}".encode()).decode()


@pytest.mark.parametrize("kind", ["secret", "typed", "header"])
async def test_a_login_by_a_header_serves_its_tasks(site, monkeypatch, kind):
    password, name = new_id(), "X-Key" if kind == "header" else "Authorization"
    encode = str if kind == "header" else basic
    monkeypatch.setenv("ERP_PASSWORD", password)
    challenge = Response("", 401, headers={"WWW-Authenticate": 'Basic realm="erp"'})
    site.routes["/me"] = lambda request: (
        f"clerk {request.headers[name]}" if request.headers[name] == encode(password) else challenge
    )
    secret = {"env": "ERP_PASSWORD", "url": f"http://{APP}/*", "header": name}
    keys = {} if kind == "typed" else {"secrets": {"key": secret}}
    given = encode(password if kind == "typed" else placeholder("key"))
    async with shared_session(site, keys) as shared:
        await (await shared.sign_in("/me")).get("/me", headers={name: given})
        assert await shared.session.is_alive()
        run = await shared.run()
        from_storage = {name: given} if kind == "header" else {}
        assert (await run.get("/me", headers=from_storage)).text.startswith("clerk")
        assert encode(password).split()[-1] not in run.seen
        assert password not in run.session.scrub(password)
        await run.get(f"http://{OTHER}/me", headers=from_storage)
        assert site.requests[-1].headers[name] != encode(password)
