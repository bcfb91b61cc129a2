"""Typed values for tests that load no manifest."""

from datetime import date

from hypothesis import strategies as st

from deskfleet.manifest import Task
from deskfleet.manifest.spec.columns import ColumnType
from deskfleet.manifest.typed.columns import TypedColumns

DATE_FORMS = ["DD.MM.YYYY", "M/D/YYYY", "DD/MM/YYYY", "YYYYMMDD", "D MMMM YYYY", "MMM D, YYYY"]
NUMBER_FORMS = ["1.234,5", "1,234.5", "1234,5", "1 234,5 €", "$1,234.500", "1'234.5", "1,23,456.5"]
days = st.dates(date(1900, 1, 1), date(2100, 1, 1)).map(str)
decimals = st.decimals(-(10**8), 10**8, places=3).map(str)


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
