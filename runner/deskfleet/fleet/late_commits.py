"""Looking again, before a batch ends, for records that arrived after their runs had ended."""

import asyncio

from deskfleet.agent import target_checks
from deskfleet.errors import InputError
from deskfleet.outbound import Outbound
from deskfleet.outcomes import Surroundings, look_up
from deskfleet.secrets import Vault
from deskfleet.settings import Settings
from deskfleet.store import Run, Store
from deskfleet.writes import look_again, needs_session

_CAUSES = ("write_unknown", "maybe_done", "check_unavailable", "check_failed")
_AT_ONCE = 8
_POLL_SECONDS = 2


async def worth_another_run(store: Store, settings: Settings, batch: str) -> list[Run]:
    """The batch's latest runs whose result may be out of date.

    The receipt of an unknown write is polled until `timeouts.late_commit` after its run's end.
    """
    room = asyncio.Semaphore(_AT_ONCE)

    async def is_outdated(run: Run) -> bool:
        async with room:
            look = _writes_have_settled if run.unsettled else _checks_now_pass
            return await look(run, store, settings)

    runs = await asyncio.to_thread(store.history.ended_with, _CAUSES, batch)
    outdated = await asyncio.gather(*map(is_outdated, runs))
    return [run for run, is_so in zip(runs, outdated, strict=True) if is_so]


async def _writes_have_settled(run: Run, store: Store, settings: Settings) -> bool:
    by, until = f"batch {run.batch}", (run.ended or 0) + settings.timeouts.late_commit
    for write in run.unsettled or ():
        entry = await asyncio.to_thread(store.writes.find, write)
        if entry.state == "unknown" and needs_session(entry):
            return run.cause == "write_unknown"  # only a new run can read it
        while entry.state == "unknown":
            left = until - await asyncio.to_thread(store.now)
            entry = (await look_again(entry, store, settings, by, wait=False)).entry
            if entry.state == "unknown":
                if left <= 0 or run.cause == "maybe_done" or entry.lookup is None:
                    return False
                await asyncio.sleep(min(_POLL_SECONDS, left))
    return True


async def _checks_now_pass(run: Run, store: Store, settings: Settings) -> bool:
    try:
        task = await asyncio.to_thread(store.batches.task_of, run)
    except InputError:  # it has expired
        return False
    if task.writes and run.cause == "check_unavailable":
        return True
    checks = target_checks(task)
    # A new run would do a repeatable task again, and `setup` may undo what was done.
    if task.repeatable or task.setup or not checks or len(checks) < len(task.verify):
        return False
    around = Surroundings(task, settings.timeouts.check, Vault(task), Outbound.of(settings))
    for check in checks.values():
        if (await look_up(check, around, wait=False)).answer != "present":
            return False
    return True
