"""When a login's run goes to a person, and when back to its model."""

from types import SimpleNamespace

import pytest

from deskfleet.agent._answer import calls_for_person
from deskfleet.agent._person import PersonSignIn
from deskfleet.live.takeover_lock import TakeoverLock
from deskfleet.providers import Turn
from tests.support.tasks import make_task

TURNS = {
    "act": Turn("act"),
    "done": Turn("done"),
    "stuck": Turn("stuck"),
    "call": Turn("done", text="NEEDS A PERSON: a challenge"),
}


@pytest.mark.parametrize(
    ("by", "model", "checks", "expected"),
    [
        pytest.param("model", "act done", [], "act done", id="a failed model calls nobody"),
        pytest.param("model", "call", [True], "call done", id="a good hand-back ends it"),
        pytest.param("model", "call act done", [False, False, True], "call act done", id="goes on"),
        pytest.param("model", "call done", [False, False, True], "call call done", id="too early"),
        pytest.param("person", "act done", [True], "act done", id="nobody is needed"),
        pytest.param("person", "stuck", [False, False, True], "call call done", id="stuck"),
    ],
)
async def test_a_person_is_asked_until_it_is_signed_in(by, model, checks, expected):
    turns, checks, lock, seen = model.split(), list(checks), TakeoverLock(1), []

    async def next_turn(_):
        return TURNS[turns.pop(0)]

    async def is_signed_in():
        return checks.pop(0)

    wrapped, login = SimpleNamespace(next=next_turn), SimpleNamespace(by=by)
    conversation = PersonSignIn(wrapped, login, make_task(), lock, is_signed_in)
    while "done" not in seen:
        turn = await conversation.next(None)
        seen.append("call" if calls_for_person(turn.text) else turn.stop)
        lock.ever_claimed |= seen[-1] == "call"
    assert (seen, turns, checks) == (expected.split(), [], [])
