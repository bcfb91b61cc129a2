"""A login's cookies and storage, read from one real browser and restored in another."""

import asyncio
import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

from deskfleet.sandbox.desktop import ActionFailed, BrowserCookie, BrowserState
from deskfleet_guest.agent.browser.storage._limits import encode_state
from deskfleet_guest.protocol import MAX_STATE_BYTES, MAX_STATE_KEYS
from deskfleet_network.allowlist import AllowList
from tests.support.browser import BrowserDriver
from tests.support.desktop import running_desktop
from tests.support.egress import Authority
from tests.support.page_driver import PageDriver
from tests.support.site import Response, Site

APP, SSO = "app.test", "sso.test"

VALUES = """{
    date: new Date(1700000000000), bytes: new Uint8Array([0, 255, 7]), big: 2n ** 70n,
    buffer: new Uint16Array([513]).buffer, map: new Map([[1, new Set(["a"])]]), nan: NaN,
    missing: undefined, regex: /a+/gi, text: "Plzeň \\ud800", lookalike: {$: "Date", v: 1},
    file: new File(["hello"], "a.txt", {type: "text/plain", lastModified: 5}),
}"""
HELPERS = """<!doctype html><meta charset=utf-8><h1>Page</h1><script>
const done = request => new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
});
const create = (name, version, upgrade) => {
    const request = indexedDB.open(name, version);
    request.onupgradeneeded = () => upgrade(request.result);
    return done(request);
};
const store = async (database, name) =>
    (await done(indexedDB.open(database))).transaction(name, "readwrite").objectStore(name);
const atStart = [localStorage.getItem("user"), sessionStorage.getItem("tab"), document.cookie];
</script>"""
AT_SSO = f"""{HELPERS}<script>
localStorage.hint = "clerk";
sessionStorage.nonce = "n1";
location = "https://{APP}/signed-in";
</script>"""
SIGNED_IN = f"""{HELPERS}<script>(async () => {{
localStorage.user = "clerk";
localStorage.setItem("length", "half \\udc00 a pair");
localStorage.wide = "x".repeat(600000);
sessionStorage.tab = "first";
document.cookie = "theme=dark; SameSite=Strict; Max-Age=9999";
document.cookie = "__Host-part=1; Secure; Path=/; SameSite=None; Partitioned";
const key = extractable =>
    crypto.subtle.generateKey({{name: "HMAC", hash: "SHA-256"}}, extractable, ["sign"]);
const [open, locked] = [await key(true), await key(false)];
await create("app", 7, database => {{
    const values = database.createObjectStore("values");
    values.put({VALUES}, ["all", new Date(3)]);
    values.put(open, "open");
    values.put(locked, "locked");
    const notes = database.createObjectStore("notes", {{keyPath: "a.id", autoIncrement: true}});
    notes.createIndex("tags", "tags", {{multiEntry: true}});
    notes.createIndex("pair", ["n", "a.id"], {{unique: true}});
    for (let n = 1; n <= 250; n++) notes.add({{n, tags: ["all", `t${{n}}`]}});
    notes.delete(IDBKeyRange.lowerBound(241));
}});
await create("cache", 1, database =>
    database.createObjectStore("files").put(new Blob([new Uint8Array({MAX_STATE_BYTES + 1})]), 1));
await navigator.serviceWorker.register("/worker.js");
await navigator.serviceWorker.ready;
onpagehide = () => navigator.sendBeacon("/sign-out");
fetch("/stored");
}})()</script>"""
WORKER = "onfetch = event => event.respondWith(fetch(event.request))"


@pytest.fixture(scope="module")
async def copied(backend, image, settings, tmp_path_factory):
    """The state that a login left, and a second browser that started with it."""
    authority = Authority(tmp_path_factory.mktemp("tls"), [APP, SSO])
    headers = {
        "Set-Cookie": f"sid=s1; HttpOnly; Secure; Domain={APP}; Path=/app; SameSite=Lax",
        "Cross-Origin-Opener-Policy": "same-origin",
    }
    routes = {
        "/sso": AT_SSO,
        "/signed-in": Response(SIGNED_IN, headers=headers),
        "/worker.js": Response(WORKER, content_type="text/javascript"),
        "/app": HELPERS,
    }
    with Site(routes, tls=authority.server) as site:
        options = {"sites": {APP: site, SSO: site}, "authority": authority.path.read_text()}

        def driver(running):
            return PageDriver(BrowserDriver(running, site, settings.timeouts), settings.timeouts)

        async with running_desktop(backend, image, url=f"https://{SSO}/sso", **options) as login:
            await asyncio.to_thread(site.wait_for, "/stored", timeout=240)
            site.requests.clear()
            state = await login.desktop.read_browser_state()
            while_reading = [each.path for each in site.requests if each.path != "/favicon.ico"]
            afterwards = await driver(login).value("location.pathname")
            await driver(login).run("alert('Wait')")
            with pytest.raises(ActionFailed, match="A dialog is open"):
                await login.desktop.read_browser_state()

        async def restore(desktop):
            await desktop.open_browser()
            refused = BrowserCookie("__Host-bad", "1", APP, path="/not-the-root")
            kept = BrowserState.from_json(state.to_json())
            site.requests.clear()
            await desktop.restore_browser_state(replace(kept, cookies=(refused, *kept.cookies)))

        async with running_desktop(
            backend, image, url=f"https://{APP}/app", before_start=restore, **options
        ) as task:
            yield SimpleNamespace(
                state=state,
                while_reading=while_reading,
                afterwards=afterwards,
                page=driver(task),
                task=task,
                requests=list(site.requests),
                hosts={event.host for event in task.connections},
            )


def test_reading_asks_the_site_nothing_and_leaves_the_page_open(copied):
    assert (copied.while_reading, copied.afterwards) == ([], "/signed-in")


async def test_the_start_page_is_the_first_request_and_has_no_history(copied):
    first = copied.requests[0]
    assert (first.path, first.headers["Referer"]) == ("/app", None)
    assert {each.path for each in copied.requests} <= {"/app", "/favicon.ico"}
    assert copied.hosts == {APP}
    assert "sid=s1" in first.headers["Cookie"]
    assert await copied.page.value("history.length") == 1
    assert (await copied.task.desktop.start_page()).url == f"https://{APP}/app"


async def test_the_first_script_of_the_start_page_finds_the_state(copied):
    user, tab, cookies = await copied.page.value("atStart")
    assert (user, tab) == ("clerk", "first")
    assert sorted(cookies.split("; ")) == ["__Host-part=1", "theme=dark"]


async def test_a_restored_browser_gives_the_same_state(copied):
    def cookies(state):
        return {replace(c, expires=c.expires and round(c.expires)) for c in state.cookies}

    again = await copied.task.desktop.read_browser_state()
    assert again.origins == copied.state.origins
    assert cookies(again) == cookies(copied.state)
    by_name = {cookie.name: cookie for cookie in again.cookies}
    assert by_name["sid"] == BrowserCookie("sid", "s1", f".{APP}", "/app", None, True, True, "Lax")
    assert by_name["__Host-part"].partition == f"https://{APP}"
    assert (by_name["theme"].domain, by_name["theme"].same_site) == (APP, "Strict")
    sso, app = again.origins
    assert (sso.local, sso.session) == ({"hint": "clerk"}, {"nonce": "n1"})
    assert app.local["length"] == "half \udc00 a pair"


async def test_values_keep_their_types(copied):
    script = """(async () => {
        const v = await done((await store("app", "values")).get(["all", new Date(3)]));
        const key = await done((await store("app", "values")).get("open"));
        return [
            v.date.getTime(), v.bytes.constructor.name, [...v.bytes], String(v.big + 1n),
            [...new Uint8Array(v.buffer)], v.map.get(1).has("a"), Number.isNaN(v.nan),
            "missing" in v, String(v.regex), v.text == "Plzeň \\ud800", v.lookalike,
            [await v.file.text(), v.file.name, v.file.type, v.file.lastModified],
            (await crypto.subtle.sign("HMAC", key, v.bytes)).byteLength,
        ];
    })()"""
    assert json.loads(await copied.page.run(script)) == [
        *(1700000000000, "Uint8Array", [0, 255, 7], str(2**70 + 1), [1, 2], True, True, True),
        *("/a+/gi", True, {"$": "Date", "v": 1}, ["hello", "a.txt", "text/plain", 5], 32),
    ]


async def test_a_database_keeps_its_version_indexes_and_next_key(copied):
    script = """(async () => {
        const notes = await store("app", "notes");
        return [
            notes.transaction.db.version, await done(notes.index("tags").count("all")),
            notes.index("pair").unique, await done(notes.index("pair").getKey([9, 9])),
            await done(notes.add({})),
        ];
    })()"""
    assert json.loads(await copied.page.run(script)) == [7, 240, True, 9, 251]


def test_what_cannot_be_copied_is_named(copied):
    assert list(map(str, copied.state.not_copied)) == [
        f"`app` in IndexedDB of https://{APP} holds a key that the browser does not let out "
        "(a non-extractable CryptoKey), so tasks start without it",
        f"`cache` in IndexedDB of https://{APP} is too large, so tasks start without it",
    ]


def test_a_task_gets_no_storage_of_a_host_that_it_cannot_reach(copied):
    state = copied.state.within(AllowList.parse(allow=[APP]))
    assert [storage.origin for storage in state.origins] == [f"https://{APP}"]


async def test_a_reload_keeps_the_changes_of_the_page(copied):
    await copied.page.value("(localStorage.removeItem('user'), sessionStorage.tab = 'second')")
    await copied.page.act("navigate", url="reload")
    assert (await copied.page.value("atStart"))[:2] == [None, "second"]


def test_the_largest_parts_are_left_out_until_a_state_is_within_its_limits():
    local = {f"key{number}": "" for number in range(MAX_STATE_KEYS)}
    local |= {"long": "x" * 100, "huge\n": "é" * (MAX_STATE_BYTES // 6)}
    storage = {"origin": f"https://{APP}", "local": local, "session": {}, "databases": []}
    state = BrowserState.from_json(encode_state([], [storage], []))
    assert len(state.origins[0].local) == MAX_STATE_KEYS
    assert [(each.name, each.reason) for each in state.not_copied] == [
        ("long", "size"),
        ("huge?", "size"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "[" * 100_000,
        json.dumps({"origins": [{"origin": "javascript:alert(1)"}]}),
        json.dumps({"origins": [{"origin": f"https://{n}.test"} for n in range(51)]}),
        json.dumps({"cookies": [{"name": "sid", "value": ["s3cret"], "domain": APP}]}),
    ],
    ids=["nested", "origin", "origins", "cookie"],
)
def test_a_malformed_state_is_refused_without_being_quoted(text):
    with pytest.raises(ValueError, match=r"^a malformed browser state$"):
        BrowserState.from_json(text)
