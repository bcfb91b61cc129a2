"""Which runs of a batch teach and which replay, when it learns afresh, and what expires."""

import asyncio
from dataclasses import dataclass, field
from types import SimpleNamespace

import pytest

from deskfleet.agent import AttemptResult, RunProgress
from deskfleet.manifest import Manifest
from deskfleet.routines import (
    BatchRoutines,
    difference,
    open_routines,
    routines_to_learn,
    save_routine,
)
from deskfleet.store import Store
from tests.support.traces import Run, tasks_of

VERIFIED, REJECTED = AttemptResult("verified"), AttemptResult("failed", "rejected")
FAILED = AttemptResult("failed", "write_not_made")


@dataclass
class Attempt:
    """What `BatchRoutines` uses of an attempt's context."""

    task: object
    run: str
    progress: RunProgress = field(default_factory=RunProgress)
    batch: object = field(default_factory=lambda: SimpleNamespace(dry_run=False))
    replay: object = None
    tracer: object = None
    sign_in: object = None

    async def pending_stop(self):
        return None

    async def set_activity(self, activity):
        self.progress.doing = activity


class Batch:
    """A stored batch, whose runs a test begins and ends. Its model presses `button`."""

    def __init__(self, store, folder, currencies=("EUR",) * 60):
        rows = [{"ref": f"R-{n}x", "currency": each} for n, each in enumerate(currencies)]
        self.store, self.id, self.told, self.button = store, store.batches.new_id(), [], "Next"
        manifest = Manifest(folder / "m.yaml", tasks_of(folder, rows))
        open_routines(store, self.id, routines_to_learn(manifest))
        store.batches.create(self.id, manifest, "container")
        self._tasks = enumerate(manifest.tasks)

    @property
    def state(self):
        (state,) = self.store.routines.of_batch(self.id).values()
        return state

    @property
    def _routines(self):
        """A new one each time, as on another worker."""
        return BatchRoutines(self.store, self.id, self.told.append)

    async def begin(self):
        position, task = next(self._tasks)
        run = self.store.queue.claim(self.id, position)
        return await self._routines.prepare(Attempt(task, run.id))

    async def end(self, attempt, result=VERIFIED, drifts=None):
        if attempt.tracer:
            run = Run(attempt.task)
            run.fill("Ref", run.row["ref"]).fill("In", run.row["currency"]).click(
                self.button
            ).save()
            attempt.tracer = SimpleNamespace(
                actions=run.actions, requests={}, is_whole=True, did_every_write=True
            )
        elif attempt.replay:
            attempt.replay.has_drifted, attempt.replay.stop_reason = bool(drifts), drifts
            attempt.progress.driver = "routine+model" if drifts else "routine"
        await self._routines.record(attempt, result)
        self.store.runs.finish(attempt.run, **result.columns())
        return "t" if attempt.tracer else "r" if attempt.replay else "m"

    async def run(self, count, **how):
        """A letter for each run: it taught, was replayed, or was only the model's."""
        return "".join([await self.end(await self.begin(), **how) for _ in range(count)])


@pytest.fixture
def store(settings):
    with Store(settings) as store:
        yield store


async def test_two_rows_teach_while_the_others_wait(store, tmp_path):
    batch = Batch(store, tmp_path)
    one, two = await batch.begin(), await batch.begin()
    third = asyncio.create_task(batch.begin())
    assert not (await asyncio.wait([third], timeout=0.5))[0]
    await batch.end(one, REJECTED)
    await batch.end(two)
    assert await batch.end(await third) + await batch.run(2) == "trr"


async def test_no_third_row_teaches_while_the_second_still_may_be_enough(store, tmp_path):
    batch = Batch(store, tmp_path)
    one, two = await batch.begin(), await batch.begin()
    await batch.end(one)
    third = asyncio.create_task(batch.begin())
    assert not (await asyncio.wait([third], timeout=0.5))[0]
    await batch.end(two)
    assert await batch.end(await third) == "r"


async def test_a_new_value_in_a_constant_column_teaches_once(store, tmp_path):
    batch = Batch(store, tmp_path, ["EUR", "EUR", "EUR", "USD", "CHF"])
    assert await batch.run(5) == "ttrtr"
    assert "no teaching row had its `currency`" in batch.told[1]


async def test_a_routine_that_a_verified_row_contradicts_is_played_no_more(store, tmp_path):
    batch = Batch(store, tmp_path, ["EUR", "EUR", "USD", "EUR", "EUR"])
    await batch.run(2)
    batch.button = "Export"
    assert await batch.run(3) == "ttr"
    assert "ask:" in batch.state.text and "Next" not in batch.state.text


async def test_repeated_drift_is_relearnt_three_times_and_bad_rows_are_no_drift(store, tmp_path):
    batch = Batch(store, tmp_path)
    await batch.run(2)
    assert await batch.run(5, drifts="step 3", result=REJECTED) == "rrrrr"
    batch.button = "Continue"
    assert await batch.run(22, drifts="step 3") == "rrrtt" * 3 + "r" * 7
    assert "name: Continue" in difference(batch.state) and "Next" not in batch.state.text
    assert sum("is not learnt again" in line for line in batch.told) == 1


async def test_drifts_of_different_kinds_are_not_relearnt(store, tmp_path):
    batch = Batch(store, tmp_path)
    await batch.run(2)
    assert [await batch.run(2, drifts=f"step {n}") for n in range(4)] == ["rr"] * 4


async def test_learning_is_given_up_after_ten_failures(store, tmp_path):
    batch = Batch(store, tmp_path)
    assert await batch.run(12, result=FAILED) == "t" * 10 + "mm"
    assert "10 teaching rows were not verified" in batch.told[0]


async def test_a_later_batch_knows_the_teaching_rows_until_they_expire(store, tmp_path):
    first = Batch(store, tmp_path)
    await first.run(2)
    save_routine(first.state, first.id)
    store.batches.close(first.id, None)
    assert await Batch(store, tmp_path).run(1) == "r"

    store.runs.erase_texts(store.runs.latest(first.id))
    assert store.routines.traces(first.state.taught_by) == {}
    assert await Batch(store, tmp_path).run(3) == "ttr"
