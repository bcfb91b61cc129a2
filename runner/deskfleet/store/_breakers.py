"""Stores the state of each batch's breaker and outage, which all who run the batch share.

The rules are in `scheduler.breaker` and `scheduler.outage`. Each `resume` starts afresh.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

from pydantic import BaseModel, Field
from sqlalchemy import Connection, delete, insert, select

from deskfleet.store._database import Database, retrying
from deskfleet.store._pauses import pause_on
from deskfleet.store._run_sql import BATCH_MAY_RUN, RUNNING, queue_successor, select_runs
from deskfleet.store._sql import NOW, advisory_lock
from deskfleet.store._tables import batches, breakers, pauses, releases, runs

T = TypeVar("T")

BY_BREAKER = "the breaker"
"""Who set a pause of the breaker's. It is stored and compared, so it must never be reworded."""


class CountedFailure(BaseModel):
    """A failed task that counts towards the breaker."""

    number: int
    """Its place among the results that were counted."""
    position: int
    cause: str | None


class OutageBackoff(BaseModel):
    """The current backoff of an outage. After it one run, the probe, may start."""

    why: str
    outage_began: float
    at: float
    seconds: float


class Deferral(BaseModel):
    """A task that outages have sent back to the queue."""

    since: float
    times: int = 0


class LoginTries(BaseModel):
    """An account's failed sign-ins since its last good one, or since its pause was lifted."""

    failures: int = 0
    sent: dict[str, int] = {}
    """How often they have sent each secret."""
    is_under_way: bool = False
    """A run has started and has not been counted. If it is not running, its process was lost."""
    spent: str | None = None
    """Why it is tried no more, until somebody lifts a pause on the batch."""
    spent_at: float | None = None


class BreakerState(BaseModel):
    """A batch's breaker and outage. It is stored as JSON, and names tasks by their positions."""

    counted: int = 0
    failures: list[CountedFailure] = []
    """The recent ones, oldest first."""
    success_started: float = 0
    success_ended: float = 0
    """The latest such times among the runs that got through to their target."""
    backoff: OutageBackoff | None = Field(default=None, alias="pause")
    deferred: dict[int, Deferral] = {}
    held_for_unknown: set[int] = set()
    """The tasks whose unknown writes are why the batch is paused."""
    late: set[int] = set()
    """The tasks that have been queued again for a late commit."""
    late_queued: set[int] = set()
    """Those of them that have yet to end."""
    expiries: dict[int, int] = {}
    """How many of each task's runs in a row have ended with their session."""
    logins: dict[str, LoginTries] = {}
    """By the account's identity."""

    @property
    def spent_accounts(self) -> dict[str, str]:
        """By identity, why an account is tried no more."""
        return {account: tries.spent for account, tries in self.logins.items() if tries.spent}

    @property
    def tries(self) -> dict[int, int]:
        """Each task's tries. The one with the fewest probes, so a broken one blocks no other."""
        return {at: each.times for at, each in self.deferred.items()} if self.backoff else {}


@retrying
class Breakers:
    """The table of breakers."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def state(self, batch: str) -> BreakerState:
        with self._database.read() as connection:
            return load_state(connection, batch)

    def is_backing_off(self, batch: str) -> bool:
        with self._database.read() as connection:
            return is_backing_off(connection, batch)

    def change(self, batch: str, rule: Callable[[BreakerState, float], tuple[str | None, T]]) -> T:
        """Applies a rule to the batch's state in one transaction, and returns the rule's result.

        `rule` gets the state to change and the time, and returns why to pause and a result. A pause
        for unknown writes is lifted when `rule` has taken the last of them off its list.
        """
        with self._database.write() as connection:
            advisory_lock(connection, f"hold:{batch}")
            state = load_state(connection, batch)
            was_waiting_for_writes = bool(state.held_for_unknown)
            why, result = rule(state, connection.execute(select(NOW)).scalar_one())
            if was_waiting_for_writes and not (state.held_for_unknown or why):
                own_pause = pauses.c.target == batch, pauses.c.by == BY_BREAKER
                connection.execute(delete(pauses).where(*own_pause))
            if pause_on(connection, batch):
                state.failures = []  # it counts afresh from when the batch goes on
            elif why:
                pause = insert(pauses).values(target=batch, by=BY_BREAKER, why=why, since=NOW)
                connection.execute(pause)
            save_state(connection, batch, state)
        return result

    def requeue_late(self, batch: str, ended: Sequence[str]) -> bool:
        """Queues these runs' tasks again, unless that was done before. False if none was queued."""
        queued: set[int] = set()

        def add(some: Sequence[str], connection: Connection) -> None:
            advisory_lock(connection, f"round:{batch}")
            advisory_lock(connection, f"hold:{batch}")
            if connection.scalar(select(batches.c.ended).where(batches.c.id == batch)):
                return
            state = load_state(connection, batch)
            chosen = select(runs).where(runs.c.id.in_(some), BATCH_MAY_RUN)
            for run in select_runs(connection, chosen):
                if run.position not in state.late and queue_successor(
                    connection, run, retries=run.retries
                ):
                    for positions in (state.late, state.late_queued, queued):
                        positions.add(run.position)
            save_state(connection, batch, state)

        self._database.in_slices(ended, add)
        return bool(queued)

    def reset(self, batch: str) -> None:
        with self._database.write(repeatable=True) as connection:
            connection.execute(delete(breakers).where(breakers.c.batch == batch))


def is_backing_off(connection: Connection, batch: str) -> bool:
    """Whether an outage blocks all runs: its backoff is not over, or its probe is running."""
    probe = select(runs.c.id).where(
        runs.c.batch == batch, RUNNING, runs.c.started >= breakers.c.paused_at
    )
    backing_off = select(breakers.c.batch).where(
        breakers.c.batch == batch, (breakers.c.paused_until > NOW) | probe.exists()
    )
    return connection.execute(backing_off).first() is not None


def load_state(connection: Connection, batch: str) -> BreakerState:
    stored = connection.scalar(select(breakers.c.state).where(breakers.c.batch == batch))
    state = BreakerState.model_validate_json(stored or "{}")
    if state.spent_accounts:
        unpaused = connection.scalar(select(releases.c.at).where(releases.c.target == batch)) or 0
        state.logins = {
            account: tries
            for account, tries in state.logins.items()
            if tries.spent_at is None or tries.spent_at > unpaused
        }
    return state


def save_state(connection: Connection, batch: str, state: BreakerState) -> None:
    row: dict[str, object] = {"batch": batch, "state": state.model_dump_json(by_alias=True)}
    if backoff := state.backoff:
        row |= {"paused_at": backoff.at, "paused_until": backoff.at + backoff.seconds}
    connection.execute(delete(breakers).where(breakers.c.batch == batch))
    connection.execute(insert(breakers), row)
