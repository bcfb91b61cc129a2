from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from deskfleet.errors import InputError
from deskfleet.fleet.ownership import reclaim
from deskfleet.store import KillOrder
from tests.unit.test_store import add_batch, here, store

__all__ = ["here", "store"]


def ask(store, seconds=600):
    run = store.runs.claim(add_batch(store, 1))
    return store.approvals.create(
        store.approvals.new_id(), run=run.id, step=1, action="click", rule="rule 1", seconds=seconds
    )


def test_of_many_approvers_one_decides(store):
    approval = ask(store)

    def answer(number):
        with suppress(InputError):
            return store.approvals.decide(approval.id, ("approved", "denied")[number % 2], "ops")

    with ThreadPoolExecutor(8) as pool:
        winners = list(filter(None, pool.map(answer, range(8))))
    assert winners == [store.approvals.find(approval.id)]


def test_an_approval_is_used_once_and_only_after_it_is_given(store):
    approval = ask(store).id
    assert not store.approvals.use(approval)
    store.approvals.decide(approval, "approved", "ops")
    assert [store.approvals.use(approval) for _ in range(2)] == [True, False]
    assert store.approvals.withdraw(approval, "too late") is None


def test_a_void_approval_or_one_of_a_killed_run_cannot_be_used(store):
    void, killed = (store.approvals.decide(ask(store).id, "approved", "ops") for _ in range(2))
    assert store.approvals.withdraw(void.id, "it changed").state == "void"
    store.runs.order_kill(KillOrder("ops"), run=killed.run)
    assert not store.approvals.use(void.id)
    assert not store.approvals.use(killed.id)


@pytest.mark.parametrize("fate", ["finished", "killed", "runner died", "expired"])
def test_a_request_that_is_over_is_neither_listed_nor_approved(store, here, fate):
    approval = ask(store, 0 if fate == "expired" else 600)
    if fate == "finished":
        store.runs.finish(approval.run, status="error")
    elif fate == "killed":
        store.runs.order_kill(KillOrder("ops"))
    elif fate == "runner died":
        reclaim(store, here.home)
    assert store.approvals.waiting() == []
    with pytest.raises(InputError, match="expired" if fate == "expired" else "run has ended"):
        store.approvals.decide(approval.id, "approved", "ops")


def test_an_unknown_id_points_to_the_list(store):
    with pytest.raises(InputError, match="deskfleet approvals"):
        store.approvals.find("a-ffff")
