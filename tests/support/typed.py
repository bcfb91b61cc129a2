"""Typed values for tests that load no manifest."""

from deskfleet.manifest import Task
from deskfleet.manifest.spec.columns import ColumnType
from deskfleet.manifest.typed.columns import TypedColumns


def typed(cell, format_=None, *, column="x", locale="en-US", **form):
    """What `${column:FORMAT}` gives for a cell whose column has this form."""
    columns = TypedColumns({column: ColumnType(**form)})
    return columns.value(f"{column}:{format_}" if format_ else column, cell, locale)


def day(iso="2027-02-03", format_=None, locale="en-US"):
    return typed(iso, format_, column="due", locale=locale, date="YYYY-MM-DD")


def number(plain, format_=None):
    return typed(plain, format_, column="price", number="1234.5")


def stored(task):
    """The task as a worker gets it."""
    return Task.model_validate_json(task.model_dump_json())
