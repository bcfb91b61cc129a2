"""The rounds of `deskfleet learn`: the first two rows, and then each that settles a doubt."""

from collections import Counter
from collections.abc import Iterator

from deskfleet.manifest import Manifest, Task, with_sign_ins
from deskfleet.routines import NotCovered, Planner, RoutineFiles, may_teach
from deskfleet.store import RoutineState, Store
from deskfleet.writes import identity_of

_FIRST_ROWS = 2
_ROWS_FOR_A_DOUBT = 2


class TeachingRounds:
    """Picks the tasks of each round, from what the rounds before it have learnt. It blocks.

    Every routine is learnt afresh, but for a login's that can be played.
    """

    def __init__(self, manifest: Manifest, files: RoutineFiles, store: Store) -> None:
        self.states: dict[str, RoutineState] = {}
        """By name, each routine that is being learnt, as the last round that had it left it."""
        self._manifest = manifest
        self._files = files
        self._store = store
        self._planner = Planner(store)
        self._left = [task for task in manifest.tasks if not self._is_done(task)]
        self._doubts = Counter[tuple[str, str]]()

    @property
    def is_complete(self) -> bool:
        """Whether every task's routine has been learnt."""
        return all(self._text(name) for name, file in self._files.items() if not file.is_login)

    def next_tasks(self) -> list[Task]:
        """Nothing, once no other row would teach anything."""
        own = [name for name, file in self._files.items() if not file.is_login]
        logins = [name for name, file in self._files.items() if file.is_login and not file.routine]
        chosen = [task for name in own for task in self._for_routine(name)]
        # Each round signs in once.
        chosen = chosen or [t for n in logins if self._is_open(n) for t in self._using(n)[:1]]
        ids = {task.id for task in chosen}
        taken = [task for task in self._left if task.id in ids]
        self._left = [task for task in self._left if task.id not in ids]
        return taken

    def files_for(self, tasks: list[Task]) -> RoutineFiles:
        """The routines for a round's batch: as learnt so far, and not as their files have them."""
        files = {name: self._files[name] for name in _routine_names(tasks)}
        return {
            name: file if file.is_login and file.routine else file.with_text(self._text(name))
            for name, file in files.items()
        }

    def add(self, batch: str) -> None:
        """Takes up what a round's batch has learnt."""
        for name, state in self._store.routines.of_batch(batch).items():
            file = self._files[name]
            if not (file.is_login and file.routine):
                self.states[name] = state.model_copy(update={"original": file.text})

    def _text(self, name: str) -> str | None:
        return self.states[name].text if name in self.states else None

    def _is_open(self, name: str) -> bool:
        return name not in self.states or self.states[name].is_learning

    def _for_routine(self, name: str) -> list[Task]:
        state = self.states.get(name)
        if state is None or self._is_open(name):
            return self._using(name)[: 1 if state and state.traced else _FIRST_ROWS]
        for task in self._using(name) if may_teach(state) else ():
            try:
                self._planner.plan(state, task)
            except NotCovered as doubt:
                if self._doubts[name, str(doubt)] < _ROWS_FOR_A_DOUBT:
                    self._doubts[name, str(doubt)] += 1
                    return [task]
        return []

    def _using(self, name: str) -> list[Task]:
        return [task for task in self._startable() if name in _routine_names([task])]

    def _startable(self) -> Iterator[Task]:
        """A record's updates keep their order, so only the first task of a lock is picked."""
        locks: set[str | None] = set()
        for task in self._left:
            if (lock := self._manifest.provenance[task.id].lock(task)) not in locks:
                yield task
            locks.update([lock] if lock else [])

    def _is_done(self, task: Task) -> bool:
        """Whether the ledger has all its writes, so that it would boot and teach nothing."""
        for write in task.writes:
            declared, is_update = identity_of(write, task), write.effective_kind == "update"
            entry = self._store.writes.get(declared, is_update=is_update)
            if not entry or entry.state != "confirmed" or entry.has_other_terms(declared):
                return False
        return bool(task.writes)


def _routine_names(tasks: list[Task]) -> set[str]:
    return {task.routine.name for task in with_sign_ins(tasks) if task.routine}
