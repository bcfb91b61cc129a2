"""What the target system must show before a task counts as done."""

from typing import Annotated

from pydantic import Field, JsonValue

from deskfleet.manifest._section import Section, Text
from deskfleet.manifest._url import Url


class HttpCheck(Section):
    url: Url
    status: Annotated[int, Field(ge=100, le=599)] = 200
    json_: JsonValue = Field(default=None, alias="json")
    """A subset of the body. None is not checked."""
    contains: Text | None = None


class Check(Section):
    http: HttpCheck
