"""Which of a run's changed cookies the others get, on each kind of site that changes them."""

import asyncio
import base64
import json
import threading

import pytest

from deskfleet.sessions import SessionUnavailable, _rotation, _turns
from tests.support.egress import PATIENCE
from tests.support.shared_session import APP, cookies_in, new_id, setting, shared_session
from tests.support.site import Response


class IdSite:
    """Sessions on the server. The paths in `rotates` give a new id, and `kills` ends the old."""

    def __init__(self, site, rotates=("/save",), *, kills=True, attributes="; HttpOnly"):
        self.users, self.strangers, self.is_down = {}, 0, False
        self._rotates, self._kills, self._attributes = rotates, kills, attributes
        self._lock = threading.Lock()
        site.routes["/login"] = lambda _: self._issue("clerk")
        site.routes |= dict.fromkeys(("/me", "/save", "/list", "/switch"), self.answer)

    def _issue(self, user):
        self.users[value := new_id()] = user
        return setting(f"sid={value}{self._attributes}", body=user)

    def answer(self, request):
        if self.is_down and request.path == "/me":
            return Response("Down.", 503)
        with self._lock:
            user = self.users.get(old := cookies_in(request).get("sid"))
            if user is None:
                self.strangers += request.path != "/me"
                return "nobody"
            if request.path not in (*self._rotates, "/switch"):
                return user
            if self._kills:
                del self.users[old]
            return self._issue("manager" if request.path == "/switch" else user)


class SignedSite:
    """The session is the cookie, signed again in each answer, and good for 10 ticks of `now`."""

    def __init__(self, site):
        self.now = 10
        site.routes["/login"] = lambda _: self._signed({"user": "clerk", "company": "1"})
        site.routes |= dict.fromkeys(("/me", "/list"), self._answer)

    def _signed(self, data):
        value = base64.b64encode(json.dumps(data).encode()).decode()
        return setting(f"session={value}.{self.now}.{new_id()}; HttpOnly", body=json.dumps(data))

    def _answer(self, request):
        value, at, _ = cookies_in(request)["session"].split(".")
        data = json.loads(base64.b64decode(value))
        return self._signed(data | request.query) if int(at) > self.now - 10 else "nobody"


@pytest.mark.parametrize(
    ("rotates", "attributes"),
    [(("/me", "/save", "/list"), "; HttpOnly"), (("/save",), "; HttpOnly"), (("/save",), "")],
)
async def test_four_runs_share_an_id_that_rotates(site, rotates, attributes):
    app = IdSite(site, rotates, attributes=attributes)
    async with shared_session(site) as shared:
        await shared.sign_in()
        assert await shared.session.is_alive()
        runs = [await shared.run() for _ in range(4)]
        if "/me" not in rotates:
            await runs[0].post("/save")

        async def work(run):
            for _ in range(3):
                await asyncio.gather(run.post("/save"), run.get("/list"), run.check("/list"))
            return await run.session.is_alive() and await shared.session.is_alive()

        assert await asyncio.gather(*map(work, runs)) == [True] * 4
        assert (app.strangers, len(app.users)) == (0, 1)


@pytest.mark.parametrize("reads_with", ["get", "check"])
async def test_a_run_that_the_first_rotation_overtook_does_not_count_as_alive(site, reads_with):
    app, rotated, go_on = IdSite(site), threading.Event(), threading.Event()

    def slow_save(request):
        response = app.answer(request)
        rotated.set()
        go_on.wait(PATIENCE)
        return response

    site.routes["/save"] = slow_save
    async with shared_session(site) as shared:
        await shared.sign_in()
        writer, reader, idle = [await shared.run() for _ in range(3)]
        saving = asyncio.create_task(writer.post("/save"))
        await asyncio.to_thread(rotated.wait, PATIENCE)
        await getattr(reader, reads_with)("/list")
        go_on.set()
        await saving
        assert app.strangers == 1
        alive = [await each.session.is_alive() for each in (writer, reader, idle, shared)]
        assert alive == [True, False, True, True]


async def test_a_long_poll_does_not_keep_the_others_waiting(site, monkeypatch):
    IdSite(site)
    finish = threading.Event()
    site.routes["/poll"] = lambda _: str(finish.wait(PATIENCE))
    async with shared_session(site) as shared:
        await shared.sign_in()
        run = await shared.run()
        await run.post("/save")
        with monkeypatch.context() as patch:
            patch.setattr(_turns, "_MAX_TURN_SECONDS", 0)
            polling = asyncio.create_task(run.get("/poll"))
            await asyncio.to_thread(site.wait_for, "/poll")
        assert (await run.get("/list")).text == "clerk"
        finish.set()
        assert (await polling).text == "True"


@pytest.mark.parametrize("kills", [True, False])
async def test_a_task_that_switches_user_changes_nobody_elses(site, kills):
    IdSite(site, kills=kills)
    async with shared_session(site) as shared:
        await shared.sign_in()
        switcher, other = await shared.run(), await shared.run()
        await switcher.post("/save")
        await switcher.post("/switch")
        assert (await switcher.get("/list")).text == "manager"
        assert await shared.session.is_alive() is not kills
        assert (await other.get("/list")).text == ("nobody" if kills else "clerk")


async def test_a_tasks_own_sign_in_is_refused_or_else_never_shared(site, monkeypatch):
    app = IdSite(site)
    monkeypatch.setenv("ERP_PASSWORD", new_id())
    url, form = f"http://{APP}/save", {"password": "another user's"}
    secrets = {"password": {"env": "ERP_PASSWORD", "url": url, "field": "password"}}
    async with shared_session(site, {"secrets": secrets}) as shared:
        await shared.sign_in()
        run = await shared.run()
        refused = await run.post("/save", data=form)
        assert "would sign in again" in refused.text and not site.received("/save")
        assert (await run.post("/save", data={"password": ""})).text == "clerk"
        assert await shared.session.is_alive()

        allowed = await shared.run(egress={"unsafe": [{"url": url}]})
        assert (await allowed.post("/save", data=form)).text == "clerk"
        assert not await shared.session.is_alive() and len(app.users) == 1


async def test_a_new_id_is_shared_only_once_the_old_one_has_ended(site):
    app = IdSite(site, kills=False)
    async with shared_session(site) as shared:
        await shared.sign_in()
        [first_id] = app.users
        writer, other = await shared.run(), await shared.run()
        await writer.post("/save")
        await other.get("/list")
        assert cookies_in(site.requests[-1]) == {"sid": first_id}
        del app.users[first_id]
        assert (await other.get("/list")).text == "nobody"
        assert await shared.session.is_alive()
        assert not await other.session.is_alive()
        assert (await (await shared.run()).get("/list")).text == "clerk"


async def test_a_rotation_during_an_outage_is_taken_up_after_it(site):
    app = IdSite(site)
    async with shared_session(site) as shared:
        await shared.sign_in()
        app.is_down = True
        await (await shared.run()).post("/save")
        with pytest.raises(SessionUnavailable):
            await shared.session.is_alive()
        app.is_down = False
        assert await shared.session.is_alive()


async def test_only_the_cookie_that_is_needed_is_shared(site):
    app, basket = IdSite(site), new_id()
    site.routes["/basket"] = setting(f"basket={basket}; HttpOnly", "auto_refresh=30")

    def save(request):
        others = f"basket={new_id()}; HttpOnly", "auto_refresh=5"
        return setting(*app.answer(request).headers.values(), *others)

    site.routes["/save"] = save
    async with shared_session(site) as shared:
        await (await shared.sign_in()).get("/basket")
        await (await shared.run()).post("/save")
        await (await shared.run()).get("/list")
        assert cookies_in(site.requests[-1]) == {
            "sid": next(iter(app.users)),
            "basket": basket,
            "auto_refresh": "30",
        }


async def test_a_signed_cookie_slides_on_without_a_tasks_state(site):
    app = SignedSite(site)
    async with shared_session(site) as shared:
        await shared.sign_in()
        for number in range(5):
            assert await shared.session.is_alive()
            run = await shared.run()
            assert (await run.get("/list")).json() == (clean := {"user": "clerk", "company": "1"})
            await run.get(f"/list?draft={number}")
            assert (await run.get("/list")).json() == clean | {"draft": str(number)}
            app.now += 6
        assert len(site.received("/me")) <= 6


@pytest.mark.parametrize(
    ("query", "survives"), [("", True), ("?draft=7", False), ("?company=2", False)]
)
async def test_a_task_that_outlasts_a_signed_cookie_passes_it_on_if_it_is_clean(
    site, query, survives
):
    app = SignedSite(site)
    async with shared_session(site) as shared:
        await shared.sign_in()
        assert await shared.session.is_alive()
        run = await shared.run()
        for _ in range(3):
            app.now += 6
            await run.get(f"/list{query}")
        assert await run.session.is_alive()
        assert await shared.session.is_alive() is survives


async def test_a_refresh_cookie_is_never_sent_twice(site):
    IdSite(site)
    issued, sent = [new_id()], []

    def refresh(request):
        sent.append(cookies_in(request)["rt"])
        issued.append(new_id())
        return setting(f"rt={issued[-1]}; Path=/auth; HttpOnly")

    site.routes["/auth/refresh"] = refresh
    site.routes["/more"] = setting(f"rt={issued[0]}; Path=/auth; HttpOnly")
    async with shared_session(site) as shared:
        await (await shared.sign_in()).get("/more")
        runs = [await shared.run() for _ in range(4)]
        await asyncio.gather(*(run.post("/auth/refresh") for run in runs))
        assert sent == issued[:4]


async def test_a_later_expiry_of_the_same_value_is_shared_and_an_earlier_one_is_not(site):
    value = new_id()
    site.routes["/login"] = lambda request: setting(f"sid={value}; Max-Age={request.query['s']}")
    async with shared_session(site) as shared:
        await shared.sign_in("/login?s=1000")
        expiries = []
        for seconds in (1000, 9000, 10):
            await (await shared.run()).get(f"/login?s={seconds}")
            expiries.append(shared.session.open().browser_state().cookies[0].expires)
        assert expiries[0] + 7000 < expiries[1] == expiries[2]


async def test_requests_go_side_by_side_again_once_rotations_have_stopped(site, monkeypatch):
    IdSite(site)
    monkeypatch.setattr(_rotation, "_TURNS_AFTER_A_ROTATION", 3)
    monkeypatch.setattr(_turns, "_MAX_TURN_SECONDS", 10 * PATIENCE)
    both = threading.Barrier(2)
    site.routes["/meet"] = lambda _: str(both.wait(PATIENCE))
    async with shared_session(site) as shared:
        await shared.sign_in()
        run = await shared.run()
        for path in ("/save", "/list", "/list", "/list"):
            await run.get(path)
        answers = await asyncio.gather(run.get("/meet"), run.get("/meet"))
        assert sorted(each.text for each in answers) == ["0", "1"]
