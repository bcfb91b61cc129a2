"""The `lines` key of an `http` check: the line records that a page must show."""

from typing import Annotated

from pydantic import Field

from deskfleet.manifest.spec.base import Section, Text
from deskfleet.manifest.spec.fields import Selector
from deskfleet.manifest.typed import KEEPS_TYPES

_Fields = Annotated[dict[Text, str], Field(min_length=1), KEEPS_TYPES]


class HtmlLines(Section):
    """Exactly these lines, in any order."""

    selector: Selector
    """A CSS selector for all of the record's lines, and nothing else."""
    fields: Annotated[tuple[_Fields, ...], Field(min_length=1)]
    """For each line, its values by column header or label."""
