"""The first routines, learnt from the steps of the two watched runs."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby

import yaml

from deskfleet.actions import Action, Fill, Key, Locator, Type, Wait
from deskfleet.agent import TracedAction, Tracer
from deskfleet.draft._login import DraftedLogin
from deskfleet.draft._manifest import DraftManifest
from deskfleet.draft._replay import Replayer, texts_in
from deskfleet.draft._traffic import Traffic
from deskfleet.draft._write import DraftedWrite
from deskfleet.manifest import Task, placeholder
from deskfleet.routines import Learnt, NotLearnt, Trace, learn

_SUBMITS = (Type(text="\n"), Key(keys="Return"))


class WatchedSteps(Tracer):
    """A run's trace, which is kept in memory only, with each action's place in the traffic."""

    def __init__(self, traffic: Traffic, *, by_hand: bool) -> None:
        super().__init__()
        self.follows_person = by_hand
        self._traffic = traffic
        self._requests_before: dict[int, int] = {}
        """By the index of an action."""

    async def begin(self, action: Action) -> None:
        await super().begin(action)
        self._requests_before[len(self.actions)] = len(self._traffic.exchanges)

    def until(self, write: DraftedWrite) -> list[TracedAction]:
        """The actions up to the save, marked as a run that had declared the write would."""
        actions, last = self.as_traced(), -1
        for attempt in write.attempts[: write.attempts.index(write.exchange) + 1]:
            sent_at = self._traffic.exchanges.index(attempt)
            before = [n for n in range(len(actions)) if self._requests_before[n] <= sent_at]
            last = next((n for n in before[::-1] if not isinstance(actions[n].action, Wait)), -1)
            if last >= 0:
                objected = attempt is not write.exchange
                sent = replace(actions[last], wrote=True, writes_sent=1, changed_nothing=False)
                actions[last] = replace(sent, was_objected_to=objected)
        return actions[: last + 1]

    def as_traced(self) -> list[TracedAction]:
        """Nothing tells a person's run what an input changed, but the page before and after."""
        if not self.follows_person:
            return list(self.actions)
        return [
            replace(each, changed_nothing=bool(each.after.digest) and each.before == each.after)
            for each in self.actions
        ]


def with_routines(
    draft: DraftManifest, sign_in: WatchedSteps, row: WatchedSteps, replayer: Replayer
) -> DraftManifest:
    """The draft with each routine that can be learnt, or else with the reason."""
    assert draft.write
    options, learnt = draft.options, dict[str, Learnt]()
    named = replace(draft, routines={"task": "", "login": ""})
    cure = f"Add `routine: {options.routine_files['task'].name}`, and run `deskfleet learn`."
    if not draft.receipt:
        doubt = f"There is no routine, since one needs a receipt. When there is one: {cure}"
        return draft.doubting("routine", doubt)
    task = named.load(draft.cells.sample.lines).tasks[0]
    try:
        learnt["task"] = _learn(task, row, row.until(draft.write), replayer)
        asks = learnt["task"].asks
        doubt = "The routine was learnt from one row, and has not been played."
        doubt += f" It leaves {asks} of its steps to the model." * bool(asks)
        if unused := ", ".join(f"`{each}`" for each in _untried(learnt["task"])):
            doubt += f" No step uses {unused}, so a row with another value there goes to the model."
        draft = draft.doubting("routine", f"{doubt} `deskfleet learn` makes it from several rows.")
    except NotLearnt as error:
        draft = draft.doubting("routine", f"There is no routine, since {error}. {cure}")
    if task.login and draft.login and "password" in draft.login.places:
        actions = list(_without_secrets(sign_in.as_traced(), draft.login))
        with suppress(NotLearnt):  # the model then signs in, once a batch
            learnt["login"] = _learn(task.login.accounts[0].task, sign_in, actions, replayer)
    needed = 1 + bool(draft.login and "password" in draft.login.places)
    return replace(
        draft,
        routines={name: each.text for name, each in learnt.items()},
        needs_model=len(learnt) < needed or any(e.asks or _untried(e) for e in learnt.values()),
    )


def _learn(
    task: Task, tracer: Tracer, actions: Sequence[TracedAction], replayer: Replayer
) -> Learnt:
    if not (tracer.is_whole and actions):
        raise NotLearnt("not every step was seen")
    # The manifest's own `require` is the better choice of fields, so the routine gets none.
    seen = {"actions": tuple(actions), "requests": {write.name: () for write in task.writes}}
    learnt = learn(task, [Trace.of(task, Tracer()).model_copy(update=seen)], from_one=True)
    if any(map(replayer.reveals, texts_in(yaml.safe_load(learnt.text)))):
        raise NotLearnt("it would hold a value of the row or of the session")
    return learnt


def _untried(learnt: Learnt) -> list[str]:
    return list(yaml.safe_load(learnt.text).get("untried", ()))


def _without_secrets(
    actions: Sequence[TracedAction], login: DraftedLogin
) -> Iterator[TracedAction]:
    """The actions, with one fill of its placeholder for the keys of each secret a person typed."""
    for _, group in groupby(actions, lambda each: each.element and each.element.ref):
        first, *_ = on_field = list(group)
        if not (first.element and (secret := _typed_secret(on_field, login))):
            yield from on_field
            continue
        element = replace(first.element, value=None)
        fill = Fill(element=Locator(ref=element.ref), value=placeholder(secret))
        yield replace(first, action=fill, element=element, value=None, after=first.before)
        for each in on_field:
            if each.action in _SUBMITS:
                yield replace(each, element=element, value=None)


def _typed_secret(actions: Sequence[TracedAction], login: DraftedLogin) -> str | None:
    """The secret that these actions put into one field. A password field shows no value."""
    element, typing = actions[0].element, [a for a in actions if isinstance(a.action, Type)]
    if not (login.typed and element and element.is_field and typing):
        return None
    if element.value is None:
        return "password"
    values = [each.value for each in actions]
    return next((n for n, text in login.typed.items() if text in values and n != "password"), None)
