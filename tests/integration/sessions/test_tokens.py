"""A session's bearer tokens through the real proxy: what a guest gets, and what the site gets."""

import asyncio
import base64
import json
import threading
import time
from urllib.parse import parse_qsl, quote, urlsplit

import pytest

from deskfleet.sandbox.desktop import BrowserCookie, BrowserState, OriginStorage
from deskfleet.sessions import Session
from tests.support.egress import PATIENCE
from tests.support.shared_session import APP, OTHER, SSO, cookies_in, setting, shared_session
from tests.support.site import Response
from tests.support.tokens import TokenServer, claims_in, jwt, opaque

TOKEN_URL = f"http://{SSO}/oauth/token"
SIGN_IN = {"grant_type": "password", "username": "clerk", "password": "pw", "client_id": "spa"}


def bearer(tokens):
    return {"Authorization": f"Bearer {tokens['access_token']}"}


def keep(login, cookies=(), **items):
    local = {key: json.dumps(value) for key, value in items.items()}
    state = BrowserState(cookies, (OriginStorage(f"http://{APP}", local),))
    login.session.keep_browser_state(state)


async def start(shared):
    """A task's guest, whose page has read its `tokens` from storage."""
    guest = await shared.run()
    guest.tokens = json.loads(guest.session.browser_state().origins[0].local["auth"])
    return guest


async def sign_in(shared):
    login = await shared.sign_in("/")
    login.tokens = (await login.post(TOKEN_URL, data=SIGN_IN)).json()
    keep(login, auth=login.tokens | {"expires_at": int(time.time()) + login.tokens["expires_in"]})
    return login


async def refresh(guest, **more):
    form = {"grant_type": "refresh_token", "client_id": "spa", **more}
    answer = await guest.post(
        TOKEN_URL, data=form | {"refresh_token": guest.tokens["refresh_token"]}
    )
    guest.tokens = answer.json()
    return answer


async def user_of(guest):
    return (await guest.get("/me", headers=bearer(guest.tokens))).text


def leaked(values, *texts):
    return [value for value in values if any(value[-24:] in text for text in texts)]


@pytest.fixture
async def shared(site):
    """Signed in at SSO, by a page that stored its tokens and never used them."""
    async with shared_session(site) as shared:
        shared.server = TokenServer(site)
        shared.login = await sign_in(shared)
        yield shared


async def test_no_guest_gets_a_token_and_the_site_gets_it(shared):
    run = await start(shared)
    assert [await user_of(guest) for guest in (shared.login, run)] == ["clerk", "clerk"]
    state = run.session.browser_state().to_json()
    known = f"{vars(run.session.tokens._view)}{run.connections}"
    assert not leaked(shared.server.issued, shared.login.seen, run.seen, state, known)


async def test_the_host_sends_a_token_that_the_page_never_used_only_where_it_belongs(shared, site):
    run = await start(shared)
    assert await shared.session.is_alive()
    assert (await run.check("/me")).body == b"clerk"
    assert (await run.check("/me", headers={"Authorization": "Bearer own"})).status == 401
    await run.check(f"http://{OTHER}/me")
    assert "Authorization" not in site.requests[-1].headers


async def test_a_token_goes_into_no_ordinary_place(shared, site):
    run = await start(shared)
    for token in (run.tokens["access_token"], run.tokens["refresh_token"]):
        fields = dict.fromkeys(("comment", "token", "access_token", "refresh_token"), token)
        for path in ("/save", "/settings/tokens", "/sessions/new"):
            await run.post(path, data=fields)
            await run.post(path, json=fields)
        await run.post("/oauth/other", data={"note": token, "token": f"is {token}"})
        await run.get(f"/{token}?q={token}", headers={"X-Note": token, "Cookie": f"note={token}"})
        await run.get(f"http://{OTHER}/?access_token={token}", headers={"Authorization": token})
        await run.post(f"http://{OTHER}/oauth/other", data=fields)
    await run.get("/me", headers={"Authorization": f"Bearer {run.tokens['refresh_token']}"})
    sent = [f"{r.path}{r.query}{r.headers}{r.form}{r.body}" for r in site.requests]
    assert not leaked(shared.server.issued, *sent)
    run = await start(shared)
    await run.get(f"http://{OTHER}/", headers=bearer(run.tokens))
    assert run.session.advice().startswith(f"the login's token was not sent to http://{OTHER}")


async def test_a_link_may_carry_the_token_and_its_echoes_are_hidden(shared, site):
    access = shared.server.issued[0]
    echoes = [access, quote(access, ""), access.replace("/", "\\/")]
    site.routes["/file"] = Response(" ".join(echoes), headers={"X-Seen": access})
    run = await start(shared)
    answer = await run.get(f"/file?token={run.tokens['access_token']}")
    assert site.requests[-1].query == {"token": access}
    assert {*answer.text.split(), answer.headers["X-Seen"]} == {run.tokens["access_token"]}
    assert access[:20] not in run.session.scrub(f"{echoes}".replace("\\\\", "\\"))


async def test_the_handshake_of_a_websocket_may_carry_the_token(shared, site):
    run, upgrade = await start(shared), {"Connection": "Upgrade", "Upgrade": "websocket"}
    offer = f"bearer, {run.tokens['access_token']}"
    await run.get("/live", headers=upgrade | {"Sec-WebSocket-Protocol": offer})
    assert (
        site.requests[-1].headers["Sec-WebSocket-Protocol"] == f"bearer, {shared.server.issued[0]}"
    )
    assert run.session.advice() is None


async def test_four_runs_refresh_at_once_and_no_refresh_token_is_used_twice(shared):
    shared._egress["read_only"] = [APP, SSO]  # a refresh is no write
    runs = [await start(shared) for _ in range(4)]
    for round_ in (1, 2, 3):
        assert [await user_of(run) for run in runs] == ["clerk"] * 4
        await asyncio.gather(*map(refresh, runs))
        assert (shared.server.refreshes, shared.server.reuses) == (round_, 0)
    assert await user_of(await start(shared)) == "clerk"
    assert not leaked(shared.server.issued, *(run.seen for run in runs))


async def test_no_request_is_refused_because_another_run_refreshes_meanwhile(shared, site):
    def slowly(route):
        def answer(request):
            time.sleep(0.05)
            response = route(request)
            time.sleep(0.05)
            return response

        return answer

    async def keep_asking():
        return {await user_of(other) for _ in range(4)}

    site.routes |= {path: slowly(site.routes[path]) for path in ("/me", "/oauth/token")}
    run, other = await start(shared), await start(shared)
    asking = asyncio.create_task(keep_asking())
    while not asking.done():
        await refresh(run)
    assert asking.result() == {"clerk"}


async def test_a_run_whose_token_was_refused_gets_a_new_one_and_not_the_last_answer(shared):
    first, second = await start(shared), await start(shared)
    await refresh(first)
    shared.server.access.clear()
    assert await user_of(second) == "nobody"
    await refresh(second)
    assert [await user_of(first), await user_of(second)] == ["clerk", "clerk"]


async def test_later_runs_start_with_the_claims_and_expiry_of_the_latest_token(site):
    async with shared_session(site) as shared:
        ends = iter((int(time.time()) + 600, int(time.time()) + 9000))
        server = TokenServer(site, lambda: jwt(exp=next(ends)), lifetime=600)
        await sign_in(shared)
        first = await start(shared)
        before = first.tokens
        assert claims_in(before["access_token"]) == claims_in(server.issued[0])
        await refresh(first)
        after = (await start(shared)).tokens
        assert claims_in(after["access_token"]) == claims_in(server.issued[2])
        assert after["expires_at"] - before["expires_at"] == pytest.approx(8400, abs=1)
        assert after["access_token"] not in server.issued


@pytest.mark.parametrize("lifetime", [0, 3600], ids=["expired", "revoked"])
async def test_the_host_refreshes_a_kept_session_by_itself(site, lifetime):
    async with shared_session(site) as shared:
        server = TokenServer(site, lifetime=lifetime)
        await sign_in(shared)
        old = shared.session
        shared.session = Session.load(old.login, old.account, old.dump())
        shared.session.probe, server.lifetime = old.probe, 3600
        server.access.clear()
        assert await asyncio.gather(*(shared.session.is_alive() for _ in range(4))) == [True] * 4
        assert (server.refreshes, await user_of(await start(shared))) == (1, "clerk")
        server.access.clear()
        server.refresh.clear()
        assert not await shared.session.is_alive()


async def test_a_run_that_ends_waits_for_its_refresh_and_starts_no_other(shared, site):
    run, answer, route = await start(shared), threading.Event(), site.routes["/oauth/token"]
    site.routes["/oauth/token"] = lambda request: answer.wait(PATIENCE) and route(request)
    refreshing = asyncio.create_task(refresh(run))
    await asyncio.to_thread(site.wait_for, "/oauth/token", 2)
    ending = asyncio.create_task(run.session.tokens.end_refreshes())
    await asyncio.sleep(0)
    assert not ending.done()
    answer.set()
    await asyncio.gather(ending, refreshing)
    form = {"grant_type": "refresh_token", "refresh_token": run.tokens["refresh_token"]}
    assert (await run.post(TOKEN_URL, data=form)).status_code == 502
    assert len(site.received("/oauth/token")) == 2


async def test_a_task_that_gets_other_tokens_keeps_them_to_itself(shared, site):
    api_token, run = opaque(), await start(shared)
    site.routes["/api/token"] = {"token": api_token}
    assert (await run.post("/api/token", json={"name": "CI"})).json() == {"token": api_token}
    run.tokens = (await run.post(TOKEN_URL, data=SIGN_IN | {"username": "boss"})).json()
    await refresh(run)
    assert (await user_of(run), await user_of(await start(shared))) == ("boss", "clerk")
    assert not leaked(shared.server.issued, run.seen)


async def test_a_token_for_a_narrower_scope_replaces_only_the_refresh_token(shared, site):
    narrow, run = opaque(), await start(shared)
    [spent] = shared.server.refresh
    shared.server.refresh = {(rotated := opaque()): "clerk"}
    route = site.routes["/oauth/token"]
    site.routes["/oauth/token"] = {"access_token": narrow, "refresh_token": rotated}
    await refresh(run, scope="read")
    assert site.requests[-1].form["refresh_token"] == spent and narrow not in run.seen
    site.routes["/oauth/token"], other = route, await start(shared)
    assert await user_of(other) == "clerk"
    assert (await refresh(other)).status_code == 200


async def test_a_rotating_refresh_cookie_and_a_token_in_memory_serve_four_runs(site):
    def answer(tokens):
        if isinstance(tokens, Response):
            return tokens
        cookie = {"Set-Cookie": f"rt={tokens['refresh_token']}; HttpOnly; Path=/auth"}
        body = json.dumps({"data": {"accessToken": tokens["access_token"]}})
        return Response(body, content_type="application/json", headers=cookie)

    async def load_page(guest):
        data = (await guest.post("/auth/refresh")).json()["data"]
        guest.tokens = {"access_token": data["accessToken"]}

    async with shared_session(site) as shared:
        server = TokenServer(site)
        site.routes["/auth/login"] = lambda _: answer(server.issue("clerk"))
        site.routes["/auth/refresh"] = lambda r: answer(server.rotate(cookies_in(r)["rt"]))
        login = await shared.sign_in("/")
        await login.post("/auth/login", json={"password": "pw"})
        assert await shared.session.is_alive()
        for _ in range(2):
            runs = [await shared.run() for _ in range(4)]
            await asyncio.gather(*map(load_page, runs))
            assert [await user_of(run) for run in runs] == ["clerk"] * 4
        assert server.reuses == 0
        assert not leaked(server.issued, login.seen, *(run.seen for run in runs))


TOKEN, JWT = opaque(), jwt()


def in_fragment(response):
    return dict(parse_qsl(urlsplit(response.headers["Location"]).fragment))["access_token"]


@pytest.mark.parametrize(
    ("real", "answer", "read"),
    [
        (TOKEN, {"data": {"user": {"token": TOKEN}}}, lambda r: r.json()["data"]["user"]["token"]),
        (JWT, {"access": JWT}, lambda r: r.json()["access"]),
        (TOKEN, json.dumps({"token": TOKEN}), lambda r: r.json()["token"]),
        (JWT, Response(JWT, content_type="text/plain"), lambda r: r.text),
        (TOKEN, Response(headers={"X-Auth-Token": TOKEN}), lambda r: r.headers["X-Auth-Token"]),
        (
            TOKEN,
            Response(json.dumps({"authToken": TOKEN}).replace("=", "\\u003d"), 200, "text/json"),
            lambda r: r.json()["authToken"],
        ),
        (
            TOKEN,
            Response(status=302, headers={"Location": f"/#access_token={quote(TOKEN, '')}&a=1"}),
            in_fragment,
        ),
    ],
    ids=["nested", "simplejwt", "as-html", "text", "header", "escaped", "fragment"],
)
async def test_even_the_login_gets_a_placeholder_and_its_header_is_learnt(site, real, answer, read):
    api = f"http://{OTHER}/api"
    site.routes |= {"/login": answer, "/api": "ok"}
    async with shared_session(site) as shared:
        login = await shared.sign_in("/")
        given = read(await login.post("/login"))
        await login.get(api, headers={"X-Ticket": f"Token {given}"})
        keep(login, auth=given)
        run = await start(shared)
        await run.get(api, headers={"X-Ticket": f"Token {run.tokens}"})
        await run.check(api)
        assert [r.headers["X-Ticket"] for r in site.received("/api")] == [f"Token {real}"] * 3
        assert not leaked([real], login.seen, run.tokens)


async def test_a_token_of_no_known_name_is_found_by_the_header_that_it_is_sent_in(site):
    key = "public-key-0123456789"
    site.routes |= {"/login": {"result": [1, TOKEN]}, "/app.js": key, "/me": "clerk"}
    async with shared_session(site) as shared:
        login = await shared.sign_in("/")
        await login.post("/login")
        await login.get("/me", headers={"Authorization": f"Session {TOKEN}", "apikey": key})
        await login.post("/rpc", json={"session": TOKEN})
        keep(login, auth={"s": TOKEN})
        run = await start(shared)
        await run.post("/rpc", json={"session": run.tokens["s"]})
        assert site.requests[-1].json == {"session": TOKEN}
        await run.get("/me", headers={"Authorization": f"Session {run.tokens['s']}", "apikey": key})
        await run.check("/me")
        sent = {(r.headers["Authorization"], r.headers["apikey"]) for r in site.received("/me")}
        assert sent == {(f"Session {TOKEN}", key)} and run.tokens["s"] != TOKEN
        assert (await run.get("/app.js")).text == key


async def test_a_field_called_token_in_the_data_of_a_page_is_left(site):
    site.routes |= {"/cart": {"token": TOKEN}, "/config": {"accessToken": TOKEN}}
    async with shared_session(site) as shared:
        login = await shared.sign_in("/")
        assert (await login.post("/cart", json={"item": 1})).json() == {"token": TOKEN}
        assert (await login.get("/config")).json() == {"accessToken": TOKEN}


async def test_the_host_gets_a_new_token_where_a_page_got_one_for_its_cookie(site):
    async with shared_session(site) as shared:
        server = TokenServer(site)
        site.routes["/api/auth/session"] = lambda _: {"jwt": server.issue("clerk")["access_token"]}
        login = await shared.sign_in("/api/auth/session")
        run = await shared.run()
        await run.get("/api/auth/session")
        server.access.clear()
        assert await shared.session.is_alive()
        assert not leaked(server.issued, login.seen, run.seen)


async def test_the_token_of_a_second_step_gives_way_to_the_one_that_was_stored(site):
    site.routes |= {"/login": {"token": TOKEN}, "/login/code": {"token": JWT}, "/save": ""}
    async with shared_session(site) as shared:
        login = await shared.sign_in("/")
        step = (await login.post("/login")).json()
        headers = {"Authorization": f"JWT {step['token']}"}
        keep(login, auth=(await login.post("/login/code", json=step, headers=headers)).json())
        assert site.requests[-1].json == {"token": TOKEN}
        run = await start(shared)
        await run.check("/me")
        assert site.requests[-1].headers["Authorization"] == f"JWT {JWT}"
        await run.post("/save", json=run.tokens)
        assert not leaked([JWT], *(request.body.decode() for request in site.received("/save")))


async def test_a_token_in_a_readable_cookie_is_a_placeholder_too_and_is_renewed(site):
    def wrapped(token):
        text = json.dumps({"access_token": token}).encode()
        return "base64-" + base64.urlsafe_b64encode(text).decode().rstrip("=")

    later = jwt(n=2)
    site.routes |= {"/slide": setting(f"sb={wrapped(later)}"), "/me": "clerk"}
    async with shared_session(site) as shared:
        keep(await shared.sign_in("/"), (BrowserCookie("sb", wrapped(JWT), APP, expires=1e10),))
        run = await shared.run()
        assert run.cookies["sb"] != wrapped(JWT)
        assert run.session.browser_state().cookies[0].expires is None
        await run.get(f"http://{OTHER}/")
        assert cookies_in(site.requests[-1]) == run.cookies
        await run.get("/slide")
        assert cookies_in(site.received("/slide")[0]) == {"sb": wrapped(JWT)}
        await shared.session.is_alive()
        for guest in (run, await shared.run()):
            assert guest.cookies["sb"] != wrapped(later)
            await guest.get("/page")
            assert cookies_in(site.received("/page")[-1]) == {"sb": wrapped(later)}


@pytest.mark.parametrize(
    ("headers", "query", "sign"),
    [
        ({"X-Signature": "f" * 64}, "", "refused a `X-Signature` header that may be made from"),
        ({}, "?q={access_token}", "the page sent its token's placeholder in `q`"),
        ({"Connection": "Upgrade", "Upgrade": "websocket"}, "", "the page opened a WebSocket"),
    ],
    ids=["hash", "field", "websocket"],
)
async def test_a_page_that_needs_the_real_token_is_told_the_cure(shared, headers, query, sign):
    run = await start(shared)
    await user_of(run)
    assert run.session.advice() is None
    await run.get("/me" + query.format(**run.tokens), headers=headers)
    assert sign in run.session.advice()
    assert run.session.advice().endswith('add `in_guest: ["auth"]` to the login')


async def test_in_guest_gives_the_page_real_tokens_which_still_refresh_in_turn(site):
    async with shared_session(site, in_guest=("auth",)) as shared:
        server = TokenServer(site)
        login = await sign_in(shared)
        first, second = await start(shared), await start(shared)
        assert login.tokens["access_token"] == first.tokens["access_token"] == server.issued[0]
        for _ in range(5):
            await refresh(first)
        assert first.tokens["access_token"] == server.issued[-2]
        assert (await start(shared)).tokens["access_token"] == server.issued[-2]
        server.access.clear()
        await second.check("/me")
        await refresh(second)
        assert (await user_of(second), server.reuses) == ("clerk", 0)
        assert not leaked(server.issued, second.session.scrub(f"{server.issued}"))


async def test_work_at_an_address_like_a_refresh_is_a_write_and_replaces_no_token(shared, site):
    paths = "/api/refresh", "/renew", "/feeds/7/refresh_token", "/settings/token/refresh"
    key = opaque()
    site.routes |= {path: {"token": key} for path in (*paths, "/auth/refresh")}
    run = await start(shared)
    shared._egress["read_only"] = [APP]
    guarded = await start(shared)
    for path in (*paths, "/auth/refresh?plan=7"):
        assert (await guarded.post(path, headers=bearer(run.tokens))).status_code == 403, path
        assert (await run.post(path, headers=bearer(run.tokens))).json() == {"token": key}, path
    assert await user_of(await start(shared)) == "clerk"


async def test_a_bare_refresh_is_no_write_if_it_brings_a_refresh_cookie(site):
    site.routes |= {"/login": setting(f"refresh={TOKEN}; HttpOnly"), "/refresh": ""}
    async with shared_session(site) as shared:
        await shared.sign_in()
        shared._egress["read_only"] = [APP]
        assert (await (await shared.run()).post("/refresh")).status_code == 200


@pytest.mark.parametrize(
    ("issue", "renew", "verify"),
    [
        ("/api/token/", "/api/token/refresh/", "/api/token/verify/"),
        ("/auth/jwt/create", "/auth/jwt/refresh", "/auth/jwt/verify"),
    ],
)
async def test_the_host_refreshes_simplejwt_before_any_page_has(site, issue, renew, verify):
    refresh_token = jwt(token_type="refresh")
    site.routes |= {issue: {"access": jwt(exp=1), "refresh": refresh_token}, verify: {}}
    site.routes |= {renew: {"access": JWT}, "/me": "clerk"}
    async with shared_session(site) as shared:
        login = await shared.sign_in("/")
        keep(login, auth=(await login.post(issue, data={"password": "pw"})).json())
        assert await shared.session.is_alive()
        assert site.received(renew)[0].json == {"refresh": refresh_token}
        run = await start(shared)
        await run.post(verify, json={"token": run.tokens["access"]})
        assert site.requests[-1].json == {"token": JWT}


async def test_tokens_that_are_named_by_their_parents_rotate(site):
    def nested(tokens):
        return {kind: {"token": tokens[f"{kind}_token"]} for kind in ("access", "refresh")}

    path = "/v1/auth/refresh-tokens"
    async with shared_session(site) as shared:
        server = TokenServer(site)
        site.routes["/v1/auth/login"] = lambda _: {"tokens": nested(server.issue("clerk"))}
        site.routes[path] = lambda request: nested(server.rotate(request.json["refreshToken"]))
        login = await shared.sign_in("/")
        keep(login, auth=(await login.post("/v1/auth/login")).json()["tokens"])
        run = await start(shared)
        await run.post(path, json={"refreshToken": run.tokens["refresh"]["token"]})
        assert not leaked(server.issued, login.seen, run.seen)
        assert await shared.session.is_alive() and server.refreshes == 1


async def test_a_stored_record_keeps_its_token_once_that_of_the_session_is_known(shared, site):
    await user_of(shared.login)
    keep(shared.login, auth=shared.login.tokens, cart={"token": TOKEN})
    site.routes["/cart"] = {"token": TOKEN}
    assert (await (await start(shared)).get("/cart")).json() == {"token": TOKEN}


async def test_the_key_of_an_application_does_not_displace_the_users_token(shared):
    await user_of(shared.login)
    await shared.login.get("/settings", headers={"Authorization": "Bearer public-key-0123456789"})
    assert (await (await start(shared)).check("/me")).body == b"clerk"


async def test_a_placeholder_is_never_saved_as_data(shared, site):
    run = await start(shared)
    token = run.tokens["access_token"]
    for body in ({"json": {"token": token}}, {"data": {"note": f"{'x' * 70_000} {token}"}}):
        answer = await run.send("PUT", "/devices/7", **body)
        assert answer.status_code == 403 and "in_guest" in answer.text
    assert not site.received("/devices/7")
    assert "placeholder" in run.session.advice()
