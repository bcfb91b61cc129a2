"""Reads the rows that fill an entry: a task's `for_each`, or a login's `accounts`."""

from collections.abc import Sequence

from deskfleet.manifest.parse.errors import ErrorCollector, Location, ManifestError
from deskfleet.manifest.parse.value_template import ColumnUse
from deskfleet.manifest.parse.yaml import Node
from deskfleet.manifest.rows import MissingColumns, Row, normalise_column, read_rows
from deskfleet.manifest.spec.base import suggest
from deskfleet.manifest.typed.columns import missing_type

_RESERVED_CURES = dict.fromkeys(("row.index", "row.number"), "Use it inside `each_row`.")


def entry_rows(
    source: Node | None,
    uses: Sequence[ColumnUse],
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
        errors.add(*missing_column_errors(missing, uses))
    except ManifestError as error:
        errors.add(error)
    return []


def missing_column_errors(
    missing: MissingColumns, uses: Sequence[ColumnUse]
) -> list[ManifestError]:
    """An error at the first use of each column."""
    found = []
    header = set(map(normalise_column, missing.header))
    for column in sorted(missing.columns):
        its_uses = (use for use in uses if use.column == column)
        first = min(its_uses, key=lambda use: use.node.location.line or 0)
        if error := missing_type(column, lambda name: normalise_column(name) in header):
            found.append(first.node.error(str(error), error.cure))
        else:
            cure = _RESERVED_CURES.get(column) or suggest(column, missing.header)
            found.append(_error(first, f"is not a column of {missing.location}", cure))
    return found


def _error(use: ColumnUse, cause: str, cure: str) -> ManifestError:
    return use.node.error(f"`${{{use.column}}}` {cause}", cure)
