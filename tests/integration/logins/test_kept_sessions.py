"""How batches use a kept session, through the real scheduler and proxy with no browser."""

import asyncio
import time
from types import SimpleNamespace

import pytest

from deskfleet.errors import HostError
from deskfleet.logins import check_kept, keep_session
from deskfleet.logins._kept import KeptLogin
from deskfleet.scheduler.preflight import BatchPlan
from deskfleet.scheduler.standalone_logins import StandaloneLogins
from deskfleet.settings import SESSION_KEY_VARIABLE, PoolSettings
from deskfleet.store import Store
from deskfleet.store.kept_sessions import KeptSessions
from tests.support.login_batches import IMAGE, LoginBatches
from tests.support.login_sites import LoginSite
from tests.support.prometheus import parse_metrics
from tests.support.scheduling import quick_settings, statuses, until

NOBODY_COMES = {"by": "person", "model": None, "policy": {"person_seconds": 0}}


@pytest.fixture
def site(monkeypatch):
    with LoginSite(rotate=True) as site:
        for name, value in (site.env | {SESSION_KEY_VARIABLE: "k" * 32}).items():
            monkeypatch.setenv(name, value)
        yield site


@pytest.fixture
async def batches(site, tmp_path, monkeypatch):
    """Its home has a kept session for the login `desk`."""
    monkeypatch.setattr("deskfleet.logins._kept._POLL_SECONDS", 0.02)
    settings = quick_settings(tmp_path / "home", pool=PoolSettings(size=0))
    timeouts = settings.timeouts.model_copy(update={"settle": 0.05, "late_commit": 0, "poll": 0.02})
    settings = settings.model_copy(update={"timeouts": timeouts})
    with Store(settings) as store:
        batches = LoginBatches(site, settings, store, tmp_path)
        monkeypatch.setattr(
            "deskfleet.scheduler.standalone_logins.prepare",
            lambda manifest, *_: BatchPlan(manifest, batches.backend, {"default": IMAGE}),
        )
        await keep(batches)
        yield batches


async def keep(batches):
    login, settings = batches.manifest().logins["desk"], batches.settings
    async with StandaloneLogins(batches.store, settings, "container") as logins:
        made = await logins.sign_in(login, login.accounts[0])
    keep_session(
        settings, login, login.accounts[0], made.session, run=made.run, by="ada", seconds=3600
    )


def hold_of(batches):
    return " ".join(batches.lines)


async def test_each_batch_and_command_takes_up_the_last_ones_rotations(batches, site):
    for rows in (1, 3):
        outcome = await batches.start(batches.manifest(rows, login=NOBODY_COMES), parallel=1)
        assert (statuses(outcome), outcome.logins) == (["verified"] * rows, ())
    task = batches.manifest(login=NOBODY_COMES).tasks[0]
    async with (
        StandaloneLogins(batches.store, batches.settings, "container") as logins,
        logins.source(task) as source,
    ):
        assert not await source.has_expired(await source.signed_in())
    assert site.logins == ["clerk1"] and len(site.issued) == 4


async def test_a_batch_with_a_stale_copy_takes_up_what_another_wrote(batches, site):
    task = batches.manifest(login=NOBODY_COMES).tasks[0]
    async with (
        StandaloneLogins(batches.store, batches.settings, "container") as logins,
        logins.source(task) as source,
    ):
        stale = await source.signed_in()
        await batches.start(batches.manifest(1))
        assert await source.has_expired(stale)
        assert not await source.has_expired(await source.signed_in())
    assert site.logins == ["clerk1"]


async def test_only_a_session_that_was_shown_alive_replaces_another_batchs(batches, monkeypatch):
    login, files = batches.manifest().logins["desk"], KeptSessions(batches.settings.home)
    [account] = login.accounts
    first, second = (KeptLogin(batches.settings, login, account) for _ in range(2))
    one, two = await first.load(), await second.load()
    monkeypatch.setattr(one, "dump", lambda: b"first")
    monkeypatch.setattr(two, "dump", lambda: b"second")
    await first.save(one)
    await second.save(two)
    assert files.read(account.identity).data == b"first"
    await second.save(two, alive=True)
    assert files.read(account.identity).data == b"second"
    assert await second.load() is None
    with pytest.raises(HostError, match="cannot read the kept session"):
        await first.load()


@pytest.mark.parametrize("end", ["revoked", "expired"])
async def test_a_running_task_stops_with_its_session_and_the_batch_is_held(
    batches, site, monkeypatch, end
):
    files, manifest = KeptSessions(batches.settings.home), batches.manifest(1, login=NOBODY_COMES)
    batches.close_gate("/orders")
    running = batches.start(manifest)
    await until(lambda: batches.backend.waiting)
    if end == "revoked":
        files.revoke(*files.list_all())
    else:
        later = SimpleNamespace(time=lambda: time.time() + 3600)
        monkeypatch.setattr("deskfleet.store.kept_sessions.time", later)
    outcome = await running
    assert statuses(outcome) == ["queued"] and site.orders == []
    assert f"deskfleet login {manifest.path} desk" in hold_of(batches)
    assert files.list_all() == {}
    metrics = parse_metrics((batches.settings.home / "metrics/deskfleet.prom").read_text())
    assert (metrics["session_expiries_total"], metrics["logins_total:failed"]) == (1, 1)
    with pytest.raises(HostError, match="keeps no session"):
        check_kept(manifest.logins["desk"], batches.settings)

    monkeypatch.setattr("deskfleet.store.kept_sessions.time", time)
    await keep(batches)
    batches.backend.gates.clear()
    assert statuses(await batches.resume()) == ["verified"]


async def test_a_renewed_session_serves_the_next_task_and_lets_the_running_one_finish(
    batches, site
):
    site.rotate = False
    gate = batches.close_gate("/orders")
    running = batches.start(batches.manifest(2, login=NOBODY_COMES), parallel=1)
    await until(lambda: batches.backend.waiting)
    await keep(batches)
    gate.set()
    outcome = await running
    assert (statuses(outcome), outcome.retried) == (["verified"] * 2, ())
    sent = [each.headers["Cookie"] for each in site.received("/orders", "POST")]
    assert sent == [f"sid={each}" for each in site.issued]


async def test_a_batchs_own_sign_in_is_never_kept(batches, site):
    [path] = (batches.settings.home / "sessions").glob("*.session")
    before = await asyncio.to_thread(path.read_bytes)
    site.expire()
    outcome = await batches.start(batches.manifest(1))
    assert (statuses(outcome), len(outcome.logins)) == (["verified"], 1)
    assert path.read_bytes() == before


async def test_a_login_of_the_same_name_at_another_site_does_not_get_it(batches, site, tmp_path):
    with LoginSite() as other:
        elsewhere = LoginBatches(other, batches.settings, batches.store, tmp_path)
        outcome = await elsewhere.start(elsewhere.manifest(1, login=NOBODY_COMES))
    assert statuses(outcome) == ["queued"]
    assert other.requests and not any("Cookie" in each.headers for each in other.requests)


async def test_a_wrong_key_holds_the_batch_with_its_cure(batches, site, monkeypatch):
    monkeypatch.setenv(SESSION_KEY_VARIABLE, "another " * 8)
    assert statuses(await batches.start(batches.manifest(1))) == ["queued"]
    assert "Restore the key" in hold_of(batches) and site.logins == ["clerk1"]
