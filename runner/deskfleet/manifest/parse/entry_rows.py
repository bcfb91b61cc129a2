"""Reads the rows that fill an entry: a task's `for_each`, or a login's `accounts`."""

from deskfleet.manifest.parse.errors import ErrorCollector, Location, ManifestError
from deskfleet.manifest.parse.value_template import ColumnUse
from deskfleet.manifest.parse.yaml import Node
from deskfleet.manifest.rows import MissingColumns, Row, read_rows
from deskfleet.manifest.spec.base import suggest


def entry_rows(
    source: Node | None,
    uses: list[ColumnUse],
    location: Location,
    errors: ErrorCollector,
    no_source_cure: str,
) -> list[Row]:
    """The entry's rows, or none if an error was recorded. Without a source it has one empty row."""
    if source is None:
        errors.add(*(_error(use, "has no row to come from", no_source_cure) for use in uses))
        return [] if uses else [Row(location, {})]
    try:
        return read_rows(source, {use.column for use in uses})
    except MissingColumns as missing:
        for column in sorted(missing.columns):
            its_uses = (use for use in uses if use.column == column)
            first = min(its_uses, key=lambda use: use.node.location.line or 0)
            cure = suggest(column, missing.header)
            errors.add(_error(first, f"is not a column of {missing.location}", cure))
    except ManifestError as error:
        errors.add(error)
    return []


def _error(use: ColumnUse, cause: str, cure: str) -> ManifestError:
    return use.node.error(f"`${{{use.column}}}` {cause}", cure)
