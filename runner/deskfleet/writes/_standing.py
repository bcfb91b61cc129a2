"""Where a task's writes stand, before a run and after it."""

import asyncio
import time
from dataclasses import dataclass, field, replace

from deskfleet.manifest import Task, Write
from deskfleet.outcomes import Surroundings, look_up
from deskfleet.store import Entry, Store
from deskfleet.writes._identity import digest_of, terms_of
from deskfleet.writes._receipts import reconcile
from deskfleet.writes._words import doubt


@dataclass(frozen=True)
class Standing:
    unknown: tuple[str, ...] = ()
    """A sentence for each write that may have happened."""
    done: bool = False
    """The task has writes, some are confirmed, and only optional ones are not."""
    unmade: tuple[str, ...] = field(default=(), compare=False)
    """A clause for each write that the task needs, and that is not confirmed."""


async def standing_of(task: Task, store: Store, around: Surroundings) -> Standing:
    """Before a run: settles what receipts can settle. So a dry run does not call it."""
    for write in task.writes:
        await reconcile(write, store, around, f"task {task.id}, before its run", wait=True)
    return await read_standing(task, store, around)


def unknown_writes(task: Task, store: Store, ending_run: str | None = None) -> tuple[str, ...]:
    """Looks nothing up, so that it can be said at once of a run that is killed or has crashed."""
    entries = (store.writes.get(digest_of(write)) for write in task.writes)
    return tuple(
        doubt(replace(entry, run_ended=time.time()) if entry.run == ending_run else entry)
        for entry in entries
        if entry and entry.state == "unknown"
    )


async def read_standing(task: Task, store: Store, around: Surroundings) -> Standing:
    unknown, unmade, made = [], [], False
    for write in task.writes:
        entry = await asyncio.to_thread(store.writes.get, digest_of(write))
        state = entry and entry.state
        unknown += [doubt(entry)] if entry and state == "unknown" else []
        if await _is_done(write, entry, around):
            made = True
        elif state == "confirmed":
            unmade.append(f"the write {write.name} was confirmed earlier, with other values")
        elif not write.optional:
            fate = "was not confirmed in this run" if state == "unknown" else "was not made"
            unmade.append(f"the write {write.name} {fate}")
    return Standing(tuple(unknown), made and not (unmade or unknown), tuple(unmade))


async def _is_done(write: Write, entry: Entry | None, around: Surroundings) -> bool:
    """An invoice that was confirmed with one amount is no proof for a row with another."""
    if entry is None or entry.state != "confirmed":
        return False
    if entry.terms == terms_of(write):
        return True
    if write.receipt is None:
        return False
    return (await look_up(write.receipt, around, wait=False)).answer == "present"
