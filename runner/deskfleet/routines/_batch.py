"""A batch's routines while it runs: which runs replay, which teach, and when to learn afresh.

The state is in the database, so `run` and a fleet's workers apply the same rules to it.
"""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from deskfleet.agent import AttemptContext, AttemptResult, Tracer
from deskfleet.manifest import RoutineRow, Task
from deskfleet.routines._files import RoutineFiles
from deskfleet.routines._plan import Plan, plan_replay
from deskfleet.routines._replay import RoutineReplay
from deskfleet.routines._routine import read_routine
from deskfleet.routines._trace import Trace
from deskfleet.routines._values import NotCovered, Untried
from deskfleet.routines.learning import Learnt, NotLearnt, learn
from deskfleet.store import RoutineState, Store

T = TypeVar("T")

_FIRST_TRACES = 2
"""So many runs teach at once. After them it is one at a time, since each may be the last."""
_TRACES_FOR_JUDGEMENT = 4
"""A step is left to the model only once this many runs have not explained it."""
_MAX_TRACES = 12
_MAX_FAILURES = 10
_DRIFTS, _REPLAYS = 3, 10
"""So many like drifts, among so many replays, have a routine learnt afresh. Unlike ones would not
be mended by that.
"""
_FAILED_REPLAY = ("check_failed", "login_failed", "script_stuck")
_MAX_RELEARNS = 3
_POLL_SECONDS = 0.25

_log = logging.getLogger(__name__)


def open_routines(store: Store, batch: str, files: RoutineFiles) -> None:
    """Stores a new batch's routines. Each goes on from the last batch that had the same one."""
    for name, file in files.items():
        state = RoutineState(
            file=str(file.use.file), original=file.text, is_to_be_saved=file.is_to_be_saved
        )
        earlier = store.routines.latest(name)
        if file.routine and not file.is_to_be_learnt:
            content, state.text = file.routine.content, file.text
            same = (e for e in earlier if e.text and _content(e) == content)
            state.taught_by = list(store.routines.traces(next((e.taught_by for e in same), [])))
            state.traced = [*state.taught_by]
        elif file.is_to_be_learnt:
            unfinished = [e.traced for e in earlier[:1] if e.is_learning]
            state.traced = list(store.routines.traces(unfinished[0])) if unfinished else []
            state.is_learning = True
        store.routines.add(batch, name, state)


class Planner:
    """Plans replays, and remembers the teaching rows that it has read for that. It blocks."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._rows: dict[tuple[str, ...], list[RoutineRow]] = {(): []}

    def plan(self, state: RoutineState, task: Task) -> Plan:
        """Raises NotCovered."""
        if state.text is None:
            raise NotCovered("there is no routine yet")
        routine = read_routine(Path(state.file), state.text)
        runs = tuple(state.taught_by) if routine.header.untried else ()
        if runs not in self._rows:
            self._rows[runs] = [trace.row for trace in _traces(self._store, runs).values()]
        return plan_replay(routine, task, self._rows[runs])


def may_teach(state: RoutineState) -> bool:
    """Whether a row that is not replayed is learnt from. A person's own routine is not extended."""
    has_room = 0 < len(state.traced) < _MAX_TRACES and state.failures < _MAX_FAILURES
    return state.is_learning or has_room


class BatchRoutines:
    """The routines of one batch, in one process."""

    def __init__(self, store: Store, batch: str, notify: Callable[[str], None]) -> None:
        self._store = store
        self._batch = batch
        self._notify = notify
        self._planner = Planner(store)
        self._told: set[str] = set()

    async def prepare(self, attempt: AttemptContext) -> AttemptContext:
        """Gives an attempt its replay or its tracer. It waits while others teach its routine."""
        waited = False
        while attempt.task.routine and not await attempt.pending_stop():
            if prepared := await asyncio.to_thread(self._prepared, attempt):
                return prepared
            if not waited:
                await attempt.set_activity("waiting for a routine")
            waited = True
            await asyncio.sleep(_POLL_SECONDS)
        return attempt

    async def record(self, attempt: AttemptContext, result: AttemptResult) -> None:
        """Learns from a teaching run, or counts a replay. Call it before the run is ended."""
        if attempt.task.routine and not attempt.batch.dry_run:
            if attempt.tracer:
                await asyncio.to_thread(self._record_teaching, attempt, attempt.tracer, result)
            elif isinstance(attempt.replay, RoutineReplay):
                await asyncio.to_thread(self._record_replay, attempt, attempt.replay, result)

    def _prepared(self, attempt: AttemptContext) -> AttemptContext | None:
        """None if the run is to wait."""
        task, is_dry_run = attempt.task, attempt.batch.dry_run
        assert task.routine
        if (state := self._store.routines.get(self._batch, task.routine.name)) is None:
            return attempt
        if not state.is_learning or is_dry_run:
            try:
                plan = self._planner.plan(state, task)
                return replace(attempt, replay=RoutineReplay(plan, task, state.text))
            except NotCovered as why:
                if state.text:
                    self._tell_once(f"{_label(state)}: a row goes to the model, since {why}.")
                if isinstance(why, Untried) and not (state.traced or state.problem or is_dry_run):
                    self._change(task, partial(_learn_without_traces, state.text))
                    return None
        if is_dry_run or not may_teach(state):
            return attempt

        seats = {"teachers": state.teachers, "drifts": state.drifts}

        def take_seat(now: RoutineState) -> bool:
            is_free = len(now.teachers) < max(1, _FIRST_TRACES - len(now.traced))
            if is_seated := is_free and now.model_copy(update=seats) == state:
                now.teachers.append(attempt.run)
            return is_seated

        return replace(attempt, tracer=Tracer()) if self._change(task, take_seat) else None

    def _record_teaching(
        self, attempt: AttemptContext, tracer: Tracer, result: AttemptResult
    ) -> None:
        task, run = attempt.task, attempt.run
        if result.status != "verified" or not (tracer.is_whole and tracer.did_every_write):
            if tracer.actions and result.cause_kind not in ("data", "system"):
                self._tell(self._change(task, _count_failure))
            return
        self._store.routines.add_trace(run, Trace.of(task, tracer).model_dump_json())
        runs = self._change(task, partial(_add_trace, run))
        traces = _traces(self._store, runs)
        try:
            learnt = learn(task, list(traces.values()))
            rule = partial(_adopt, learnt, [[*traces][n] for n in learnt.traces], runs)
        except NotLearnt as error:
            rule = partial(_refuse, str(error), runs)
        except Exception as error:  # a fault in learning must not cost the batch its rows
            _log.error("Learning a routine hit a fault in deskfleet (%s)", type(error).__name__)
            rule = partial(_refuse, f"of a fault in deskfleet ({type(error).__name__})", runs)
        self._tell(self._change(task, rule))

    def _record_replay(
        self, attempt: AttemptContext, replay: RoutineReplay, result: AttemptResult
    ) -> None:
        """Only a row that could be done shows drift: a bad row stops any routine."""
        task = attempt.task
        assert task.routine
        if replay.has_drifted:
            self._tell_once(f"Routine {task.routine.file.name}: for a row, {replay.stop_reason}.")
        if result.status == "verified" and attempt.progress.driver:
            drift, limit = replay.stop_reason if replay.has_drifted else None, _DRIFTS
        elif result.cause in _FAILED_REPLAY and attempt.progress.driver == "routine":
            # A batch has few sign-ins, and a second failure would give the account up.
            drift, limit = replay.stop_reason or result.cause, 1 if attempt.sign_in else _DRIFTS
        else:
            return
        self._tell(self._change(task, partial(_count, replay.text, drift, limit)))

    def _change(self, task: Task, rule: Callable[[RoutineState], T]) -> T:
        assert task.routine
        return self._store.routines.change(self._batch, task.routine.name, rule)

    def _tell_once(self, line: str) -> None:
        if line not in self._told:
            self._told.add(line)
            self._notify(line)

    def _tell(self, line: str | None) -> None:
        if line:
            self._notify(line)


def _learn_without_traces(text: str | None, state: RoutineState) -> None:
    """A routine whose teaching rows are not known cannot be extended, so it is learnt afresh."""
    state.is_learning |= state.text == text and not (state.traced or state.problem)


def _add_trace(run: str, state: RoutineState) -> list[str]:
    state.traced.append(run)
    return state.traced


def _count_failure(state: RoutineState) -> str | None:
    state.failures += 1
    if state.failures < _MAX_FAILURES or not state.is_learning:
        return None
    return _give_up(state, f"{state.failures} teaching rows were not verified")


def _adopt(
    learnt: Learnt, taught_by: list[str], runs: list[str], state: RoutineState
) -> str | None:
    """Takes up what was learnt from these runs, unless another has been added since."""
    if runs != state.traced:
        return None
    if learnt.asks > (0 if state.is_learning else _asks(state)) and not _can_judge(state):
        return _keep_learning(state)
    is_news = state.is_learning or learnt.text != state.text
    state.text, state.taught_by, state.problem = learnt.text, taught_by, None
    if not is_news:
        return None
    state.is_learning, state.drifts = False, []
    asks = f", {learnt.asks} of them left to the model" if learnt.asks else ""
    summary = f"{_label(state)}: learnt from {len(taught_by)} runs, {learnt.steps} steps{asks}."
    return " ".join([summary, *learnt.cautions])


def _refuse(why: str, runs: list[str], state: RoutineState) -> str | None:
    """Notes that these runs gave no routine, unless another has been added since."""
    if runs != state.traced:
        return None
    return _give_up(state, why) if _can_judge(state) else _keep_learning(state)


def _can_judge(state: RoutineState) -> bool:
    return len(state.traced) >= _TRACES_FOR_JUDGEMENT


def _keep_learning(state: RoutineState) -> str | None:
    """A routine that a verified run has contradicted is played no more."""
    if state.is_learning:
        return None
    state.is_learning, state.text, state.taught_by = True, None, []
    return f"{_label(state)}: the model did a row in another way, so it teaches further rows."


def _count(text: str | None, drift: str | None, limit: int, state: RoutineState) -> str | None:
    if state.is_learning or state.text != text:
        return None
    state.drifts = [*state.drifts, drift][-_REPLAYS:]
    if not drift or state.drifts.count(drift) < limit or state.times_relearnt > _MAX_RELEARNS:
        return None
    state.times_relearnt += 1
    if state.times_relearnt > _MAX_RELEARNS:
        return f"{_label(state)}: it still drifts, and is not learnt again in this batch."
    state.is_learning, state.traced, state.failures = True, [], 0
    return f"{_label(state)}: it has drifted repeatedly, so the model teaches it afresh."


def _give_up(state: RoutineState, why: str) -> str:
    """A routine that only drifts stays in use, and one that has been contradicted does not."""
    text = state.text if state.is_learning else None
    state.text, state.is_learning, state.traced, state.problem = text, False, [], why
    rest = "The old one stays in use" if state.text else "The model does the remaining rows"
    return f"{_label(state)}: it could not be learnt, since {why}. {rest}."


def _asks(state: RoutineState) -> int:
    steps = read_routine(Path(state.file), state.text).steps if state.text else []
    return sum(step.template is None for step in steps)


def _content(state: RoutineState) -> object:
    return read_routine(Path(state.file), state.text).content


def _traces(store: Store, runs: Sequence[str]) -> dict[str, Trace]:
    found = store.routines.traces(runs)
    return {run: Trace.model_validate_json(found[run]) for run in runs if run in found}


def _label(state: RoutineState) -> str:
    return f"Routine {Path(state.file).name}"
