"""Records which earlier tasks a task stands for, once its row has been corrected.

A correction may change a row's key, and with it the identity by which other batches know the task.
"""

from collections.abc import Mapping, Set

from sqlalchemy import Connection, Select, insert, select, union

from deskfleet.store._tables import ancestors, runs, tasks

_PER_QUERY = 500


def add_ancestors(connection: Connection, batch: str, from_runs: Mapping[str, Set[str]]) -> None:
    """Gives each of the batch's tasks, by id, the identities and ancestors of these runs' tasks."""
    ids = sorted(set[str]().union(*from_runs.values()))
    of_run: dict[str, set[str]] = {run: set() for run in ids}
    for first in range(0, len(ids), _PER_QUERY):
        found = (
            select(runs.c.id, identity).where(
                runs.c.id.in_(ids[first : first + _PER_QUERY]),
                runs.c.batch == identity.table.c.batch,
                runs.c.task == task,
                identity.is_not(None),
            )
            for task, identity in (
                (tasks.c.id, tasks.c.identity),
                (ancestors.c.task, ancestors.c.identity),
            )
        )
        for run, identity in connection.execute(union(*found)):
            of_run[run].add(identity)
    rows = [
        {"batch": batch, "task": task, "identity": identity}
        for task, own in from_runs.items()
        for identity in set[str]().union(*(of_run[run] for run in own))
    ]
    if rows:
        connection.execute(insert(ancestors), rows)


def keep_identity(connection: Connection, batch: str, task: str) -> None:
    """Makes the task's present identity one of its ancestors, before a correction replaces it."""
    own = select(tasks.c.batch, tasks.c.id, tasks.c.identity)
    own = own.where(tasks.c.batch == batch, tasks.c.id == task, tasks.c.identity.is_not(None))
    new = own.where(tasks.c.identity.not_in(ancestors_of(batch, task)))
    connection.execute(insert(ancestors).from_select(["batch", "task", "identity"], new))


def ancestors_of(batch: str, task: str) -> Select[str]:
    own = ancestors.alias()
    return select(own.c.identity).where(own.c.batch == batch, own.c.task == task)
