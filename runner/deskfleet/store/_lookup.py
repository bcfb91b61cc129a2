"""Finding a row by an id that a person typed."""

from sqlalchemy import Connection, RowMapping, Table, select

from deskfleet.errors import InputError


def by_prefix(connection: Connection, table: Table, prefix: str, noun: str) -> RowMapping:
    """Any unique start of an id will do, with or without the letter that tells its kind."""
    start = prefix if "-" in prefix else f"{noun[0]}-{prefix}"
    matching = select(table).where(table.c.id >= start, table.c.id < start + "~").limit(2)
    rows = connection.execute(matching).mappings().all() if len(start) > 2 else []
    if not rows:
        raise InputError(
            f"There is no {noun} {prefix!r} in this home.",
            "`deskfleet ps --all` lists runs and their batches.",
        )
    if len(rows) > 1:
        raise InputError(f"More than one {noun} starts with {prefix!r}.", "Give more of the id.")
    return rows[0]
