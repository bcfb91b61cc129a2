"""Where a secret's value comes from, and the one place where it may go."""

import hashlib
import re
from typing import Literal, Self

from pydantic import model_validator

from deskfleet.manifest._commands import Argv, Variable
from deskfleet.manifest._http import HeaderName
from deskfleet.manifest._paths import HostPath, WorkingFolder
from deskfleet.manifest._patterns import Pattern
from deskfleet.manifest._section import Mistake, Section, Text
from deskfleet.manifest._url import Origin, UrlPatternText

PLACEHOLDER = re.compile("Secret7[0-9a-f]{13}")


def placeholder(name: str) -> str:
    """What the model and the guest get instead of the value.

    No encoding changes it, it has the kinds of character that password forms ask for, and all are
    of one length, so that none starts another.
    """
    return f"Secret7{hashlib.sha256(name.encode()).hexdigest()[:13]}"


class Secret(Section):
    env: Variable | None = None
    file: HostPath | None = None
    command: Argv | None = None
    """Run at each use, which serves one-time codes."""
    cwd: WorkingFolder = None
    into: Literal["request", "keyboard"] = "request"
    url: UrlPatternText | None = None
    """Without one, a secret for requests serves only the host's own checks."""
    field: Text | None = None
    header: HeaderName | None = None
    window: Pattern | None = None
    origin: Origin | None = None

    @model_validator(mode="after")
    def _has_one_source_and_one_place(self) -> Self:
        self._one_of("env", "file", "command")
        if self.into == "keyboard":
            self._none_of("url", "field", "header", because="does not go with `into: keyboard`")
            self._some_of("window", "origin")
            return self
        self._none_of("window", "origin", because="goes only with `into: keyboard`")
        if self.url is not None:
            self._one_of("field", "header")
        elif self.field or self.header:
            raise Mistake("`url` is missing", "Add the address that the secret is sent to.")
        return self
