"""Chooses the rows that `deskfleet learn` runs: the first two, and those that settle a doubt."""

from collections import Counter
from collections.abc import Iterator

from deskfleet.manifest import Manifest, Task
from deskfleet.routines import NotCovered, Planner, RoutineFiles, may_teach
from deskfleet.store import RoutineState, Store
from deskfleet.writes import identity_of

_FIRST_ROWS = 2
_ROWS_FOR_A_DOUBT = 2


class TeachingRows:
    """Picks the tasks of each round, from what the rounds before it have learnt. It blocks."""

    def __init__(self, manifest: Manifest, files: RoutineFiles, store: Store) -> None:
        self.states: dict[str, RoutineState] = {}
        """By name, each routine as the last round that had it left it."""
        self._manifest = manifest
        self._files = files
        self._store = store
        self._planner = Planner(store)
        self._left = [task for task in manifest.tasks if not self._is_done(task)]
        self._doubts = Counter[tuple[str, str]]()

    @property
    def unlearnt(self) -> set[str]:
        return {
            name for name in self._files if not (name in self.states and self.states[name].text)
        }

    def next_round(self) -> list[Task]:
        """Nothing, once no other row would teach anything."""
        chosen: list[Task] = []
        for name, file in self._files.items():
            if not file.is_login:
                chosen += self._for_tasks(name)
        for name in self.unlearnt if not chosen else ():
            if self._files[name].is_login and self._is_open(name):  # each round signs in once
                chosen += [task for task in self._startable() if name in _login_routines(task)][:1]
        ids = {task.id for task in chosen}
        taken = [task for task in self._left if task.id in ids]
        self._left = [task for task in self._left if task.id not in ids]
        return taken

    def _for_tasks(self, name: str) -> list[Task]:
        state = self.states.get(name)
        own = [task for task in self._startable() if task.routine and task.routine.name == name]
        if not (state and state.text):
            return own[: 1 if state and state.traced else _FIRST_ROWS] * self._is_open(name)
        for task in own if may_teach(state) else ():
            try:
                self._planner.plan(state, task)
            except NotCovered as doubt:
                if self._doubts[name, str(doubt)] < _ROWS_FOR_A_DOUBT:
                    self._doubts[name, str(doubt)] += 1
                    return [task]
        return []

    def _is_open(self, name: str) -> bool:
        return name not in self.states or self.states[name].is_learning

    def _startable(self) -> Iterator[Task]:
        """A record's updates keep their order, so only the first task of a lock is picked."""
        locks: set[str | None] = set()
        for task in self._left:
            if (lock := self._manifest.provenance[task.id].lock(task)) not in locks:
                yield task
            locks.update([lock] if lock else [])

    def _is_done(self, task: Task) -> bool:
        """By the ledger. Such a row boots nothing, and so teaches nothing."""
        entries = (
            self._store.writes.get(identity, is_update=write.effective_kind == "update")
            for write in task.writes
            for identity in [identity_of(write, task)]
        )
        is_update = any(write.effective_kind == "update" for write in task.writes)
        return (
            bool(task.writes)
            and not is_update
            and all(e and e.state == "confirmed" for e in entries)
        )


def _login_routines(task: Task) -> set[str]:
    accounts = task.login.accounts if task.login else ()
    return {account.task.routine.name for account in accounts if account.task.routine}
