"""Each batch's routines, and the traces of the runs that they are learnt from."""

from collections.abc import Callable, Collection
from typing import Literal, TypeVar

from pydantic import BaseModel
from sqlalchemy import ColumnElement, delete, insert, select, update

from deskfleet.store._database import Database, retrying
from deskfleet.store._run_sql import RUNNING
from deskfleet.store._sql import NOW, advisory_lock
from deskfleet.store._tables import routines, runs, traces

T = TypeVar("T")

_MAX_EARLIER = 20


class RoutineState(BaseModel):
    """One routine in one batch. It holds no row's value, and so does not expire."""

    version: Literal[1] = 1
    file: str
    original: str | None = None
    """The file's text when the batch began."""
    is_to_be_saved: bool = False
    """Whether the batch was started with `--learn`."""
    text: str | None = None
    """The routine in use."""
    taught_by: list[str] = []
    """The runs whose traces it was learnt from."""
    is_learning: bool = False
    """Whether it is being learnt afresh, and so is not played."""
    traced: list[str] = []
    """The runs that have taught since it was last begun afresh."""
    teachers: list[str] = []
    """The teaching runs that are under way."""
    failures: int = 0
    """The teaching runs that gave no trace."""
    drifts: list[str | None] = []
    """For each of its latest replays, how that drifted, if it did."""
    times_relearnt: int = 0
    problem: str | None = None
    """Why the last learning was given up."""


@retrying
class Routines:
    """The tables of routines and traces."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, batch: str, name: str, state: RoutineState) -> None:
        row = {"batch": batch, "name": name, "state": state.model_dump_json(), "changed": NOW}
        with self._database.write(repeatable=True) as connection:
            connection.execute(delete(routines).where(*_its(batch, name)))
            connection.execute(insert(routines).values(row))

    def get(self, batch: str, name: str) -> RoutineState | None:
        return next(iter(self._select(*_its(batch, name)).values()), None)

    def of_batch(self, batch: str) -> dict[str, RoutineState]:
        """By name."""
        return {name: each for (_, name), each in self._select(routines.c.batch == batch).items()}

    def latest(self, name: str) -> list[RoutineState]:
        """The routine as the latest batches left it, the latest first."""
        return list(self._select(routines.c.name == name, limit=_MAX_EARLIER).values())

    def change(self, batch: str, name: str, rule: Callable[[RoutineState], T]) -> T:
        """Applies a rule to the state in one transaction. Teachers that have ended are left out."""
        with self._database.write() as connection:
            advisory_lock(connection, f"routine:{batch}")
            stored = connection.execute(select(routines.c.state).where(*_its(batch, name)))
            state = RoutineState.model_validate_json(text := stored.scalar_one())
            running = select(runs.c.id).where(runs.c.id.in_(state.teachers), RUNNING)
            state.teachers = sorted(connection.scalars(running))
            result = rule(state)
            if (changed := state.model_dump_json()) != text:
                row = update(routines).where(*_its(batch, name))
                connection.execute(row.values(state=changed, changed=NOW))
        return result

    def add_trace(self, run: str, content: str) -> None:
        with self._database.write() as connection:
            connection.execute(insert(traces).values(run=run, content=content))

    def traces(self, of_runs: Collection[str]) -> dict[str, str]:
        """By run. Those that have expired are missing."""
        with self._database.read() as connection:
            found = connection.execute(select(traces).where(traces.c.run.in_(of_runs)))
            return {row.run: row.content for row in found}

    def _select(
        self, *conditions: ColumnElement[bool], limit: int | None = None
    ) -> dict[tuple[str, str], RoutineState]:
        query = select(routines).where(*conditions).order_by(routines.c.changed.desc()).limit(limit)
        with self._database.read() as connection:
            return {
                (row.batch, row.name): RoutineState.model_validate_json(row.state)
                for row in connection.execute(query)
            }


def _its(batch: str, name: str) -> tuple[ColumnElement[bool], ...]:
    return routines.c.batch == batch, routines.c.name == name
