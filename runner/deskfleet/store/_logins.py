"""Stores the runs that sign in, and the pause of a batch whose login has failed.

Such a run belongs to a task with a negative position, which is none of the batch's own. It is never
queued: it starts in the transaction that stores it, unless its account is being signed in already.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select, update

from deskfleet.manifest import Account, Login
from deskfleet.store._breakers import BreakerState, LoginTries, load_state, save_state
from deskfleet.store._database import Database, retrying
from deskfleet.store._pauses import BY_LOGIN, pause_on
from deskfleet.store._rows import Batch, Run
from deskfleet.store._run_sql import (
    ENDED,
    RUNNING,
    SPEC_VERSION,
    mark_running,
    queued_row,
    select_runs,
)
from deskfleet.store._runs import update_unfinished
from deskfleet.store._sql import NOW, advisory_lock
from deskfleet.store._tables import batches, job_batches, pauses, releases, runs, tasks


@dataclass(frozen=True)
class LoginStart:
    """A login's run that has started, or why none has."""

    run: Run | None = None
    sent: dict[str, int] = field(default_factory=dict)
    """How often the failed runs before it have sent each secret."""
    is_refused: bool = False
    """The account is tried no more, or the batch is over. Otherwise it is being signed in."""
    given_up: str | None = None
    """Why another batch of the same job has given the account up, as this one must now."""


@retrying
class LoginRuns:
    """The rows of logins in the tables of tasks, runs and breakers."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def start(self, batch: str, login: str, account: Account, waiter: Run | None) -> LoginStart:
        """Starts a run, under the lease of the run that waits for it if that has one.

        One run at a time signs in to an account, whatever the host or batch.
        """
        task, lock = account.task, f"sign-in:{account.identity}"
        owner = {"worker": waiter.worker, "lease": waiter.lease} if waiter else {}
        with self._database.write() as connection:
            advisory_lock(connection, f"hold:{batch}")
            advisory_lock(connection, f"lock:{lock}")
            advisory_lock(connection, "kill", shared=True)
            stored, state = _batch(connection, batch), load_state(connection, batch)
            tries = state.logins.setdefault(account.identity, LoginTries())
            if stored.killed_at or stored.ended or tries.spent:
                return LoginStart(is_refused=True)
            if connection.scalar(select(runs.c.id).where(RUNNING, runs.c.lock == lock).limit(1)):
                return LoginStart()
            if shared := _tries_of_job(connection, batch, account, lock):
                if shared.spent:
                    return LoginStart(given_up=shared.spent)
                tries.failures, tries.sent = shared.failures, shared.sent
            if tries.is_under_way:  # nobody knows what the lost run sent
                tries.sent = {name: tries.sent.get(name, 0) + 1 for name in task.secrets}
            tries.is_under_way = True
            save_state(connection, batch, state)
            position = _task_position(connection, batch, login, task.id)
            row = queued_row(batch, task.id, position, stored.backend, lock) | {"login": login}
            spec = task.model_dump_json(by_alias=True)  # anew, since it may have expired
            connection.execute(
                update(tasks)
                .where(tasks.c.batch == batch, tasks.c.id == task.id)
                .values(spec=spec, current_run=row["id"], keep_days=task.evidence.days)
            )
            connection.execute(insert(runs), row)
            return LoginStart(mark_running(connection, row["id"], **owner), tries.sent)

    def finish(
        self,
        run: Run,
        login: Login,
        account: Account,
        rule: Callable[[LoginTries], str | None],
        /,
        **result: Any,
    ) -> tuple[Run, str | None]:
        """Ends a run and counts it in one transaction, so that no other starts in between.

        `rule` changes the account's tries, and returns why to give it up, if that is due. Returns
        the ended row, and the same.
        """
        with self._database.write() as connection:
            advisory_lock(connection, f"hold:{run.batch}")
            state = load_state(connection, run.batch)
            tries = state.logins.setdefault(account.identity, LoginTries())
            tries.is_under_way = False
            if why := rule(tries):
                _give_up(connection, run.batch, state, login, account, why, run.id)
            save_state(connection, run.batch, state)
            update_unfinished(connection, run.id, result | ENDED)
            return select_runs(connection, select(runs).where(runs.c.id == run.id))[0], why

    def give_up(self, batch: str, login: Login, account: Account, why: str) -> None:
        """Tries the account no more, and pauses the batch if it was the login's last."""
        with self._database.write(repeatable=True) as connection:
            advisory_lock(connection, f"hold:{batch}")
            state = load_state(connection, batch)
            _give_up(connection, batch, state, login, account, why, None)
            save_state(connection, batch, state)


def _batch(connection: Connection, batch: str) -> Batch:
    return Batch(
        **connection.execute(select(batches).where(batches.c.id == batch)).mappings().one()
    )


def _tries_of_job(
    connection: Connection, batch: str, account: Account, lock: str
) -> LoginTries | None:
    """The account's tries in another open batch of this one's job, if that tried it last.

    A job's batches start unattended, so two tries for each would soon lock the account. Whoever
    lifts this batch's pause gives it tries of its own.
    """
    job = select(job_batches.c.job).where(job_batches.c.batch == batch).scalar_subquery()
    unpaused = connection.scalar(select(releases.c.at).where(releases.c.target == batch)) or 0
    last = connection.scalar(
        select(runs.c.batch)
        .join(job_batches, job_batches.c.batch == runs.c.batch)
        .where(job_batches.c.job == job, runs.c.position < 0)
        .where(runs.c.lock == lock, runs.c.ended > unpaused)
        .order_by(runs.c.ended.desc())
        .limit(1)
    )
    if last in (None, batch) or _batch(connection, last).ended:
        return None
    return load_state(connection, last).logins.get(account.identity)


def _task_position(connection: Connection, batch: str, login: str, task: str) -> int:
    """The position of an account's task, which is stored when it is first needed."""
    own = select(tasks.c.position).where(tasks.c.batch == batch)
    if position := connection.scalar(own.where(tasks.c.id == task)):
        return int(position)
    position = (connection.scalar(own.with_only_columns(func.min(tasks.c.position))) or 0) - 1
    row = {"batch": batch, "id": task, "login": login, "position": position, "current_run": ""}
    connection.execute(insert(tasks).values(**row, spec_version=SPEC_VERSION, checked=True))
    return position


def _give_up(
    connection: Connection,
    batch: str,
    state: BreakerState,
    login: Login,
    account: Account,
    why: str,
    run: str | None,
) -> None:
    """Its pause replaces any other kind: whoever lifts that must know that it is tried again."""
    state.logins[account.identity] = LoginTries(spent=why, spent_at=connection.scalar(select(NOW)))
    if {each.identity for each in login.accounts} - state.spent_accounts.keys():
        return
    pause = pause_on(connection, batch)
    if not (_batch(connection, batch).killed_at or (pause and pause.by == BY_LOGIN)):
        connection.execute(delete(pauses).where(pauses.c.target == batch))
        connection.execute(
            insert(pauses).values(target=batch, by=BY_LOGIN, why=why, since=NOW, run=run)
        )
