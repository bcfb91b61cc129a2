"""Chooses the account that a task runs as, and says which tasks must wait for one.

A process uses the accounts that it holds before it signs in to another. It fills each to
`tasks_per_account` or, without that limit, spreads its tasks over its share of the pool. A task
that an account may have done runs as that account again, since no other may see its receipt.
Everything here blocks.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

from deskfleet.manifest import Account, Login, Task
from deskfleet.store import BY_LOGIN, Holder, QueueFilter, Run, Store
from deskfleet.writes import record_digests


class BatchAccounts:
    """A snapshot of how the accounts of one batch's logins are being used, on all hosts."""

    def __init__(self, store: Store, batch: str) -> None:
        self._store = store
        self._batch = batch
        self._logins = store.batches.specs.logins(batch)
        identities = {account.identity for _, account in self._accounts()}
        self._uses = store.accounts.uses(identities) if identities else {}
        self._spent = store.breakers.state(batch).spent_accounts if identities else {}

    def open_to(self, holder: Holder, eligible: QueueFilter) -> QueueFilter:
        """Those of the eligible tasks for which this holder can have an account."""
        return self._narrowed(eligible, lambda *account: self._has_room(holder, *account))

    def open_to_any(self, eligible: QueueFilter) -> QueueFilter:
        """Those for which any worker can."""
        return self._narrowed(eligible, lambda *account: self._room(*account) > 0)

    def count_startable(self, eligible: QueueFilter, limit: int) -> int:
        """How many of the eligible tasks could start at once on any workers, up to `limit`."""
        queue, eligible = self._store.queue, self.open_to_any(eligible)
        count = queue.count_startable(self._batch, eligible, limit)
        if not (count and self._uses):
            return count
        total = 0
        for digest, login in self._logins.items():
            room = sum(self._room(login, each) for each in login.accounts) if login else limit
            its = replace(eligible, logins=[digest])
            total += queue.count_startable(self._batch, its, int(min(room, limit))) if room else 0
        return min(count, total)

    def choose(
        self, run: Run, task: Task, holder: Holder, workers: Callable[[], int]
    ) -> int | None:
        """The index of the account for a queued run that `open_to` has let through.

        None if it must run as an account that this holder cannot have now. The run is then marked,
        so that it is passed over from now on.
        """
        if not (login := task.login) or len(login.accounts) == 1:
            return 0
        indexes = {account.identity: n for n, account in enumerate(login.accounts)}
        usable = [each.identity for each in login.accounts if self._has_room(holder, login, each)]
        if not (needed := run.account or self._last_used(run, task, list(indexes))):
            return indexes[self._best(login, usable, holder, workers)]
        if needed in usable:
            return indexes[needed]
        self._store.accounts.reserve(run, needed)
        return None

    def pause_if_none_is_left(self) -> None:
        """Pauses an idle batch whose queued tasks all need accounts that are tried no more."""
        queue, batch = self._store.queue, self._batch
        if not self._spent or queue.count_unfinished(batch, "running", limit=1):
            return
        left = self._narrowed(QueueFilter(), lambda _, each: each.identity not in self._spent)
        if (first := queue.first(batch)) and not queue.first(batch, left):
            why = self._spent.get(first.account or "") or next(iter(self._spent.values()))
            self._store.pauses.put(batch, BY_LOGIN, why)

    def _best(
        self, login: Login, usable: list[str], holder: Holder, workers: Callable[[], int]
    ) -> str:
        uses = self._uses
        held = [identity for identity in usable if holder.id in uses[identity].holders]
        others = [identity for identity in usable if identity not in held]
        if not held:
            return min(others, key=lambda identity: len(uses[identity].holders))
        best = min(held, key=lambda identity: uses[identity].holders[holder.id].tasks)
        is_enough = login.tasks_per_account or not uses[best].holders[holder.id].tasks
        if is_enough or not others or len(held) >= len(login.accounts) // workers():
            return best
        return min(others, key=lambda identity: len(uses[identity].holders))

    def _last_used(self, run: Run, task: Task, pool: list[str]) -> str | None:
        if task.repeatable and not task.writes:
            return None
        records = [digest for write in task.writes for digest in record_digests(write)]
        return self._store.accounts.last_used(run, pool, records, any_input=not task.writes)

    def _has_room(self, holder: Holder, login: Login, account: Account) -> bool:
        use = self._uses[account.identity]
        return account.identity not in self._spent and use.has_room(
            holder, one_session=login.one_session, max_tasks=login.tasks_per_account
        )

    def _room(self, login: Login, account: Account) -> float:
        """How many more tasks could run as the account, on whichever workers may have it."""
        if account.identity in self._spent:
            return 0
        use = self._uses[account.identity]
        room = (login.tasks_per_account or math.inf) - use.tasks
        if login.one_session or use.one_session:
            ours = (each for each in use.holders.values() if each.batch == self._batch)
            room = min(room, sum(each.free_slots or 0 for each in ours) if use.holders else 1)
        return max(room, 0)

    def _narrowed(
        self, eligible: QueueFilter, is_open: Callable[[Login, Account], bool]
    ) -> QueueFilter:
        if not (busy := {each[1].identity for each in self._accounts() if not is_open(*each)}):
            return eligible
        logins = [
            digest
            for digest, login in self._logins.items()
            if not login or any(each.identity not in busy for each in login.accounts)
        ]
        return replace(eligible, logins=logins, busy_accounts=busy)

    def _accounts(self) -> Iterator[tuple[Login, Account]]:
        for login in filter(None, self._logins.values()):
            for account in login.accounts:
                yield login, account
