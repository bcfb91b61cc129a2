"""Who holds each account of a login, and whether its site allows it only one session.

A holder is one batch in one process, or a command such as `reconcile`. Its session stays in its
memory: these tables have only digests, counts and times. An account that allows one session has one
holder at a time. A hold lapses by the database's clock unless it is renewed, and ends with its
batch or its worker's lease.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from sqlalchemy import ColumnElement, Connection, case, delete, func, insert, select, update

from deskfleet.store._database import Database, retrying
from deskfleet.store._rows import Run, new_id
from deskfleet.store._run_sql import ALIVE, QUEUED, RUNNING
from deskfleet.store._sql import NOW, advisory_lock
from deskfleet.store._tables import account_holders as holders
from deskfleet.store._tables import accounts, batches, runs, tasks, workers, writes

if TYPE_CHECKING:
    from deskfleet.manifest import Account, Login

_MAX_DISPLACED = 2
"""One displaced session proves nothing: it may have expired just as another holder signed in."""
_KNOWN_SECONDS = 12 * 3600
_IDLE_SECONDS = 30
"""How long a holder keeps an account between two tasks, so that it need not sign in again."""

_ITS_WORKER = workers.c.lease == holders.c.lease
_BATCH_IS_OPEN = select(batches.c.id).where(
    batches.c.id == holders.c.batch, batches.c.ended.is_(None)
)
_LIVE = (
    (holders.c.expires > NOW)
    & (holders.c.batch.is_(None) | _BATCH_IS_OPEN.exists())
    & (holders.c.lease.is_(None) | select(workers.c.name).where(_ITS_WORKER, ALIVE).exists())
)
_TASKS = select(func.count()).select_from(runs).where(RUNNING, runs.c.login.is_(None))
_LEASE = func.coalesce(runs.c.lease, "")
"""Compared with NULL itself, SQLite would search every queued run by its index of leases."""
_ITS_TASKS = _TASKS.where(
    runs.c.account == holders.c.account,
    runs.c.batch == holders.c.batch,
    func.coalesce(holders.c.lease, "") == _LEASE,
).scalar_subquery()
_WORKERS_TASKS = _TASKS.where(runs.c.lease == workers.c.lease).correlate(workers).scalar_subquery()
_FREE_SLOTS = select(case((workers.c.draining, 0), else_=workers.c.slots - _WORKERS_TASKS)).where(
    _ITS_WORKER
)


@dataclass(frozen=True)
class Holder:
    """Whoever keeps a session of an account in its memory."""

    id: str
    batch: str | None = None
    lease: str | None = None

    @classmethod
    def of(cls, batch: str | None, lease: str | None) -> Self:
        """A batch's runner, on the worker that has this lease. Without a batch, a new command."""
        return cls(f"{batch} {lease or ''}", batch, lease) if batch else cls(new_id("h"))


@dataclass(frozen=True)
class AccountClaim:
    """What a holder asks for."""

    account: str
    """Its identity."""
    holder: Holder
    one_session: bool
    seconds: float
    """How long the hold lasts without a renewal."""
    max_tasks: int | None = None

    @classmethod
    def of(cls, login: "Login", account: "Account", holder: Holder, seconds: float) -> Self:
        return cls(account.identity, holder, login.one_session, seconds, login.tasks_per_account)


@dataclass(frozen=True)
class Holding:
    """One holder's use of an account."""

    batch: str | None
    tasks: int
    free_slots: int | None
    """How many more tasks its worker could start, if it is on one."""


@dataclass(frozen=True)
class AccountUse:
    """How an account is being used, on all hosts."""

    holders: Mapping[str, Holding] = field(default_factory=dict)
    one_session: bool = False
    """A holder's login says so, or the site has shown it."""

    @property
    def tasks(self) -> int:
        return sum(holding.tasks for holding in self.holders.values())

    def admits(self, holder: Holder, *, one_session: bool) -> bool:
        shared = not (one_session or self.one_session)
        return shared or not self.holders or holder.id in self.holders

    def has_room(self, holder: Holder, *, one_session: bool, max_tasks: int | None) -> bool:
        """Whether one more task of this holder may run as the account."""
        is_full = max_tasks is not None and self.tasks >= max_tasks
        return not is_full and self.admits(holder, one_session=one_session)


@retrying
class Accounts:
    """The tables of accounts and their holders."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def uses(self, identities: Collection[str]) -> dict[str, AccountUse]:
        with self._database.read() as connection:
            return _uses(connection, identities)

    def found_to_allow_one_session(self, identities: Collection[str]) -> set[str]:
        with self._database.read() as connection:
            return _found(connection, identities)

    def take(self, claim: AccountClaim) -> bool:
        """Holds the account. False if it allows one session, and another holder has it."""
        with self._database.write(repeatable=True) as connection:
            return _take(connection, claim)

    def renew(self, claim: AccountClaim) -> int:
        """Keeps the hold while it is of use. Returns the number of the account's last sign-in."""
        own = _own(claim)
        with self._database.write(repeatable=True) as connection:
            _lock(connection, claim)
            if _is_in_use(connection, claim):
                _take(connection, claim)
            else:
                wanted = (holders.c.used > NOW - _IDLE_SECONDS) & _may_start_more(claim.holder)
                connection.execute(delete(holders).where(own, ~(_LIVE & wanted)))
                connection.execute(update(holders).where(own).values(expires=NOW + claim.seconds))
            last = select(accounts.c.sign_ins).where(accounts.c.identity == claim.account)
            return connection.scalar(last) or 0

    def release(self, claim: AccountClaim) -> None:
        with self._database.write(repeatable=True) as connection:
            connection.execute(delete(holders).where(_own(claim)))

    def add_sign_in(self, claim: AccountClaim, replaces: int | None) -> tuple[int, bool]:
        """Counts a sign-in. Returns its number, and whether it shows that one session is allowed.

        `replaces` is the number of the holder's last session, if that outlived no later sign-in.
        If there was a later one, it counts as displaced. Once that is beyond chance, this holder
        keeps the account, since its session is the newest.
        """
        row = accounts.c.identity == claim.account
        others = (holders.c.account == claim.account) & ~_own(claim)
        with self._database.write() as connection:
            _lock(connection, claim)
            if not (counts := connection.execute(select(accounts).where(row)).first()):
                first = insert(accounts).values(identity=claim.account, sign_ins=1, displaced=0)
                connection.execute(first)
                return 1, False
            number: int = counts.sign_ins + 1
            displaced = counts.displaced + (replaces is not None and replaces < counts.sign_ins)
            change = update(accounts).where(row).values(sign_ins=number)
            if displaced < _MAX_DISPLACED:
                connection.execute(change.values(displaced=displaced))
                return number, False
            is_news = not _found(connection, [claim.account])
            connection.execute(change.values(displaced=0, one_session_until=NOW + _KNOWN_SECONDS))
            connection.execute(delete(holders).where(others))
            return number, is_news

    def add_survivor(self, account: str) -> None:
        """Notes that a session has outlived a later sign-in, so the site allows several."""
        row = update(accounts).where(accounts.c.identity == account)
        with self._database.write(repeatable=True) as connection:
            connection.execute(row.values(displaced=0, one_session_until=None))

    def last_used(
        self, run: Run, among: Collection[str], records: Collection[str], *, any_input: bool
    ) -> str | None:
        """Which of these accounts has done, or may have done, a queued run's task in any batch.

        That is the one that sent a write to one of its `records`, or else that verified the task
        or, with `any_input`, sent it any input.
        """
        used = select(runs.c.account).where(runs.c.account.in_(among)).limit(1)
        wrote = used.join(writes, writes.c.run == runs.c.id).where(writes.c.record.in_(records))
        wrote = wrote.order_by(writes.c.state != "unknown", writes.c.changed.desc())
        own = select(tasks.c.identity).where(tasks.c.batch == run.batch, tasks.c.id == run.task)
        did = used.join(
            tasks, (runs.c.batch == tasks.c.batch) & (runs.c.position == tasks.c.position)
        )
        did = did.where(tasks.c.identity == own.correlate(None).scalar_subquery())
        verified = runs.c.status == "verified"
        did = did.where(verified | runs.c.sent_input if any_input else verified)
        with self._database.read() as connection:
            found: str | None = connection.scalar(wrote)
            return found or connection.scalar(did.order_by(runs.c.started.desc()))

    def reserve(self, run: Run, account: str) -> None:
        """Marks a queued run as one that only this account may run."""
        row = update(runs).where(runs.c.id == run.id, QUEUED)
        with self._database.write(repeatable=True) as connection:
            connection.execute(row.values(account=account))


def has_room(connection: Connection, claim: AccountClaim) -> bool:
    """An account that has room for a task keeps it until this transaction ends."""
    _lock(connection, claim)
    use = _uses(connection, [claim.account])[claim.account]
    return use.has_room(claim.holder, one_session=claim.one_session, max_tasks=claim.max_tasks)


def hold(connection: Connection, claim: AccountClaim) -> None:
    """Adds or renews a hold that the account admits. The caller has locked the account."""
    connection.execute(delete(holders).where(holders.c.account == claim.account, ~_LIVE))
    times = {"used": NOW, "expires": NOW + claim.seconds}
    if not connection.execute(update(holders).where(_own(claim)).values(times)).rowcount:
        holder = claim.holder
        row: dict[str, Any] = {"holder": holder.id, "batch": holder.batch, "lease": holder.lease}
        row |= {"account": claim.account, "alone": claim.one_session}
        connection.execute(insert(holders).values(row | times))


def _take(connection: Connection, claim: AccountClaim) -> bool:
    _lock(connection, claim)
    use = _uses(connection, [claim.account])[claim.account]
    if admitted := use.admits(claim.holder, one_session=claim.one_session):
        hold(connection, claim)
    return admitted


def _uses(connection: Connection, identities: Collection[str]) -> dict[str, AccountUse]:
    query = select(holders, _ITS_TASKS.label("tasks"), _FREE_SLOTS.scalar_subquery().label("free"))
    holdings: dict[str, dict[str, Holding]] = {identity: {} for identity in identities}
    alone = _found(connection, identities)
    for row in connection.execute(query.where(holders.c.account.in_(identities), _LIVE)):
        holdings[row.account][row.holder] = Holding(row.batch, row.tasks, row.free)
        if row.alone:
            alone.add(row.account)
    return {identity: AccountUse(each, identity in alone) for identity, each in holdings.items()}


def _found(connection: Connection, identities: Collection[str]) -> set[str]:
    query = select(accounts.c.identity).where(accounts.c.one_session_until > NOW)
    return set(connection.scalars(query.where(accounts.c.identity.in_(identities))))


def _is_in_use(connection: Connection, claim: AccountClaim) -> bool:
    """A command uses its account until it ends, and a batch while a task runs as it."""
    holder = claim.holder
    its = runs.c.batch == holder.batch, _LEASE.in_([holder.lease or ""])
    running = _TASKS.where(runs.c.account == claim.account, *its)
    return holder.batch is None or bool(connection.scalar(running))


def _may_start_more(holder: Holder) -> ColumnElement[bool]:
    queued = select(runs.c.id).where(runs.c.batch == holder.batch, QUEUED)
    draining = select(workers.c.name).where(workers.c.lease == holder.lease, workers.c.draining)
    return queued.exists() & ~draining.exists()


def _own(claim: AccountClaim) -> ColumnElement[bool]:
    return (holders.c.account == claim.account) & (holders.c.holder == claim.holder.id)


def _lock(connection: Connection, claim: AccountClaim) -> None:
    advisory_lock(connection, f"account:{claim.account}")
