"""Finds the identity that earlier batches gave a task whose id had other types, or none."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from deskfleet.manifest import Provenance, Task
from deskfleet.store._tables import tasks


def known_identities(connection: Connection, work: Sequence[tuple[Task, Provenance]]) -> list[str]:
    """Each task's identity. A change to the `columns` in its id must not make it look new."""
    in_cells = [origin.cell_identities(task) for task, origin in work]
    untyped = [origin.untyped_identities(task) for task, origin in work]
    same_cells = select(tasks.c.untyped_identity, tasks.c.identity).distinct()
    same_cells = same_cells.where(tasks.c.untyped_identity.in_(set[str]().union(*in_cells)))
    rows = connection.execute(same_cells.order_by(tasks.c.identity))
    by_cells = {row.untyped_identity: row.identity for row in rows}
    typed_own = {origin.identity(task) for task, origin in work if origin.typed_id}
    spelt = select(tasks.c.identity).where(tasks.c.identity.in_(typed_own.union(*untyped)))
    stored = set(connection.scalars(spelt.distinct()))
    found = []
    for (task, origin), cells, others in zip(work, in_cells, untyped, strict=True):
        own = origin.identity(task)
        known = [by_cells[each] for each in cells if each in by_cells]
        known += [each for each in (*others, own) if each in stored]
        found.append(known[0] if known else own)
    return found
