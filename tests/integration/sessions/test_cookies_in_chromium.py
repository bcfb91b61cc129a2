"""A site gets the same cookies from Chromium with a session as without one."""

import asyncio
import json

from deskfleet_network.proxy import CertificateAuthority, Request, Response
from tests.support.desktop import running_desktop
from tests.support.egress import Authority
from tests.support.shared_session import make_inspector, make_session, setting
from tests.support.site import Site
from tests.support.tasks import make_task

SECRET = "7f3a9c1e5b8d2f60a4c7e9b1d3f5a8c0"
COOKIES = [
    f"sid={SECRET}; Path=/; Secure; SameSite=Lax",
    f"strict={SECRET}1; Path=/; SameSite=Strict",
    f"anywhere={SECRET}2; Path=/; Secure; SameSite=None",
    "twice=top; Path=/",
    "twice=deep; Path=/a/b",
    "default-path=1",
    "relative=1; Path=a",
    "slash=1; Path=/a/",
    "parent=1; Domain=.SITE; Path=/",
    "own=1; domain=APP.SITE; Path=/",
    "suffix=1; Domain=co.uk; Path=/",
    "sibling=1; Domain=www.SITE; Path=/",
    "none-insecure=1; SameSite=None; Path=/",
    "__Host-good=1; Secure; Path=/",
    "__Host-bad=1; Secure; Path=/a",
    "__host-domain=1; Secure; Path=/; Domain=SITE",
    "__Secure-bad=1; Path=/",
    'quoted="a b,c"; Path=/',
    "  spaced =  a = b  ; Path = / ",
    "empty=; Path=/",
    "nameless; Path=/",
    "utf8=\xc3\xa9; Path=/",
    f"large={'x' * 4092}; Path=/",
    "past=1; Path=/; Expires=Thu, 01-Jan-70 00:00:01 GMT",
    "future=1; Path=/; Expires=1 jan 2068 0:0:0",
    "bad-date=1; Path=/; Expires=yesterday",
    "age-wins=1; Path=/; Max-Age=600; Expires=Thu, 01 Jan 1970 00:00:01 GMT",
    "deleted=1; Path=/",
    "deleted=1; Path=/; Max-Age=-1",
]
PLACES = ["app.SITE/", "app.SITE/a", "app.SITE/a/b/c", "app.SITE/ab", "x.app.SITE/", "www.SITE/"]
SITES = SHARED, DIRECT = "shared.co.uk", "direct.co.uk"
"""Names under a public suffix of two labels. They lead only to the test's own server."""
STRANGER = "stranger.test"
HOSTS = [STRANGER, *(f"{sub}.{name}" for name in SITES for sub in ("app", "x.app", "www"))]


def sent_to(site, name, label):
    """The Cookie header of each of a site's requests with this label, in the order of `PLACES`."""
    requests = [r for r in site.requests if r.query.get("label") == f"{name}-{label}"]
    return [sorted(r.headers.get("Cookie", "").split("; ")) for r in requests]


def places_of(cookies):
    return {(cookie.name, cookie.domain, cookie.path) for cookie in cookies}


def tour(name, label, places, then):
    """A page that fetches each place with credentials, and goes on."""
    urls = [f"https://{place.replace('SITE', name)}?label={name}-{label}" for place in places]
    return f"""<script>(async () => {{
        await fetch("/anonymous", {{credentials: "omit"}});
        for (const url of {json.dumps(urls)})
            await fetch(url, {{credentials: "include", mode: "no-cors"}});
        location = {json.dumps(then)};
    }})()</script>"""


async def test_chromium_and_the_host_send_what_chromium_alone_would(backend, image, tmp_path):
    ours, public = CertificateAuthority.load(tmp_path / "ours"), Authority(tmp_path, HOSTS)
    task = make_task(egress={"allow": HOSTS})
    session = make_session(task, f"https://app.{SHARED}/")
    login = session.open(signing_in=True)
    inspector = make_inspector(task, login)
    inspector.inspects = lambda host: host.endswith(SHARED)

    def sign_in(request):
        name = request.headers["Host"].removeprefix("app.")
        page = tour(name, "browser", PLACES, f"https://{STRANGER}/cross?name={name}")
        return setting(*(f"{c.replace('SITE', name)}; HttpOnly" for c in COOKIES), body=page)

    def cross_site(request):
        name = request.query["name"]
        then = f"https://app.{DIRECT}/a/login" if name == SHARED else "/done"
        return tour(name, "cross", PLACES[:1], then)

    routes = {"/a/login": sign_in, "/cross": cross_site, "/done": "Done."}
    routes["/anonymous"] = setting("sid=nobody; Path=/; Secure; HttpOnly")
    with Site(routes, tls=public.server) as site:
        async with running_desktop(
            backend,
            image,
            url=f"https://app.{SHARED}/a/login",
            sites=dict.fromkeys(HOSTS, site),
            authority=ours.certificate_pem + public.path.read_text(),
            inspection={"inspector": inspector, "authority": ours, "trust": public.trust},
        ) as running:
            await asyncio.to_thread(site.wait_for, "/done")
            await running.desktop.settle()
            state = await running.desktop.read_browser_state()
            await running.desktop.restore_browser_state(session.open().browser_state())
            restored = (await running.desktop.read_browser_state()).cookies

    expected = sent_to(site, DIRECT, "browser")
    assert f"sid={SECRET}" in expected[0] and len(expected) == len(PLACES)
    assert sent_to(site, SHARED, "browser") == expected
    assert sent_to(site, SHARED, "cross") == sent_to(site, DIRECT, "cross")
    held = [cookie for cookie in state.cookies if cookie.domain.endswith(SHARED)]
    assert all(cookie.value.startswith("deskfleetcookie") for cookie in held)
    assert len(restored) == len(state.cookies)
    assert places_of(session.open().browser_state().cookies) == places_of(held)

    by_host = []

    async def send(request):
        by_host.append(sorted((request.header("cookie") or "").split("; ")))
        return Response(200)

    for place in PLACES:
        host, _, path = place.replace("SITE", SHARED).partition("/")
        await session.open().fetch(Request("GET", "https", host, 443, f"/{path}"), send)
    assert by_host == expected
