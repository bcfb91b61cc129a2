"""A pool of accounts in one batch, at a site that shows each account only its own orders."""

from collections import Counter

import pytest

from deskfleet.manifest import load_manifest
from deskfleet.scheduler.preflight import check_host
from deskfleet.secrets import SecretError
from deskfleet.settings import PoolSettings
from deskfleet.store import Store
from tests.support.login_batches import LoginBatches, posting
from tests.support.login_sites import LoginSite, references
from tests.support.scheduling import quick_settings, statuses, until

SIGN_IN = posting("/login user=${user} password=${secrets.password}")


class PrivateOrders(LoginSite):
    def _orders(self, request):
        if request.method == "POST" or not (session := self._signed_in(request)):
            return super()._orders(request)
        everyones, self.orders = self.orders, [o for o in self.orders if o[1] == session.user]
        try:
            return super()._orders(request)
        finally:
            self.orders = everyones


@pytest.fixture
def site(monkeypatch):
    with PrivateOrders(accounts=3, one_session=True) as site:
        for name, value in site.env.items():
            monkeypatch.setenv(name, value)
        yield site


@pytest.fixture
def batches(site, tmp_path):
    settings = quick_settings(tmp_path / "home", pool=PoolSettings(size=0))
    timeouts = settings.timeouts.model_copy(update={"settle": 0.05, "late_commit": 0, "poll": 0.02})
    settings = settings.model_copy(update={"timeouts": timeouts})
    with Store(settings) as store:
        yield LoginBatches(site, settings, store, tmp_path)


async def test_each_row_is_entered_and_later_found_as_its_own_account(batches, site):
    gate, manifest = batches.close_gate("/orders"), batches.manifest(4, login=SIGN_IN)
    running = batches.start(manifest, parallel=2)
    await until(lambda: len(batches.backend.waiting) == 2)
    gate.set()
    assert statuses(await running) == ["verified"] * 4
    users = {
        account.identity: each.user
        for account, each in zip(manifest.logins["desk"].accounts, site.accounts, strict=True)
    }
    runs = batches.store.runs.latest(batches.batch)
    assert sorted(site.orders) == [(run.task, users[run.account]) for run in runs]
    assert sorted(site.logins) == ["clerk1", "clerk2"]

    assert statuses(await batches.start(manifest, parallel=1)) == ["verified"] * 4
    assert site.entered == Counter(references(4))
    assert len(batches.backend.boots) == 6 + 2, "only the two sign-ins boot again"


async def test_the_others_go_on_when_one_accounts_password_is_wrong(batches, site, monkeypatch):
    monkeypatch.setenv("CLERK1_PASSWORD", "out of date")
    outcome = await batches.start(batches.manifest(3, login=SIGN_IN), parallel=1)
    assert statuses(outcome) == ["verified"] * 3
    assert (len(site.failed_logins), site.logins) == (2, ["clerk2"])


async def test_a_row_without_writes_is_not_entered_again_once_its_account_is_gone(batches, site):
    [write] = site.document()["tasks"][0]["writes"]
    task = {"writes": None, "verify": [write["receipt"]]}
    site.expire_at_write(1, committed=True)
    gate = batches.close_gate("/orders")
    running = batches.start(batches.manifest(1, login=SIGN_IN, task=task))
    await until(lambda: batches.backend.waiting)
    del site.accounts[0]
    gate.set()
    await running

    [run] = (await batches.start(batches.manifest(1, login=SIGN_IN, task=task))).runs

    assert (run.status, run.cause, site.entered) == ("unknown", "maybe_done", {"A-001": 1})
    assert "another account" in run.reason


def test_only_a_login_that_a_task_names_needs_its_secrets(batches, site, monkeypatch, tmp_path):
    monkeypatch.delenv("CLERK3_PASSWORD")
    with pytest.raises(SecretError, match="CLERK3_PASSWORD"):
        check_host(batches.manifest(login=SIGN_IN), batches.settings)
    unused = site.manifest(tmp_path, task={"login": None, "writes": None})
    check_host(load_manifest(unused), batches.settings)
