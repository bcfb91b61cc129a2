"""Updates, finishes, kills and expires runs.

An ended run changes only by losing its texts, or by gaining an unknown write's values.
"""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Select, bindparam, delete, func, select, update

from deskfleet.store._database import Database, retrying
from deskfleet.store._rows import Batch, KillOrder, Run
from deskfleet.store._run_sql import (
    ENDED,
    KILLED,
    OWN_TASK,
    QUEUED,
    RUNNING,
    UNFINISHED,
    end_killed,
    queue_successor,
    select_runs,
    to_run,
)
from deskfleet.store._sql import NOW, advisory_lock, find_by_prefix
from deskfleet.store._tables import audit_logs, batches, job_batches, runs, tasks, traces
from deskfleet.store._workers import WorkerRow
from deskfleet.util.captured import Values

_DAY = 86_400
_STORE_HEAD = (
    update(runs)
    .where(runs.c.id == bindparam("run"), UNFINISHED)
    .values(audit_head=bindparam("head"))
)


@retrying
class Runs:
    """The table of runs."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def update(self, run: str, **progress: Any) -> Run:
        """Stores columns of a run that has not ended. Returns its row in either case."""
        with self._database.write(repeatable=True) as connection:
            changed = update_unfinished(connection, run, progress)
        return changed or self.find(run)

    def store_audit_head(self, run: str, head: str) -> None:
        """Every input waits for this, so it is one statement, built once."""
        with self._database.write(repeatable=True) as connection:
            connection.execute(_STORE_HEAD, {"run": run, "head": head})

    def finish(self, run: str, **result: Any) -> Run:
        return self.update(run, **result | ENDED)

    def finish_and_requeue(
        self, run: str, *, retry: bool = True, lost: bool = False, **result: Any
    ) -> Run:
        """Ends a run and queues its successor in one transaction, so that no kill slips between.

        A killed run gets no successor. Returns the ended run.
        """
        with self._database.write(repeatable=True) as connection:
            ended = update_unfinished(connection, run, result | ENDED)
            if ended and not ended.killed_by:
                queue_successor(
                    connection, ended, retries=ended.retries + retry, losses=ended.losses + lost
                )
        return ended or self.find(run)

    def begin_kill(
        self, order: KillOrder, *, run: str | None = None, batch: str | None = None
    ) -> tuple[list[Run], list[Batch]]:
        """Marks a run, a batch or everything as killed, in one short transaction.

        Returns the marked runs, and the batches, which start nothing more. `finish_kill` ends their
        queued runs. A single run that is only queued ends here.
        """
        mark = {"killed_by": order.by, "killed_why": order.why}
        marked = update(runs).values(**mark, doing="being killed").returning(runs)
        killed = update(batches).where(batches.c.ended.is_(None)).values(**mark, killed_at=NOW)
        not_resumed = update(job_batches).where(job_batches.c.running_since.is_not(None))
        if batch:
            marked = marked.where(runs.c.batch == batch)
            killed = killed.where(batches.c.id == batch)
            not_resumed = not_resumed.where(job_batches.c.batch == batch)
        with self._database.write() as connection:
            advisory_lock(connection, "kill")
            if run:
                marked = marked.where(runs.c.id == run, UNFINISHED)
                ended = marked.where(QUEUED).values(reason=str(order), **KILLED)
                return select_runs(connection, ended) + select_runs(connection, marked), []
            connection.execute(not_resumed.values(running_since=None))  # by the next `serve`
            running = select_runs(connection, marked.where(RUNNING))
            rows = connection.execute(killed.returning(batches)).mappings()
            return running, [Batch(**row) for row in rows]

    def finish_kill(self, killed: Sequence[Batch]) -> list[Run]:
        """Ends these batches' queued runs, and returns all that their kills kept from starting."""
        found = []
        for batch in killed:
            end_killed(self._database, batch)
            its = runs.c.batch == batch.id, runs.c.ended >= batch.killed_at
            never_started = select(runs).where(*its, runs.c.started.is_(None))
            found += self._select(never_started.order_by(runs.c.position))
        return found

    def find(self, prefix: str) -> Run:
        with self._database.read() as connection:
            return to_run(find_by_prefix(connection, runs, prefix, "run"))

    def running(self, batch: str | None) -> list[Run]:
        """The running runs of one batch, or of all."""
        query = select(runs).where(RUNNING)
        return self._select(query.where(runs.c.batch == batch) if batch else query)

    def unfinished(self, ids: Sequence[str]) -> list[Run]:
        """Those of these runs that have not ended."""
        return self._select(select(runs).where(runs.c.id.in_(ids), UNFINISHED))

    def on_worker(self, worker: WorkerRow) -> list[Run]:
        return self._select(select(runs).where(runs.c.lease == worker.lease, UNFINISHED))

    def latest(self, batch: str) -> list[Run]:
        """The current run of each task, in the manifest's order."""
        current = select(runs).join(tasks, tasks.c.current_run == runs.c.id)
        current = current.where(tasks.c.batch == batch, OWN_TASK)
        return self._select(current.order_by(runs.c.position))

    def logins(self, batch: str) -> list[Run]:
        """The runs that signed in for the batch, or tried to, the earliest first."""
        query = select(runs).where(runs.c.batch == batch, runs.c.position < 0)
        return self._select(query.order_by(runs.c.started))

    def list_all(self, *, finished_too: bool = False) -> list[Run]:
        """The unfinished runs of all batches, or every run."""
        query = select(runs).join(batches, batches.c.id == runs.c.batch)
        query = query.order_by(batches.c.created, runs.c.position)
        return self._select(query if finished_too else query.where(UNFINISHED))

    def add_values(self, writer: str, write: str, values: Values) -> None:
        """Gives a write's values to the runs of its writer's task that left it unknown.

        One whose row has expired gets none.
        """
        its_task = (runs.c.batch == tasks.c.batch) & (runs.c.position == tasks.c.position)
        identity = select(tasks.c.identity).join(runs, its_task).where(runs.c.id == writer)
        query = select(runs).join(tasks, its_task).with_for_update(of=runs)
        query = query.where(
            tasks.c.identity == identity.correlate(None).scalar_subquery(),
            tasks.c.spec.is_not(None),
            runs.c.status == "unknown",
        )
        with self._database.write(repeatable=True) as connection:
            for run in select_runs(connection, query):
                if write in (run.unsettled or {}):
                    found = {name: v for name, v in values.items() if v["value"] is not None}
                    row = update(runs).where(runs.c.id == run.id)
                    connection.execute(row.values(captured=values | run.values | found))

    def set_expiry(self, default_days: float, *, anew: bool = False) -> None:
        """Dates the ended runs that have no expiry or, `anew`, all that still have texts."""
        its_hosts = select(audit_logs.c.host_days).where(audit_logs.c.run == runs.c.id)
        days = func.coalesce(tasks.c.keep_days, its_hosts.scalar_subquery(), default_days)
        chosen = [tasks.c.batch == runs.c.batch, tasks.c.id == runs.c.task, ~UNFINISHED]
        due = runs.c.ended + days * _DAY
        undated = runs.c.expires.is_distinct_from(due) if anew else runs.c.expires.is_(None)
        chosen += [tasks.c.spec.is_not(None), undated]
        self._database.update_in_slices(update(runs).values(expires=due), runs.c.id, *chosen)

    def expired(self) -> list[Run]:
        """The runs whose texts are due to be erased, grouped by batch."""
        due = self._select(select(runs).where(runs.c.expires <= NOW))
        return sorted(due, key=lambda run: run.batch)

    def erase_texts(self, expired: Sequence[Run]) -> None:
        """Erases prompts, rows, answers, values and traces. A reason loses its detail."""
        self._database.in_slices(expired, _erase_texts)

    def purge(self) -> bool:
        """Drops the last copies of erased texts. False if another process is in the way."""
        return self._database.flush()

    def _select(self, query: Select[Any]) -> list[Run]:
        with self._database.read() as connection:
            return select_runs(connection, query)


def _erase_texts(expired: Sequence[Run], connection: Connection) -> None:
    for run in expired:
        reason = run.headline or run.reason
        row = update(runs).where(runs.c.id == run.id)
        erased = dict.fromkeys(("otherwise", "answer", "captured", "message", "changes", "expires"))
        connection.execute(row.values(reason=reason, **erased))
        connection.execute(delete(traces).where(traces.c.run == run.id))
        task = update(tasks).where(tasks.c.batch == run.batch, tasks.c.id == run.task)
        task = task.where(tasks.c.current_run == run.id)
        connection.execute(task.values(spec=None, cells=None, search=None))


def update_unfinished(connection: Connection, run: str, values: dict[str, Any]) -> Run | None:
    """Updates a run, and adds its new spending to its batch's totals. None if it has ended."""
    row = select(runs).where(runs.c.id == run, UNFINISHED).with_for_update(key_share=True)
    if not (found := select_runs(connection, row)):
        return None
    change = update(runs).where(runs.c.id == run).values(**values).returning(runs)
    (old,), (new,) = found, select_runs(connection, change)
    deltas = {
        batches.c.tokens: new.tokens - old.tokens,
        batches.c.priced_usd: (new.cost_usd or 0) - (old.cost_usd or 0),
        batches.c.unpriced_runs: new.unpriced - old.unpriced,
    }
    if totals := {column: column + amount for column, amount in deltas.items() if amount}:
        connection.execute(update(batches).where(batches.c.id == new.batch).values(totals))
    return new
