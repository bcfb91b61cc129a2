"""Finding a row by an id that a person typed."""

from sqlalchemy import Connection, RowMapping, Table, select

from deskfleet.errors import InputError


def by_prefix(connection: Connection, table: Table, prefix: str, noun: str) -> RowMapping:
    return in_any(connection, prefix, **{noun: table})


def in_any(connection: Connection, prefix: str, **tables: Table) -> RowMapping:
    """Any unique start of an id will do, with or without the letter that tells its kind."""
    rows: list[RowMapping] = []
    for noun, table in tables.items():
        start = prefix if "-" in prefix else f"{noun[0]}-{prefix}"
        matching = select(table).where(table.c.id >= start, table.c.id < start + "~").limit(2)
        rows += connection.execute(matching).mappings().all() if len(start) > 2 else []
    nouns = " or ".join(tables)
    if not rows:
        raise InputError(
            f"There is no {nouns} {prefix!r} in this home.",
            "`deskfleet ps --all` lists runs, and `deskfleet batches` lists batches.",
        )
    if len(rows) > 1:
        raise InputError(f"More than one {nouns} starts with {prefix!r}.", "Give more of the id.")
    return rows[0]
