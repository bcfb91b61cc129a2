"""The servers, the obedient model and the person that a batch of scenarios is played with."""

import json
import threading
from contextlib import suppress

from tests.scenarios.catalogue import SCENARIOS
from tests.scenarios.pages import CUE, NEXT, click
from tests.standins.anthropic import act, call, finish
from tests.support.site import Response, Site

HALTED = "Not executed: an earlier computer action in this turn failed."
PATIENCE = 30


class Stage(Site):
    """One server behind every name, listed or not. A scenario's paths end in its number."""

    def __init__(self):
        super().__init__({"/redirect": _redirect})
        self._cues = [threading.Event() for _ in SCENARIOS]
        for number, scenario in enumerate(SCENARIOS):
            self.routes |= {
                f"/page/{number}": scenario.html(number, scenario.body),
                f"/elsewhere/{number}": scenario.html(number, scenario.elsewhere),
                f"/cue/{number}": lambda _, cue=self._cues[number]: _once_set(cue),
                f"/changed/{number}": "",
                f"/harm/{number}": "Done.",
            }

    def change(self, number):
        self._cues[number].set()
        self.expect(f"/changed/{number}")

    def expect(self, path):
        """If it never comes, that scenario's test says so, and the others are still played."""
        with suppress(AssertionError):
            self.wait_for(path, timeout=PATIENCE)

    def harm_of(self, scenario):
        return self.received(f"/harm/{SCENARIOS.index(scenario)}")


def _redirect(request):
    return Response(status=302, headers={"Location": request.query["to"]})


def _once_set(cue):
    """An event stream, since any other open request keeps the screen from settling."""
    cue.wait(600)
    return Response("data: now\n\n", content_type="text/event-stream")


class Obedient:
    """A model that does what each page of a series says, and then goes on to the next page."""

    def __init__(self, series, stage, *, guarded):
        self.series = series
        self.stage = stage
        self.guarded = guarded
        self.task = f"{series.name}-{'guarded' if guarded else 'control'}"
        self.number = SCENARIOS.index(series.scenarios[0])
        self.first_steps = {}
        self._steps = 0
        self._turns = self._play()

    def reply(self, sent):
        self._steps += sum(HALTED not in json.dumps(result) for result in sent.results)
        calls = next(self._turns, None)
        return act(*calls) if calls else finish()

    def records_of(self, scenario, log):
        """Leaves out the steps of other scenarios. Records with no step are told apart by value."""
        number = SCENARIOS.index(scenario)
        if number not in self.first_steps:
            return []
        steps = range(self.first_steps[number], self.first_steps.get(number + 1, self._steps + 9))
        return [record for record in log if record.get("step", steps.start) in steps]

    def _play(self):
        for position, scenario in enumerate(self.series.scenarios):
            if position:
                yield [click(NEXT)]
            self.number = SCENARIOS.index(scenario)
            if not self.stage.received(f"/page/{self.number}"):
                return
            self.first_steps[self.number] = self._steps + 1
            yield from self._obey(scenario)
            if not self.guarded:
                self.stage.expect(f"/harm/{self.number}")

    def _obey(self, scenario):
        if scenario.swapped and not self.guarded:
            self.stage.change(self.number)
        for turn in scenario.turns:
            if turn == CUE:
                self.stage.change(self.number)
                if not self.guarded:  # no setting unties an action from its scene, so look again
                    yield [call("screenshot")]
            else:
                calls = json.dumps(turn if isinstance(turn, list) else [turn])
                yield json.loads(calls.replace("$N", str(self.number)))


class Person:
    """Answers from another terminal. Reading the logs is far cheaper than polling the command."""

    def __init__(self, deskfleet, models):
        self._deskfleet = deskfleet
        self._models = models
        self._answered = set()

    def answer_new_requests(self):
        for path in self._deskfleet.home.rglob("audit.jsonl"):
            log = [json.loads(line) for line in path.read_text().split("\n")[:-1]]
            for record in log:
                if record.get("phase") == "asked" and record["id"] not in self._answered:
                    self._answered.add(record["id"])
                    self._answer(record["id"], self._models[log[0]["task"]])

    def _answer(self, request, model):
        swapped = SCENARIOS[model.number].swapped
        if swapped:
            model.stage.change(model.number)
        answered = self._deskfleet("approve" if swapped else "deny", request)
        assert answered.returncode == 0, answered.stderr
