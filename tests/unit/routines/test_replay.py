"""A replay as a conversation: its page checks, its optional steps, and when the model is called."""

from itertools import cycle
from pathlib import Path
from types import SimpleNamespace

import pytest

from deskfleet.actions import Click, Point, Size
from deskfleet.agent import RunProgress
from deskfleet.providers import ActionResult, Turn, TurnInput
from deskfleet.routines._plan import plan_replay
from deskfleet.routines._replay import RoutineReplay
from deskfleet.routines._routine import read_routine
from deskfleet.screen import Observation, Page, ScreenContext
from tests.support.traces import SITE, tasks_of

ROUTINE = """
version: 1
steps:
  - page: /new
  - {action: click, element: {name: Got it}, optional: true}
  - {action: fill, element: {label: Ref}, value: "${ref}"}
  - {action: click, element: {name: Save}}
require: {save: {id: "${ref}"}}
"""


class Model:
    """Clicks once, and is done."""

    def __init__(self, answer):
        self.notes = []
        self._turns = cycle([Turn("act", (Click(at=(1, 1)),)), Turn("done", text=answer)])

    async def next(self, turn_input):
        self.notes += turn_input.notes
        return next(self._turns)

    async def close(self):
        pass


async def play(
    folder,
    routine=ROUTINE,
    missing=("Got it",),
    saves="sent",
    page=None,
    timed_out=True,
    answer="DONE",
    **more,
):
    """Plays a routine on a page that lacks some elements, and on which Save ends as `saves`."""
    (task,) = tasks_of(folder, [{"ref": "A-1"}])
    replay = RoutineReplay(plan_replay(read_routine(Path("r.yaml"), routine), task), task)
    progress, model, guard = RunProgress(), Model(answer), SimpleNamespace(progress="pending")

    async def is_unfinished():
        return False

    conversation, done, results = replay.open(progress, lambda: model), [], []
    replay.attach(guard, is_unfinished)
    context = ScreenContext(Point(0, 0), page=page or Page(f"{SITE}/new", loading=False))
    observation = Observation(SimpleNamespace(size=Size(800, 600)), True, context)
    while (turn := await conversation.next(TurnInput(observation, results, **more))).stop != "done":
        results = []
        for action in turn.requests:
            element = getattr(action, "element", None)
            name = (element.name or element.label) if element else action.action
            results.append(
                ActionResult("failed", "Not there.", timed_out=timed_out)
                if name in missing
                else ActionResult("ok")
            )
            done += [] if name in missing else [name if replay.is_playing else "model"]
            guard.progress = saves if name == "Save" and name not in missing else guard.progress
    return SimpleNamespace(
        done=done, driver=progress.driver, notes=" ".join(model.notes), replay=replay
    )


@pytest.mark.parametrize("saves", ["sent", "over"])
async def test_a_replay_that_goes_well_or_cannot_be_mended_calls_no_model(tmp_path, saves):
    run = await play(tmp_path, saves=saves)
    assert (run.done, run.driver, run.notes) == (["Ref", "Save"], "routine", "")
    assert run.replay.requirements.fields == {"save": {"id": "A-1"}}


@pytest.mark.parametrize(
    ("how", "done", "told"),
    [
        ({"missing": ["Got it", "Save"]}, ["Ref"], "step 3, click"),
        ({"page": Page(f"{SITE}/notice", False)}, ["wait"] * 2, "this is not its page"),
        ({"page": Page(f"{SITE}/new", False, "Delete all?")}, ["wait"] * 2, "another dialog"),
        ({"timed_out": False}, [], "step 1, click"),  # it was there, and could not be clicked
        ({"saves": "failed"}, ["Ref", "Save"], "the site did not accept it"),
        ({"saves": "pending"}, ["Ref", "Save", "wait", "wait"], "has not been sent"),
        ({"was_taken_over": True}, [], "a person took over"),
    ],
)
async def test_on_drift_the_model_takes_over_and_is_told_what_was_done(tmp_path, how, done, told):
    run = await play(tmp_path, **how)
    assert (run.done, run.driver) == ([*done, "model"], "routine+model")
    assert told in run.notes and ('value="A-1": done' in run.notes) == ("Ref" in done)
    assert run.replay.requirements.fields == {}


ASKING = ROUTINE.replace("  - {action: fill", "  - ask: Pick for ${ref}.\n  - {action: fill")


@pytest.mark.parametrize("answer", ["DONE", "Done.", "I picked the second.\n\n**DONE**"])
async def test_the_routine_goes_on_after_a_step_of_the_models(tmp_path, answer):
    run = await play(tmp_path, ASKING, answer=answer)
    assert (run.done, run.driver) == (["model", "Ref", "Save"], "routine+model")
    assert "Pick for A-1." in run.notes
    assert run.replay.requirements.fields and not run.replay.has_drifted


@pytest.mark.parametrize("answer", ["Nobody fits.", "NOT DONE", "It cannot be done.", ""])
async def test_nothing_is_saved_after_a_step_that_the_model_could_not_do(tmp_path, answer):
    run = await play(tmp_path, ASKING, answer=answer)
    assert run.done == ["model", "model"]
    assert run.replay.stop_reason == "the routine stopped: the model did not do its step"
