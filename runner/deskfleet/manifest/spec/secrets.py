"""The `secrets` key, and the placeholders that stand for secrets."""

import hashlib
import re
from typing import Literal, Self

from pydantic import model_validator

from deskfleet.manifest.spec.base import FieldError, Section, Text
from deskfleet.manifest.spec.commands import Argv, Variable
from deskfleet.manifest.spec.fields import Pattern
from deskfleet.manifest.spec.http_fields import HeaderName, Origin, UrlPatternText
from deskfleet.manifest.spec.paths import HostPath, WorkingFolder

PLACEHOLDER = re.compile("Secret7[0-9a-f]{13}")


def placeholder(name: str) -> str:
    """What the model and the guest get instead of the value.

    No encoding changes it, it has the kinds of character that password forms ask for, and all are
    of one length, so that none starts another.
    """
    return f"Secret7{hashlib.sha256(name.encode()).hexdigest()[:13]}"


class SecretSource(Section):
    """Where a value is read from."""

    env: Variable | None = None
    """The environment variable that holds the value."""
    file: HostPath | None = None
    """A file that holds it, read at each use."""
    command: Argv | None = None
    """A program that prints it, run at each use for up to 30 seconds."""
    cwd: WorkingFolder = None
    """Where `command` runs. By default, the manifest's folder."""


class TotpSeed(SecretSource):
    """Where the seed of time-based codes is read from: Base32, or an `otpauth://` address."""

    @model_validator(mode="before")
    @classmethod
    def _is_not_the_seed_itself(cls, value: object) -> object:
        if isinstance(value, str):
            raise FieldError(
                "must say where the seed is, since a manifest is stored and shown",
                "Write it like `totp: {env: ERP_TOTP_SEED}`.",
            )
        return value

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        self._require_one("env", "file", "command")
        return self


class Secret(SecretSource):
    """Where a secret's value comes from, and the one place where it may go."""

    totp: TotpSeed | None = None
    """The source of a seed, from which a new one-time code is made at each use."""
    into: Literal["request", "keyboard"] = "request"
    """`request` or `keyboard`."""
    url: UrlPatternText | None = None
    """URL pattern of the request that gets the value."""
    field: Text | None = None
    """The query or body field that gets it."""
    header: HeaderName | None = None
    """The header that gets it, including inside Basic credentials."""
    window: Pattern | None = None
    """Keyboard only: regular expression for the window's title or class."""
    origin: Origin | None = None
    """Keyboard only: the page's origin."""

    @property
    def source(self) -> SecretSource:
        """What is read on the host: the value itself, or the seed of its codes."""
        return self.totp or self

    @model_validator(mode="after")
    def _has_one_source_and_one_place(self) -> Self:
        self._require_one("env", "file", "command", "totp")
        if self.into == "keyboard":
            self._forbid("url", "field", "header", because="does not go with `into: keyboard`")
            self._require_any("window", "origin")
            return self
        self._forbid("window", "origin", because="goes only with `into: keyboard`")
        if self.url is not None:
            self._require_one("field", "header")
        elif self.field or self.header:
            raise FieldError("`url` is missing", "Add the address that the secret is sent to.")
        return self
