"""How a row's value is kept as data in each of the small languages that a manifest holds."""

import glob
import re
from collections.abc import Mapping
from urllib.parse import quote

from deskfleet.manifest._section import Mistake
from deskfleet.manifest._template import Template

Values = Mapping[str, str]

MEND = "Mend the value in the row."


def name(template: Template, row: Values) -> str:
    _require_a_value(template, row)
    return template.fill(row)


def pattern(template: Template, row: Values) -> str:
    _require_a_value(template, row)
    return template.fill(row, re.escape)


def selector(template: Template, row: Values) -> str:
    _require_a_value(template, row)
    return template.fill(row, _css_escape)


def file_glob(template: Template, row: Values) -> str:
    _require_a_value(template, row)
    return template.fill(row, glob.escape)


def host(template: Template, row: Values) -> str:
    if any("*" in row[column] for column in template.columns):
        raise Mistake("a row cannot bring a wildcard", "Write the `*` in the manifest.")
    return template.fill(row)


def url(template: Template, row: Values) -> str:
    return template.fill(row) if template.is_one_column else url_pattern(template, row)


def url_pattern(template: Template, row: Values) -> str:
    """No encoding keeps an empty or `..` segment from leading to another page."""
    filled = template.fill(row, lambda value: quote(value, safe=""))
    for segment, written in zip(
        _segments(filled), _segments("x".join(template.texts)), strict=True
    ):
        if segment != written and segment in ("", ".", ".."):
            value = f"`{segment}`" if segment else "an empty value"
            raise Mistake(f"{value} would lead to another page", MEND)
    return filled


def path(template: Template, row: Values) -> str:
    """A row picks among the files below the folder that the manifest names, and no others."""
    filled = name(template, row)
    if template.columns:
        folder = template.texts[0][: template.texts[0].rfind("/") + 1]
        below = filled.removeprefix(folder)
        if below.startswith(("/", "~")) or ".." in below.split("/"):
            cure = "Write the folder in the manifest, and only what lies below it in the row."
            raise Mistake(f"a row cannot lead out of `{folder or './'}`", cure)
    return filled


def _require_a_value(template: Template, row: Values) -> None:
    if template.columns and not any(row[column].strip() for column in template.columns):
        raise Mistake(f"the column `{template.columns[0]}` is empty", "Fill it, or remove the row.")


def _css_escape(value: str) -> str:
    """The numeric form means the same inside quotes and in a name."""
    return re.sub("^[0-9]|[^A-Za-z0-9]", lambda found: f"\\{ord(found[0]):06x} ", value)


def _segments(address: str) -> list[str]:
    return address.partition("#")[0].partition("?")[0].split("/")
